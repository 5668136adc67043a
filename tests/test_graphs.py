import json

import networkx as nx
import numpy as np
import pytest
from networks import loads

import routenet_core as rn
from routenet_core.figures.layout import Layout

WRITERS = {
    ".gml": nx.write_gml,
    ".graphml": nx.write_graphml,
    ".json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
    ".old.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="links"))),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(("kind", "rows"), [(nx.Graph, 4), (nx.MultiGraph, 6), (nx.DiGraph, 3), (nx.MultiDiGraph, 3)])
def test_files_as_networkx_writes_them(tmp_path, suffix, kind, rows):
    graph = kind()
    graph.add_node("Zürich", latitude=47.4, longitude=8.5)
    graph.add_edge("Zürich", "B", capacity="10G", weight=5)
    graph.add_edge("B", "Zürich", capacity="10G", weight=5)
    graph.add_edge("B", "C", capacity="2.5 Gbit/s", weight=2)
    WRITERS[suffix](graph, path := tmp_path / f"net{suffix}")
    scenario = rn.load(path)
    assert scenario == rn.from_networkx(graph)
    assert len(scenario.links) == rows
    assert set(zip(scenario.links["capacity_bps"], scenario.links["metric"], strict=True)) == {(1e10, 5), (2.5e9, 2)}


def test_missing_capacities_are_invented_in_the_open():
    graph = nx.path_graph(4)
    graph.edges[0, 1]["capacity_bps"] = 4e8
    assert rn.from_networkx(graph).links["capacity_bps"].unique().tolist() == [4e8]
    scenario = rn.with_traffic(rn.from_networkx(graph, capacity="1G"))
    assert scenario.links["capacity_bps"].unique().tolist() == [4e8, 1e9]
    notes = rn.predict(scenario.fail_link("0-1"), "formula").notes
    assert "Invented capacity: 1 Gbit/s for 2 links that had none." in notes
    assert any(note.startswith("Invented traffic") for note in notes)


@pytest.mark.parametrize("pattern", ["gravity", "uniform", "hot-spot"])
def test_generated_traffic_peaks_where_asked_and_stays_within_each_part(pattern):
    topology = rn.from_networkx(nx.disjoint_union(nx.star_graph(5), nx.path_graph(3)))
    scenario = rn.with_traffic(topology, pattern, 0.6)
    assert len(scenario.flows) == 6 * 5 + 3 * 2
    assert (loads(scenario).to_numpy() / scenario.links["capacity_bps"]).max() == pytest.approx(0.6)
    assert scenario == rn.with_traffic(topology, pattern, 0.6)
    hub_share = scenario.flows.query("source == '0'")["rate_bps"].sum() / scenario.flows["rate_bps"].sum()
    assert hub_share == pytest.approx({"gravity": 0.3, "uniform": 5 / 36, "hot-spot": 0.7}[pattern], rel=0.3)


def test_a_node_without_coordinates_is_drawn_between_its_neighbours():
    graph = nx.path_graph(4)
    for node, longitude in ((0, 170), (2, -170), (3, -100)):  # across the date line
        graph.nodes[node].update(latitude=0, longitude=longitude)
    scenario = rn.from_networkx(graph)
    x = Layout.of(scenario).base_points[:, 0]
    assert (np.diff(x) > 0).all() and x[2] - x[0] == pytest.approx(20)


def test_xml_entities_are_not_expanded(tmp_path):
    (path := tmp_path / "net.graphml").write_text(
        '<!DOCTYPE g [<!ENTITY a "A">]><graphml><graph edgedefault="directed"><node id="&a;"/></graph></graphml>'
    )
    with pytest.raises(rn.ScenarioError, match="declares XML entities"):
        rn.load(path)

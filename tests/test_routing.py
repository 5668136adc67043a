from collections import Counter
from importlib import resources

import networkx as nx
import numpy as np
import pytest
import topohub
from networks import loads, network, varied

import routenet_core as rn
from routenet_core.routing import route
from routenet_core.routing.candidates import path_through, shortest_paths
from routenet_core.routing.passes import branch_spread, flow_turn_shares, gather, link_loads, push_squared
from routenet_core.scenario import synthetic

ZOO = sorted(path.name.removesuffix(".json") for path in (resources.files("topohub") / "data/topozoo").iterdir())


def test_loads_equal_topohubs_on_the_whole_zoo():
    assert len(ZOO) > 200
    for name in ZOO:
        graph = topohub.get(f"topozoo/{name}")
        names = rn.Scenario({"name": [node["id"] for node in graph["nodes"]]}).nodes["name"]
        row = {node["id"]: row for row, node in enumerate(graph["nodes"])}
        links = synthetic.two_way_links(names, np.array([(row[e["source"]], row[e["target"]]) for e in graph["edges"]]))
        flows = synthetic.node_pairs(names, synthetic.full_mesh(len(names)), ">").assign(rate_bps=1.0)
        load = link_loads(route(rn.Scenario({"name": names}, links, flows)))
        expected = [edge[way]["uni"] for edge in graph["edges"] for way in ("ecmp_fwd", "ecmp_bwd")]
        assert 100 * load / load.max() == pytest.approx(expected, abs=0.00501), name  # printed to two decimals


def every_path(scenario, flow):
    """The slow way: (probability, link rows) of each path that a flow's packets take."""
    links = scenario.links.query("up")
    graph = nx.from_pandas_edgelist(links, edge_attr="metric", create_using=nx.MultiDiGraph)
    graph.add_node(flow.target)
    distance = nx.shortest_path_length(graph, target=flow.target, weight="metric")

    def onward(node):
        if node == flow.target:
            return [(1.0, [])]
        hops = [
            link
            for link in links[links["source"] == node].itertuples()
            if link.metric + distance.get(link.target, np.inf) == distance.get(node)
        ]
        return [(share / len(hops), [hop.Index, *rest]) for hop in hops for share, rest in onward(hop.target)]

    return onward(flow.source)


@pytest.mark.parametrize("seed", range(6))
def test_both_passes_equal_a_listing_of_every_path(seed):
    rng = np.random.default_rng(seed)
    names = list("ABCDEFG")
    ends = np.array([rng.choice(names, 2, replace=False) for _ in range(46)])
    scenario = rn.Scenario(
        {"name": names},
        {
            "name": range(26),
            "source": ends[:26, 0],
            "target": ends[:26, 1],
            "capacity_bps": 1,
            "metric": rng.integers(1, 3, 26),
            "failed": rng.random(26) < 0.2,
        },
        {
            "name": range(20),
            "source": ends[26:, 0],
            "target": ends[26:, 1],
            "rate_bps": rng.random(20),
            "traffic_class": rng.integers(0, 3, 20),
        },
    )
    forwarding, value, keep = route(scenario), rng.random(26), rng.uniform(0.5, 1, 26)
    turn_link = forwarding.turns.link
    delivered, sums = gather(forwarding.dag, value[turn_link, None], keep[turn_link])
    variance, above = branch_spread(forwarding.dag, value[turn_link], keep[turn_link])
    expected_load = np.zeros(26)
    for flow in scenario.flows.itertuples():
        paths = every_path(scenario, flow)
        assert forwarding.reachable[flow.Index] == bool(paths)
        for share, rows in paths:
            expected_load[rows] += share * flow.rate_bps
        if paths:
            weights, totals = np.array([(share * keep[rows].prod(), value[rows].sum()) for share, rows in paths]).T
            mean = np.average(totals, weights=weights)
            expected = [weights.sum(), mean, np.average((totals - mean) ** 2, weights=weights), totals.max() - mean]
            assert [column[flow.Index] for column in (delivered, sums[:, 0], variance, above)] == pytest.approx(
                expected
            )
    assert link_loads(forwarding) == pytest.approx(expected_load)
    by_turn = scenario.flows["rate_bps"].to_numpy() @ flow_turn_shares(forwarding.dag)
    assert np.bincount(turn_link, by_turn, 26) == pytest.approx(expected_load)
    assert push_squared(forwarding.dag, np.ones(20)) == pytest.approx(
        (flow_turn_shares(forwarding.dag) ** 2).sum(axis=0)
    )


def test_a_grid_with_astronomically_many_paths_is_routed():
    scenario = rn.from_networkx(nx.grid_2d_graph(40, 40)).add_flow("(0, 0)", "(39, 39)", 1.0)
    assert loads(scenario).sum() == pytest.approx(78)


def test_decimal_metrics_tie():
    scenario = network(["AB", "BC", "AC"], [("AC", 1.0)]).set_metric("A-B", 0.1).set_metric("B-C", 0.2)
    assert loads(scenario.set_metric("A-C", 0.3))["A-C", "A"] == 0.5


def test_a_pin_picks_one_of_parallel_links():
    scenario = network(["AB", "AB"], [("BA", 1.0, {"path": ["A-B (2)"]})])
    assert loads(scenario).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("lose", ["fail_link", "remove_link"])
def test_a_pin_that_loses_a_link_falls_back_and_says_so(lose):
    pinned = network(["AB", "BC", "AC"], [("AC", 1e5, {"path": ["A", "B", "C"]})])
    assert rn.predict(pinned, "formula").flows["route"][0] == "pinned"
    result = rn.predict(getattr(pinned, lose)("B-C"), "formula")
    assert result.flows["route"][0] == "fallback"
    assert result.links.query("utilization > 0")["name"].tolist() == ["A-C"]
    assert "pinned path lost a link: 1 flow" in result.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_traffic_is_conserved_at_every_node(seed):
    scenario = varied(seed)
    balance = Counter()
    for table, rates, sign in ((scenario.links, loads(scenario), 1), (scenario.flows, scenario.flows["rate_bps"], -1)):
        for source, target, rate in zip(table["source"], table["target"], rates, strict=True):
            balance[source] += sign * rate
            balance[target] -= sign * rate
    assert list(balance.values()) == pytest.approx([0] * len(balance), abs=1e-8)


def test_candidate_paths_come_in_order_and_avoid_failures():
    scenario = network(["AB", "AB", "BC", "AC"]).set_metric("A-B (2)", 5)
    assert shortest_paths(scenario, "A", "C", 9) == [["A-C"], ["A-B", "B-C"], ["A-B (2)", "B-C"]]
    assert path_through(scenario.set_metric("B-C", 100), "ABC") == ["A-B", "B-C"]
    with pytest.raises(rn.ScenarioError, match="without passing a node twice"):
        path_through(scenario.fail_link("B-C"), "ABC")
    assert shortest_paths(scenario.fail_node("C"), "A", "C", 9) == []

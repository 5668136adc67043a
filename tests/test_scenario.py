import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from networks import EXAMPLE, awkward, loads, network

import routenet_core as rn
from routenet_core.scenario.wording import describe


@pytest.fixture
def triangle():
    return network(["AB", "BC", "AC"], [("AC", 1e5), ("BC", 2e5)])


def test_a_scenario_cannot_be_changed_through_its_tables(triangle):
    given = triangle.links
    copy = rn.Scenario(triangle.nodes, given, triangle.flows)
    given.loc[0, "capacity_bps"] = 5
    table = copy.links
    table.loc[1, "capacity_bps"] = 5
    copy.fail_link("A-B").scale_traffic(2).set_capacity("B-C", 7)
    assert copy == triangle
    assert triangle.links["capacity_bps"].eq(1e6).all()


def test_a_failed_link_keeps_its_rows(triangle):
    assert triangle.fail_link("A-B").links["up"].tolist() == [False, False, True, True, True, True]
    assert triangle.fail_link("A-B", source="B").links["up"].tolist() == [True, False, True, True, True, True]
    assert triangle.fail_link("A-B").restore_link("A-B") == triangle


def test_restoring_a_node_leaves_down_what_failed_on_its_own(triangle):
    down = triangle.fail_link("A-B").fail_node("A")
    assert down.links.query("up")["name"].unique().tolist() == ["B-C"]
    assert down.restore_link("A-B").links["up"].sum() == 2
    assert down.restore_node("A") == triangle.fail_link("A-B")


def test_each_direction_has_its_own_capacity_metric_and_buffer(triangle):
    links = triangle.set_capacity("A-C", 5e6, source="C").set_metric("A-C", 9, "A").set_buffer("A-C", 16).links
    circuit = links.query("name == 'A-C'")
    assert circuit[["capacity_bps", "metric"]].to_numpy().tolist() == [[1e6, 9], [5e6, 1]]
    assert circuit["buffers"].tolist() == [[16], [16]]


def test_removing_a_node_takes_its_links_and_flows(triangle):
    smaller = triangle.remove_node("B")
    assert (smaller.links["name"].tolist(), smaller.flows["name"].tolist()) == (["A-C", "A-C"], ["A>C"])


def test_rates_change(triangle):
    changed = triangle.set_rate("A>C", 3e5).scale_traffic(2).add_flow("A", "C", 1.0).remove_flow("B>C")
    assert changed.flows[["name", "rate_bps"]].to_numpy().tolist() == [["A>C", 6e5], ["A>C (2)", 1.0]]


def test_a_path_given_as_nodes_is_stored_as_links(triangle):
    pinned = triangle.pin_flow("A>C", ["A", "B", "C"])
    assert pinned.flows["path"][0] == ["A-B", "B-C"]
    assert pinned == triangle.pin_flow("A>C", ["A-B", "B-C"])
    assert pinned.unpin_flow("A>C") == triangle
    with pytest.raises(rn.ScenarioError, match=r"joined by A-B, A-B \(2\)"):
        triangle.add_link("A", "B", 1e6).pin_flow("A>C", ["A", "B", "C"])


def test_a_new_link_is_as_long_as_the_great_circle():
    cities = rn.Scenario({"name": ["LON", "NYC"], "latitude": [51.507, 40.713], "longitude": [-0.128, -74.006]})
    assert cities.add_link("LON", "NYC", 1e9).links["delay_s"][0] == pytest.approx(5570e3 / 2e8, rel=1e-3)


def test_edits_are_records_that_replay():
    scenario = awkward(0).scale_traffic(np.float64(1.5)).set_buffer("=back", np.array([9])).set_metric("=back", 3)
    flow = scenario.flows["name"][1]
    scenario = scenario.set_rate(flow, 5).pin_flow(flow, list(scenario.nodes["name"][1:5])).unpin_flow(flow)
    records = json.loads(json.dumps([asdict(edit) for edit in scenario.edits]))
    assert scenario.base.apply(*(rn.Edit(**record) for record in records)) == scenario
    assert [describe(edit) for edit in scenario.edits][-7:-4] == [
        "Default traffic: bursts of 2 ms at 3 times the mean rate",
        "Scale traffic to 150%",
        "Set the buffer of =back to [9] packets",
    ]


def test_what_ifs_outlive_edits(triangle):
    plan = triangle.fail_link("A-B").keep_as("cut").base.scale_traffic(2).keep_as("growth")
    assert plan.what_if("cut") == triangle.fail_link("A-B")
    assert list(plan.what_if("cut").fail_node("C").base.what_ifs) == ["cut", "growth"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s.fail_link("A-b"), r"no link named 'A-b' \(did you mean 'A-.'\?\)"),
        (lambda s: s.fail_link("A-B", source="C"), "does not leave 'C'"),
        (lambda s: s.fail_node("Z"), "no node named 'Z'"),
        (lambda s: s.set_capacity("A-B", 0), "Link 'A-B', capacity_bps: 0 is not valid"),
        (lambda s: s.set_capacity("A-B", "fast"), "give a number above 0"),
        (lambda s: s.set_capacity("A-B", np.inf), "inf is not valid"),
        (lambda s: s.set_metric("A-B", -1), "-1 is not valid"),
        (lambda s: s.set_metric("A-B", None), "None"),
        (lambda s: s.set_buffer("A-B", 2.5), "whole number of packets"),
        (lambda s: s.set_buffer("A-B", [4, 8]), "number of buffers differs"),
        (lambda s: s.set_rate("A>C", np.nan), "it is empty"),
        (lambda s: s.scale_traffic(-1), "cannot be scaled"),
        (lambda s: s.set_burstiness(0.5), "peak-to-mean ratio"),
        (lambda s: s.add_node("A"), "used twice"),
        (lambda s: s.add_link("A", "A", 1), "two different nodes"),
        (lambda s: s.add_link("B", "C", 1, name="A-B"), "used twice"),
        (lambda s: s.add_link("A", "B", 1, colour="red"), "no column colour"),
        (lambda s: s.add_flow("A", "Z", 1), "unknown node 'Z'"),
        (lambda s: s.add_flow("A", "B", 1, name="A>C"), "used twice"),
        (lambda s: s.add_flow("A", "B", 1, traffic="on-off"), "on and off times"),
        (lambda s: s.add_flow("A", "B", 1, traffic_class=8), "from 0 to 7"),
        (lambda s: s.add_flow("A", "B", 1, traffic_class=0.5), "from 0 to 7"),
        (lambda s: s.pin_flow("A>C", ["A-B"]), "ends at 'B', not at 'C'"),
        (lambda s: s.pin_flows({"A>C": ["A-B"]}), "ends at 'B', not at 'C'"),
        (lambda s: s.pin_flows({"A>Z": ["A-B"]}), "no flow named 'A>Z'"),
        (lambda s: s.set_targets(0.1, traffic_class=3), "of class 3"),
        (lambda s: s.set_targets(loss=2), "from 0 to 1"),
        (lambda s: s.apply(rn.Edit("_with", {})), "Unknown edit"),
        (lambda s: s.apply(rn.Edit("fail_link", {})), "wrong arguments"),
        (lambda s: s.what_if("none"), "no what-if"),
    ],
)
def test_a_bad_edit_says_why(triangle, edit, message):
    with pytest.raises(rn.ScenarioError, match=message):
        edit(triangle)


@pytest.mark.parametrize("name", rn.samples())
def test_samples_are_hot_but_not_overloaded(name):
    scenario = rn.sample(name)
    utilization = loads(scenario).to_numpy() / scenario.links["capacity_bps"]
    assert 0.8 < utilization.max() < 1
    assert "generated" in scenario.assumptions[0]


def test_synthetic_networks_are_seeded_and_in_the_papers_setting():
    scenario = rn.sample("synthetic-37")
    assert scenario == rn.sample.__wrapped__("synthetic-37") != rn.sample("synthetic-37", seed=1)
    assert (len(scenario.flows), round(len(scenario.links) / 37)) == (37 * 36, 5)
    pd.testing.assert_series_equal(scenario.links["delay_s"], pd.Series(0.0, scenario.links.index, name="delay_s"))
    assert len(rn.sample("synthetic-2").links) == 2
    for name, message in [("synthetic-1", "at least 2"), ("synthetic-9999", "limit"), ("gaent", "mean 'geant'")]:
        with pytest.raises(rn.ScenarioError, match=message):
            rn.sample(name)


def test_bulk_edits_change_the_rows_that_match_and_replay():
    base = rn.load(EXAMPLE)
    edited = (
        base.update_rows("flows", {"traffic_class": 0}, {"delay_target_s": 0.02})
        .scale_rows("links", {"contains": "zrh"}, "capacity_bps", 4)
        .update_rows("flows", {"pinned": True}, {"path": None})
        .remove_rows("flows", {"source": ["PAR", "AMS"]})
        .rename_node("MAD", "Madrid")
        .move_nodes({"LON": {"latitude": 51.0, "longitude": 0.0}})
    )
    flows, links = edited.flows.set_index("name"), edited.links
    assert flows["delay_target_s"].dropna().to_dict() == {"trading": 0.02, "voice": 0.02}
    assert len(flows) == 5 and flows.loc["voice", "source"] == "Madrid" and not len(flows.loc["trading", "path"])
    assert set(links["name"][links["capacity_bps"] != base.links["capacity_bps"]]) == {"FRA-ZRH", "ZRH-PAR"}
    assert edited.nodes["latitude"][0] == 51 and links["delay_s"].equals(base.links["delay_s"])
    assert base.apply(*edited.edits) == edited


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.rename_node("MAD", "LON"), "LON"),
        (lambda s: s.update_rows("flows", {"name": "nobody"}, {"rate_bps": 1}), "None of the flows match"),
        (lambda s: s.update_rows("links", {}, {"source": "LON"}), "cannot be changed"),
        (lambda s: s.update_rows("links", {}, {"capacity_bps": -1}), "capacity"),
        (lambda s: s.scale_rows("flows", {}, "traffic", 2), "cannot be scaled"),
        (lambda s: s.remove_rows("routers", {}), "no table"),
        (lambda s: s.move_nodes({"LON": {"x": 1}}), "Give one pair"),
    ],
)
def test_bad_bulk_edits_name_their_cause(change, cause):
    with pytest.raises(rn.ScenarioError, match=cause):
        change(rn.load(EXAMPLE))


def test_writing_to_one_empty_column_leaves_the_others_empty():
    flows = rn.Scenario(
        *(getattr(network(["AB"]), name) for name in ("nodes", "links")),
        pd.DataFrame({"source": ["A"], "target": ["B"], "rate_bps": [1.0]}),
    ).flows
    flows.loc[0, "on_s"] = 1.0
    assert flows[["off_s", "delay_target_s", "loss_target"]].isna().all(axis=None)

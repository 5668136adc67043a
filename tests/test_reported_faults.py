"""Faults that users of similar tools have reported, each from the files that a user would write."""

import numpy as np
import pytest

import routenet_core as rn

MODELS = ["queuenet", "formula", "simulator"]
AB = "source,target,capacity\nA,B,100M\n"


def predict(folder, model="queuenet"):
    return rn.predict(rn.load(folder), model, duration_s=3)


@pytest.mark.parametrize("model", MODELS)
def test_parallel_links_split_equally_whatever_their_speed(tables, model):
    folder = tables(links="source,target,capacity\nA,B,100M\nA,B,10M\n", flows="source,target,rate\nA,B,40M\n")
    assert predict(folder, model).links.query("source == 'A'")["utilization"].tolist() == pytest.approx([0.2, 2.0])


def test_ecmp_splits_at_each_hop_and_not_by_path(tables):
    links = "source,target,capacity\n" + "".join(
        f"{a},{b},100M\n" for a, b in ["SA", "SB", "AC", "AD", "BE", "CT", "DT", "ET"]
    )
    used = predict(tables(links=links, flows="source,target,rate\nS,T,60M\n")).links.set_index(["source", "target"])
    assert used["utilization"][[("S", "A"), ("S", "B"), ("A", "C")]].tolist() == pytest.approx([0.3, 0.3, 0.15])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("order", [("x", "y"), ("y", "x")])
def test_overload_is_shared_and_fills_the_buffer(tables, model, order):
    flows = "name,source,target,rate,packet_size\n" + "".join(f"{name},A,B,100M,1000 B\n" for name in order)
    result = predict(tables(links=AB, flows=flows), model)
    assert result.links["utilization"][0] == pytest.approx(2)
    assert result.flows["loss"].tolist() == pytest.approx([0.5, 0.5], abs=0.01)
    assert result.flows["queueing_s"].tolist() == pytest.approx([0.01, 0.01], rel=0.03)


@pytest.mark.parametrize("model", [*MODELS, "paper"])
def test_a_one_way_link_does_not_lead_back(tables, model):
    folder = tables(links="source,target,capacity,direction\nA,B,100M,one-way\n", flows="source,target,rate\nB,A,1M\n")
    result = predict(folder, model)
    flow = result.flows.iloc[0]
    assert (flow["reachable"], flow["loss"]) == (False, 1)
    assert np.isnan(flow["delay_s"])
    assert "Unreachable: 1 flow with no route." in result.notes


def test_names_are_text(tables):
    scenario = rn.load(tables(links="source,target,capacity\nR1,R10,1G\nR10,NA,1G\nNA,007,1G\n007,7,1G\n"))
    assert scenario.nodes["name"].tolist() == ["R1", "R10", "NA", "007", "7"]


def test_fractions_repeated_pairs_and_flows_to_self(tables):
    scenario = rn.load(tables(links=AB, flows="source,target,rate\nA,B,1.5 Mbit/s\nA,B,1.5 Mbit/s\nA,A,9M\n"))
    assert scenario.flows["rate_bps"].tolist() == [1.5e6, 1.5e6]
    assert rn.predict(scenario).links["utilization"][0] == pytest.approx(0.03)
    assert "Left out: 1 flow from a node to itself (A)." in scenario.notes


@pytest.mark.parametrize(
    ("links", "flows", "message"),
    [
        (AB, "A,B,1M,\nA,Q,1M,", r"flows.csv, row 3, column target: unknown node 'Q'.*add the node"),
        (AB + "B,C,0\n", "A,B,1M,", r"links.csv, row 3, column capacity: 0 is not valid. Give a number above 0"),
        (
            AB + "B,C,-5M\n",
            "A,B,1M,",
            r"links.csv, row 3, column capacity: -5e\+06 is not valid. Give a number above 0",
        ),
        (AB + "B,C,1G\nC,D,1G\n", "A,D,1M,A>C>D", r"flows.csv, row 2, column path: .*not connected.*List every hop"),
        (AB + "B,C,1G\nC,D,1G\n", "A,D,1M,A-B;C-D", r"flows.csv, row 2, column path: .*not connected.*List every hop"),
    ],
)
def test_bad_input_names_the_file_row_and_remedy(tables, links, flows, message):
    with pytest.raises(rn.ScenarioError, match=message):
        rn.load(tables(links=links, flows=f"source,target,rate,path\n{flows}\n"))

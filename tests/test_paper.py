"""The paper's ensemble: the fast path against the plain one, and its limits."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import torch
from networks import network, one_link, rebuilt
from torch_geometric.data import HeteroData

import routenet_core as rn
from routenet_core.models.cards import SHIPPED
from routenet_core.models.paper.ensemble import load_members
from routenet_core.models.paper.graph import CROSSES, paper_graph
from routenet_core.models.paper.network import MEMBERS, PaperNet, PaperShape
from routenet_core.routing import route
from routenet_core.scenario.synthetic import PAPER_SIZES

CPU = torch.device("cpu")


def plain_occupancy(member, graph):
    """The paper's algorithm, one flow and one hop at a time."""
    flow_of, link_of = graph[CROSSES].edge_index
    paths = [link_of[flow_of == flow].tolist() for flow in range(len(graph["flow"].x))]
    flows = list(member.flow_encoder(graph["flow"].x))
    load = graph["link"].load
    links = member.link_encoder(torch.stack([load ** (power + 1) for power in range(member.shape.load_powers)], 1))
    for _ in range(4):
        for flow, path in enumerate(paths):
            for link in path:
                flows[flow] = member.path_gru(links[link], flows[flow])
        crossing = [
            [state for state, path in zip(flows, paths, strict=True) if link in path] for link in range(len(load))
        ]
        links = member.link_gru(torch.stack([sum(states, torch.zeros_like(links[0])) for states in crossing]), links)
    return member.readout(links)[:, 0]


def test_the_fast_path_equals_the_plain_one(monkeypatch):
    monkeypatch.setattr("routenet_core.models.paper.network.CPU_CHUNK_FLOWS", 17)
    graph = paper_graph(route(rn.sample("synthetic-11")), rescale=True)
    assert isinstance(graph, HeteroData)
    for member in load_members(SHIPPED / "paper", CPU):
        torch.testing.assert_close(member(graph), plain_occupancy(member, graph), rtol=1e-4, atol=1e-6)


def test_the_shipped_members_are_the_papers():
    shapes = [member.shape for member in load_members(SHIPPED / "paper", CPU)]
    assert [(shape.width, shape.load_powers, shape.rounds) for shape in shapes] == [(256, 2, 4), (128, 3, 4)]


def test_each_flow_gets_one_of_its_equal_cost_paths():
    scenario = rn.sample("synthetic-30")
    graph, links = paper_graph(route(scenario), rescale=False), scenario.links
    flow_of, link_of = graph[CROSSES].edge_index
    for node, flow in list(enumerate(scenario.flows.iloc[graph["flow"].row].itertuples()))[::29]:
        hops = links.iloc[graph["link"].row[link_of[flow_of == node]].numpy()]
        assert [flow.source, *hops["target"]] == [*hops["source"], flow.target]


def test_delay_is_the_mean_occupancy_times_32_packets():
    scenario = network(["AB", "BC"], [("AC", 6e3, {"packet_size": PAPER_SIZES})], 1e4, buffers=[32])
    graph = paper_graph(route(scenario), rescale=True)
    occupancy = sum(member(graph) for member in load_members(SHIPPED / "paper", CPU)).numpy() / 2
    result = rn.predict(scenario, "paper")
    assert result.links["occupancy"][[0, 2]].tolist() == pytest.approx(occupancy)
    assert result.flows["delay_s"][0] == pytest.approx(occupancy.sum() * 32 * 1000 / 1e4)
    assert rn.predict(scenario.set_buffer("A-B", 640), "paper").flows["delay_s"][0] == result.flows["delay_s"][0]
    assert result.flows[["loss", "p99_s"]].isna().all(axis=None)


def test_a_100g_network_has_the_occupancies_of_its_100k_twin():
    slow = rn.sample("synthetic-25")
    fast = rebuilt(
        slow.scale_traffic(1e6),
        links=slow.links.assign(capacity_bps=slow.links["capacity_bps"] * 1e6),
        flows=slow.scale_traffic(1e6).flows.assign(packet_size="300 B; 1700 B"),
    )
    before, after = rn.predict(slow, "paper"), rn.predict(fast, "paper")
    pd.testing.assert_series_equal(after.links["occupancy"], before.links["occupancy"], rtol=1e-5)
    pd.testing.assert_series_equal(after.flows["delay_s"] * 1e6 / 8, before.flows["delay_s"], rtol=1e-5)


@pytest.mark.parametrize("name", ["abilene", "uninett", "synthetic-2", "synthetic-60"])
def test_it_is_close_to_queueing_theory_on_fifo_poisson_samples(name):
    shares = []
    paper = rn.predict(rn.sample(name), "paper", progress=shares.append).flows
    formula = rn.predict(rn.sample(name), "formula").flows
    ratio = (paper["delay_s"] - paper["propagation_s"]) / (formula["delay_s"] - formula["propagation_s"])
    assert np.abs(ratio - 1).mean() < 0.1
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("load", [1.3, 3, 50])
def test_far_overload_is_a_nearly_full_buffer(load):
    scenario = network(["AB"], [("AB", load * 5e4, {"packet_size": PAPER_SIZES})] * 20, buffers=[32])
    assert 0.024 < rn.predict(scenario, "paper").flows["delay_s"][0] <= 0.032 + 1e-9


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (lambda: rn.sample("surfnet"), "several queues"),
        (lambda: rn.sample("geant"), "sends in bursts"),
        (lambda: one_link(0.5, traffic="constant"), "constant rate"),
        (lambda: one_link(0.99), "only buffers of 32"),
        (lambda: one_link(0.6, buffer=4), "only buffers of 32"),
    ],
)
def test_it_refuses_what_it_cannot_know(scenario, cause):
    with pytest.raises(rn.ScenarioError, match=f"{cause}.*queuenet"):
        rn.predict(scenario(), "paper")


@pytest.mark.parametrize("shape", [*MEMBERS.values(), PaperShape(8, 8, 0, predicts_delay=True)])
def test_no_tensor_is_left_on_the_processor(shape):
    """The meta device stands in for a GPU: mixing it with CPU tensors fails in the same way."""
    member, graph = PaperNet(**asdict(shape)).to("meta"), paper_graph(route(rn.sample("synthetic-8")), rescale=True)
    member(graph.to("meta")).sum().backward()
    assert member.path_gru.weight_hh.grad.is_meta

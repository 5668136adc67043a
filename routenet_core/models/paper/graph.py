"""The paper's input: a graph of flow nodes and link nodes."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from routenet_core.arrays import Floats, Ints, offsets, ratio
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import link_loads

CROSSES = ("flow", "crosses", "link")
TRAINED_PACKET_BITS = 1000.0
TRAINED_MAX_SHARE = 0.2  # of a link, for one flow
TRAINED_MAX_LOAD = 1.3  # higher loads are too rare to learn, and the buffer is all but full by then
TRAINED_MEAN_RATE_BPS = 660.0  # the middle of the training range
# The paper's min-max ranges for bit rate, packet rate and EqLambda, which is the configured bit rate.
FLOW_INPUT_RANGES = np.array([[30.8, 2048.0], [0.033, 2.04], [40.0, 2000.0]])
CAPACITY_RANGE_BPS = (1e4, 1e5)


def paper_graph(forwarding: Forwarding, *, rescale: bool) -> HeteroData:
    """Flows are sorted from the longest path to the shortest, and edges by hop and then by flow.

    So the flows that have a k-th hop are the first `flows_at_hop[k]`, and nothing is padded. With `rescale`, time and
    packet size are changed so that the average flow is an average flow of the training set.
    """
    traffic, ports = forwarding.traffic, forwarding.ports
    load = link_loads(forwarding) / ports.capacity_bps
    links = np.flatnonzero(load > 0)
    sending = np.flatnonzero(forwarding.reachable & (traffic.rate_bps > 0))
    hop_flows, hop_links = _one_path_each(forwarding, sending)
    parts = _parts(forwarding, sending, hop_flows, hop_links) if rescale else np.ones(len(sending), int)
    if (parts > 1).any():
        sending, parts = np.repeat(sending, parts), np.repeat(parts, parts)
        hop_flows, hop_links = _one_path_each(forwarding, sending)
    lengths = np.bincount(np.concatenate([sending[:0], *hop_flows]), minlength=len(sending))
    order = np.argsort(-lengths, kind="stable")
    flows, rank = sending[order], np.argsort(order)
    flows_at_hop = [len(at_hop) for at_hop in hop_flows]
    first_edge = offsets(flows_at_hop)
    edges = np.empty((2, first_edge[-1]), np.int64)
    for first, at_hop, link in zip(first_edge[:-1], hop_flows, hop_links, strict=True):
        edges[:, first + rank[at_hop]] = rank[at_hop], np.searchsorted(links, link)

    rate: Floats = traffic.rate_bps[flows] / parts[order]
    packet_rate: Floats = rate / traffic.size_moment(1)[flows]
    if rescale:
        load = load.clip(max=TRAINED_MAX_LOAD)
        rate = ratio(rate * len(rate), rate.sum()) * TRAINED_MEAN_RATE_BPS
        packet_rate = ratio(packet_rate * len(rate), packet_rate.sum()) * TRAINED_MEAN_RATE_BPS / TRAINED_PACKET_BITS
    low, high = FLOW_INPUT_RANGES.T
    flow_inputs = (np.column_stack([rate, packet_rate, rate]) - low) / (high - low)

    graph = HeteroData()
    graph["flow"].x = torch.tensor(flow_inputs.clip(0, 1), dtype=torch.float32)
    graph["flow"].row = torch.from_numpy(flows)
    graph["link"].load = torch.tensor(load[links], dtype=torch.float32)
    slowest, fastest = CAPACITY_RANGE_BPS
    graph["link"].capacity = torch.tensor((ports.capacity_bps[links] - slowest) / (fastest - slowest)).float()
    graph["link"].row = torch.from_numpy(links)
    graph["link"].num_nodes = len(links)
    graph[CROSSES].edge_index = torch.from_numpy(edges)
    graph.flows_at_hop = flows_at_hop
    return graph


def _parts(forwarding: Forwarding, flows: Ints, hop_flows: list[Ints], hop_links: list[Ints]) -> Ints:
    """A Poisson flow is the sum of several smaller ones, so one that is larger than any in training can be split."""
    share = np.zeros(len(flows))
    for at_hop, link in zip(hop_flows, hop_links, strict=True):
        share[at_hop] = np.maximum(
            share[at_hop], forwarding.traffic.rate_bps[flows[at_hop]] / forwarding.ports.capacity_bps[link]
        )
    return np.ceil(share.clip(max=TRAINED_MAX_LOAD) / TRAINED_MAX_SHARE - 1e-6).astype(int).clip(1)


def _one_path_each(forwarding: Forwarding, flows: Ints) -> tuple[list[Ints], list[Ints]]:
    """Per hop, the positions in `flows` that get that far, and their links. A hash of the name picks among ECMP."""
    dag = forwarding.dag
    choice = pd.util.hash_array(forwarding.scenario.flows["name"].to_numpy()[flows], categorize=False)
    state, fan_out = dag.flow_state[flows], np.diff(dag.first_visit)
    hop_flows: list[Ints] = []
    hop_links: list[Ints] = []
    flows = np.arange(len(flows))
    while len(flows):
        choice = pd.util.hash_array(choice)
        visit = dag.first_visit[state] + (choice >> np.uint64(1)).astype(np.int64) % fan_out[state]
        hop_flows.append(flows)
        hop_links.append(dag.visit_link[visit])
        onward = fan_out[dag.visit_head[visit]] > 0
        flows, choice, state = flows[onward], choice[onward], dag.visit_head[visit][onward]
    return hop_flows, hop_links

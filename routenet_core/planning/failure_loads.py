"""Link loads under many failures, without routing each from scratch.

A failure changes only the destinations whose shortest paths it touches, and most of those keep an equal-cost hop at
every node, so that their distances stand too.
"""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints
from routenet_core.kernels import kernel
from routenet_core.routing import Forwarding
from routenet_core.routing.forwarding import PINNED
from routenet_core.routing.shortest import Graph, add_loads, distances_to, group_by, is_next_hop
from routenet_core.scenario.paths import resolve_paths


class Demands(NamedTuple):
    """Flows by destination. Those that follow a pin are apart, with their hops."""

    free_bps: Floats  # [destinations, sources]
    free_flows: Ints  # [destinations, sources]
    first_pin: Ints  # [destinations + 1]
    pin: Ints  # positions in the arrays below
    pin_source: Ints
    pin_bps: Floats
    first_hop: Ints
    hop_link: Ints


def demands_of(forwarding: Forwarding) -> Demands:
    traffic, scenario = forwarding.traffic, forwarding.scenario
    nodes, free = len(scenario.nodes), forwarding.flow_route != PINNED
    pair = traffic.target[free].astype(np.int64) * nodes + traffic.source[free]
    paths = resolve_paths(scenario.flows, scenario.links)
    followed = np.flatnonzero(~free[paths.flow])
    first_pin, order = group_by(traffic.target[paths.flow[followed]], nodes)
    return Demands(
        np.bincount(pair, traffic.rate_bps[free], nodes * nodes).astype(float).reshape(nodes, nodes),
        np.bincount(pair, minlength=nodes * nodes).astype(np.int32).reshape(nodes, nodes),
        first_pin,
        followed[order],
        traffic.source[paths.flow],
        traffic.rate_bps[paths.flow],
        paths.first_hop,
        paths.hop_link,
    )


@kernel
def loads_under(graph: Graph, demands: Demands, first_link: Ints, failed_link: Ints) -> tuple[Floats, Floats]:
    """For each failure, a list of links: the loads [failures, links], and the bit/s and the flows that have no route.

    `graph.metric` is changed and restored on the way, so it must be the caller's own.
    """
    failures, links, nodes = len(first_link) - 1, len(graph.metric), len(graph.first_out) - 1
    loads, cut = np.zeros((failures, links)), np.zeros((failures, 2))
    metric = graph.metric.copy()
    intact_distance, intact_nearest = np.empty(nodes), np.empty(nodes, np.int64)
    new_distance, new_nearest = np.empty(nodes), np.empty(nodes, np.int64)
    for destination in range(nodes):
        pins = demands.pin[demands.first_pin[destination] : demands.first_pin[destination + 1]]
        if not len(pins) and not demands.free_flows[destination].any():
            continue
        intact = intact_nearest[: distances_to(graph, destination, intact_distance, intact_nearest)]
        intact_loads, intact_cut = np.zeros(links), np.zeros(2)
        _place(graph, demands, destination, intact_distance, intact, intact_loads, intact_cut)
        for failure in range(failures):
            down = failed_link[first_link[failure] : first_link[failure + 1]]
            if not len(pins) and not _routes_over(graph, intact_distance, down):
                loads[failure] += intact_loads
                cut[failure] += intact_cut
                continue
            graph.metric[down] = np.inf
            distance, nearest = intact_distance, intact
            if _strands_a_node(graph, intact_distance, down):
                distance, nearest = (
                    new_distance,
                    new_nearest[: distances_to(graph, destination, new_distance, new_nearest)],
                )
            _place(graph, demands, destination, distance, nearest, loads[failure], cut[failure])
            graph.metric[down] = metric[down]
    return loads, cut


@kernel
def _routes_over(graph: Graph, distance: Floats, down: Ints) -> bool:
    for link in down:  # noqa: SIM110 (numba)
        if is_next_hop(graph, distance, link):
            return True
    return False


@kernel
def _strands_a_node(graph: Graph, distance: Floats, down: Ints) -> bool:
    """Whether a node that a failed link leaves now has no next hop at its old distance."""
    for link in down:
        node = graph.source[link]
        leaving = graph.out_link[graph.first_out[node] : graph.first_out[node + 1]]
        if 0 < distance[node] < np.inf and not _routes_over(graph, distance, leaving):
            return True
    return False


@kernel
def _place(
    graph: Graph, demands: Demands, destination: int, distance: Floats, nearest: Ints, loads: Floats, cut: Floats
) -> None:
    sending = demands.free_bps[destination].copy()
    for pin in demands.pin[demands.first_pin[destination] : demands.first_pin[destination + 1]]:
        first, last, source = demands.first_hop[pin], demands.first_hop[pin + 1], demands.pin_source[pin]
        length = 0.0
        for hop in range(first, last):
            length += graph.metric[demands.hop_link[hop]]
        if length < np.inf:
            for hop in range(first, last):
                loads[demands.hop_link[hop]] += demands.pin_bps[pin]
        else:
            sending[source] += demands.pin_bps[pin]
            cut[1] += distance[source] == np.inf
    if len(nearest) < len(distance):
        for source in np.flatnonzero(distance == np.inf):
            cut[0] += sending[source]
            cut[1] += demands.free_flows[destination, source]
    add_loads(graph, distance, nearest, sending, loads)

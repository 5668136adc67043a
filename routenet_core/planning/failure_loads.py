"""Link loads under many failures, without routing each from scratch.

For each destination, a failure lengthens the routes of few nodes. Only those get new distances (Ramalingam and Reps,
1996), and only the change in traffic is sent downstream.
"""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Bools, Floats, Ints
from routenet_core.kernels import hot_kernel, kernel
from routenet_core.routing import Forwarding
from routenet_core.routing.forwarding import PINNED
from routenet_core.routing.heap import Heap, heap_pop, heap_push, new_heap
from routenet_core.routing.shortest import (
    Graph,
    add_loads,
    count_next_hops,
    distances_to,
    group_by,
    is_next_hop,
    settle,
)
from routenet_core.scenario.paths import resolve_paths

ROUNDING = 1e-11  # what may be left of a load, as a share of it, after all of it has been taken away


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


class Intact(NamedTuple):
    """Routing before any failure."""

    graph: Graph
    demands: Demands
    distance: Floats  # [destinations, nodes]
    passing_bps: Floats  # [destinations, nodes], a node's own traffic included


class Detour(NamedTuple):
    """Scratch space for one failure and one destination. It is clean between uses."""

    graph: Graph  # failed links have an infinite metric
    distance: Floats
    more_bps: Floats  # the change in what passes each node
    rerouted: Bools  # its next hops have changed
    queued: Bools
    listed: Ints  # the rerouted nodes
    settled: Ints
    heap: Heap


@kernel
def intact_routes(graph: Graph, demands: Demands) -> Intact:
    distance, passing = np.empty_like(demands.free_bps), demands.free_bps.copy()
    nearest, loads = np.empty(len(distance), np.int64), np.zeros(len(graph.metric))
    for destination in range(len(distance)):
        reached = distances_to(graph, destination, distance[destination], nearest)
        add_loads(graph, distance[destination], nearest[:reached], passing[destination], loads)
    return Intact(graph, demands, distance, passing)


@kernel
def changes_under(intact: Intact, spare: Graph, first_link: Ints, failed_link: Ints) -> tuple[Floats, Floats]:
    """For each failure, a list of links: the change in loads [failures, links]; and the bit/s and flows it cuts off.

    `spare` is the same graph with metrics of its own, which are changed and restored on the way.
    """
    failures, nodes = len(first_link) - 1, len(intact.distance)
    loads, cut = np.zeros((failures, len(spare.metric))), np.zeros((failures, 2))
    rerouted, queued = np.zeros(nodes, np.bool_), np.zeros(nodes, np.bool_)
    listed, settled = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    heap = new_heap(nodes + 2 * len(spare.metric))
    detour = Detour(spare, np.empty(nodes), np.zeros(nodes), rerouted, queued, listed, settled, heap)
    for destination in range(nodes):
        detour.distance[:] = intact.distance[destination]
        _add_changes(intact, destination, first_link, failed_link, detour, loads, cut)
    return loads, cut


@hot_kernel
def _add_changes(
    intact: Intact, destination: int, first_link: Ints, failed_link: Ints, detour: Detour, loads: Floats, cut: Floats
) -> None:
    graph, demands = intact.graph, intact.demands
    before, passing = intact.distance[destination], intact.passing_bps[destination]
    has_pins = demands.first_pin[destination + 1] > demands.first_pin[destination]
    for failure in range(len(loads)):
        down = failed_link[first_link[failure] : first_link[failure + 1]]
        if not has_pins and not _routes_over(graph, before, down):
            continue
        for link in down:
            detour.graph.metric[link] = np.inf
        listed = detour.listed[: _find_rerouted(graph, before, down, detour)]
        _new_distances(detour, listed)
        for node in listed:
            if passing[node]:
                _send(graph, before, node, -passing[node], detour, loads[failure])
                _queue(detour, node)
            if detour.distance[node] == np.inf:
                cut[failure, 0] += demands.free_bps[destination, node]
                cut[failure, 1] += demands.free_flows[destination, node]
        _release_broken_pins(demands, destination, detour, loads[failure], cut[failure])
        while detour.heap.size[0]:  # the farthest node first, so that all that comes to it has arrived
            node = heap_pop(detour.heap)[1]
            rate = detour.more_bps[node] + passing[node] * detour.rerouted[node]
            detour.more_bps[node], detour.queued[node] = 0.0, False
            if abs(rate) > ROUNDING * passing[node] and detour.distance[node] < np.inf:
                _send(detour.graph, detour.distance, node, rate, detour, loads[failure])
        for node in listed:
            detour.distance[node], detour.rerouted[node] = before[node], False
        for link in down:
            detour.graph.metric[link] = graph.metric[link]


@hot_kernel
def _routes_over(graph: Graph, distance: Floats, down: Ints) -> bool:
    for link in down:  # noqa: SIM110 (numba)
        if is_next_hop(graph, distance, link):
            return True
    return False


@hot_kernel
def _find_rerouted(graph: Graph, before: Floats, down: Ints, detour: Detour) -> int:
    """Lists the nodes that lose a next hop, and counts them. Those that lose all get an infinite distance."""
    for link in down:
        if is_next_hop(graph, before, link):
            heap_push(detour.heap, before[graph.source[link]], graph.source[link])
    count = 0
    while detour.heap.size[0]:
        node = heap_pop(detour.heap)[1]
        if not detour.rerouted[node]:
            detour.rerouted[node], detour.listed[count] = True, node
            count += 1
        if detour.distance[node] < np.inf and not count_next_hops(detour.graph, detour.distance, node):
            detour.distance[node] = np.inf
            for link in graph.in_link[graph.first_in[node] : graph.first_in[node + 1]]:
                if is_next_hop(graph, before, link):
                    heap_push(detour.heap, before[graph.source[link]], graph.source[link])
    return count


@hot_kernel
def _new_distances(detour: Detour, listed: Ints) -> None:
    """Dijkstra among the nodes that lost every next hop, starting from their other neighbours."""
    graph, distance = detour.graph, detour.distance
    for node in listed:
        if distance[node] == np.inf:
            for link in graph.out_link[graph.first_out[node] : graph.first_out[node + 1]]:
                distance[node] = min(distance[node], distance[graph.target[link]] + graph.metric[link])
            if distance[node] < np.inf:
                heap_push(detour.heap, distance[node], node)
    settle(graph, distance, detour.heap, detour.settled)


@hot_kernel
def _release_broken_pins(demands: Demands, destination: int, detour: Detour, loads: Floats, cut: Floats) -> None:
    for pin in demands.pin[demands.first_pin[destination] : demands.first_pin[destination + 1]]:
        first, last, length = demands.first_hop[pin], demands.first_hop[pin + 1], 0.0
        for hop in range(first, last):
            length += detour.graph.metric[demands.hop_link[hop]]
        if length < np.inf:
            continue
        source, rate = demands.pin_source[pin], demands.pin_bps[pin]
        for hop in range(first, last):
            loads[demands.hop_link[hop]] -= rate
        if detour.distance[source] == np.inf:
            cut[0], cut[1] = cut[0] + rate, cut[1] + 1
        else:
            detour.more_bps[source] += rate
            _queue(detour, source)


@hot_kernel
def _send(graph: Graph, distance: Floats, node: int, rate: float, detour: Detour, loads: Floats) -> None:
    hops = count_next_hops(graph, distance, node)
    for link in graph.out_link[graph.first_out[node] : graph.first_out[node + 1]]:
        if is_next_hop(graph, distance, link):
            loads[link] += rate / hops
            detour.more_bps[graph.target[link]] += rate / hops
            _queue(detour, graph.target[link])


@hot_kernel
def _queue(detour: Detour, node: int) -> None:
    if not detour.queued[node]:
        detour.queued[node] = True
        heap_push(detour.heap, -detour.distance[node], node)

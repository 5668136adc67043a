"""Shortest-path DAGs: one per destination and channel, holding only the nodes that its flows can reach."""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints, offsets
from routenet_core.kernels import hot_kernel, kernel
from routenet_core.routing.heap import Heap, heap_pop, heap_push, new_heap
from routenet_core.scenario.numeric import Ports

# Sums of decimal metrics that are equal on paper differ in their last bits.
TIE = 1e-12


class Graph(NamedTuple):
    """The links that are up, listed by the node that they leave and by the node that they enter."""

    first_out: Ints
    out_link: Ints
    first_in: Ints
    in_link: Ints
    source: Ints
    target: Ints
    metric: Floats


def graph_of(ports: Ports, nodes: int) -> Graph:
    up = np.flatnonzero(ports.up)
    first_out, leaving = group_by(ports.source[up], nodes)
    first_in, entering = group_by(ports.target[up], nodes)
    return Graph(first_out, up[leaving], first_in, up[entering], ports.source, ports.target, ports.metric)


def group_by(keys: Ints, groups: int) -> tuple[Ints, Ints]:
    """A counting sort: where each group starts, and the positions of the keys in group order."""
    first = offsets(np.bincount(keys, minlength=groups))
    return first, _fill_groups(keys.astype(np.int64), first.copy())


@kernel
def _fill_groups(keys: Ints, cursor: Ints) -> Ints:
    order = np.empty(len(keys), np.int64)
    for position, key in enumerate(keys):
        order[cursor[key]] = position
        cursor[key] += 1
    return order


@kernel
def distances_to(graph: Graph, destination: int, distance: Floats, nearest: Ints) -> int:
    """Dijkstra over reversed links. Fills `distance`, lists the nodes reached in `nearest`, and counts them."""
    distance[:] = np.inf
    distance[destination] = 0.0
    heap = new_heap(len(graph.in_link) + 1)
    heap_push(heap, 0.0, destination)
    return settle(graph, distance, heap, nearest)


@hot_kernel
def settle(graph: Graph, distance: Floats, heap: Heap, nearest: Ints) -> int:
    """Dijkstra from the nodes in `heap`, which it empties."""
    reached = 0
    while heap.size[0]:
        length, node = heap_pop(heap)
        if length > distance[node]:
            continue
        nearest[reached] = node
        reached += 1
        for entry in range(graph.first_in[node], graph.first_in[node + 1]):
            link = graph.in_link[entry]
            previous = graph.source[link]
            if length + graph.metric[link] < distance[previous]:
                distance[previous] = length + graph.metric[link]
                heap_push(heap, distance[previous], previous)
    return reached


@hot_kernel
def is_next_hop(graph: Graph, distance: Floats, link: int) -> bool:
    here, there = distance[graph.source[link]], distance[graph.target[link]]
    return (there < here) & (there + graph.metric[link] <= here * (1 + TIE))


@hot_kernel
def count_next_hops(graph: Graph, distance: Floats, node: int) -> int:
    count = 0
    for out in range(graph.first_out[node], graph.first_out[node + 1]):
        count += is_next_hop(graph, distance, graph.out_link[out])
    return count


@hot_kernel
def add_loads(graph: Graph, distance: Floats, nearest: Ints, sending: Floats, loads: Floats) -> None:
    """Send what each node is `sending` to one destination, and add it to `loads`. This uses `sending` up."""
    for position in range(len(nearest) - 1, 0, -1):
        node = nearest[position]
        if sending[node] == 0:
            continue
        hops = count_next_hops(graph, distance, node)
        for out in range(graph.first_out[node], graph.first_out[node + 1]):
            link = graph.out_link[out]
            if is_next_hop(graph, distance, link):
                loads[link] += sending[node] / hops
                sending[graph.target[link]] += sending[node] / hops


@kernel
def _grown(array: Ints, size: int) -> Ints:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def shortest_dags(
    graph: Graph, first_flow: Ints, flows: Ints, flow_source: Ints, channels: int, flow_state: Ints
) -> tuple[Ints, Ints, Ints]:
    """Route `flows`, grouped by destination x channel. Fills `flow_state`; returns the arrays of a `Dag`.

    Nodes are numbered from the farthest to the destination, so every visit leads to a later state.
    """
    nodes = len(graph.first_out) - 1
    distance, nearest = np.empty(nodes), np.empty(nodes, np.int64)
    state_of = np.empty(nodes, np.int32)
    wanted = np.zeros(nodes, np.bool_)
    first_visit, visit_link, visit_head = np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.int32)
    states = visits = 0
    for destination in range(nodes):
        if first_flow[destination * channels] == first_flow[(destination + 1) * channels]:
            continue
        reached = distances_to(graph, destination, distance, nearest)
        for group in range(destination * channels, (destination + 1) * channels):
            members = flows[first_flow[group] : first_flow[group + 1]]
            if not len(members):
                continue
            first_visit = _grown(first_visit, states + nodes + 1)  # type: ignore[assignment]
            visit_link = _grown(visit_link, visits + len(graph.out_link) + 1)  # type: ignore[assignment]
            visit_head = _grown(visit_head, visits + len(graph.out_link) + 1)  # type: ignore[assignment]
            wanted[:] = False
            state_of[:] = -1
            for flow in members:
                wanted[flow_source[flow]] = True
            group_start = visits
            for position in range(reached - 1, -1, -1):
                node = nearest[position]
                if not wanted[node]:
                    continue
                for out in range(graph.first_out[node], graph.first_out[node + 1]):
                    link = graph.out_link[out]
                    taken = is_next_hop(graph, distance, link)  # used as a number, since a branch on it mispredicts
                    wanted[graph.target[link]] |= taken
                    visit_link[visits] = link
                    visits += taken
                state_of[node] = states
                states += 1
                first_visit[states] = visits
            for visit in range(group_start, visits):
                visit_head[visit] = state_of[graph.target[visit_link[visit]]]
            for flow in members:
                flow_state[flow] = state_of[flow_source[flow]]
    return first_visit[: states + 1], visit_link[:visits], visit_head[:visits]

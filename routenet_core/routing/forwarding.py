"""Forwarding: shortest-path DAGs and pinned chains as one structure, and the queues and turns that they use.

ECMP paths are never listed, because on a grid their number explodes. A *state* is "at this node, bound for there, in
this channel" (a channel is a class and a traffic kind). A *visit* crosses one link to the next state, and a state
splits its traffic equally over its visits. A *turn* is all traffic of one channel that enters one link from one
previous link, or from outside the network.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Bools, Floats, Ints, offsets
from routenet_core.errors import ScenarioError
from routenet_core.kernels import kernel
from routenet_core.routing.shortest import Graph, graph_of, group_by, shortest_dags
from routenet_core.scenario import Scenario
from routenet_core.scenario.numeric import KINDS, Ports, Traffic, ports_of, traffic_of
from routenet_core.scenario.paths import resolve_paths
from routenet_core.scenario.schema import MAX_CLASSES

INGRESS = -1
ROUTES = ("shortest", "pinned", "fallback", "none")
SHORTEST, PINNED, FALLBACK, NO_ROUTE = range(len(ROUTES))
MAX_TURN_SLOTS = 500_000_000


class Dag(NamedTuple):
    """States are in topological order, and visits in the order of the states that they leave."""

    flow_state: Ints  # [flows] where each flow starts; -1 if it has no route
    first_visit: Ints  # [states + 1] a state without visits is a destination
    visit_link: Ints  # [visits]
    visit_head: Ints  # [visits] the state that it leads to
    visit_tail: Ints  # [visits] the state that it leaves
    visit_share: Floats  # [visits] of that state's traffic
    entry_turn: Ints  # [visits] the turn of flows that start with this visit, or -1
    first_step: Ints  # [visits + 1] a visit has one step for each visit of its head, in the same order
    step_from: Ints  # [steps] a visit
    step_to: Ints  # [steps] a visit of its head
    step_turn: Ints  # [steps]
    turns: int


class Turns(NamedTuple):
    link: Ints
    queue: Ints
    previous_link: Ints  # or INGRESS
    previous_queue: Ints  # or INGRESS
    kind: Ints


class Queues(NamedTuple):
    """The queues that some flow uses, sorted by link and then by precedence."""

    link: Ints
    number: Ints  # within the port
    first_of_link: Ints  # [links + 1]
    buffer: Floats  # in the port's unit
    weight: Floats

    @property
    def on_port(self) -> Ints:
        """For each, the number of queues that its port has in use."""
        return np.diff(self.first_of_link)[self.link]


@dataclass(frozen=True)
class Forwarding:
    scenario: Scenario
    ports: Ports
    traffic: Traffic
    dag: Dag
    turns: Turns
    queues: Queues
    flow_route: Ints  # [flows] index into ROUTES

    @property
    def has_ecmp(self) -> bool:
        return bool((np.diff(self.dag.first_visit) > 1).any())

    @property
    def reachable(self) -> Bools:
        return self.flow_route != NO_ROUTE


def route(scenario: Scenario) -> Forwarding:
    """Shortest paths on metrics with per-hop ECMP. A pinned flow takes its path while all of it is up."""
    traffic = traffic_of(scenario)
    ports = ports_of(scenario, traffic)
    nodes, flows = len(scenario.nodes), scenario.flows
    graph = graph_of(ports, nodes)
    channel_code = traffic.traffic_class * KINDS + traffic.kind
    in_use = np.bincount(channel_code, minlength=MAX_CLASSES * KINDS) > 0
    codes, channel = np.flatnonzero(in_use), (np.cumsum(in_use) - 1)[channel_code]

    paths = resolve_paths(flows, scenario.links)
    hops = np.diff(paths.first_hop)
    intact = np.diff(offsets(~ports.up[paths.hop_link])[paths.first_hop]) == 0
    flow_route = np.where(flows["path_removed"], FALLBACK, SHORTEST)
    flow_route[paths.flow] = np.where(intact, PINNED, FALLBACK)

    free = np.flatnonzero(flow_route != PINNED)
    first_flow, order = group_by(traffic.target[free] * len(codes) + channel[free], nodes * len(codes))
    flow_state = np.full(len(flows), -1, np.int32)
    dags = shortest_dags(graph, first_flow, free[order], traffic.source, len(codes), flow_state)
    first_visit, visit_link, visit_head, starts = _append_chains(
        *dags, hops[intact], paths.hop_link[np.repeat(intact, hops)]
    )
    flow_state[paths.flow[intact]] = starts
    flow_route[flow_state < 0] = NO_ROUTE

    dag = _blank_dag(flow_state, first_visit, visit_link, visit_head)
    previous, link, turn_channel = _find_turns(dag, graph, channel, len(codes))
    turns, queues = _assign_queues(ports, previous, link, codes[turn_channel])
    return Forwarding(scenario, ports, traffic, dag._replace(turns=len(link)), turns, queues, flow_route)


def _append_chains(
    first_visit: Ints, visit_link: Ints, visit_head: Ints, hops: Ints, hop_link: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    """A pinned path of n links is n states with one visit each, and a destination. Also returns where each starts."""
    states = len(first_visit) - 1
    bounds = offsets(hops + 1)
    has_visit = np.ones(bounds[-1], bool)
    has_visit[bounds[1:] - 1] = False
    return (
        np.concatenate((first_visit, first_visit[-1] + np.cumsum(has_visit)), dtype=np.int32),
        np.concatenate((visit_link, hop_link), dtype=np.int32),
        np.concatenate((visit_head, states + 1 + np.flatnonzero(has_visit)), dtype=np.int32),
        states + bounds[:-1],
    )


def _blank_dag(flow_state: Ints, first_visit: Ints, visit_link: Ints, visit_head: Ints) -> Dag:
    """With room for what `_number_turns` fills in. Unsigned indices spare kernels a check for negative ones."""
    first_step, visits = offsets(np.diff(first_visit)[visit_head]), len(visit_link)
    per_visit = np.empty(visits, np.uint32), np.empty(visits), np.full(visits, -1, np.int32)
    step_from, step_to, step_turn = np.empty((3, first_step[-1]), np.uint32)
    return Dag(
        flow_state, first_visit, visit_link, visit_head, *per_visit, first_step, step_from, step_to, step_turn, 0
    )


def _find_turns(dag: Dag, graph: Graph, flow_channel: Ints, channels: int) -> tuple[Ints, Ints, Ints]:
    """Fill in the DAG's turn numbers. Returns each turn's previous link, link and channel.

    Every possible turn has a slot: first one per link for ingress, then for each link one per link that can follow.
    """
    links = len(graph.source)
    first_slot = links + offsets(np.diff(graph.first_out)[graph.target])
    if first_slot[-1] * channels > MAX_TURN_SLOTS:
        raise ScenarioError("The network is too densely meshed to route. Aggregate nodes or use fewer classes.")
    out_rank = np.zeros(links, np.int64)
    out_rank[graph.out_link] = np.arange(len(graph.out_link)) - graph.first_out[graph.source[graph.out_link]]
    slot, channel = np.divmod(_number_turns(dag, flow_channel, channels, first_slot, out_rank), max(channels, 1))
    previous = np.searchsorted(first_slot, slot, "right") - 1
    link, onward = slot.copy(), previous != INGRESS
    before = previous[onward]
    link[onward] = graph.out_link[graph.first_out[graph.target[before]] + slot[onward] - first_slot[before]]
    return previous, link, channel


@kernel
def _number_turns(dag: Dag, flow_channel: Ints, channels: int, first_slot: Ints, out_rank: Ints) -> Ints:
    state_channel = np.zeros(len(dag.first_visit) - 1, np.int8)
    used = np.zeros(first_slot[-1] * channels, np.bool_)
    for flow, start in enumerate(dag.flow_state):
        if start >= 0:
            state_channel[start] = flow_channel[flow]
            for visit in range(dag.first_visit[start], dag.first_visit[start + 1]):
                dag.entry_turn[visit] = dag.visit_link[visit] * channels + flow_channel[flow]
                used[dag.entry_turn[visit]] = True
    step = 0
    for state, channel in enumerate(state_channel):
        for visit in range(dag.first_visit[state], dag.first_visit[state + 1]):
            head = dag.visit_head[visit]
            state_channel[head] = channel
            dag.visit_tail[visit] = state
            dag.visit_share[visit] = 1 / (dag.first_visit[state + 1] - dag.first_visit[state])
            for onward in range(dag.first_visit[head], dag.first_visit[head + 1]):
                slot = first_slot[dag.visit_link[visit]] + out_rank[dag.visit_link[onward]]
                dag.step_from[step], dag.step_to[step] = visit, onward
                dag.step_turn[step] = slot * channels + channel
                used[dag.step_turn[step]] = True
                step += 1
    slots = np.flatnonzero(used)
    turn_of = np.empty(len(used), np.int32)
    turn_of[slots] = np.arange(len(slots))
    for step, slot in enumerate(dag.step_turn):
        dag.step_turn[step] = turn_of[slot]
    for visit, slot in enumerate(dag.entry_turn):
        if slot >= 0:
            dag.entry_turn[visit] = turn_of[slot]
    return slots


def _assign_queues(ports: Ports, previous: Ints, link: Ints, channel_code: Ints) -> tuple[Turns, Queues]:
    traffic_class, kind = np.divmod(channel_code, KINDS)
    number = ports.class_queue[link, traffic_class]
    used = np.zeros(ports.class_queue.shape, bool)
    used[link, number] = True
    index = np.cumsum(used).reshape(used.shape) - 1
    previous_queue = np.where(previous == INGRESS, INGRESS, index[previous, ports.class_queue[previous, traffic_class]])
    queue_link, queue_number = (np.ascontiguousarray(axis) for axis in np.nonzero(used))
    queues = Queues(queue_link, queue_number, offsets(used.sum(axis=1)), ports.buffer[used], ports.weight[used])
    return Turns(link, index[link, number], previous, previous_queue, kind), queues

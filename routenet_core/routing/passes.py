"""The two passes over a forwarding DAG. Both cost one sweep of its steps, however many paths there are."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from routenet_core.arrays import Bools, Floats, Ints, sum_by
from routenet_core.kernels import hot_kernel, kernel
from routenet_core.routing.forwarding import Dag, Forwarding
from routenet_core.routing.heap import Heap, heap_pop, heap_push, new_heap


@kernel
def push(dag: Dag, flow_values: Floats, keep: Floats) -> Floats:
    """Send `flow_values` [flows, k] along the routes, and return what arrives at each turn [turns, k].

    A turn passes on the share `keep` [turns] of what arrives.
    """
    width = flow_values.shape[1]
    entering = np.zeros((len(dag.first_visit), width))  # the last row takes the flows that have no route
    for flow, start in enumerate(dag.flow_state):
        for k in range(width):
            entering[start, k] += flow_values[flow, k]
    arriving, carried = np.zeros((dag.turns, width)), np.zeros((len(dag.visit_link), width))
    for visit, turn in enumerate(dag.entry_turn):
        if turn >= 0:
            for k in range(width):
                flowing = dag.visit_share[visit] * entering[dag.visit_tail[visit], k]
                arriving[turn, k] += flowing
                carried[visit, k] = flowing * keep[turn]
    # One flat loop: nested ones over each visit's few branches spend most of their time on mispredicted exits.
    for step, turn in enumerate(dag.step_turn):
        visit, onward = dag.step_from[step], dag.step_to[step]
        for k in range(width):
            flowing = dag.visit_share[onward] * carried[visit, k]
            arriving[turn, k] += flowing
            carried[onward, k] += flowing * keep[turn]
    return arriving


@kernel
def push_squared(dag: Dag, flow_values: Floats) -> Floats:
    """Per turn, the sum over flows of value x (the share of the flow that takes the turn)^2.

    Squares do not add where branches meet again, so this walks each flow on its own, and skips those of value 0.
    """
    totals, walk = np.zeros(dag.turns), _new_walk(dag)
    for flow, value in enumerate(flow_values):
        for entry in range(_walk(dag, flow, walk) if value else 0):
            totals[walk.turn[entry]] += value * walk.share[entry] ** 2
    return totals


class Walk(NamedTuple):
    turn: Ints
    share: Floats  # of the flow's packets that take the turn
    at_visit: Floats  # zero between walks
    pending: Heap  # visits, whose numbers are in topological order


@kernel
def _new_walk(dag: Dag) -> Walk:
    most = len(dag.step_turn) + len(dag.visit_link)
    return Walk(np.empty(most, np.int32), np.empty(most), np.zeros(len(dag.visit_link)), new_heap(most))


@hot_kernel
def _walk(dag: Dag, flow: int, walk: Walk) -> int:
    """Lists the turns of one flow, and returns their number. A pinned path that loops may list one twice."""
    start, entries = dag.flow_state[flow], 0
    if start < 0:
        return 0
    first, last = dag.first_visit[start], dag.first_visit[start + 1]
    for visit in range(first, last):
        walk.at_visit[visit] = walk.share[entries] = 1 / (last - first)
        walk.turn[entries] = dag.entry_turn[visit]
        heap_push(walk.pending, 0.0, visit)
        entries += 1
    while walk.pending.size[0]:
        visit = heap_pop(walk.pending)[1]
        for step in range(dag.first_step[visit], dag.first_step[visit + 1]):
            onward = dag.step_to[step]
            if walk.at_visit[onward] == 0:
                heap_push(walk.pending, 0.0, onward)
            walk.turn[entries], walk.share[entries] = (
                dag.step_turn[step],
                walk.at_visit[visit] * dag.visit_share[onward],
            )
            walk.at_visit[onward] += walk.share[entries]
            entries += 1
        walk.at_visit[visit] = 0.0
    return entries


@kernel
def gather(dag: Dag, turn_values: Floats, keep: Floats) -> tuple[Floats, Floats]:
    """Per flow: the share of packets delivered, and the mean over those of the sum of `turn_values` on their way.

    An unreachable flow delivers nothing, and its sums are NaN.
    """
    width = turn_values.shape[1]
    # From the far end of each visit: the share that is delivered, and the sums weighted by it.
    survives = (dag.first_step[1:] == dag.first_step[:-1]) * 1.0
    ahead = np.zeros((len(survives), width))
    for step in range(len(dag.step_turn) - 1, -1, -1):
        visit, onward, turn = dag.step_from[step], dag.step_to[step], dag.step_turn[step]
        weight, beyond = dag.visit_share[onward] * keep[turn], survives[onward]
        survives[visit] += weight * beyond
        for k in range(width):
            ahead[visit, k] += weight * (beyond * turn_values[turn, k] + ahead[onward, k])
    delivered, total = np.zeros(len(dag.flow_state)), np.zeros(width)
    sums = np.empty((width, len(delivered)))  # callers work on whole columns
    for flow, start in enumerate(dag.flow_state):
        for visit in range(dag.first_visit[start], dag.first_visit[start + 1] if start >= 0 else 0):
            turn = dag.entry_turn[visit]
            weight, beyond = dag.visit_share[visit] * keep[turn], survives[visit]
            delivered[flow] += weight * beyond
            for k in range(width):
                total[k] += weight * (beyond * turn_values[turn, k] + ahead[visit, k])
        scale = 1 / max(delivered[flow], 1e-300) if start >= 0 else np.nan
        for k in range(width):
            sums[k, flow], total[k] = total[k] * scale, 0.0
    return delivered, sums.T


def link_loads(forwarding: Forwarding, rate_bps: Floats | None = None) -> Floats:
    """Offered bit/s on each link, before any loss."""
    rates = forwarding.traffic.rate_bps if rate_bps is None else rate_bps
    arriving = push(forwarding.dag, rates[:, None], np.ones(forwarding.dag.turns))
    return sum_by(forwarding.turns.link, arriving[:, 0], len(forwarding.ports.up))


def flow_shares(dag: Dag, turn_group: Ints, groups: int) -> sparse.csr_array:
    """[flows, groups]: the share of a flow's packets on each group of turns, such as a link, if none is lost."""
    return sparse.csr_array(_shares(dag, turn_group, groups), shape=(len(dag.flow_state), groups))


def flow_turn_shares(dag: Dag) -> sparse.csr_array:
    return flow_shares(dag, np.arange(dag.turns), dag.turns)


def takes_one_path(shares: sparse.csr_array) -> Bools:
    return np.isclose(shares.sum(axis=1), np.diff(shares.indptr))


@kernel
def _shares(dag: Dag, turn_group: Ints, groups: int) -> tuple[Floats, Ints, Ints]:
    first, walk, place = np.zeros(len(dag.flow_state) + 1, np.int64), _new_walk(dag), np.full(groups, -1)
    shares, columns = [0.0][:0], [np.int64(0)][:0]
    for flow in range(len(dag.flow_state)):
        for entry in range(_walk(dag, flow, walk)):
            group = turn_group[walk.turn[entry]]
            if place[group] < first[flow]:
                place[group] = len(shares)
                shares.append(0.0)
                columns.append(np.int64(group))
            shares[place[group]] += walk.share[entry]
        first[flow + 1] = len(shares)
    return np.array(shares), np.array(columns), first


@kernel
def branch_spread(dag: Dag, turn_values: Floats, keep: Floats) -> tuple[Floats, Floats]:
    """Per flow, over its ECMP paths: the variance of the sum of `turn_values`, and the largest sum less the mean."""
    paths = np.zeros((len(dag.visit_link), 4))  # from the far end of each visit: see `_merge`
    paths[:, 0] = 1.0
    for visit in range(len(dag.visit_link) - 1, -1, -1):
        branches = dag.step_turn[dag.first_step[visit] : dag.first_step[visit + 1]]
        if len(branches):
            paths[visit] = _merge(branches, dag.first_visit[dag.visit_head[visit]], turn_values, keep, paths)
    variance, above = np.zeros(len(dag.flow_state)), np.zeros(len(dag.flow_state))
    for flow, start in enumerate(dag.flow_state):
        if start >= 0:
            first, last = dag.first_visit[start], dag.first_visit[start + 1]
            _, mean, variance[flow], largest = _merge(dag.entry_turn[first:last], first, turn_values, keep, paths)
            above[flow] = max(largest - mean, 0.0)
    return variance, above


@hot_kernel
def _merge(
    turns: Ints, first_visit: int, values: Floats, keep: Floats, paths: Floats
) -> tuple[float, float, float, float]:
    """The share delivered, and the mean, variance and largest sum, over equal branches (West's weighted update)."""
    total, mean, squares, largest = 0.0, 0.0, 0.0, -np.inf
    for branch, turn in enumerate(turns):
        visit = first_visit + branch
        weight, value = max(keep[turn] * paths[visit, 0], 1e-300), values[turn] + paths[visit, 1]
        squares += weight * (paths[visit, 2] + (value - mean) ** 2 * total / (total + weight))
        total += weight
        mean += (value - mean) * (weight / total)
        largest = max(largest, values[turn] + paths[visit, 3])
    return total / len(turns), mean, squares / total, largest

"""The two passes over a forwarding DAG. Both cost one sweep of its steps, however many paths there are."""

import heapq

import numpy as np
from scipy import sparse

from routenet_core.arrays import Floats, Ints, offsets, sum_by
from routenet_core.kernels import hot_kernel, kernel
from routenet_core.routing.forwarding import Dag, Forwarding


@kernel
def push(dag: Dag, flow_values: Floats, keep: Floats) -> Floats:
    """Send `flow_values` [flows, k] along the routes, and return what arrives at each turn [turns, k].

    A turn passes on the share `keep` [turns] of what arrives.
    """
    width = flow_values.shape[1]
    states = len(dag.first_visit) - 1
    entering = np.zeros((states, width))
    for flow, start in enumerate(dag.flow_state):
        if start >= 0:
            for k in range(width):
                entering[start, k] += flow_values[flow, k]
    arriving = np.zeros((dag.turns, width))
    carried = np.zeros((len(dag.visit_link), width))
    for state in range(states):
        first, last = dag.first_visit[state], dag.first_visit[state + 1]
        for visit in range(first, last):
            turn = dag.entry_turn[visit]
            if turn >= 0:
                share = 1 / (last - first)
                for k in range(width):
                    arriving[turn, k] += share * entering[state, k]
                    carried[visit, k] += share * entering[state, k] * keep[turn]
            onward = dag.first_visit[dag.visit_head[visit]]
            branches = dag.first_step[visit + 1] - dag.first_step[visit]
            share = 1 / max(branches, 1)
            for branch in range(branches):
                turn = dag.step_turn[dag.first_step[visit] + branch]
                for k in range(width):
                    arriving[turn, k] += share * carried[visit, k]
                    carried[onward + branch, k] += share * carried[visit, k] * keep[turn]
    return arriving


@kernel
def push_squared(dag: Dag, flow_values: Floats) -> Floats:
    """Per turn, the sum over flows of value x (the share of the flow that takes the turn)^2.

    Squares do not add where branches meet again, so this walks each flow on its own, and skips those of value 0.
    """
    totals, share = np.zeros(dag.turns), np.zeros(len(dag.visit_link))
    pending = [np.int64(0)][:0]  # a heap of visits, which are numbered in topological order
    for flow, start in enumerate(dag.flow_state):
        if start < 0 or flow_values[flow] == 0:
            continue
        first, last = dag.first_visit[start], dag.first_visit[start + 1]
        for visit in range(first, last):
            share[visit] = 1 / (last - first)
            totals[dag.entry_turn[visit]] += flow_values[flow] * share[visit] ** 2
            heapq.heappush(pending, np.int64(visit))
        while pending:
            visit = int(heapq.heappop(pending))
            onward, branches = dag.first_visit[dag.visit_head[visit]], dag.first_step[visit + 1] - dag.first_step[visit]
            for branch in range(branches):
                totals[dag.step_turn[dag.first_step[visit] + branch]] += (
                    flow_values[flow] * (share[visit] / branches) ** 2
                )
                if share[onward + branch] == 0:
                    heapq.heappush(pending, np.int64(onward + branch))
                share[onward + branch] += share[visit] / branches
            share[visit] = 0.0
    return totals


@kernel
def gather(dag: Dag, turn_values: Floats, keep: Floats) -> tuple[Floats, Floats]:
    """Per flow: the share of packets delivered, and the mean over those of the sum of `turn_values` on their way.

    An unreachable flow delivers nothing, and its sums are NaN.
    """
    width = turn_values.shape[1]
    visits = len(dag.visit_link)
    survives = np.ones(visits)  # from the far end of the visit to the destination
    ahead = np.zeros((visits, width))
    for visit in range(visits - 1, -1, -1):
        branches = dag.step_turn[dag.first_step[visit] : dag.first_step[visit + 1]]
        if len(branches):
            onward = dag.first_visit[dag.visit_head[visit]]
            survives[visit] = _mix(branches, onward, turn_values, keep, survives, ahead, ahead[visit])
    delivered = np.zeros(len(dag.flow_state))
    sums = np.zeros((len(dag.flow_state), width))
    for flow, start in enumerate(dag.flow_state):
        if start < 0:
            sums[flow] = np.nan
        else:
            first, last = dag.first_visit[start], dag.first_visit[start + 1]
            delivered[flow] = _mix(dag.entry_turn[first:last], first, turn_values, keep, survives, ahead, sums[flow])
    return delivered, sums


@hot_kernel
def _mix(
    turns: Ints, first_visit: int, values: Floats, keep: Floats, survives: Floats, ahead: Floats, mean: Floats
) -> float:
    """Average equal branches into `mean`, each weighted by what it delivers. Returns the share delivered."""
    total = 0.0
    for branch, turn in enumerate(turns):
        weight = max(keep[turn] * survives[first_visit + branch], 1e-300)
        total += weight
        for k in range(len(mean)):
            mean[k] += weight * (values[turn, k] + ahead[first_visit + branch, k])
    for k in range(len(mean)):
        mean[k] /= total
    return total / len(turns)


def link_loads(forwarding: Forwarding, rate_bps: Floats | None = None) -> Floats:
    """Offered bit/s on each link, before any loss."""
    rates = forwarding.traffic.rate_bps if rate_bps is None else rate_bps
    arriving = push(forwarding.dag, rates[:, None], np.ones(forwarding.dag.turns))
    return sum_by(forwarding.turns.link, arriving[:, 0], len(forwarding.ports.up))


def flow_turn_shares(dag: Dag) -> sparse.csr_array:
    """[flows, turns]: the share of each flow's packets that take each turn if none is lost."""
    visits, fan_out = len(dag.visit_link), np.diff(dag.first_visit)

    def spread(first: Ints, count: Ints, columns: int, label: Ints | None = None) -> sparse.csr_array:
        """Row r is spread equally over the `count[r]` columns from `first[r]`, or over their labels."""
        bounds = offsets(count)
        column = np.repeat(first - bounds[:-1], count) + np.arange(bounds[-1])
        column = column if label is None else label[column]
        return sparse.csr_array((1 / np.repeat(count, count), column, bounds), shape=(len(count), columns))

    start, count = dag.first_visit[dag.flow_state], np.append(fan_out, 0)[dag.flow_state]
    shares = spread(start, count, dag.turns, dag.entry_turn)
    at_visit = spread(start, count, visits)
    next_turn = spread(dag.first_step[:-1], fan_out[dag.visit_head], dag.turns, dag.step_turn)
    next_visit = spread(dag.first_visit[dag.visit_head], fan_out[dag.visit_head], visits)
    while at_visit.nnz:
        shares += at_visit @ next_turn
        at_visit = at_visit @ next_visit
    return shares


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

"""How far a flow has come in company. Flows that share a turn differ in it, and so do their waits.

Packets keep their size, so on every link that two cross together a small one closes up behind a large one, and it then
waits for it at each later hop. A flow's history at a turn is the seconds per bit of the links that it has crossed, each
discounted by the chance that the packet ahead has come the same way since.
"""

import numpy as np

from routenet_core.arrays import Floats, ratio
from routenet_core.kernels import kernel
from routenet_core.models.formula import Solution
from routenet_core.models.streams import probe_rates
from routenet_core.routing.forwarding import Dag


def mean_history(solution: Solution) -> Floats:
    """Per turn, over its bits."""
    return ratio(history_totals(solution, probe_rates(solution.forwarding.traffic)), solution.streams.offered_bps)


def history_totals(solution: Solution, flow_weights: Floats) -> Floats:
    """Per turn, the sum over flows of weight x the share that takes the turn x history."""
    return _push(*_recurrence(solution), flow_weights)


def history_effects(solution: Solution, per_history: Floats) -> Floats:
    """Per flow, the sum over its turns of `per_history` x its history there."""
    return _gather(*_recurrence(solution), per_history)


def _recurrence(solution: Solution) -> tuple[Dag, Floats, Floats]:
    """After a turn, history is `gain` + `kept` x what it was before."""
    forwarding = solution.forwarding
    return forwarding.dag, 1 / forwarding.ports.capacity_bps[forwarding.turns.link], solution.inflow.share


@kernel
def _push(dag: Dag, gain: Floats, kept: Floats, flow_weights: Floats) -> Floats:
    entering = np.zeros(len(dag.first_visit))  # the last takes the flows that have no route
    for flow, start in enumerate(dag.flow_state):
        entering[start] += flow_weights[flow]
    totals, weight, history = np.zeros(dag.turns), np.zeros(len(dag.visit_link)), np.zeros(len(dag.visit_link))
    for visit, turn in enumerate(dag.entry_turn):
        if turn >= 0:
            weight[visit] = dag.visit_share[visit] * entering[dag.visit_tail[visit]]
            history[visit] = gain[turn] * weight[visit]
    for step, turn in enumerate(dag.step_turn):
        visit, onward = dag.step_from[step], dag.step_to[step]
        flowing, brought = dag.visit_share[onward] * weight[visit], dag.visit_share[onward] * history[visit]
        totals[turn] += brought
        weight[onward] += flowing
        history[onward] += gain[turn] * flowing + kept[turn] * brought
    return totals


@kernel
def _gather(dag: Dag, gain: Floats, kept: Floats, per_history: Floats) -> Floats:
    # From the far end of each visit: the effect of each unit of history brought there, and that of what is added later.
    slope, later = np.zeros(len(dag.visit_link)), np.zeros(len(dag.visit_link))
    for step in range(len(dag.step_turn) - 1, -1, -1):
        visit, onward, turn = dag.step_from[step], dag.step_to[step], dag.step_turn[step]
        slope[visit] += dag.visit_share[onward] * (per_history[turn] + kept[turn] * slope[onward])
        later[visit] += dag.visit_share[onward] * (gain[turn] * slope[onward] + later[onward])
    from_state = np.zeros(len(dag.first_visit))
    for visit, turn in enumerate(dag.entry_turn):
        if turn >= 0:
            from_state[dag.visit_tail[visit]] += dag.visit_share[visit] * (gain[turn] * slope[visit] + later[visit])
    return from_state[dag.flow_state]

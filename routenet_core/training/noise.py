"""How far a simulated label lies from the truth, by queueing theory.

A run's own standard error will not do: it is largest in the runs that met a rare surge, and too small in the others.
"""

import numpy as np
from torch import Tensor

from routenet_core.arrays import Floats
from routenet_core.models.formula import Solution
from routenet_core.models.routes import Values
from routenet_core.scenario.numeric import ON_OFF, Traffic

NEARLY_CRITICAL = 0.04


def slowness_of(solution: Solution, duration_s: float) -> Floats:
    """Per turn: how much of the run its queue needs to work off, or build up, one second of backlog."""
    queues = solution.queues[solution.forwarding.turns.queue]
    return 1 / (np.maximum(np.abs(1 - queues["load"] / queues["left"]), NEARLY_CRITICAL) * duration_s)


def share_per_burst(traffic: Traffic, duration_s: float) -> Floats:
    """Per flow: one over the number of its bursts in the run, or 0 if it has none."""
    return (traffic.on_s + traffic.off_s) / duration_s * (traffic.kind == ON_OFF)


def variance_of_mean(terms: dict[str, Tensor], slowness: Tensor) -> Tensor:
    """How far a turn's mean wait varies between runs, as in a Brownian queue (Whitt, 1989)."""
    wait, variance = terms["wait"].detach(), terms["variance"].detach()
    excursion = variance.sqrt().maximum(variance / wait.clamp(min=1e-30))
    return variance * (4 * excursion * slowness).clamp(max=1)


def noise_of_delay(
    drift: Values, delay_variance: Values, wait_variance: Values, per_packet: Values, per_burst: Values
) -> Values:
    """Of a flow's mean. Its queues `drift`, and it samples them with only so many packets, in only so many bursts."""
    return (drift + delay_variance * per_packet + wait_variance * per_burst) ** 0.5

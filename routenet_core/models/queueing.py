"""Closed forms for one finite queue. Work and time are both measured in bits, at the speed that drains the queue."""

import math
from typing import NamedTuple

from routenet_core.kernels import kernel

MAX_SOURCES = 48


@kernel
def truncated_exponential(decay: float, limit: float) -> tuple[float, float, float]:
    """For the density exp(-decay x) on [0, limit]: 1 / its mass, its mean, and its value at the limit over its mass.

    These stay finite for any decay, negative (overload) included.
    """
    z = decay * limit
    if abs(z) < 1e-6:
        return 1 / limit, limit / 2, 1 / limit
    at_limit = decay / math.expm1(min(z, 700.0))
    return -decay / math.expm1(min(-z, 700.0)), (1 - limit * at_limit) / decay, at_limit


@kernel
def finite_queue(load: float, residual: float, room: float) -> tuple[float, float]:
    """Mean wait and loss of Poisson arrivals that are admitted while the backlog is at most `room`.

    The backlog is zero, or else exponential with the Pollaczek-Khinchine mean; `residual` is E[S^2] / 2 E[S]. Such a
    queue has the distribution of the infinite one, cut off and scaled (Takacs, 1974), which also holds in overload.
    """
    if load <= 0:
        return 0.0, 0.0
    per_mass, mean, at_limit = truncated_exponential((1 - load) / residual, room)
    idle, busy, full = residual * per_mass, load, load * residual * at_limit
    return mean * busy / (idle + busy), load * full / (idle + load * (idle + busy))


class Surges(NamedTuple):
    """A fluctuating rate, seen as two states: above the capacity and below it."""

    share: float  # of the time above
    excess: float  # mean rate over the capacity while above
    spare: float  # mean rate under the capacity while below


@kernel
def surges(steady: float, bursty: float, variance: float, peak: float, capacity: float) -> Surges:
    """The on-off flows stand in as equal sources with the same mean, variance and about the same peak."""
    on_share = min(max(1 - variance / (bursty * peak), 1e-6), 1 - 1e-6)
    sources = min(max(round(bursty / (on_share * peak)), 1), MAX_SOURCES)
    if sources < MAX_SOURCES:
        on_share = bursty**2 / (bursty**2 + sources * variance)
    on_share = min(max(on_share, 1e-9), 1 - 1e-5)
    step = math.sqrt(variance / (sources * on_share * (1 - on_share)))
    lowest = steady + bursty - sources * on_share * step
    share = excess = spare = 0.0
    probability = (1 - on_share) ** sources
    for active in range(sources + 1):
        over = lowest + active * step - capacity
        if over > 0:
            share += probability
            excess += probability * over
        else:
            spare -= probability * over
        probability *= (sources - active) / (active + 1) * on_share / (1 - on_share)
    share = min(share, 1 - 1e-9)
    return Surges(share, excess / max(share, 1e-300), max(spare / (1 - share), 1e-9))


@kernel
def fluid_queue(rate: Surges, surge_time: float, room: float) -> tuple[float, float, float]:
    """A buffer that fills in surges (Anick, Mitra and Sondhi, 1982, for one source).

    Returns the mean backlog between surges, the mean backlog in a surge while it is not full, and the share of surge
    time for which it is full.
    """
    if rate.share < 1e-12 or rate.excess < 1e-12:
        return 0.0, 0.0, 0.0
    jump = rate.excess * surge_time
    load = rate.share * rate.excess / ((1 - rate.share) * rate.spare)
    per_mass, mean, at_limit = truncated_exponential((1 - load) / jump, room)
    return mean * load / (jump * per_mass + load), mean, jump * at_limit / (1 + jump * at_limit)

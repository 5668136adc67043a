"""Closed forms for one finite queue. Work and time are both measured in bits, at the speed that drains the queue."""

import math
from typing import NamedTuple

from routenet_core.kernels import kernel

MAX_SOURCES = 6.0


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
    return mean * busy / (idle + busy), full / (idle + load * (idle + busy))


class Surges(NamedTuple):
    """A fluctuating rate, seen as two states: above the capacity and below it."""

    share: float  # of the time above
    excess: float  # mean rate over the capacity while above
    spare: float  # mean rate under the capacity while below
    felt_spare: float  # its harmonic mean over arrivals: packets queue mostly while the rate is just below


class Sources(NamedTuple):
    """A stand-in for many on-off flows: a few equal sources, one smaller, and a Gaussian rest."""

    on_share: float
    whole: int  # the number of equal sources
    peak: float
    last_peak: float
    deviation: float


@kernel
def equal_sources(on_share: float, variance: float, by_peak: float, by_peak2: float) -> Sources:
    """The few largest flows make the tail. These match the sums of variance x peak and of variance x peak^2."""
    on_share = min(max(on_share, 1e-6), 1 - 1e-6)
    peak = by_peak2 / by_peak
    per_source = on_share * (1 - on_share) * peak**2
    count = min(by_peak / peak, variance) / per_source
    if count > MAX_SOURCES:
        widening = (count / MAX_SOURCES) ** (1 / 3)  # keeps the skew
        count, peak, per_source = MAX_SOURCES, peak * widening, per_source * widening**2
    last_peak = peak * math.sqrt(count - int(count))  # the fraction is one smaller source, so that nothing jumps
    return Sources(
        on_share, int(count), peak, last_peak, math.sqrt(max(variance - count * per_source, 1e-4 * variance))
    )


@kernel
def surges(load: float, capacity: float, sources: Sources, blur: float) -> Surges:
    """The rate of on-off flows with the mean `load`. A burst is too short to tell spare rates below `blur` apart."""
    spare = capacity - load
    on_share, whole, peak, last_peak, deviation = sources
    share = excess = 0.0
    arrivals = tightness = 1e-300
    probability = (1 - on_share) ** whole
    for active in range(whole + 1):
        for last_on, odds in ((0.0, 1 - on_share), (1.0, on_share)):
            rise = (active - whole * on_share) * peak + (last_on - on_share) * last_peak
            z = (rise - spare) / deviation
            above = math.erfc(-z / math.sqrt(2)) / 2 if z > -7 else 0.0
            weight = probability * odds * (1 - above) * max(load + rise, 0.0)
            arrivals += weight
            tightness += weight / max(spare - rise, blur + deviation / 2)
            if z > -7:
                share += probability * odds * above
                excess += probability * odds * deviation * (z * above + math.exp(-z * z / 2) / math.sqrt(2 * math.pi))
        probability *= (whole - active) / (active + 1) * on_share / (1 - on_share)
    share = min(share, 1 - 1e-9)
    return Surges(
        share, excess / max(share, 1e-300), min(max((excess + spare) / (1 - share), 1e-9), 1.0), arrivals / tightness
    )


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

"""What a link does to the bursts that cross it, and so what the next link receives.

While a link has a backlog it sends at its capacity, and each stream gets its share of what came in. That cuts the tops
off a large stream, and passes the surges of the others on to a small one. Rates are described by their second, third
and fourth cumulants, which add over independent streams.
"""

from dataclasses import dataclass

import numpy as np

from routenet_core.arrays import Floats, Ints, ratio, sum_by
from routenet_core.kernels import hot_kernel, kernel
from routenet_core.models.formula import Solution
from routenet_core.models.queueing import MAX_SOURCES, Sources, equal_sources
from routenet_core.routing.forwarding import INGRESS
from routenet_core.scenario.numeric import ON_OFF

ORDERS = np.array([2, 3, 4])
MOST_STATES = (int(MAX_SOURCES) + 1) * 2 * 3 * 3 * 2
NEGLIGIBLE = 1e-6  # the probability of a state
LEAST_VARIANCE = 1e-12
MOST_SKEW = 1e3  # a difference of nearly equal cumulants can give any
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Shaping:
    """One entry per pair of links, as `Streams.pair` numbers them. Rates are shares of the second link's capacity."""

    link: Ints
    unshaped: Floats  # [pairs, ORDERS] as the sources send it, less what was lost on the way
    shaped: Floats  # [pairs, ORDERS] as the first link passes it on
    backlogged: Floats  # the share of the time that surges keep the first link sending


def shaping_of(solution: Solution) -> Shaping:
    forwarding, streams = solution.forwarding, solution.streams
    turns, capacity = forwarding.turns, forwarding.ports.capacity_bps
    first = streams.first_of_pair
    link, previous = turns.link[first], turns.previous_link[first]
    if not (bursty := turns.kind == ON_OFF).any():
        steady = np.zeros((len(link), len(ORDERS)))
        return Shaping(link, steady, steady, steady[:, 0])

    # A loss thins every burst, so it lowers the peak.
    scale = bursty * ratio(solution.arriving_bps, streams.offered_bps) / capacity[turns.link]
    load = solution.arriving_bps / capacity[turns.link]
    on_share = np.minimum(streams.flow_bps * streams.unsplit / streams.peak_bps, 1)
    peak = load * scale * streams.peak_bps
    by_peak, by_peak2 = load * scale**2 * streams.surge_bps2, load * scale**3 * streams.surge_bps3
    cumulants = (peak * (1 - on_share), by_peak * (1 - 2 * on_share), by_peak2 * (1 - 6 * on_share * (1 - on_share)))
    pairs = np.column_stack(
        [sum_by(streams.pair, part, len(link)) for part in (load, *cumulants, peak, by_peak, by_peak2)]
    )
    ports = np.column_stack([sum_by(turns.link, part, len(capacity)) for part in (load, *cumulants)])
    lost = sum_by(turns.link, load * solution.bit_loss, len(capacity))

    # The same streams as they entered the first link, in its units.
    onward = previous != INGRESS
    before, speed_ratio = previous[onward], solution.inflow.speed_ratio[first[onward], None]
    back = 1 / (speed_ratio * np.maximum(1 - ratio(lost, ports[:, 0]), 1e-3)[before, None])
    left, busy = _pass_on(pairs[onward] * back ** np.array([1, *ORDERS, 2, 3, 4]), ports[before], lost[before])
    shaped, backlogged = pairs[:, 1:4].copy(), np.zeros(len(link))
    shaped[onward], backlogged[onward] = left * speed_ratio**ORDERS, busy
    return Shaping(link, pairs[:, 1:4], shaped, backlogged)


@kernel
def _pass_on(streams: Floats, ports: Floats, lost: Floats) -> tuple[Floats, Floats]:
    """The cumulants with which each stream leaves its port, and the share of the time that the port has a backlog."""
    left, backlogged = streams[:, 1:4].copy(), np.zeros(len(streams))
    odds, own, total = np.empty(MOST_STATES), np.empty(MOST_STATES), np.empty(MOST_STATES)
    for row, port in enumerate(ports):
        load, variance, third, fourth, peak, by_peak, by_peak2 = streams[row]
        sources = Sources(0.0, 0, 0.0, 0.0, 0.0)
        if variance > LEAST_VARIANCE:
            sources = equal_sources(1 - variance / peak, variance, by_peak, by_peak2)
        others = _three_points(max(port[0] - load, 0.0), port[1] - variance, port[2] - third, port[3] - fourth)
        states = _arrivals(load, sources, others, odds, own, total)
        states, backlogged[row] = _departures(lost[row], states, odds, own, total)
        if backlogged[row] > 0:
            left[row, 0], left[row, 1], left[row, 2] = _cumulants(odds[:states], own)
    return left, backlogged


@hot_kernel
def _three_points(mean: float, variance: float, third: float, fourth: float) -> tuple[Triple, Triple]:
    """Values and their odds that have these cumulants (Hong, 1998)."""
    if variance < LEAST_VARIANCE:
        return (mean, mean, mean), (1.0, 0.0, 0.0)
    deviation = np.sqrt(variance)
    skew = min(max(third / deviation**3, -MOST_SKEW), MOST_SKEW)
    reach = np.sqrt(max(3 + fourth / variance**2, 1 + skew**2) - 0.75 * skew**2)
    high, low = skew / 2 + reach, skew / 2 - reach
    high_odds, low_odds = 1 / (2 * reach * high), -1 / (2 * reach * low)
    return (mean, mean + high * deviation, mean + low * deviation), (1 - high_odds - low_odds, high_odds, low_odds)


@hot_kernel
def _arrivals(
    load: float, sources: Sources, others: tuple[Triple, Triple], odds: Floats, own: Floats, total: Floats
) -> int:
    """Lists the rates at which the stream and the port's total may arrive, with their odds. Returns their number."""
    on_share, whole, peak, last_peak, deviation = sources
    rest, rest_odds = _three_points(load, deviation**2, 0.0, 0.0)
    states, probability = 0, (1 - on_share) ** whole
    for active in range(whole + 1):
        for last_on, last_odds in ((0.0, 1 - on_share), (1.0, on_share)):
            rise = (active - whole * on_share) * peak + (last_on - on_share) * last_peak
            for point in range(3):
                for other in range(3):
                    odds[states] = probability * last_odds * rest_odds[point] * others[1][other]
                    own[states] = max(rest[point] + rise, 0.0)
                    total[states] = own[states] + max(others[0][other], 0.0)
                    states += odds[states] > NEGLIGIBLE
        probability *= (whole - active) / (active + 1) * on_share / (1 - on_share)
    return states


@hot_kernel
def _departures(lost: float, states: int, odds: Floats, own: Floats, total: Floats) -> tuple[int, float]:
    """Turns those into the rates at which the stream leaves. Also returns the share of the time with a backlog.

    What a surge queues makes it last longer, and is made up by sending some of the lulls at full speed.
    """
    excess = spare = busy = 0.0
    for state in range(states):
        excess += odds[state] * max(total[state] - 1, 0.0)
        spare += odds[state] * max(1 - total[state], 0.0)
    if excess == 0:
        return states, 0.0
    queued = min(max(excess - lost, 0.0), spare)
    hurried, added = queued / max(spare, 1e-300), states
    for state in range(states):
        at_full_speed = own[state] / max(total[state], 1e-300)
        if total[state] > 1:
            odds[state], own[state] = odds[state] * (1 + (total[state] - 1) * queued / excess), at_full_speed
            busy += odds[state]
        else:
            odds[added], own[added] = odds[state] * hurried * total[state], at_full_speed
            odds[state] *= 1 - hurried
            busy += odds[added]
            added += 1
    return added, busy


@hot_kernel
def _cumulants(odds: Floats, values: Floats) -> Triple:
    total = mean = second = third = fourth = 0.0
    for state, weight in enumerate(odds):
        total += weight
        mean += weight * values[state]
    for state, weight in enumerate(odds):
        off = values[state] - mean / total
        second += weight * off**2
        third += weight * off**3
        fourth += weight * off**4
    return second / total, third / total, fourth / total - 3 * (second / total) ** 2

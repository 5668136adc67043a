"""The simulator as a model: any scenario, real link speeds included, within a budget."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from routenet_core.arrays import Bools, Floats, Progress, no_progress, ratio
from routenet_core.errors import ScenarioError
from routenet_core.models.formula import Solution, solve
from routenet_core.models.result import Prediction, TurnFigures, assemble
from routenet_core.models.routes import MIN_KEEP, sum_along_routes
from routenet_core.models.simulator.run import (
    STUDENT_90,
    WARM_UP_SHARE,
    Counts,
    count_packets,
    events_per_simulated_second,
    measured_flows,
)
from routenet_core.models.simulator.settling import unsettled_queues
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import push
from routenet_core.units import format_time, plural

DEFAULT_EVENTS = 3e7
PILOT_EVENTS = 3e5
FEWEST_PACKETS = {"delay_s": 500, "jitter_s": 100, "p90_s": 100, "p99_s": 1000}
SIMULATED_BACKLOG_PACKETS = 1000
FEWEST_BURSTS = 1000


def predict_simulator(
    forwarding: Forwarding,
    seed: int = 0,
    duration_s: float | None = None,
    time_limit_s: float | None = None,
    progress: Progress = no_progress,
) -> Prediction:
    """Simulate `duration_s` of network time, or what fits in `time_limit_s` of real time; the shorter if both."""
    if not all(0 < limit < np.inf for limit in (duration_s, time_limit_s) if limit is not None):
        raise ScenarioError("The simulator's duration and time limit must be above 0.")
    solution = solve(forwarding)
    shallow, standing_s = _without_standing_backlog(solution)
    run = partial(count_packets, shallow, seed=seed, standing_s=standing_s)
    seconds_per_event = 1 / max(events_per_simulated_second(forwarding) * (1 + WARM_UP_SHARE), 1e-9)
    if time_limit_s is not None:
        duration_s = min(duration_s or np.inf, _events_within(time_limit_s, run, seconds_per_event) * seconds_per_event)
    counts = run(duration_s or DEFAULT_EVENTS * seconds_per_event, progress=progress)

    turns = _turn_figures(solution, counts)
    figures, thin = _flow_figures(solution, counts, turns)
    notes = [f"Simulated {format_time(counts.duration_s)} of traffic ({counts.events:,} events) with seed {seed}."]
    if thin:
        notes.append(f"Summed from the waits on the route, for too few packets of their own: {plural(thin, 'flow')}.")
    unsettled = unsettled_queues(forwarding, counts, standing_s) | _too_few_bursts(solution, counts.duration_s)
    return assemble("simulator", forwarding, turns, figures, {"not settled, so simulate for longer": unsettled}, notes)


def _too_few_bursts(solution: Solution, duration_s: float) -> Bools:
    """Queues that surges fill, where the run held too few independent stretches of their traffic."""
    queues, forwarding = solution.queues, solution.forwarding
    capacity = forwarding.ports.capacity_bps[forwarding.queues.link]
    correlation_s = ratio(queues["burst_memory"], queues["burst_variance"] * capacity)
    return (queues["surge_share"] > 1e-3) & (duration_s < FEWEST_BURSTS * correlation_s)


def _events_within(time_limit_s: float, run: partial[Counts], seconds_per_event: float) -> float:
    run(seconds_per_event)  # compiles, which is not charged to the limit
    started = time.perf_counter()
    run(seconds_per_event)
    overhead_s = time.perf_counter() - started
    pilot = run(PILOT_EVENTS * seconds_per_event)
    spent_s = time.perf_counter() - started
    events_per_s = PILOT_EVENTS / max(spent_s - 2 * overhead_s, (spent_s - overhead_s) / 4)
    return max(0.9 * (time_limit_s - spent_s - 2 * overhead_s) * events_per_s, pilot.events, 1.0)


def _without_standing_backlog(solution: Solution) -> tuple[Forwarding, Floats]:
    """An overloaded queue only moves near the top of its buffer. The rest is a fixed wait, and slow to fill."""
    forwarding, queues, packet_bits = solution.forwarding, solution.queues, solution.queue_packet_bits
    layout, ports = forwarding.queues, forwarding.ports
    excess = queues["load"] - queues["left"]
    swing_bits = ratio(solution.port_memory_bits, excess, np.inf)
    kept_bits = np.maximum(SIMULATED_BACKLOG_PACKETS * packet_bits, 12 * swing_bits)
    unit_bits = np.where(ports.counts_bits[layout.link], 1, packet_bits)
    # At a load of just 1 the formula cannot tell whether the queue fills, and a starved one has no known drain rate.
    fills = (excess > 0.01 * queues["left"]) & (queues["left"] > 0.01)
    removed = np.floor((layout.buffer - kept_bits / unit_bits).clip(0)) * fills
    standing_s = removed * unit_bits / (queues["left"] * ports.capacity_bps[layout.link])
    return replace(forwarding, queues=layout._replace(buffer=layout.buffer - removed)), standing_s


def _turn_figures(solution: Solution, counts: Counts) -> TurnFigures:
    forwarding, turns = solution.forwarding, counts.turns
    queue = forwarding.turns.queue

    def mean(total: str, packets: str, unseen: Floats) -> Floats:
        """A turn that no packet took stands in with its queue's figure, and such a queue with the formula's."""
        queue_total, queue_packets = (np.bincount(queue, turns[name])[queue] for name in (total, packets))
        fallback = np.where(queue_packets > 0, ratio(queue_total, queue_packets), unseen)
        return np.where(turns[packets] > 0, ratio(turns[total], turns[packets]), fallback)

    return TurnFigures(
        push(forwarding.dag, forwarding.traffic.rate_bps[:, None], np.ones(len(queue)))[:, 0],
        turns["arrived_bits"] / counts.duration_s,
        turns["arrived"] / counts.duration_s,
        mean("wait_s", "served", solution.wait_s),
        mean("dropped", "arrived", solution.packet_loss).clip(max=1 - MIN_KEEP),
        mean("dropped_bits", "arrived_bits", solution.bit_loss).clip(max=1 - MIN_KEEP),
    )


def _flow_figures(solution: Solution, counts: Counts, turns: TurnFigures) -> tuple[dict[str, Floats], int]:
    """Also counts the flows that delivered too few packets to be measured on their own."""
    figures, delivered = measured_flows(counts), counts.flows["delivered"]
    error_s = counts.batch_waits.standard_error
    error_s = np.where(np.isnan(error_s), turns.wait_s, error_s)
    sums = sum_along_routes(solution.forwarding, solution.streams, turns, {"error2": error_s**2})
    half_width_s = STUDENT_90 * np.sqrt(sums["error2"])
    sums["delay_low_s"] = sums["delay_s"] - np.minimum(half_width_s, sums["queueing_s"])
    sums["delay_high_s"] = sums["delay_s"] + half_width_s
    thin = (delivered < FEWEST_PACKETS["delay_s"]) | np.isnan(figures["delay_low_s"])
    for column, values in figures.items():
        if column in ("jitter_s", "p90_s", "p99_s"):
            figures[column] = np.where(delivered < FEWEST_PACKETS[column], np.nan, values)
        else:
            figures[column] = np.where(thin, sums[column], values)
    return figures, int((thin & solution.forwarding.reachable).sum())

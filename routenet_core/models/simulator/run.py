"""Running the simulator: warm-up, then counting."""

from dataclasses import dataclass

import numpy as np

from routenet_core.arrays import Floats, Progress, Records, no_progress, ratio
from routenet_core.errors import ScenarioError
from routenet_core.models.simulator.events import run_until
from routenet_core.models.simulator.state import (
    BINS_PER_OCTAVE,
    HISTOGRAM_BINS,
    NONE,
    Histograms,
    State,
    initial_state,
    with_more_packets,
)
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import branch_spread, gather, link_loads

WARM_UP_SHARE = 0.1
MAX_PACKETS_HELD = 30_000_000
MAX_HISTOGRAMS = 100_000
EVENTS_PER_REPORT = 2_000_000
PERCENTILES = (0.9, 0.99)
BATCHES = 10
STUDENT_90 = 1.833  # two-sided, for BATCHES - 1 degrees of freedom


@dataclass(frozen=True)
class Batches:
    """Sums and packet counts over equal stretches of a run [batches, rows]. Their spread tells how sure a mean is."""

    total: Floats
    packets: Floats

    @property
    def mean(self) -> Floats:
        return ratio(self.total.sum(axis=0), self.packets.sum(axis=0), np.nan)

    @property
    def standard_error(self) -> Floats:
        """Of a ratio estimator. NaN where fewer than half of the batches saw a packet."""
        batches = len(self.total)
        spread = np.sqrt(((self.total - self.mean * self.packets) ** 2).sum(axis=0) * batches / (batches - 1))
        seen = 2 * (self.packets > 0).sum(axis=0) >= batches
        return ratio(spread, self.packets.sum(axis=0) * seen, np.nan)


@dataclass(frozen=True)
class Counts:
    """What happened after the warm-up."""

    turns: Records  # TURN_COUNTS
    flows: Records  # FLOW_COUNTS
    percentiles_s: Floats  # [flows, PERCENTILES]
    batch_waits: Batches  # per turn
    batch_delays: Batches  # per flow: queueing plus transmission
    duration_s: float
    events: int  # packets emitted plus packets sent by a port, the warm-up included


def events_per_simulated_second(forwarding: Forwarding) -> float:
    """If nothing were lost."""
    packet_rate = forwarding.traffic.rate_bps / forwarding.traffic.size_moment(1)
    return float(packet_rate[forwarding.reachable].sum() + link_loads(forwarding, packet_rate).sum())


def count_packets(
    forwarding: Forwarding,
    duration_s: float,
    seed: int = 0,
    *,
    standing_s: Floats | float = 0.0,
    tails: bool = True,
    progress: Progress = no_progress,
) -> Counts:
    """Simulate a warm-up and then `duration_s`. The same seed gives the same counts.

    `standing_s` is added to every wait in each queue, for a backlog that never drains and need not be simulated.
    """
    rng = np.random.default_rng(seed)
    state = initial_state(forwarding, standing_s, _histograms(forwarding, MAX_HISTOGRAMS if tails else 0), rng)
    warm_up_s = WARM_UP_SHARE * duration_s
    state = _advance(state, forwarding, warm_up_s, rng)
    for counts in (state.turn_counts, state.flow_counts, state.histograms.counts):
        counts.fill(0)
    parts = BATCHES * (1 + int(duration_s * events_per_simulated_second(forwarding) / EVENTS_PER_REPORT / BATCHES))
    turns, flows = state.turn_counts, state.flow_counts
    snapshots = []
    for part in range(1, parts + 1):
        state = _advance(state, forwarding, warm_up_s + duration_s * part / parts, rng)
        progress(part / parts)
        if part % (parts // BATCHES) == 0:
            delays = flows["queueing_s"] + flows["transmission_s"]
            snapshots.append((turns["wait_s"].copy(), turns["served"].copy(), delays, flows["delivered"].copy()))
    waits, served, delays, delivered = (np.diff(series, axis=0, prepend=0) for series in zip(*snapshots, strict=True))
    events = int(state.clock["events"][0])
    percentiles = _percentiles(state.histograms)
    return Counts(turns, flows, percentiles, Batches(waits, served), Batches(delays, delivered), duration_s, events)


def measured_flows(counts: Counts) -> dict[str, Floats]:
    """Columns of a result's flow table. They are NaN for a flow that delivered nothing."""
    flows = counts.flows
    parts = ("propagation_s", "transmission_s", "queueing_s")
    means = {part: ratio(flows[part], flows["delivered"], np.nan) for part in parts}
    delay_s = np.sum(list(means.values()), axis=0)
    p90_s, p99_s = counts.percentiles_s.T
    half_width_s = STUDENT_90 * counts.batch_delays.standard_error
    return means | {
        "delay_s": delay_s,
        "delay_low_s": np.maximum(delay_s - half_width_s, means["propagation_s"]),
        "delay_high_s": delay_s + half_width_s,
        "jitter_s": np.sqrt((ratio(flows["delay_s2"], flows["delivered"], np.nan) - delay_s**2).clip(0)),
        "p90_s": p90_s,
        "p99_s": p99_s,
        "loss": ratio(flows["dropped"], flows["dropped"] + flows["delivered"], np.nan),
    }


def _advance(state: State, forwarding: Forwarding, end_s: float, rng: np.random.Generator) -> State:
    while not run_until(state, forwarding.dag, end_s, rng):
        if len(state.packets) > MAX_PACKETS_HELD:
            raise ScenarioError("The queues hold too many packets to simulate. Use smaller buffers or a shorter run.")
        state = with_more_packets(state)
    return state


def _histograms(forwarding: Forwarding, limit: int) -> Histograms:
    """For the largest flows, which are the ones that send enough packets to show a tail."""
    traffic, turns = forwarding.traffic, forwarding.turns
    chosen = np.argsort(-traffic.rate_bps, kind="stable")[:limit]
    flow_row = np.full(len(traffic.rate_bps), NONE, np.int32)
    flow_row[chosen] = np.arange(len(chosen))
    ports, keep = forwarding.ports, np.ones(len(turns.link))
    per_link = np.column_stack([1 / ports.capacity_bps, ports.delay_s])[turns.link]
    seconds_per_bit, propagation_s = gather(forwarding.dag, per_link, keep)[1][chosen].T
    shorter_s = branch_spread(forwarding.dag, -ports.delay_s[turns.link], keep)[1][chosen]
    smallest_bits = np.array([min(mix.bits) for mix in traffic.mixes])[traffic.mix[chosen]]
    floor_s = smallest_bits * seconds_per_bit / 2  # half, for the faster of unequal ECMP branches
    return Histograms(flow_row, propagation_s - shorter_s, floor_s, np.zeros((len(chosen), HISTOGRAM_BINS), np.int32))


def _percentiles(histograms: Histograms) -> Floats:
    cumulative = np.cumsum(histograms.counts, axis=1, dtype=np.int32)
    rows, total = np.arange(len(cumulative)), cumulative[:, -1]
    result = np.full((len(rows) + 1, len(PERCENTILES)), np.nan)
    for column, level in enumerate(PERCENTILES):
        place = (cumulative < (level * total)[:, None]).sum(axis=1)
        beyond = ratio(cumulative[rows, place] - level * total, histograms.counts[rows, place], np.nan)
        beyond[place == HISTOGRAM_BINS - 1] = np.nan  # the last bin has no upper edge
        result[:-1, column] = histograms.propagation_s + histograms.floor_s * 2 ** (
            (place + 1 - beyond) / BINS_PER_OCTAVE
        )
    return result[histograms.flow_row]

"""What the traffic in each turn is like. Every figure is a mean over its bits, so none grows with the flow count."""

from dataclasses import dataclass

import numpy as np

from routenet_core.arrays import Floats, Ints, ratio
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import push, push_squared
from routenet_core.scenario.numeric import ON_OFF, POISSON, Traffic

PROBE_BPS = 1e-30


@dataclass(frozen=True)
class Streams:
    """One entry per turn, before any loss."""

    offered_bps: Floats
    packets_per_bit: Floats
    size_bits: Floats  # E[S^2] / E[S]
    size_bits2: Floats  # E[S^3] / E[S]
    flow_bps: Floats  # the mean rate of a flow
    peak_bps: Floats  # its rate while it sends
    root_peak: Floats  # the square root of that, for on-off flows
    on_s: Floats
    burst_bits: Floats  # (peak - mean) x the correlation time of its on-off cycle
    surge_bps2: Floats  # (peak - mean) x peak
    surge_bps3: Floats  # (peak - mean) x peak^2
    unsplit: Floats  # the share of a flow that ECMP brings here
    pair: Ints  # turns between the same two links share a number

    @property
    def first_of_pair(self) -> Ints:
        """For each pair, its first turn."""
        return np.flatnonzero(np.diff(self.pair, prepend=-1))


def probe_rates(traffic: Traffic) -> Floats:
    """A flow of no traffic still has a delay: that of a probe, which is what a vanishing rate gives."""
    return np.maximum(traffic.rate_bps, PROBE_BPS)


def peak_rates(traffic: Traffic) -> Floats:
    return traffic.rate_bps * (1 + ratio(traffic.off_s, traffic.on_s))


def root_peaks(traffic: Traffic) -> Floats:
    return np.sqrt(peak_rates(traffic), out=np.zeros(len(traffic.kind)), where=traffic.kind == ON_OFF)


def streams_of(forwarding: Forwarding) -> Streams:
    traffic, dag, turns = forwarding.traffic, forwarding.dag, forwarding.turns
    rate, keep = probe_rates(traffic), np.ones(dag.turns)
    mean_bits, peak = traffic.size_moment(1), peak_rates(traffic)
    surge = peak - traffic.rate_bps
    per_bit = {
        "packets_per_bit": 1 / mean_bits,
        "size_bits": traffic.size_moment(2) / mean_bits,
        "size_bits2": traffic.size_moment(3) / mean_bits,
        "flow_bps": rate,
        "peak_bps": rate + surge,
        "root_peak": root_peaks(traffic),
        "on_s": traffic.on_s,
        "burst_bits": surge * ratio(traffic.on_s * traffic.off_s, traffic.on_s + traffic.off_s),
        "surge_bps2": surge * peak,
        "surge_bps3": surge * peak**2,
    }
    # What is the same for all flows need not be routed.
    varied = [name for name, values in per_bit.items() if (values != values[:1]).any()]
    offered, *sums = push(dag, np.column_stack([rate, *(per_bit[name] * rate for name in varied)]), keep).T.copy()
    means = {name: keep * values[:1].sum() for name, values in per_bit.items()}
    means |= {name: total / offered for name, total in zip(varied, sums, strict=True)}

    unsplit = keep
    if (turns.kind != POISSON).any() and forwarding.has_ecmp:
        squared = push_squared(dag, rate**2 * (traffic.kind != POISSON))
        unsplit = np.where(turns.kind == POISSON, 1.0, np.minimum(squared / (offered * means["flow_bps"]), 1))
        # A burst stays together, so a branch sees the same bursts as the whole flow, but more rarely.
        rarer = ratio(means["peak_bps"] - unsplit * means["flow_bps"], means["peak_bps"] - means["flow_bps"], 1.0)
        rarer = np.where(turns.kind == ON_OFF, rarer, 1.0)
        means |= {
            name: means[name] * rarer**power
            for name, power in (("burst_bits", 2), ("surge_bps2", 1), ("surge_bps3", 1))
        }
    is_new_pair = (np.diff(turns.link, prepend=-1) != 0) | (np.diff(turns.previous_link, prepend=-1) != 0)
    return Streams(offered_bps=offered, unsplit=unsplit, pair=np.cumsum(is_new_pair) - 1, **means)

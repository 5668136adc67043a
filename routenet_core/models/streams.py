"""What the traffic in each turn is like. Every figure is a mean over its bits, so none grows with the flow count."""

from dataclasses import dataclass

import numpy as np

from routenet_core.arrays import Floats, Ints, ratio
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import push
from routenet_core.scenario.numeric import CONSTANT, Traffic


@dataclass(frozen=True)
class Streams:
    """One entry per turn, before any loss."""

    offered_bps: Floats
    packets_per_bit: Floats
    size_bits: Floats  # E[S^2] / E[S]
    size_bits2: Floats  # E[S^3] / E[S]
    flow_bps: Floats  # the mean rate of a flow
    peak_bps: Floats  # its rate while it sends
    on_s: Floats
    burst_bits: Floats  # (peak - mean) x the correlation time of its on-off cycle
    unsplit: Floats  # the share of a flow that ECMP brings here
    pair: Ints  # turns between the same two links share a number


def probe_rates(traffic: Traffic) -> Floats:
    """A flow of no traffic still has a delay: that of a probe, which is what a vanishing rate gives."""
    return np.maximum(traffic.rate_bps, 1e-30)


def peak_rates(traffic: Traffic) -> Floats:
    return traffic.rate_bps * (1 + ratio(traffic.off_s, traffic.on_s))


def streams_of(forwarding: Forwarding) -> Streams:
    traffic, dag, turns = forwarding.traffic, forwarding.dag, forwarding.turns
    rate = probe_rates(traffic)
    mean_bits, peak = traffic.size_moment(1), peak_rates(traffic)
    correlation_s = ratio(traffic.on_s * traffic.off_s, traffic.on_s + traffic.off_s)
    per_bit = (
        np.ones(len(rate)),
        1 / mean_bits,
        traffic.size_moment(2) / mean_bits,
        traffic.size_moment(3) / mean_bits,
        rate,
        peak,
        traffic.on_s,
        (peak - traffic.rate_bps) * correlation_s,
    )
    keep = np.ones(dag.turns)
    offered, *sums = push(dag, np.column_stack(per_bit) * rate[:, None], keep).T
    unsplit = keep
    if (turns.kind == CONSTANT).any():
        unsplit = np.where(turns.kind == CONSTANT, ratio(push(dag, rate[:, None], keep, 2)[:, 0], offered), 1.0)
    is_new_pair = (np.diff(turns.link, prepend=-1) != 0) | (np.diff(turns.previous_link, prepend=-1) != 0)
    packets, size, size2, flow, peak, on, burst = (ratio(total, offered, 1.0) for total in sums)
    return Streams(offered.copy(), packets, size, size2, flow, peak, on, burst, unsplit, np.cumsum(is_new_pair) - 1)

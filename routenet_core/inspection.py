"""Questions about one prediction: its headline figures, a link's flows, a flow's hops, the delays from a node."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from routenet_core.arrays import Floats, ratio, sum_by
from routenet_core.models.result import STARVED_LOSS, Prediction
from routenet_core.routing import route
from routenet_core.routing.passes import gather, link_loads, push
from routenet_core.scenario import Scenario
from routenet_core.units import format_share, format_time


@dataclass(frozen=True)
class Summary:
    """Means are weighted by delivered traffic, so that a flow counts by its size."""

    mean_delay_s: float
    mean_queueing_s: float
    worst_delay_s: float
    peak_utilization: float
    overloaded_links: int
    traffic_lost: float  # the share of offered traffic that is dropped or has no route
    unreachable_flows: int

    def lines(self) -> list[str]:
        return [
            f"Mean delay {format_time(self.mean_delay_s)}, of which queueing {format_time(self.mean_queueing_s)}; "
            f"slowest flow {format_time(self.worst_delay_s)}",
            f"Peak utilisation {format_share(self.peak_utilization)}; overloaded links {self.overloaded_links}",
            f"Traffic lost {format_share(self.traffic_lost)}; unreachable flows {self.unreachable_flows:,}",
        ]


def meaningful_delays(result: Prediction) -> pd.Series:
    """Of the flows that are neither unreachable nor starved."""
    return result.flows["delay_s"][~(result.flows["loss"] > STARVED_LOSS)]


def summarise(result: Prediction) -> Summary:
    flows, turns, utilization = result.flows, result.turns, result.links["utilization"].to_numpy()
    rate, reachable = flows["rate_bps"].to_numpy(), flows["reachable"].to_numpy()
    weight = (rate * (1 - np.nan_to_num(flows["loss"].to_numpy())))[reachable]
    delay_s, queueing_s = (flows[column].to_numpy()[reachable] for column in ("delay_s", "queueing_s"))
    return Summary(
        mean_delay_s=float(ratio((weight * delay_s).sum(), weight.sum(), np.nan)),
        mean_queueing_s=float(ratio((weight * queueing_s).sum(), weight.sum(), np.nan)),
        worst_delay_s=float(meaningful_delays(result).max()),
        peak_utilization=float(utilization.max(initial=0)),
        overloaded_links=int((utilization > 1 + 1e-9).sum()),
        traffic_lost=min(
            float(ratio((turns.arriving_bps * turns.bit_loss).sum() + rate[~reachable].sum(), rate.sum())), 1.0
        ),
        unreachable_flows=int((~reachable).sum()),
    )


def offered_utilization(scenario: Scenario) -> Floats:
    """Per link. It follows from the routes alone, so it needs no model."""
    forwarding = route(scenario)
    return link_loads(forwarding) / forwarding.ports.capacity_bps


def flows_on_link(result: Prediction, link_row: int) -> pd.DataFrame:
    """The flows that cross one direction of a link, the largest first, with what each offers it as `link_bps`."""
    forwarding = result.forwarding
    on_link = (forwarding.turns.link == link_row)[:, None] * 1.0
    share = gather(forwarding.dag, on_link, np.ones(len(on_link)))[1][:, 0]
    flows = result.flows.iloc[rows := np.flatnonzero(share > 0)]
    return flows.assign(link_bps=flows["rate_bps"] * share[rows]).sort_values("link_bps", ascending=False)


def flow_hops(result: Prediction, flow_row: int) -> pd.DataFrame:
    """The links of one flow in order, indexed by their rows, with the `share` of its delivered packets that take each.

    The delays are those of one crossing. Weighted by the shares, they add up to the flow's.
    """
    forwarding, flow = result.forwarding, result.flows.iloc[flow_row]
    dag, ports, turn_link = forwarding.dag, forwarding.ports, forwarding.turns.link
    only_this = dag._replace(flow_state=dag.flow_state[[flow_row]])
    keep = np.ones(dag.turns)
    turn_share = push(only_this, np.ones((1, 1)), keep)[:, 0]
    share = sum_by(turn_link, turn_share, len(ports.up))
    rows = np.flatnonzero(share)
    # Halving at every turn leaves less of a packet the further it has come, which puts the links in order.
    rows = rows[
        np.argsort(
            -sum_by(turn_link, push(only_this, np.ones((1, 1)), keep / 2)[:, 0], len(share))[rows] / share[rows],
            kind="stable",
        )
    ]
    wait_s = sum_by(turn_link, turn_share * result.turns.wait_s, len(share))[rows] / share[rows]
    if len(rows):
        takes = (turn_link[:, None] == rows) * 1.0
        share[rows] = gather(only_this, takes, 1 - np.nan_to_num(result.turns.loss))[1][0]
    hops = result.links.iloc[rows][["name", "source", "target", "utilization"]].assign(share=share[rows])
    parts = {"propagation_s": ports.delay_s[rows], "transmission_s": 1 / ports.capacity_bps[rows], "queueing_s": wait_s}
    # The turn's average is scaled to this flow, whose own packets and bursts make it differ a little.
    hops = hops.assign(**{name: part * ratio(flow[name], part @ share[rows]) for name, part in parts.items()})
    return hops.assign(delay_s=hops[list(parts)].sum(axis=1))


def delays_from(result: Prediction, node: str) -> Floats:
    """Per node, the mean delay of the flows from `node` to it, or of an average packet where there are none."""
    scenario, forwarding = result.scenario, result.forwarding
    names = scenario.nodes["name"]
    others = names[names != node]
    probes = route(
        Scenario(scenario.nodes, scenario.links, {"name": others, "source": node, "target": others, "rate_bps": 1.0})
    )
    packet_bits = ratio(result.turns.arriving_bps.sum(), result.turns.arriving_pps.sum())
    hop_s = (
        forwarding.ports.delay_s
        + result.links["queue_delay_s"].to_numpy()
        + packet_bits / forwarding.ports.capacity_bps
    )
    delay_s = np.full(len(names), np.nan)
    delay_s[others.index] = gather(probes.dag, hop_s[probes.turns.link, None], np.ones(probes.dag.turns))[1][:, 0]

    own = np.flatnonzero((result.flows["source"] == node) & result.flows["reachable"])
    target, rate = forwarding.traffic.target[own], forwarding.traffic.rate_bps[own]
    sent = sum_by(target, rate, len(names))
    return np.where(
        sent > 0, ratio(sum_by(target, rate * result.flows["delay_s"].to_numpy()[own], len(names)), sent), delay_s
    )


def packet_delay_curve(flow: pd.Series) -> tuple[Floats, Floats]:
    """Delays and the share of one flow's packets that are faster.

    It is a gamma distribution with the flow's mean and jitter, stretched to pass through its p90 and p99.
    """
    levels = np.concatenate([np.linspace(0.005, 0.9, 60), np.linspace(0.903, 0.99, 30), [0.995, 0.998]])
    floor_s = max(flow["delay_s"] - max(flow["queueing_s"] + flow["transmission_s"], flow["jitter_s"]), 0.0)
    mean_s = flow["delay_s"] - floor_s
    shape = min((mean_s / max(flow["jitter_s"], 1e-300)) ** 2, 1e8)
    curve_s, anchors = (floor_s + special.gammaincinv(shape, at) * mean_s / shape for at in (levels, [0.5, 0.9, 0.99]))
    shift_s = np.interp(
        curve_s, anchors, [min(0, flow["p90_s"] - anchors[0]), *(flow[["p90_s", "p99_s"]] - anchors[1:])]
    )
    return np.maximum.accumulate((curve_s + shift_s).clip(0)), levels

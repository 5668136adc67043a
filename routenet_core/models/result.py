"""What every model returns: a table of links and a table of flows, in the scenario's order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, Floats, Ints, ratio, sum_by
from routenet_core.routing import Forwarding
from routenet_core.routing.forwarding import FALLBACK, ROUTES
from routenet_core.scenario import Scenario
from routenet_core.scenario.numeric import MTU_BITS
from routenet_core.units import plural

STARVED_LOSS = 0.99  # the delay of the few packets that such a flow delivers means little
FLOW_FIGURES = (
    "delay_s",
    "propagation_s",
    "transmission_s",
    "queueing_s",
    "delay_low_s",
    "delay_high_s",
    "jitter_s",
    "p90_s",
    "p99_s",
    "loss",
)


@dataclass(frozen=True)
class TurnFigures:
    """One entry per turn. A model that does not predict loss leaves it NaN."""

    offered_bps: Floats  # before any loss
    arriving_bps: Floats  # after upstream loss
    arriving_pps: Floats
    wait_s: Floats
    loss: Floats
    bit_loss: Floats


@dataclass(frozen=True)
class Prediction:
    model: str
    links: pd.DataFrame = field(repr=False)
    flows: pd.DataFrame = field(repr=False)
    queues: pd.DataFrame = field(repr=False)  # like `links`, for each queue that some flow uses
    notes: tuple[str, ...]
    forwarding: Forwarding = field(repr=False)
    turns: TurnFigures = field(repr=False)

    @property
    def scenario(self) -> Scenario:
        return self.forwarding.scenario

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"links": self.links, "flows": self.flows}


def assemble(
    model: str,
    forwarding: Forwarding,
    turns: TurnFigures,
    flow_figures: Mapping[str, Floats],
    queue_cautions: Mapping[str, Bools] | None = None,
    notes: Sequence[str] = (),
) -> Prediction:
    """`queue_cautions` gives, for each reason to trust a queue's figures less, the queues to which it applies."""
    cautions = {reason: applies for reason, applies in (queue_cautions or {}).items() if applies.any()}
    links, queues = _link_and_queue_tables(forwarding, turns, cautions)
    flows = _flow_table(forwarding, flow_figures)
    scenario = forwarding.scenario
    starved = int((forwarding.reachable & (flows["loss"].to_numpy() > STARVED_LOSS)).sum())
    notes = [
        *_routing_notes(forwarding),
        *([f"Starved: {plural(starved, 'flow')} that lose over 99% of their packets."] if starved else []),
        *(f"Less certain at {plural(applies.sum(), 'queue')}: {reason}." for reason, applies in cautions.items()),
        *notes,
        *scenario.standing_notes,
    ]
    return Prediction(str(model), links, flows, queues, tuple(notes), forwarding, turns)


def _pooled(turns: TurnFigures, group: Ints, capacity_bps: Floats) -> dict[str, Floats]:
    def total(values: Floats) -> Floats:
        return sum_by(group, values, len(capacity_bps))

    admitted_pps = turns.arriving_pps * (1 - np.nan_to_num(turns.loss))
    idle_loss = np.nan if np.isnan(turns.loss).any() else 0.0
    # Little's law. A turn that admitted no packet has no wait to add.
    waiting = total(admitted_pps * np.where(admitted_pps > 0, turns.wait_s, 0))
    return {
        "utilization": total(turns.offered_bps) / capacity_bps,
        "queue_packets": waiting,
        "queue_delay_s": ratio(waiting, total(admitted_pps)),
        "loss": ratio(total(turns.arriving_pps * turns.loss), total(turns.arriving_pps), idle_loss),
        "bit_loss": ratio(total(turns.arriving_bps * turns.bit_loss), total(turns.arriving_bps), idle_loss),
    }


def _link_and_queue_tables(
    forwarding: Forwarding, turns: TurnFigures, cautions: Mapping[str, Bools]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    ports, layout, turn_queue = forwarding.ports, forwarding.queues, forwarding.turns.queue
    capacity, link = ports.capacity_bps, layout.link
    queues = _pooled(turns, turn_queue, capacity[link])
    admitted_bps = sum_by(turn_queue, turns.arriving_bps * (1 - np.nan_to_num(turns.bit_loss)), len(link))
    admitted_pps = sum_by(turn_queue, turns.arriving_pps * (1 - np.nan_to_num(turns.loss)), len(link))
    usual_bits = float(ratio(admitted_bps.sum(), admitted_pps.sum(), MTU_BITS))
    packet_bits = ratio(admitted_bps, admitted_pps, usual_bits)
    room_packets = layout.buffer / np.where(ports.counts_bits[link], packet_bits, 1)
    # What a packet finds is what its queue sends while it waits, at the queue's share of the port's output.
    drain_bps = capacity[link] * ratio(admitted_bps, sum_by(link, admitted_bps, len(capacity))[link])
    queues["occupancy"] = np.minimum((1 + queues["queue_delay_s"] * drain_bps / packet_bits) / room_packets, 1)
    queues["buffer_share"] = np.minimum(queues["queue_packets"] / room_packets, 1)

    links = _pooled(turns, forwarding.turns.link, capacity)
    idle = np.minimum(np.where(ports.counts_bits, usual_bits, 1) / ports.buffer[:, 0], 1) * ports.up
    links["occupancy"] = np.where(np.diff(layout.first_of_link) > 0, 0.0, idle)
    links["buffer_share"] = np.zeros(len(capacity))
    for fullest in ("occupancy", "buffer_share"):
        np.maximum.at(links[fullest], link, queues[fullest])

    names = forwarding.scenario.links[["name", "source", "target", "up", "capacity_bps"]]
    by_link = {reason: sum_by(link, applies, len(capacity)) > 0 for reason, applies in cautions.items()}
    queue_names = names[["name", "source", "target"]].take(link).reset_index(drop=True)
    return (
        pd.concat([names, pd.DataFrame(links | {"caution": _joined(by_link, len(capacity))})], axis=1),
        pd.concat(
            [queue_names, pd.DataFrame({"queue": layout.number} | queues | {"caution": _joined(cautions, len(link))})],
            axis=1,
        ),
    )


def _joined(reasons: Mapping[str, Bools], rows: int) -> pd.Series:
    text = np.full(rows, "", object)
    for reason, applies in reasons.items():
        text[applies] = [f"{earlier}; {reason}" if earlier else reason for earlier in text[applies]]
    return pd.Series(text, dtype="str")


def _flow_table(forwarding: Forwarding, figures: Mapping[str, Floats]) -> pd.DataFrame:
    reachable = forwarding.reachable
    columns = {
        name: np.where(reachable, figures.get(name, np.nan), 1.0 if name == "loss" else np.nan) for name in FLOW_FIGURES
    }
    route = pd.array(ROUTES, "str").take(forwarding.flow_route)
    names = forwarding.scenario.flows[["name", "source", "target", "rate_bps", "traffic_class"]]
    return pd.concat([names, pd.DataFrame({"reachable": reachable, "route": route} | columns, copy=False)], axis=1)


def _routing_notes(forwarding: Forwarding) -> list[str]:
    notes = []
    if unreachable := int((~forwarding.reachable).sum()):
        notes.append(f"Unreachable: {plural(unreachable, 'flow')} with no route.")
    if fallen_back := int((forwarding.flow_route == FALLBACK).sum()):
        notes.append(f"On shortest paths because the pinned path lost a link: {plural(fallen_back, 'flow')}.")
    return notes

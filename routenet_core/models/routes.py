"""From figures per turn to figures per flow: sums along routes.

A flow is not quite the average of its turn. So a turn's wait, and its hazard (-log of the share that it keeps), are
linear in the flow's own traits, and the coefficients are what is summed.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from routenet_core.arrays import Floats, ratio, sum_by
from routenet_core.models.result import TurnFigures
from routenet_core.models.streams import PROBE_BPS, Streams, peak_rates, probe_rates, root_peaks
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import gather, push
from routenet_core.scenario.numeric import Traffic

Values = Any  # an array, or in training a tensor
MIN_KEEP = 1e-9
LEAST_SHARE = 0.05  # of the average wait or hazard, however far a flow's traits are from the average


class Traits(NamedTuple):
    peak_bps: Values
    root_peak: Values  # lets the effect of the peak bend
    on_s: Values
    size_bits: Values
    size_variance: Values


def traits_of(traffic: Traffic) -> Traits:
    size = traffic.size_moment(1)
    return Traits(
        peak_rates(traffic), root_peaks(traffic), traffic.on_s, size, (traffic.size_moment(2) - size**2).clip(0)
    )


def own_value(sums: Mapping[str, Values], name: str, traits: Traits) -> Values:
    """`name` is the average flow's; `name_offset` cancels the slopes for that flow."""
    shift = (
        sums[f"{name}_per_peak"] * traits.peak_bps
        + sums[f"{name}_per_root_peak"] * traits.root_peak
        + sums[f"{name}_per_on"] * traits.on_s
        + sums[f"{name}_per_size"] * traits.size_bits
        - sums[f"{name}_offset"]
    )
    return (sums[name] + shift).clip(min=LEAST_SHARE * sums[name])


def delay_variance(sums: Mapping[str, Values], traits: Traits) -> Values:
    """Along one path. A packet keeps its size, so the parts of its delay that depend on size add before squaring."""
    return traits.size_variance * (sums["seconds_per_bit"] + sums["wait_per_size"]) ** 2 + sums["variance"]


def turn_figures(
    forwarding: Forwarding, streams: Streams, wait_s: Floats, loss: Floats, bit_loss: Floats
) -> TurnFigures:
    """With as much more loss as keeps every link within its capacity, and no more waiting than a buffer holds.

    Losses may be NaN, for unknown.
    """
    traffic, dag, link, capacity = (
        forwarding.traffic,
        forwarding.dag,
        forwarding.turns.link,
        forwarding.ports.capacity_bps,
    )
    rate = probe_rates(traffic)
    offered = np.where(streams.offered_bps > 1e10 * PROBE_BPS, streams.offered_bps, 0.0)
    if np.isnan(loss).any():
        return TurnFigures(offered, offered, offered * streams.packets_per_bit, wait_s, loss, bit_loss)
    # Dropping more on one link only relieves the others, so one round is enough.
    sent_bps = sum_by(link, push(dag, rate[:, None], 1 - bit_loss)[:, 0] * (1 - bit_loss), len(capacity))
    excess = 1 - 1 / np.maximum(sent_bps / capacity, 1)[link]
    loss, bit_loss = (np.minimum(share + excess * (1 - share), 1 - MIN_KEEP) for share in (loss, bit_loss))
    arriving_bps = push(dag, rate[:, None], 1 - bit_loss)[:, 0]
    arriving_pps = push(dag, (rate / traffic.size_moment(1))[:, None], 1 - loss)[:, 0]
    queues, queue = forwarding.queues, forwarding.turns.queue
    admitted = np.where(forwarding.ports.counts_bits[link], arriving_bps * (1 - bit_loss), arriving_pps * (1 - loss))
    held = sum_by(queue, admitted * wait_s, len(queues.link))  # Little's law
    wait_s = wait_s / np.maximum(held / queues.buffer, 1)[queue]
    return TurnFigures(offered, arriving_bps * (offered > 0), arriving_pps * (offered > 0), wait_s, loss, bit_loss)


def sum_along_routes(
    forwarding: Forwarding,
    streams: Streams,
    turns: TurnFigures,
    terms: Mapping[str, Floats],
    extra_wait_s: Floats | float = 0.0,
) -> dict[str, Floats]:
    """Per flow: the result's delays and loss, and the sum of each of `terms`. A term left out counts as zero.

    `extra_wait_s` is per flow, for what is no plain sum over its turns.
    """
    ports, traffic, link = forwarding.ports, forwarding.traffic, forwarding.turns.link
    keep, bit_keep = 1 - np.nan_to_num(turns.loss), 1 - np.nan_to_num(turns.bit_loss)
    # Where large packets are dropped more, those delivered are smaller: as if each survived with exp(-tilt x size).
    tilt = ratio(
        (keep / bit_keep - 1).clip(0), (streams.size_bits - 1 / streams.packets_per_bit) * ports.counts_bits[link]
    )
    columns = {
        "wait": turns.wait_s,
        "hazard": -np.log(keep),
        "seconds_per_bit": 1 / ports.capacity_bps[link],
        "propagation_s": ports.delay_s[link],
        "tilt": tilt,
        **terms,
    }
    traits = traits_of(traffic)
    _fold_uniform_traits(columns, traits)
    names = [name for name, values in columns.items() if values.any()]
    delivered, totals = gather(forwarding.dag, np.column_stack([columns[name] for name in names] or [keep]), keep)
    nothing = np.where(forwarding.reachable, 0.0, np.nan)
    sums = defaultdict(lambda: nothing, zip(names, totals.T, strict=False))

    smallest_bits = np.array([min(mix.bits) for mix in traffic.mixes])[traffic.mix]
    delivered_bits = np.maximum(
        traits.size_bits / (1 + sums["tilt"] * traits.size_variance / traits.size_bits), smallest_bits
    )
    sums["transmission_s"] = delivered_bits * sums["seconds_per_bit"]
    sums["wait_offset"] = sums["wait_offset"] - extra_wait_s
    sums["queueing_s"] = own_value(sums, "wait", traits)
    sums["delay_s"] = sums["propagation_s"] + sums["transmission_s"] + sums["queueing_s"]
    sums["loss"] = 1 - delivered.clip(0, 1) ** ratio(own_value(sums, "hazard", traits), sums["hazard"], 1.0)
    return sums


def _fold_uniform_traits(columns: dict[str, Floats], traits: Traits) -> None:
    """The slope for a trait that all flows share joins the offset, and need not be summed along routes."""
    for slope, trait in (
        ("wait_per_on", traits.on_s),
        ("hazard_per_on", traits.on_s),
        ("hazard_per_size", traits.size_bits),
    ):
        if slope in columns and len(trait) and (trait == trait[0]).all():
            offset = f"{slope.partition('_')[0]}_offset"
            columns[offset] = columns[offset] - columns.pop(slope) * trait[0]

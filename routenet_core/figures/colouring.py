"""What the colours of a map's links stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, Floats
from routenet_core.figures.style import CHANGE, HEAT
from routenet_core.models.result import Prediction
from routenet_core.units import format_count, format_share, format_time

FULL_CHANGE = 0.2  # of a scale's length


@dataclass(frozen=True)
class Scale:
    """Fixed ends, so that a colour means the same before and after a change."""

    title: str
    low: float
    high: float
    write: Callable[[float], str]
    logarithmic: bool = True

    def heat(self, values: Any) -> Floats:
        values = np.nan_to_num(np.asarray(values, float)).clip(min(self.low, self.high), max(self.low, self.high))
        if self.logarithmic:
            return np.log(values / self.low) / np.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def key(self) -> "Key":
        if self.logarithmic:
            ticks = 10.0 ** np.arange(np.ceil(np.log10(self.low) - 1e-9), np.log10(self.high) + 1e-9)
        else:
            ticks = np.linspace(self.low, self.high, 5)
        return Key(self.title, HEAT, dict(zip(self.heat(ticks).tolist(), map(self.write, ticks), strict=True)))


@dataclass(frozen=True)
class Key:
    title: str
    colours: Sequence[str]
    ticks: dict[float, str]  # by their place, from 0 to 1


@dataclass(frozen=True)
class Colouring:
    """One entry per directed link."""

    key: Key
    place: Floats  # on the key
    weight: Floats  # from 0 for a link that should recede to 1 for one that should stand out
    overloaded: Bools
    hovers: Sequence[str]


UTILIZATION = Scale("Offered traffic over capacity", 0, 1, format_share, logarithmic=False)
MEASURES = {
    "queue_packets": "Queue",
    "buffer_share": "Buffer share",
    "utilization": "Utilisation",
    "queue_delay_s": "Queue delay",
    "loss": "Loss",
}


def link_scale(measure: str, baseline: Prediction) -> Scale:
    """Every measure is zero on an idle link, whatever its capacity or buffer."""
    links = baseline.links
    if measure == "queue_packets":
        room = (links["queue_packets"] / links["buffer_share"]).max()
        top = np.clip(30 * np.nan_to_num(links["queue_packets"].max()), 30, 1e4)
        return Scale("Packets waiting", 0.03, float(np.fmin(max(room, 3), top)), format_count)
    if measure == "queue_delay_s":
        waits = links["queue_delay_s"][links["queue_delay_s"] > 0]
        low, high = (waits.quantile(0.1), waits.max() * 3) if len(waits) else (1e-6, 1e-2)
        return Scale("Wait in the queue", low, max(high, 100 * low), format_time)
    return {
        "buffer_share": Scale("Share of the buffer in use", 1e-4, 1, format_share),
        "utilization": UTILIZATION,
        "loss": Scale("Packets dropped", 1e-6, 1, format_share),
    }[measure]


def _overloaded(utilization: Any) -> Bools:
    return np.asarray(utilization) > 1 + 1e-9


def by_values(scale: Scale, values: Any, utilization: Any, hovers: Sequence[str]) -> Colouring:
    return Colouring(scale.key(), heat := scale.heat(values), heat, _overloaded(utilization), hovers)


def by_utilization(utilization: Any, remarks: Sequence[str] | None = None, title: str = UTILIZATION.title) -> Colouring:
    hovers = [f"{format_share(load)} used" for load in np.asarray(utilization).tolist()]
    hovers = hovers if remarks is None else [f"{used}{remark}" for used, remark in zip(hovers, remarks, strict=True)]
    return by_values(replace(UTILIZATION, title=title), utilization, utilization, hovers)


def by_measure(result: Prediction, measure: str, scale: Scale) -> Colouring:
    links = result.links
    columns = (links[name].tolist() for name in ("utilization", "loss", "queue_packets", "queue_delay_s"))
    hovers = [
        f"{format_share(load)} used, {format_share(loss)} lost\n"
        f"{format_count(packets)} packets wait {format_time(wait)}"
        for load, loss, packets, wait in zip(*columns, strict=True)
    ]
    return by_values(scale, links[measure], links["utilization"], hovers)


def by_change(before: Prediction, after: Prediction, measure: str, scale: Scale) -> Colouring:
    """How far each link has moved along the scale. A new link starts from zero."""
    names = ["name", "source", "target"]
    old: pd.Series = after.links[names].merge(before.links, "left", names)[measure].fillna(0)
    new = after.links[measure]
    change = np.clip((scale.heat(new) - scale.heat(old)) / FULL_CHANGE, -1, 1)
    change = np.sign(change) * np.abs(change) ** 0.7
    hovers = [f"{scale.title}: {scale.write(was)} → {scale.write(now)}" for was, now in zip(old, new, strict=True)]
    key = Key(f"{scale.title}, against the baseline", CHANGE, {0: "Better", 0.5: "Same", 1: "Worse"})
    weight = np.abs(change) / np.abs(change).max(initial=0.3)  # the largest stand out, however small
    return Colouring(key, (1 + change) / 2, np.sqrt(weight), _overloaded(after.links["utilization"]), hovers)

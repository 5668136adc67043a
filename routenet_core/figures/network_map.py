"""The map. Each direction of a link is the half of its line that starts at the port where its packets queue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from plotly.colors import sample_colorscale

from routenet_core.arrays import Floats, Ints, positions
from routenet_core.figures.style import AFTER, ALARM, BEFORE, HEAT, MUTED, Figure, figure, plain
from routenet_core.models.result import Prediction
from routenet_core.units import format_count, format_rate, format_share, format_time

HEIGHT = 600
SHADES = sample_colorscale(HEAT, np.linspace(0, 1, 20))  # a trace per shade draws far faster than one per link
LABELLED_NODES = 60
Trace = dict[str, Any]


@dataclass(frozen=True)
class Scale:
    """Fixed ends, so that a colour means the same before and after a change."""

    title: str
    low: float
    high: float
    write: Callable[[float], str]
    logarithmic: bool = True

    def heat(self, values: Any) -> Floats:
        values = np.clip(np.nan_to_num(np.asarray(values, float)), self.low, self.high)
        if self.logarithmic:
            return np.log(values / self.low) / np.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def ticks(self) -> Floats:
        if not self.logarithmic:
            return np.linspace(self.low, self.high, 5)
        return 10.0 ** np.arange(np.ceil(np.log10(self.low) - 1e-9), np.log10(self.high) + 1e-9)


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
        top = np.clip(30 * links["queue_packets"].max(), 30, 1e4)
        return Scale("Packets waiting", 0.03, float(np.fmin(max(room, 3), top)), format_count)
    if measure == "queue_delay_s":
        waits = links["queue_delay_s"][links["queue_delay_s"] > 0]
        low, high = (waits.quantile(0.1), waits.max() * 3) if len(waits) else (1e-6, 1e-2)
        return Scale("Wait in the queue", low, max(high, 100 * low), format_time)
    return {
        "buffer_share": Scale("Share of the buffer in use", 1e-4, 1, format_share),
        "utilization": Scale("Offered traffic over capacity", 0, 1, format_share, logarithmic=False),
        "loss": Scale("Packets dropped", 1e-6, 1, format_share),
    }[measure]


@dataclass(frozen=True)
class Focus:
    """What the inspector is showing."""

    link_rows: tuple[int, ...] = ()
    hop_labels: tuple[str, ...] = ()  # one for each of `link_rows`, for a flow's route
    node_rows: tuple[int, ...] = ()
    node_delays_s: Floats | None = None


def network_map(result: Prediction, points: Floats, measure: str, scale: Scale, focus: Focus) -> Figure:
    links, ports = result.links, result.forwarding.ports
    start, end = points[ports.source], points[ports.target]
    middle = _midpoints(links, ports.source, ports.target, points)
    circuit = positions(links["name"], links["name"])
    one_way = np.bincount(circuit, minlength=len(links))[circuit] == 1
    tip = np.where(one_way[:, None], end, middle)
    handle = (start + 2 * middle) / 3  # clear of the node, and of the other direction's handle
    thickness = float(np.clip(22 / np.sqrt(len(links) + 1), 0.5, 2.2))

    def lines(rows: Any, to: Floats = tip, **line: Any) -> Trace:
        path = np.stack([start[rows], middle[rows], to[rows], np.full_like(start[rows], np.nan)], axis=1)
        return _xy(path.reshape(-1, 2)) | {"mode": "lines", "line": line, "hoverinfo": "skip"}

    def marks(rows: Any, at: Floats, **marker: Any) -> Trace:
        return _xy(at[rows]) | {"mode": "markers", "marker": marker, "hoverinfo": "skip"}

    chosen = list(focus.link_rows)
    shade = np.round(scale.heat(links[measure]) * (len(SHADES) - 1)).astype(int)
    faded = focus.node_delays_s is not None or bool(focus.hop_labels)
    traces = [lines(chosen, end if focus.hop_labels else tip, color=AFTER, width=4 * thickness + 5) | {"opacity": 0.55}]
    for level in np.unique(shade[ports.up]):
        width = thickness * (1 + 2.2 * (level / (len(SHADES) - 1)) ** 1.5)
        colour = SHADES[level] if focus.node_delays_s is None else BEFORE  # the colour bar is then for nodes
        traces.append(lines(ports.up & (shade == level), color=colour, width=width) | {"opacity": 0.4 if faded else 1})
    white_edge = {"color": "white", "width": 1}
    traces += [
        lines(~ports.up, color=BEFORE, width=1.5, dash="dot"),
        marks(~ports.up, middle, symbol="x", size=13, color=ALARM, line=white_edge)
        | _in_legend("Failed", (~ports.up).any()),
        marks(
            overloaded := links["utilization"].to_numpy() > 1 + 1e-9,
            handle,
            symbol="triangle-up",
            size=13,
            color=ALARM,
            line=white_edge,
        )
        | _in_legend("Overloaded", overloaded.any()),
        _xy(handle)
        | _clickable("link", _link_hovers(links))
        | {"mode": "markers", "marker": {"size": 12, "opacity": 0}},
        *_nodes(result.scenario.nodes, points, focus),
        _colour_bar(scale if focus.node_delays_s is None else _delay_scale(focus.node_delays_s)),
    ]
    hidden = {"visible": False}
    return figure(
        [{"showlegend": False} | trace for trace in traces],
        HEIGHT,
        xaxis=hidden,
        yaxis=hidden | {"scaleanchor": "x"},
        annotations=[_hop_label(middle[row], text) for row, text in zip(chosen, focus.hop_labels, strict=False)],
        modebar={"bgcolor": "rgba(0,0,0,0)", "color": BEFORE, "activecolor": AFTER},
        hovermode="closest",
        dragmode="pan",
        legend={"orientation": "h", "x": 0, "y": 1, "itemclick": False, "itemdoubleclick": False},
    )


def _xy(points: Floats) -> Trace:
    x, y = np.where(np.isnan(points), None, points.round(6)).T.tolist()  # type: ignore[call-overload]
    return {"x": x, "y": y}


def _in_legend(name: str, shown: bool | np.bool_) -> Trace:
    return {"name": name, "showlegend": bool(shown)}


def _clickable(kind: str, hovers: list[str]) -> Trace:
    """The browser reports `meta` and the point's number, which is its row in that table."""
    return {"meta": kind, "hovertext": hovers, "hoverinfo": "text", "hoverlabel": {"bgcolor": "#1f2a36"}}


def _midpoints(links: pd.DataFrame, source: Ints, target: Ints, points: Floats) -> Floats:
    """Parallel circuits bow apart."""
    low, high = np.minimum(source, target), np.maximum(source, target)
    circuits = pd.Series(positions(links["name"], links["name"])).groupby(low.astype(np.int64) * len(points) + high)
    lane = (circuits.rank("dense") - (circuits.transform("nunique") + 1) / 2).to_numpy()
    across = (points[high] - points[low])[:, ::-1] * [1, -1]
    return (points[low] + points[high]) / 2 + 0.14 * lane[:, None] * across


def _link_hovers(links: pd.DataFrame) -> list[str]:
    columns = (
        "name",
        "source",
        "target",
        "up",
        "capacity_bps",
        "utilization",
        "queue_packets",
        "queue_delay_s",
        "loss",
    )
    return [
        f"<b>{plain(source)} → {plain(target)}</b><br>{plain(name)}, {format_rate(capacity)}<br>"
        + (
            f"{format_share(load)} used, {format_share(loss)} lost<br>"
            f"{format_count(packets)} packets wait {format_time(wait)}"
            if up
            else "Failed"
        )
        for name, source, target, up, capacity, load, packets, wait, loss in zip(
            *(links[key].tolist() for key in columns), strict=True
        )
    ]


def _delay_scale(delays_s: Floats) -> Scale:
    return Scale(
        "Delay from the node", 0, float(np.nan_to_num(delays_s).max(initial=0)) or 1, format_time, logarithmic=False
    )


def _nodes(nodes: pd.DataFrame, points: Floats, focus: Focus) -> list[Trace]:
    names = [plain(name) for name in nodes["name"]]
    size = float(np.clip(60 / np.sqrt(len(nodes) + 1), 4, 11))
    colours, notes = np.full(len(nodes), "#55657a", object), np.where(nodes["up"], "", "<br>Failed").tolist()
    if (delays_s := focus.node_delays_s) is not None:
        shade = np.round(_delay_scale(delays_s).heat(delays_s) * (len(SHADES) - 1)).astype(int)
        colours, size = np.where(np.isnan(delays_s), MUTED, np.array(SHADES, object)[shade]), size + 6
        notes = [
            note or ("<br>No route" if np.isnan(delay) else f"<br>{format_time(delay)}")
            for note, delay in zip(notes, delays_s, strict=True)
        ]
    sizes = np.where(nodes["up"], size, 14.0)
    colours[~nodes["up"].to_numpy()] = ALARM
    for row in focus.node_rows:
        colours[row], sizes[row], notes[row] = AFTER, size + 5, notes[row].removesuffix("<br>No route")
    marker = {"size": sizes.tolist(), "color": colours.tolist(), "opacity": 1, "line": {"color": "white", "width": 0.8}}
    marker["symbol"] = np.where(nodes["up"], "circle", "x").tolist()
    labelled = _uncrowded(points, focus.node_rows)
    return [
        _xy(points[labelled])
        | {
            "mode": "text",
            "text": [names[row] for row in labelled],
            "textposition": "top center",
            "textfont": {"size": 11},
            "marker": {"size": size},
            "hoverinfo": "skip",
            "cliponaxis": False,
        },
        _xy(points)
        | _clickable("node", [f"<b>{name}</b>{note}" for name, note in zip(names, notes, strict=True)])
        | {"mode": "markers", "marker": marker},
    ]


def _uncrowded(points: Floats, first: tuple[int, ...]) -> list[int]:
    """Nodes whose labels would not overlap. On a large map, only those in focus."""
    if len(points) > LABELLED_NODES:
        return list(first)
    room = np.ptp(points, axis=0).max() * np.array([0.07, 0.025])
    kept = list(first)
    for row in range(len(points)):
        if not (np.abs(points[kept] - points[row]) <= room).all(axis=1).any():
            kept.append(row)
    return kept


def _hop_label(point: Floats, text: str) -> dict[str, Any]:
    font = {"size": 11, "color": "white"}
    return {"x": point[0], "y": point[1], "text": text, "showarrow": False, "bgcolor": AFTER, "font": font}


def _colour_bar(scale: Scale) -> Trace:
    ticks = scale.ticks()
    bar = {
        "title": {"text": scale.title, "side": "top", "font": {"size": 12}},
        "tickvals": scale.heat(ticks).tolist(),
        "ticktext": [scale.write(tick) for tick in ticks],
        "orientation": "h",
        "thickness": 9,
        "len": 0.6,
        "y": 0,
        "yanchor": "top",
        "outlinewidth": 0,
    }
    colours = [[place, colour] for place, colour in zip(np.linspace(0, 1, len(HEAT)).tolist(), HEAT, strict=True)]
    marker = {"color": [0], "colorscale": colours, "cmin": 0, "cmax": 1, "colorbar": bar}
    return {"x": [None], "y": [None], "mode": "markers", "marker": marker, "hoverinfo": "skip"}

"""The map. Each direction of a link is the half of its line that starts at the port where its packets queue.

Plotly draws the lines. Labels, hovers and clicks are left to `chart.js`, which gets what it needs in `layout.meta`.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from plotly.colors import sample_colorscale

from routenet_core.arrays import Floats, Ints, positions
from routenet_core.figures.colouring import Colouring, Key, Scale
from routenet_core.figures.layout import Layout
from routenet_core.figures.style import AFTER, ALARM, BEFORE, HEAT, MUTED, NODE, Figure, figure
from routenet_core.scenario import Scenario
from routenet_core.units import format_rate, format_time

HEIGHT = 600
SHADES = 21  # a trace per shade draws far faster than one per link
WHITE_EDGE = {"color": "white", "width": 1}
Trace = dict[str, Any]


@dataclass(frozen=True)
class Focus:
    """What the inspector is showing."""

    link_rows: tuple[int, ...] = ()
    hop_labels: tuple[str, ...] = ()  # one for each of `link_rows`, for a route
    node_rows: tuple[int, ...] = ()
    node_delays_s: Floats | None = None


def network_map(
    scenario: Scenario, layout: Layout, colouring: Colouring, focus: Focus | None = None, height: int = HEIGHT
) -> Figure:
    nodes, links, points, focus = scenario.nodes, scenario.links, layout.points(scenario), focus or Focus()
    source, target = (positions(links[end], nodes["name"]) for end in ("source", "target"))
    start, end, up = points[source], points[target], links["up"].to_numpy()
    circuit = positions(links["name"], links["name"])
    middle = _midpoints(circuit, source, target, points)
    tip = np.where((np.bincount(circuit, minlength=len(links))[circuit] == 1)[:, None], end, middle)
    thickness = float(np.clip(22 / np.sqrt(len(links) + 1), 0.6, 2.2))

    def lines(rows: Any, to: Floats = tip, **line: Any) -> Trace:
        path = np.stack([start[rows], middle[rows], to[rows], np.full_like(start[rows], np.nan)], axis=1)
        return _xy(path.reshape(-1, 2)) | {"mode": "lines", "line": line}

    def alarms(name: str, rows: Any, at: Floats, symbol: str) -> Trace:
        size = float(np.clip(80 / np.sqrt(rows.sum() + 1), 5, 13))  # so that hundreds do not bury the map
        marker = {"symbol": symbol, "size": size, "color": ALARM, "line": WHITE_EDGE | {"width": size / 13}}
        return _xy(at[rows]) | {"mode": "markers", "marker": marker, "name": name, "showlegend": bool(rows.any())}

    chosen, by_node = list(focus.link_rows), focus.node_delays_s is not None
    traces = [lines(chosen, end if focus.hop_labels else tip, color=AFTER, width=4 * thickness + 5) | {"opacity": 0.55}]
    shade = _shade(colouring.place)
    weights = pd.Series(colouring.weight[up]).groupby(shade[up]).mean().sort_values()
    # On a dense map, only what matters stands out from the tangle.
    faintest = float(np.clip(300 / (len(links) + 1), 0.08, 1))
    for level, weight in weights.items():
        colour = BEFORE if by_node else _shades(tuple(colouring.key.colours))[level]
        opacity = (faintest + (1 - faintest) * weight**3) * (0.4 if by_node or focus.hop_labels else 1)
        width = thickness + (2.2 * thickness + 1 - faintest) * weight ** (3 - 1.5 * faintest)
        traces.append(lines(up & (shade == level), color=colour, width=width) | {"opacity": opacity})
    node_scale = None if focus.node_delays_s is None else _delay_scale(focus.node_delays_s)
    traces += [
        lines(~up, color=BEFORE, width=1.5, dash="dot"),
        _nodes(nodes, points, focus, node_scale),
        alarms("Failed", ~up, middle, "x"),
        alarms("Overloaded", colouring.overloaded, (start + 2 * middle) / 3, "triangle-up"),
        _colour_bar(node_scale.key() if node_scale else colouring.key),
    ]
    degree = np.bincount(source, minlength=len(nodes)) * 1.0
    degree[list(focus.node_rows)] = np.inf
    things = {
        "nodes": {"at": points.round(6).tolist(), "name": nodes["name"].tolist(), "note": _node_notes(nodes, focus)},
        "links": {
            "name": links["name"].tolist(),
            "source": source.tolist(),
            "target": target.tolist(),
            "middle": middle.round(6).tolist(),
            "oneWay": np.flatnonzero((tip != middle).any(axis=1)).tolist(),
            "note": _link_notes(links, colouring),
        },
        "labelOrder": np.argsort(-degree, kind="stable").tolist(),
    }
    x_range, y_range = layout.view(points).T.tolist()
    return figure(
        [{"showlegend": False, "hoverinfo": "skip"} | trace for trace in traces],
        height,
        meta=things,
        xaxis={"visible": False, "range": x_range},
        yaxis={"visible": False, "range": y_range, "scaleanchor": "x"},
        margin={"l": 0, "r": 0, "t": 4, "b": 58, "autoexpand": False},
        annotations=[
            _hop_label(middle[row], text) for row, text in zip(chosen, focus.hop_labels, strict=False) if text
        ],
        modebar={"bgcolor": "rgba(0,0,0,0)", "color": BEFORE, "activecolor": AFTER},
        hovermode=False,
        dragmode="pan",
        legend={"orientation": "h", "x": 0, "y": 1, "itemclick": False, "itemdoubleclick": False},
    )


def _xy(points: Floats) -> Trace:
    x, y = np.where(np.isnan(points), None, points.round(6)).T.tolist()  # type: ignore[call-overload]
    return {"x": x, "y": y}


def _shade(place: Floats) -> Ints:
    return np.round(place * (SHADES - 1)).astype(int)


@cache
def _shades(colours: tuple[str, ...]) -> Any:
    return np.array(sample_colorscale(list(colours), np.linspace(0, 1, SHADES)), object)


def _midpoints(circuit: Ints, source: Ints, target: Ints, points: Floats) -> Floats:
    """Parallel circuits bow apart."""
    low, high = np.minimum(source, target), np.maximum(source, target)
    circuits = pd.Series(circuit).groupby(low.astype(np.int64) * len(points) + high)
    lane = (circuits.rank("dense") - (circuits.transform("nunique") + 1) / 2).to_numpy()
    across = (points[high] - points[low])[:, ::-1] * [1, -1]
    return (points[low] + points[high]) / 2 + 0.14 * lane[:, None] * across


def _link_notes(links: pd.DataFrame, colouring: Colouring) -> list[str]:
    speeds = links["capacity_bps"].map({speed: format_rate(speed) for speed in links["capacity_bps"].unique()})
    return [
        f"{name}, {speed}\n{hover if up else 'Failed'}"
        for name, speed, up, hover in zip(
            links["name"].tolist(), speeds.tolist(), links["up"].tolist(), colouring.hovers, strict=True
        )
    ]


def _delay_scale(delays_s: Floats) -> Scale:
    longest_s = float(np.nan_to_num(delays_s).max(initial=0))
    return Scale("Delay from the node", 0, longest_s or 1, format_time, logarithmic=False)


def _node_notes(nodes: pd.DataFrame, focus: Focus) -> list[str]:
    notes = np.full(len(nodes), "", object)
    if focus.node_delays_s is not None:
        notes[:] = ["No route" if np.isnan(delay) else format_time(delay) for delay in focus.node_delays_s]
        notes[list(focus.node_rows)] = ""
    return np.where(nodes["up"], notes, "Failed").tolist()


def _nodes(nodes: pd.DataFrame, points: Floats, focus: Focus, scale: Scale | None) -> Trace:
    size, up = float(np.clip(70 / np.sqrt(len(nodes) + 1), 3, 12)), nodes["up"].to_numpy()
    colours = np.full(len(nodes), NODE, object)
    if scale and (delays_s := focus.node_delays_s) is not None:
        colours = np.where(np.isnan(delays_s), MUTED, _shades(tuple(HEAT))[_shade(scale.heat(delays_s))])
        size += 6
    colours, sizes = np.where(up, colours, ALARM), np.where(up, size, 14.0)
    chosen = [row for row in focus.node_rows if up[row]]
    colours[chosen], sizes[chosen] = AFTER, size + 5
    marker = {
        "size": sizes.tolist(),
        "color": colours.tolist(),
        "symbol": np.where(up, "circle", "x").tolist(),
        "opacity": 1,
        "line": WHITE_EDGE | {"width": 0.8 * (size > 4)},
    }
    return _xy(points) | {"mode": "markers", "marker": marker}


def _hop_label(point: Floats, text: str) -> dict[str, Any]:
    font = {"size": 11, "color": "white"}
    return {"x": point[0], "y": point[1], "text": text, "showarrow": False, "bgcolor": AFTER, "font": font}


def _colour_bar(key: Key) -> Trace:
    bar = {
        "title": {"text": key.title, "side": "top", "font": {"size": 12}},
        "tickvals": list(key.ticks),
        "ticktext": list(key.ticks.values()),
        "orientation": "h",
        "thickness": 9,
        "len": 0.7,
        "y": 0,
        "yanchor": "top",
        "ypad": 2,
        "outlinewidth": 0,
    }
    colours = list(zip(np.linspace(0, 1, len(key.colours)).tolist(), key.colours, strict=True))
    marker = {"color": [0], "colorscale": colours, "cmin": 0, "cmax": 1, "colorbar": bar}
    return {"x": [None], "y": [None], "mode": "markers", "marker": marker}

"""Charts of delay: over all flows, along one route, and over one flow's packets."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, ratio
from routenet_core.figures.style import (
    AFTER,
    BEFORE,
    HEAT,
    PARTS,
    SERIES,
    Figure,
    axis,
    figure,
    log_time_axis,
    plain,
    time_axis,
)
from routenet_core.inspection import packet_delay_curve
from routenet_core.units import format_time

BINS = 44
FLOW_DELAY = "Mean delay of a flow"
MAX_MATRIX_NODES = 300
WIDE_RANGE = 6  # the slowest flow over the median one, beyond which a linear axis hides the bulk


def _delay_axis(values: Floats, title: str) -> tuple[Floats, Callable[[Floats], Floats], dict[str, Any]]:
    """The edges of bins, where on the axis a delay lies, and the axis."""
    top = values.max() * (1 + 1e-9)
    if top > WIDE_RANGE * np.median(values):
        low = max(float(np.quantile(values, 0.002)), top * 1e-8) / 1.01
        return np.geomspace(low, top, BINS + 1), np.log10, log_time_axis(title, low, top)
    x_axis, unit_s = time_axis(title, top)
    return np.linspace(0, top, BINS + 1), lambda delays_s: delays_s / unit_s, x_axis


def _no_delays(height: int) -> Figure:
    return figure([], height, xaxis=axis("No flow has a delay", showticklabels=False), yaxis={"visible": False})


def delay_histogram(
    now_s: pd.Series, before_s: pd.Series | None, height: int = 170, names: tuple[str, str] = ("Now", "Before")
) -> Figure:
    """Binned here, so that the browser gets 44 numbers and not 90,000."""
    series = [delays.to_numpy()[delays.to_numpy() > 0] for delays in (now_s, before_s) if delays is not None]
    values = np.concatenate(series)
    if not len(values):
        return _no_delays(height)
    edges, place_of, x_axis = _delay_axis(values, FLOW_DELAY)
    place = place_of(edges)
    now, *before = (np.histogram(delays.clip(min=edges[0]), edges)[0].tolist() for delays in series)
    centres = ((place[1:] + place[:-1]) / 2).tolist()
    hovers = [
        f"{count:,} flows from {format_time(low)} to {format_time(high)}"
        for count, low, high in zip(now, edges, edges[1:], strict=False)
    ]
    traces = [
        {
            "type": "bar",
            "name": plain(names[0]),
            "x": centres,
            "y": now,
            "marker": {"color": AFTER},
            "hovertext": hovers,
            "hoverinfo": "text",
        }
    ]
    traces += [
        {
            "name": plain(names[1]),
            "x": centres,
            "y": counts,
            "mode": "lines",
            "line": {"color": BEFORE, "shape": "hvh"},
            "hoverinfo": "skip",
        }
        for counts in before
    ]
    legend = {"x": 1, "xanchor": "right", "y": 1, "bgcolor": "rgba(0,0,0,0)"}
    return figure(
        traces, height, xaxis=x_axis, yaxis=axis("Flows"), bargap=0.08, showlegend=bool(before), legend=legend
    )


def delay_cdf(now_s: Mapping[str, pd.Series], before_s: Mapping[str, pd.Series], height: int) -> Figure:
    """One curve for each name, and a dotted one of the same colour where `before_s` has that name too."""
    curves = [
        (name, SERIES[number % len(SERIES)], side is before_s, delays)
        for number, name in enumerate(now_s)
        for side in (now_s, before_s)
        if name in side and len(delays := side[name].to_numpy()[side[name].to_numpy() > 0])
    ]
    if not curves:
        return _no_delays(height)
    edges, place_of, x_axis = _delay_axis(np.concatenate([delays for *_, delays in curves]), FLOW_DELAY)
    levels, traces = np.linspace(0, 1, 201), []
    for name, colour, earlier, delays in curves:
        points, label = np.quantile(delays, levels, method="inverted_cdf"), plain(name) + ", before" * earlier
        hovers = [f"{label}: {level:.1%} within {format_time(at)}" for level, at in zip(levels, points, strict=True)]
        traces.append(
            {"name": label, "x": place_of(points.clip(edges[0])).tolist(), "y": levels.tolist(), "mode": "lines"}
            | {"line": {"color": colour, "dash": "dot" if earlier else "solid"}}
            | {"hovertext": hovers, "hoverinfo": "text"}
        )
    legend = {"x": 1, "xanchor": "right", "y": 0, "bgcolor": "rgba(0,0,0,0)"}
    return figure(traces, height, xaxis=x_axis, yaxis=axis("Flows", tickformat=".0%"), legend=legend, showlegend=True)


def delay_matrix(flows: pd.DataFrame, height: int) -> Figure:
    """Source by destination, weighted by rate. The slowest nodes come first, and only they fit on a large network."""
    flows = flows[flows["reachable"]]
    if flows.empty:
        return _no_delays(height)
    ends, names = pd.concat([flows["source"], flows["target"]]).factorize()
    delay_s, weight = flows["delay_s"].to_numpy(), flows["rate_bps"].to_numpy() + 1e-30
    order = np.argsort(-np.bincount(ends, np.tile(delay_s, 2)) / np.bincount(ends), kind="stable")
    size = min(len(order), MAX_MATRIX_NODES)
    source, target = np.argsort(order)[ends].reshape(2, -1)
    kept = (source < size) & (target < size)
    total, weights = (
        np.bincount((source * size + target)[kept], part[kept], size**2) for part in (weight * delay_s, weight)
    )
    top_s = np.quantile(delay_s, 0.995)
    unit, unit_s = time_axis("Delay", top_s)
    cells = (ratio(total, weights, np.nan) / unit_s).astype("<f4")
    labels = [plain(name) for name in names[order[:size]]]
    trace = {
        "type": "heatmap",
        "z": {"dtype": "f4", "bdata": base64.b64encode(cells.tobytes()).decode(), "shape": f"{size},{size}"},
        "x": labels,
        "y": labels,
        "zmin": 0,
        "zmax": top_s / unit_s,
        "colorscale": list(zip(np.linspace(0, 1, len(HEAT)).tolist(), HEAT, strict=True)),
        "colorbar": {"title": unit["title"] | {"side": "right"}, "thickness": 9, "outlinewidth": 0},
        "hovertemplate": f"%{{y}} → %{{x}}: %{{z:.3~r}} {format_time(unit_s).split()[1]}<extra></extra>",
        "hoverongaps": False,
    }
    part = f" (the slowest {size} of {len(order):,})" * (size < len(order))
    common = {"type": "category", "showgrid": False, "tickfont": {"size": 10}, "nticks": 28}
    return figure(
        [trace], height, xaxis=axis(f"To{part}", **common), yaxis=axis("From", autorange="reversed", **common)
    )


def hop_bars(hops: pd.DataFrame) -> Figure:
    labels = [
        f"{plain(source)} → {plain(target)}" + (f" ({share:.0%})" if abs(share - 1) > 1e-6 else "")
        for source, target, share in zip(hops["source"], hops["target"], hops["share"], strict=True)
    ]
    x_axis, unit_s = time_axis("Delay per hop", hops["delay_s"].max())
    rows = list(range(len(hops)))
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": (hops[column] / unit_s).tolist(),
            "y": rows,
            "marker": {"color": colour},
            "hovertext": [f"{name} {format_time(value)}" for value in hops[column]],
            "hoverinfo": "text",
        }
        for column, (name, colour) in PARTS.items()
    ]
    y_axis = axis(tickvals=rows, ticktext=labels, autorange="reversed", showgrid=False)
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "traceorder": "normal"}
    return figure(traces, 110 + 22 * len(hops), barmode="stack", xaxis=x_axis, yaxis=y_axis, legend=legend)


def packet_delays(flow: pd.Series, height: int = 160) -> Figure:
    delay_s, share = packet_delay_curve(flow)
    x_axis, unit_s = time_axis("Packet delay", delay_s[-1])
    hovers = [f"{level:.1%} within {format_time(delay)}" for delay, level in zip(delay_s, share, strict=True)]
    curve = {
        "x": (delay_s / unit_s).tolist(),
        "y": share.tolist(),
        "line": {"color": AFTER},
        "hovertext": hovers,
        "hoverinfo": "text",
    }
    return figure(
        [curve | {"mode": "lines"}], height, xaxis=x_axis, yaxis=axis("Packets", tickformat=".0%", range=[0, 1.02])
    )

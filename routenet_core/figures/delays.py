"""Charts of delay: over all flows, along one route, and over one flow's packets."""

import numpy as np
import pandas as pd

from routenet_core.figures.style import AFTER, BEFORE, PARTS, Figure, axis, figure, plain, time_axis
from routenet_core.inspection import packet_delay_curve
from routenet_core.units import format_time

BINS = 44
WIDE_RANGE = 6  # the slowest flow over the median one, beyond which a linear axis hides the bulk


def delay_histogram(now_s: pd.Series, before_s: pd.Series | None, title: str) -> Figure:
    """Binned here, so that the browser gets 44 numbers and not 90,000."""
    series = [delays.to_numpy()[delays.to_numpy() > 0] for delays in (now_s, before_s) if delays is not None]
    values = np.concatenate(series)
    if not len(values):
        return figure([], 170, xaxis=axis("No flow has a delay", showticklabels=False), yaxis={"visible": False})
    top = values.max() * (1 + 1e-9)
    if top > WIDE_RANGE * np.median(values):
        edges = np.geomspace(max(np.quantile(values, 0.002), top * 1e-8) / 1.01, top, BINS + 1)
        decades = np.arange(np.floor(np.log10(edges[0])), np.log10(top))
        ticks = np.outer(10**decades, [1, 3] if len(decades) < 4 else [1]).ravel()[:: 1 + len(decades) // 7]
        place = np.log10(edges)
        x_axis = axis(title, tickvals=np.log10(ticks).tolist(), ticktext=[format_time(tick) for tick in ticks])
    else:
        edges = np.linspace(0, top, BINS + 1)
        x_axis, unit_s = time_axis(title, top)
        place = edges / unit_s
    now, *before = (np.histogram(delays.clip(min=edges[0]), edges)[0].tolist() for delays in series)
    centres = ((place[1:] + place[:-1]) / 2).tolist()
    hovers = [
        f"{count:,} flows from {format_time(low)} to {format_time(high)}"
        for count, low, high in zip(now, edges, edges[1:], strict=False)
    ]
    traces = [
        {
            "type": "bar",
            "name": "Now",
            "x": centres,
            "y": now,
            "marker": {"color": AFTER},
            "hovertext": hovers,
            "hoverinfo": "text",
        }
    ]
    traces += [
        {
            "name": "Before",
            "x": centres,
            "y": counts,
            "mode": "lines",
            "line": {"color": BEFORE, "shape": "hvh"},
            "hoverinfo": "skip",
        }
        for counts in before
    ]
    legend = {"x": 1, "xanchor": "right", "y": 1, "bgcolor": "rgba(0,0,0,0)"}
    return figure(traces, 170, xaxis=x_axis, yaxis=axis("Flows"), bargap=0.08, showlegend=bool(before), legend=legend)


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


def packet_delays(flow: pd.Series) -> Figure:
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
        [curve | {"mode": "lines"}], 160, xaxis=x_axis, yaxis=axis("Packets", tickformat=".0%", range=[0, 1.02])
    )

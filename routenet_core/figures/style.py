"""Colours and layout that all figures share. They read on light and dark backgrounds, and with colour blindness."""

import html
from typing import Any

import numpy as np

from routenet_core.units import format_time

HEAT = ["#a9bccf", "#e9c85a", "#f08c2e", "#d63a47", "#8a1088"]
CHANGE = ["#1559b0", "#62a8e5", "#b4bec9", "#f08c2e", "#c4320a"]
SERIES = ["#2574d4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a1088", "#8d99a6"]
NODE = "#66788f"
BEFORE, AFTER, MUTED, ALARM = "#8d99a6", "#2574d4", "rgba(141,153,166,0.35)", "#d1111f"
PARTS = {
    "propagation_s": ("Propagation", BEFORE),
    "transmission_s": ("Transmission", AFTER),
    "queueing_s": ("Queueing", HEAT[2]),
}
GRID = "rgba(141,153,166,0.2)"

Figure = dict[str, Any]
"""Plotly's own JSON form. `plotly.graph_objects` would spend longer validating a map than the model does on it."""


def plain(text: str) -> str:
    """Plotly renders tags in hovers and labels, and a name is not markup."""
    return html.escape(text, quote=False)


def figure(traces: list[dict[str, Any]], height: int, **layout: Any) -> Figure:
    clear = "rgba(0,0,0,0)"
    defaults = {
        "height": height,
        "paper_bgcolor": clear,
        "plot_bgcolor": clear,
        "margin": {"l": 0, "r": 8, "t": 4, "b": 0},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"align": "left"},
    }
    return {"data": traces, "layout": defaults | layout}


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 12},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
    } | settings


def log_time_axis(title: str, low_s: float, high_s: float) -> dict[str, Any]:
    """With each tick in its own unit, for values that are plotted as their logarithm to base 10."""
    decades = np.arange(np.floor(np.log10(low_s)), np.log10(high_s))
    steps = [1, 2, 3, 5] if len(decades) < 3 else [1, 3] if len(decades) < 5 else [1]
    ticks = np.outer(10**decades, steps).ravel()[:: 1 + len(decades) // 7]
    return axis(title, tickvals=np.log10(ticks).tolist(), ticktext=[format_time(tick) for tick in ticks])


def time_axis(title: str, largest_s: float) -> tuple[dict[str, Any], float]:
    """A linear axis in the unit that suits `largest_s`, and that unit in seconds."""
    unit_s = float(np.clip(1000.0 ** np.floor(np.log10(max(largest_s, 1e-12)) / 3), 1e-9, 1))
    return axis(f"{title} ({format_time(unit_s).split()[1]})"), unit_s

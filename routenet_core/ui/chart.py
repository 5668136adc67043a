"""A Plotly chart that keeps its zoom, reports clicks, and needs no internet."""

from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any

import streamlit as st

from routenet_core.figures.style import Figure

_CHART_JS = resources.files("routenet_core.ui").joinpath("chart.js").read_text(encoding="utf-8")


@cache
def _loader_js() -> str:
    library = resources.files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    return f"{library}\n;window.dispatchEvent(new Event('routenet-plotly'));\nexport default function () {{}}\n"


def load_plotly() -> None:
    """A component of its own that never changes, so that its 5 MB reach the browser once."""
    st.components.v2.component("routenet_plotly", js=_loader_js(), isolate_styles=False)(key="plotly", height=0)


def chart(figure: Figure, key: str, on_pick: Callable[[dict[str, Any]], None] | None = None, of: str = "") -> None:
    """`on_pick` gets the `kind` and `row` of a clicked point, and the `of` that the chart was drawn with."""

    def picked() -> None:
        if on_pick and (point := st.session_state[key].get("picked")):
            on_pick(point)

    mount = st.components.v2.component("routenet_chart", js=_CHART_JS, isolate_styles=False)
    mount(key=key, data={"figure": figure, "interactive": on_pick is not None, "of": of}, on_picked_change=picked)

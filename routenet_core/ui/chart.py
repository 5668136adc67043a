"""A Plotly chart that keeps its zoom, reports what is done on a map, and needs no internet."""

from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

from routenet_core.figures.scripts import chart_js, plotly_js
from routenet_core.figures.style import Figure

Action = dict[str, Any]
"""The `tool`; the `kind` of thing under the pointer, with its `name` and a link's `source`; `x` and `y`; and for a
line that was drawn, the `other` node."""


@cache
def _loader_js() -> str:
    return f"{plotly_js()}\n;window.dispatchEvent(new Event('routenet-plotly'));\nexport default function () {{}}\n"


def load_plotly() -> None:
    """A component of its own that never changes, so that its 5 MB reach the browser once."""
    st.components.v2.component("routenet_plotly", js=_loader_js(), isolate_styles=False)(key="plotly", height=0)


def chart(
    figure: Figure, key: str, of: str = "", tool: str = "select", on_action: Callable[[Action], None] | None = None
) -> None:
    """`of` names the network. The zoom stays while that does, and an action on the map of another is dropped."""

    def acted() -> None:
        if on_action and (action := st.session_state[key].get("acted")) and action["of"] == of:
            on_action(action)

    mount = st.components.v2.component("routenet_chart", js=chart_js(), isolate_styles=False)
    mount(key=key, data={"figure": figure, "of": of, "tool": tool}, on_acted_change=acted)

"""The map, with the delay distribution and the inspector beside it."""

import sys
from functools import partial

import streamlit as st

import routenet_core as rn
from routenet_core.figures.colouring import MEASURES, by_change, by_measure, by_utilization, link_scale
from routenet_core.figures.delays import delay_histogram
from routenet_core.glossary import TERMS
from routenet_core.inspection import meaningful_delays, offered_utilization
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.flow_panel import is_rerouting
from routenet_core.ui.inspector import inspector
from routenet_core.ui.map_tools import apply_tool, tool_bar
from routenet_core.ui.results import headlines, predictions
from routenet_core.ui.widgets import choice, kept, show_map
from routenet_core.ui.workspace import Workspace

VIEWS = {"now": "Now", "baseline": "Baseline", "difference": "Difference"}
MAP_PX = 610


def page(work: Workspace) -> None:
    top = st.container()
    left, right = st.columns([1.9, 1], gap="medium")
    if "torch" not in sys.modules and not st.session_state.get("previewed"):
        st.session_state["previewed"] = True
        _preview(work, top, left)
    before, now = predictions(work)
    with top:
        headlines(before, now)
    with left:
        bar, body, below = st.container(gap=None), st.container(), st.container()
    with below:
        view, measure = _view_controls(before)
    with right:
        chart(delay_histogram(meaningful_delays(now), meaningful_delays(before) if before else None, 150), "histogram")
        focus = inspector(work, now, before if view == "difference" else None)
    with bar:
        tool = tool_bar(is_rerouting(work))
    scale = link_scale(measure, before or now)
    with body:
        if before and view == "baseline":
            show_map(work, by_measure(before, measure, scale), scenario=before.scenario, height=MAP_PX)
        else:
            colouring = (
                by_change(before, now, measure, scale) if before and view != "now" else by_measure(now, measure, scale)
            )
            show_map(work, colouring, focus, height=MAP_PX, tool=tool, on_action=partial(apply_tool, work))
    with right:
        text.notes([*now.notes, *_next_step(work.current)])


def _preview(work: Workspace, top: st.delta_generator.DeltaGenerator, left: st.delta_generator.DeltaGenerator) -> None:
    """Loads need no model, so the map can be up in the seconds that torch takes to load."""
    with top:
        headlines(None, None)
    with left:
        with st.container(gap=None):
            tool_bar(rerouting=False)
        with st.container():
            show_map(work, by_utilization(offered_utilization(work.current)), height=MAP_PX)
    predictions(work)
    st.rerun()


def _view_controls(before: rn.Prediction | None) -> tuple[str, str]:
    with st.container(horizontal=True, vertical_alignment="center"):
        view = choice("View", VIEWS, "view", hide_label=True, disabled=before is None)
        measure = st.selectbox(
            "Colour links by",
            MEASURES,
            format_func=MEASURES.__getitem__,
            label_visibility="collapsed",
            width=150,
            **kept("measure"),
        )
        st.caption(TERMS[MEASURES[measure]])
    return view, measure


def _next_step(scenario: rn.Scenario) -> list[str]:
    if len(scenario.nodes) < 2:
        return ["Choose the Node tool, and click on the map to add nodes."]
    if scenario.links.empty:
        return ["Choose the Link tool, and drag from one node to another."]
    return ["Add traffic with the Flow tool, or generate it on the Edit page."] * scenario.flows.empty

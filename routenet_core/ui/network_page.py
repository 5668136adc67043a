"""The map, with the delay distribution and the inspector beside it."""

from typing import Any

import streamlit as st

from routenet_core.figures.delays import delay_histogram
from routenet_core.figures.network_map import MEASURES, link_scale, network_map
from routenet_core.inspection import meaningful_delays
from routenet_core.ui import text
from routenet_core.ui.chart import chart, load_plotly
from routenet_core.ui.inspector import inspector
from routenet_core.ui.results import headlines, predictions
from routenet_core.ui.workspace import Workspace


def network_page(work: Workspace) -> None:
    load_plotly()
    before, now = predictions(work)
    headlines(before, now)
    left, right = st.columns([1.75, 1], gap="medium")
    with right:
        earlier = meaningful_delays(before) if before and before is not now else None
        chart(delay_histogram(meaningful_delays(now), earlier, "Mean delay of a flow"), "histogram")
        focus = inspector(work, now)

    def picked(point: dict[str, Any]) -> None:
        if point["of"] == drawn_of:  # a click on the map of another network means nothing here
            work.select(point["kind"], point["row"])

    drawn_of = f"{work.opened}-{len(now.links)}-{len(work.current.nodes)}"
    with left:
        measure = st.segmented_control(
            "Colour links by",
            MEASURES,
            format_func=MEASURES.__getitem__,
            default="queue_packets",
            required=True,
            label_visibility="collapsed",
        )
        figure = network_map(now, work.points(), measure, link_scale(measure, before or now), focus)
        figure["layout"]["uirevision"] = work.opened + 1
        chart(figure, "map", picked, drawn_of)
        text.notes(now.notes)

"""Getting the predictions that a page shows, and the headline figures above them."""

import math
import time
from collections.abc import Callable

import streamlit as st

import routenet_core as rn
from routenet_core.inspection import summarise
from routenet_core.ui import text
from routenet_core.ui.boot import STARTING
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_count, format_share, format_time

PROGRESS_EVERY_S = 0.3
HEADLINES: dict[str, tuple[str, Callable[[float], str], str]] = {
    "mean_delay_s": ("Mean delay", format_time, "One way, over all delivered traffic."),
    "mean_queueing_s": ("Of it queueing", format_time, "The part of the mean delay that is spent waiting in queues."),
    "worst_delay_s": (
        "Slowest flow",
        format_time,
        "The highest mean delay of any flow that delivers at least 1% of its packets.",
    ),
    "peak_utilization": ("Peak utilisation", format_share, "Offered traffic over capacity, on the busiest link."),
    "traffic_lost": ("Traffic lost", format_share, "The share of all traffic that is dropped or has no route."),
    "unreachable_flows": ("Unreachable flows", format_count, "Flows with no route."),
}


def predictions(work: Workspace) -> tuple[rn.Prediction | None, rn.Prediction]:
    """Before and after the edits. Where the model cannot predict the edited network, says why and ends the page."""
    status, shown_at = st.empty(), time.monotonic()

    def progress(share: float) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > PROGRESS_EVERY_S:
            status.progress(min(float(share), 1.0), "Predicting")
            shown_at = time.monotonic()

    try:
        with st.spinner("Predicting" if work.revision else STARTING):
            now = work.predict(work.current, progress)
    except rn.RouteNetError as error:
        with status:
            text.error(str(error))
        st.stop()
    try:
        before = work.predict(work.base, progress)
    except rn.ScenarioError:
        before = None  # an edit has made the network one that this model can predict
    status.empty()
    return before, now


def headlines(before: rn.Prediction | None, now: rn.Prediction) -> None:
    summary = summarise(now)
    earlier = summarise(before) if before and before is not now else None
    for column, (figure, (label, write, meaning)) in zip(st.columns(len(HEADLINES)), HEADLINES.items(), strict=True):
        value = getattr(summary, figure)
        old = getattr(earlier, figure) if earlier else value
        unchanged = write(old) == write(value) or math.isnan(old + value)
        column.metric(
            label,
            write(value),
            "baseline" if before is now else "n/a" if not earlier else f"was {write(old)}",
            delta_color="off" if unchanged else "red" if value > old else "green",
            delta_arrow="off",
            help=meaning,
        )

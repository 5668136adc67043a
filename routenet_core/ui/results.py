"""Getting the predictions that a page shows, and the headline figures above them."""

import math
import time

import streamlit as st

import routenet_core as rn
from routenet_core.figures.tables import HEADLINES
from routenet_core.glossary import TERMS
from routenet_core.inspection import summarise
from routenet_core.model_names import LABELS, Model
from routenet_core.ui.boot import STARTING
from routenet_core.ui.workspace import Workspace

PROGRESS_EVERY_S = 0.3


def prediction(work: Workspace, scenario: rn.Scenario) -> rn.Prediction:
    """Any click ends a slow one, because Streamlit stops the script at its next report of progress."""
    status, bar, shown_at = st.session_state["status"], None, time.monotonic()

    def progress(share: float) -> None:
        nonlocal bar, shown_at
        if time.monotonic() - shown_at > PROGRESS_EVERY_S:
            if bar is None:
                row = status.container(horizontal=True, vertical_alignment="center")
                back = f"Goes back to the {LABELS[Model.queuenet]}."
                row.button("Cancel", f"cancel-{len(scenario.edits)}", back, work.set_model, (Model.queuenet,))
                bar = row.empty()
            bar.progress(min(float(share), 1.0), f"Predicting with: {LABELS[Model(work.model)]}")
            shown_at = time.monotonic()

    if work.known_result(scenario):
        return work.predict(scenario)
    with status, st.spinner("Predicting" if work.revision else STARTING):
        result = work.predict(scenario, progress)
    status.empty()
    return result


def predictions(work: Workspace) -> tuple[rn.Prediction | None, rn.Prediction]:
    """Before and after the edits. There is no before where there are none, or where the base has no traffic."""
    now = prediction(work, work.current)
    try:
        return prediction(work, work.base) if work.current.edits and len(work.base.flows) else None, now
    except rn.ScenarioError:
        return None, now  # an edit has made the network one that this model can predict


def headlines(before: rn.Prediction | None, now: rn.Prediction | None) -> None:
    summary, earlier = (summarise(result) if result else None for result in (now, before))
    for column, (label, (figure, write)) in zip(st.columns(len(HEADLINES)), HEADLINES.items(), strict=True):
        value = getattr(summary, figure, math.nan)
        old = getattr(earlier, figure, value)
        unchanged = write(old) == write(value) or math.isnan(old + value)
        column.metric(
            label,
            write(value) if now else "…",
            f"was {write(old)}" if earlier else "no baseline" if now and now.scenario.edits else "baseline",
            delta_color="off" if unchanged else "red" if value > old else "green",
            delta_arrow="off" if unchanged else "up" if value > old else "down",
            help=TERMS[label],
        )

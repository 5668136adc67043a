"""Starting, watching and cancelling long jobs. An outcome is shown only for the inputs that it was made from."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

from routenet_core.arrays import Progress
from routenet_core.ui import text
from routenet_core.ui.background import Job
from routenet_core.ui.workspace import Workspace

POLL_S = 0.4
Outcome = TypeVar("Outcome")


def job(
    work: Workspace, label: str, run: Callable[[Progress], Outcome], *settings: object, on_network: bool = True
) -> Outcome | None:
    """A button that starts `run`. It runs on another thread, so it must hold its own copy of the scenario."""
    inputs = (work.state if on_network else None, settings)
    last = work.jobs.get(label)
    fits = last is not None and last.inputs == inputs
    if last and not fits:
        last.cancel()
    with st.container(key=f"job-{label}"):
        if last and last.running:
            _watch(last, label)
            return None
        finished = last is not None and fits and not last.cancelled
        if st.button(label, type="secondary" if finished else "primary", icon=":material/play_arrow:"):
            work.jobs[label] = started = Job(run, inputs)
            started.wait(POLL_S)  # so that a quick one shows no progress bar
            st.rerun()
        if last and not finished:
            text.notes(["Cancelled." if fits else "The network or the settings have changed since the last run."])
        elif last and last.problem:
            text.error(last.problem)
    return last.outcome if last and finished else None


@st.fragment(run_every=POLL_S)
def _watch(running: Job, label: str) -> None:
    if not running.running:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Cancel", on_click=running.cancel, key=f"cancel-{label}")
        st.progress(running.share, f"{running.share:.0%}")

"""Every single failure in turn, with the worst of each on the map."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.figures.colouring import by_utilization
from routenet_core.figures.network_map import Focus
from routenet_core.figures.tables import ROWS_SHOWN, directions
from routenet_core.inspection import offered_utilization
from routenet_core.planning.failures import INTACT, Sweep, failure_edits
from routenet_core.ui import text
from routenet_core.ui.chart import Action
from routenet_core.ui.jobs import job
from routenet_core.ui.widgets import FAILURE_KINDS, choice, kept, open_tab, result_downloads, show_map, table
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_count, format_rate, format_share, format_time

QUICK_WITH_DELAYS = 5e6  # links x flows
FIGURES = {
    "peak_utilization": ("Peak utilisation", format_share),
    "cut_off_bps": ("Cut off", format_rate),
    "lost_bps": ("Dropped", format_rate),
    "mean_delay_s": ("Mean delay", format_time),
    "targets_missed": ("Targets missed", format_count),
}


def page(work: Workspace) -> None:
    scenario, model = work.current, work.planning_model
    text.heading("Failures", "Fail each in turn, on top of your changes, and keep the worst for every link and flow.")
    with st.container(horizontal=True, vertical_alignment="center"):
        over = choice("What fails", FAILURE_KINDS, "sweep-over", hide_label=True)
        quick = len(scenario.links) * len(scenario.flows) < QUICK_WITH_DELAYS
        explained = "Loads alone take seconds. Delays take one prediction for each failure."
        delays = st.toggle("With delays", quick, help=explained, **kept(f"sweep-delays-{quick}"))
        run = partial(rn.sweep_failures, scenario, over, delays=delays, model=model)
        sweep = job(work, "Sweep failures", lambda progress: run(progress=progress), over, delays)

    def open_failure(name: str) -> None:
        if name != INTACT:
            edits = failure_edits(scenario, over, name)
            work.try_as_what_if(f"{name} fails", lambda current: current.apply(*edits))

    left, right = st.columns([1.15, 1], gap="medium")
    if not sweep:
        with left:
            show_map(work, by_utilization(offered_utilization(scenario)), height=660)
        with right:
            text.notes(["The map shows utilisation as it is. After a sweep it shows each link's worst case."])
        return

    def clicked(action: Action) -> None:
        if action["kind"] == "link":
            link = sweep.links[(sweep.links["name"] == action["name"]) & (sweep.links["source"] == action["source"])]
            open_failure(link["worst_failure"].iloc[0])

    with right:
        worst = _findings(work, sweep, open_failure)
    with left:
        causes = [
            "" if cause == INTACT else f" when {cause} fails\nClick to open that failure"
            for cause in sweep.links["worst_failure"].tolist()
        ]
        colouring = by_utilization(sweep.links["worst_utilization"], causes, "Worst utilisation under any one failure")
        rows = np.flatnonzero(scenario.links["name"] == worst).tolist() if over == "circuits" else []
        show_map(work, colouring, Focus(link_rows=tuple(rows)), height=660, on_action=clicked)
        text.notes(sweep.notes)


def _findings(work: Workspace, sweep: Sweep, open_failure: Callable[[str], None]) -> str:
    """Returns the name of the worst failure."""
    failures = sweep.failures[1:].sort_values(["peak_utilization", "cut_off_bps"], ascending=False)
    first, *lines = sweep.lines()
    text.title(first)
    text.notes(lines)
    if failures.empty:
        return ""
    worst = failures["name"].iloc[0]
    st.button("Open the worst", on_click=open_failure, args=(worst,), type="primary", help="By peak utilisation.")
    label, tab = open_tab(["Failures", "Links", *["Flows"] * (sweep.flows is not None)], "sweep-tabs")
    if label == "Failures":
        cutting = failures.nlargest(ROWS_SHOWN, "cut_off_bps").query("cut_off_bps > 0").index
        rows = failures[failures.index.isin(failures.index[:ROWS_SHOWN].union(cutting))]
        figures = [column for column in FIGURES if column in rows and failures[column].any()]
        cells, causes = (
            {"Failure": rows["name"]} | {FIGURES[c][0]: rows[c].map(FIGURES[c][1]) for c in figures},
            rows["name"],
        )
    else:
        frame, figure, write = (
            (sweep.links, "utilization", format_share) if label == "Links" else (sweep.flows, "delay_s", format_time)
        )
        rows = pd.DataFrame(frame).nlargest(ROWS_SHOWN, f"worst_{figure}")
        cells = {label[:-1]: directions(rows) if label == "Links" else rows["name"], "Now": rows[figure].map(write)}
        cells |= {"Worst": rows[f"worst_{figure}"].map(write), "When this fails": (causes := rows["worst_failure"])}
    with tab:
        table(pd.DataFrame(cells), 370, lambda row: open_failure(causes[row]), f"sweep-{label}-{work.revision}")
        text.notes(["Click a row to open its failure as a what-if."])
    result_downloads(f"{work.current.name}-failures", sweep)
    return worst

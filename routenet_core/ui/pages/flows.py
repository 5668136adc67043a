"""The delays of all flows, the worst of them, and one in detail."""

import numpy as np
import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.figures.delays import delay_cdf, delay_histogram, delay_matrix, hop_bars
from routenet_core.figures.tables import ROWS_SHOWN, delay_text, slowest
from routenet_core.formats.typed import read_typed
from routenet_core.glossary import TERMS
from routenet_core.inspection import flow_hops, meaningful_delays
from routenet_core.planning.targets import TARGETS, has_targets, target_ratios
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.fields import heading_of
from routenet_core.ui.flow_panel import flow_facts, packet_chart
from routenet_core.ui.results import predictions
from routenet_core.ui.widgets import choice, open_tab, pick_from
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_count, format_rate, format_share, format_time, plural

CHART_PX = 270


def page(work: Workspace) -> None:
    before, now = predictions(work)
    classes = np.unique(now.flows["traffic_class"]).tolist()
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading("Flows", f"{plural(len(now.flows), 'flow')} in {work.current.name}")
        options = {"all": "All classes"} | {str(number): f"Class {number}" for number in classes}
        wanted = choice("Class", options, f"class-{classes}", hide_label=True) if len(classes) > 1 else "all"
        _target_form(work, None if wanted == "all" else int(wanted))
    if now.flows.empty:
        text.notes(["There is no traffic yet. Add flows on the map, or generate them on the Edit page."])
        return
    shown = classes if wanted == "all" else [int(wanted)]
    flows = now.flows[now.flows["traffic_class"].isin(shown)]
    served = flows[flows.index.isin(meaningful_delays(now).index)]  # a starved flow's delay would dwarf all others
    histogram, cdf, matrix = st.columns(3, gap="medium")
    by_class, earlier = _by_class(now, shown), _by_class(before, shown) if before else {}
    with histogram:
        chart(delay_histogram(pd.concat(by_class), pd.concat(earlier) if earlier else None, CHART_PX), "histogram")
    with cdf:
        chart(delay_cdf(by_class, earlier, CHART_PX), "cdf")
    with matrix:
        chart(delay_matrix(served, CHART_PX + 40), "matrix")

    lists, detail = st.columns([1.15, 1], gap="medium")
    with lists:
        _worst(work, now, flows, served)
    with detail:
        row = work.selected_row() if work.selection and work.selection.kind == "flow" else None
        _detail(now, slowest(served if len(served) else flows, 1).index[0] if row is None else row)
    text.notes(now.notes)


def _by_class(result: rn.Prediction, classes: list[int]) -> dict[str, pd.Series]:
    delays = meaningful_delays(result)
    of_flow = result.flows["traffic_class"][delays.index]
    return {f"Class {number}": delays[of_flow == number] for number in classes}


def _target_form(work: Workspace, traffic_class: int | None) -> None:
    def with_targets(scenario: rn.Scenario) -> rn.Scenario:
        texts = {column: st.session_state[f"target-{column}"].strip() for column in TARGETS}
        values = {column: read_typed(scenario, "flows", column, cell)[column] for column, cell in texts.items() if cell}
        if not values:
            raise rn.ScenarioError("No target is given. Type one, or - to remove one.")
        return scenario.update_rows("flows", {} if traffic_class is None else {"traffic_class": traffic_class}, values)

    with st.popover("Set targets", icon=":material/flag:"), st.form("targets", border=False):
        for column, example in zip(TARGETS, ("20 ms", "50 ms", "0.1%"), strict=True):
            label = heading_of(column)
            st.text_input(label, key=f"target-{column}", placeholder=f"Such as {example}", help=TERMS[label])
        whom = "all flows" if traffic_class is None else f"class {traffic_class}"
        st.form_submit_button(f"Set for {whom}", on_click=work.attempt, args=(with_targets,), type="primary")


def _worst(work: Workspace, result: rn.Prediction, flows: pd.DataFrame, served: pd.DataFrame) -> None:
    label, tab = open_tab(["Slowest", "Most loss", "Missed targets"], "worst-flows")
    extra = {}
    with tab:
        if label == "Slowest":
            rows = slowest(served)
        elif label == "Most loss":
            rows = flows[flows["loss"] > 1e-6].nlargest(ROWS_SHOWN, "loss")
        else:
            ratios = pd.Series(target_ratios(result))[flows.index]
            rows = flows.loc[ratios[ratios > 1].nlargest(ROWS_SHOWN).index]
            extra["Times the target"] = ratios[rows.index].replace(np.inf, np.nan).map(format_count)
            stated = has_targets(result.scenario)[flows.index].sum()
            text.notes([f"{(ratios > 1).sum():,} of the {stated:,} flows that have a target miss it."])
        columns = {
            "Flow": rows["name"],
            "Rate": rows["rate_bps"].map(format_rate),
            "Delay": delay_text(rows["delay_s"]),
        }
        columns |= {"p99": rows["p99_s"].map(format_time), "Loss": rows["loss"].map(format_share)}
        pick_from(work, "flow", pd.DataFrame(columns | extra), 375, label)


def _detail(result: rn.Prediction, row: int) -> None:
    flow_facts(result, row)
    if len(hops := flow_hops(result, row)):
        packet_chart(result, row, 130)
        chart(hop_bars(hops), "hops")

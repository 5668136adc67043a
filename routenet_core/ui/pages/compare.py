"""Named what-ifs side by side, and the report."""

from functools import partial

import streamlit as st

import routenet_core as rn
from routenet_core.figures.colouring import MEASURES, by_change, by_measure, link_scale
from routenet_core.figures.delays import delay_cdf
from routenet_core.figures.report import html_report
from routenet_core.figures.tables import flow_changes, link_changes, summary_table
from routenet_core.files import file_name
from routenet_core.inspection import Summary, meaningful_delays, summarise
from routenet_core.planning.compare import plan_cases
from routenet_core.scenario.wording import describe
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.results import prediction
from routenet_core.ui.widgets import act, kept, result_downloads, show_map, table
from routenet_core.ui.workspace import Workspace

EDITS_SHOWN = 3
Cases = dict[str, tuple[rn.Edit, ...]]


def page(work: Workspace) -> None:
    plan, cases = work.current, plan_cases(work.current)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading("Compare", "Keep a set of changes under a name, reset, and try another.")
        _keep(work)
        report = partial(html_report, plan, work.planning_model)
        name = file_name(f"{plan.name}-report", ".html")
        st.download_button("Report", report, name, "text/html", on_click="ignore", icon=":material/download:")
    table(summary_table(_summaries(work, cases)), 210)
    if len(cases) == 1:
        text.notes(["There is nothing to compare yet. Change something on the Network page."])
        return

    left, right, changes = st.columns([1, 1, 0.95], gap="medium")
    now = next(name for name in reversed(cases) if cases[name] == plan.edits)
    with left:
        first, before = _side(work, cases, "Before", 0)
    with right:
        second, after = _side(work, cases, "After", list(cases).index(now) or len(cases) - 1)
    with changes:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            measure = st.selectbox("Colour links by", MEASURES, format_func=MEASURES.__getitem__, **kept("measure"))
            as_difference = st.toggle("As a difference", **kept("as-difference"))
        comparison = rn.compare(before, after)
        text.warning("\n".join(comparison.violations)) if comparison.violations else text.notes(["No new violation."])
        chart(delay_cdf({first: meaningful_delays(before)} | {second: meaningful_delays(after)}, {}, 170), "cdf")
        slower, faster, links = st.tabs(["Slower flows", "Faster flows", "Utilisation"])
        for tab, rows in (
            (slower, flow_changes(comparison)),
            (faster, flow_changes(comparison, worse=False)),
            (links, link_changes(comparison)),
        ):
            with tab:
                table(rows, 180)
        result_downloads(f"{plan.name}-comparison", comparison)

    scale = link_scale(measure, before)
    colours = by_change(before, after, measure, scale) if as_difference else by_measure(after, measure, scale)
    for column, side, result, colouring in (
        (left, "before", before, by_measure(before, measure, scale)),
        (right, "after", after, colours),
    ):
        with column:
            show_map(work, colouring, scenario=result.scenario, key=f"map-{side}", height=450)
            edits = result.scenario.edits
            text.notes([*map(describe, edits[:EDITS_SHOWN]), *["…"] * (len(edits) > EDITS_SHOWN)])
    text.notes(after.notes)


def _keep(work: Workspace) -> None:
    key = f"what-if-{work.revision}"

    def keep(current: rn.Scenario) -> rn.Scenario:
        name = st.session_state[key].strip()
        if current.what_ifs.get(name, current.edits) != current.edits:
            raise rn.ScenarioError(f"Another what-if is called '{name}'. Choose a new name, or delete that one.")
        return current.keep_as(name)

    with st.form("keep", border=False, width=400), st.container(horizontal=True):
        st.text_input("Name", key=key, placeholder="A name for the current changes", label_visibility="collapsed")
        st.form_submit_button("Keep", on_click=work.attempt, args=(keep,), disabled=not work.current.edits)


def _result(work: Workspace, edits: tuple[rn.Edit, ...]) -> rn.Prediction:
    return prediction(work, work.current if edits == work.current.edits else work.base.apply(*edits))


def _summaries(work: Workspace, cases: Cases) -> dict[str, Summary]:
    """Kept apart from the predictions, of which only a few fit in memory."""
    known: dict[str, Summary] = st.session_state.setdefault("summaries", {})
    keys = {name: repr((work.network.key, work.model, edits)) for name, edits in cases.items()}
    for name, key in keys.items():
        if key not in known:
            known[key] = summarise(_result(work, cases[name]))
    st.session_state["summaries"] = {key: known[key] for key in keys.values()}
    return {name: known[key] for name, key in keys.items()}


def _side(work: Workspace, cases: Cases, label: str, default: int) -> tuple[str, rn.Prediction]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox(label, cases, default, key=f"{label}-{work.revision}")
        titles = [title for title, edits in work.current.what_ifs.items() if edits == cases[name]]
        if titles:
            title = name if name in titles else titles[0]
            others = {other: edits for other, edits in work.current.what_ifs.items() if other != title}
            act(work, "Switch to", lambda plan: plan.what_if(title), False, width="content", key=f"switch-{label}")
            act(work, "Delete", lambda plan: plan.with_what_ifs(others), False, width="content", key=f"delete-{label}")
    return name, _result(work, cases[name])

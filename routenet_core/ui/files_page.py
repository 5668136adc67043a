"""Opening a planner's own files, and saving plans, tables and results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

import routenet_core as rn
from routenet_core.errors import MissingCapacity, MissingUnit
from routenet_core.formats.draft import INVENTED_CAPACITY
from routenet_core.formats.files import File
from routenet_core.formats.load import SUFFIXES, load_files
from routenet_core.formats.save import result_tables, scenario_bytes, tables_bytes
from routenet_core.formats.writers import template_tables
from routenet_core.traffic import PATTERNS
from routenet_core.ui import text
from routenet_core.ui.workspace import Workspace

SCENARIO_FORMATS = {".json": "Plan", ".zip": "CSV tables", ".xlsx": "Workbook", ".graphml": "GraphML"}
TABLE_FORMATS = {".zip": "CSV tables", ".xlsx": "Workbook"}


def files_page(work: Workspace) -> None:
    opening, saving = st.columns(2, gap="large")
    with opening:
        st.subheader("Open a network", anchor=False)
        _open(work)
    with saving:
        st.subheader("Save", anchor=False)
        _save(work)
        text.title(f"Import report of {work.base.name}")
        text.notes(work.base.notes)


def _open(work: Workspace) -> None:
    uploads = st.file_uploader(
        "links.csv with flows.csv and nodes.csv, a zip or workbook of them, a plan, or a Topology Zoo, "
        "networkx, SNDlib, REPETITA or pyNTM file",
        [suffix[1:] for suffix in SUFFIXES],
        accept_multiple_files=True,
        key=f"upload-{work.opened}",
    )
    with st.expander("Traffic from another file"):
        traffic = st.file_uploader(
            "A flows table, a matrix or demands", [suffix[1:] for suffix in SUFFIXES], key=f"flows-{work.opened}"
        )
    _downloads("Empty template", "template", TABLE_FORMATS, partial(tables_bytes, template_tables()))
    if not uploads:
        return
    try:
        scenario = _with_gaps_filled(uploads, [traffic] if traffic else [])
    except rn.ScenarioError as error:
        text.error(str(error))
        return
    if st.button("Open", type="primary"):
        work.open(scenario)
        st.switch_page("app.py")
    text.notes(scenario.notes)


def _with_gaps_filled(uploads: list[Any], traffic: list[Any]) -> rn.Scenario:
    """Each question appears only where the files leave it open."""
    key = "-".join(upload.file_id for upload in uploads + traffic)
    files, flow_files = ([File(upload.name, upload.getvalue()) for upload in group] for group in (uploads, traffic))
    name = files[0].stem if len(files) == 1 or files[0].suffix != ".csv" else "network"
    load = partial(load_files, files, name, flow_files=flow_files)
    options: dict[str, Any] = {"units": {}}
    while True:
        try:
            scenario = load(**options)
        except MissingUnit as error:
            if not _ask_units(error, options["units"], key):
                raise
        except MissingCapacity:
            if not _ask_capacity(options, key):
                raise
        else:
            invented = any(note.startswith(INVENTED_CAPACITY) for note in scenario.assumptions)
            if not (invented and _ask_capacity(options, key)):
                return _with_offered_traffic(scenario)


def _ask_units(error: MissingUnit, units: dict[str, str], key: str) -> bool:
    """Whether every unit that was missing is now in `units`."""
    answers = {
        column: st.selectbox(f"Unit of {column}", choices, None, key=f"unit-{column}-{key}")
        for column, choices in error.choices.items()
        if column not in units
    }
    units |= {column: unit for column, unit in answers.items() if unit}
    return bool(answers) and all(answers.values())


def _ask_capacity(options: dict[str, Any], key: str) -> bool:
    """Whether `options` has just gained a capacity."""
    if "capacity" in options:
        return False
    answer = st.text_input("Capacity of the links that have none", placeholder="Such as 10G", key=f"capacity-{key}")
    options["capacity"] = answer.strip() or None
    return bool(options["capacity"])


def _with_offered_traffic(scenario: rn.Scenario) -> rn.Scenario:
    if len(scenario.flows) or scenario.links.empty or scenario.edits or scenario.what_ifs:
        return scenario
    kind, peak = st.columns(2)
    pattern = kind.selectbox("It has no traffic. Generate", [*PATTERNS, "none"])
    percent = peak.slider("Peak utilisation", 10, 150, 70, 5, "%d%%")
    return scenario if pattern == "none" else rn.with_traffic(scenario, pattern, percent / 100)


def _downloads(label: str, stem: str, formats: dict[str, str], make: Callable[[str], bytes]) -> None:
    st.caption(label)
    with st.container(horizontal=True):
        for suffix, kind in formats.items():
            st.download_button(
                kind,
                partial(make, suffix),
                stem + suffix,
                key=f"{label}{suffix}",
                on_click="ignore",
                icon=":material/download:",
            )


def _save(work: Workspace) -> None:
    scenario, model = work.current, work.model
    _downloads(
        "The network. Only a plan keeps the list of changes and the what-ifs.",
        scenario.name,
        SCENARIO_FORMATS,
        partial(scenario_bytes, scenario),
    )
    if result := work.known_result(scenario):
        _downloads(
            "The results", f"{scenario.name}-{model}", TABLE_FORMATS, partial(tables_bytes, result_tables(result))
        )

    name, keep = st.columns([2, 1], vertical_alignment="bottom")
    title = name.text_input("Keep the current changes as a what-if named")
    keep.button("Keep", on_click=work.attempt, args=(lambda current: current.keep_as(title.strip()),), width="stretch")
    if scenario.what_ifs:
        choice, switch = st.columns([2, 1], vertical_alignment="bottom")
        chosen = choice.selectbox("What-ifs in this plan", list(scenario.what_ifs))
        switch.button(
            "Switch to it", on_click=work.attempt, args=(lambda current: current.what_if(chosen),), width="stretch"
        )

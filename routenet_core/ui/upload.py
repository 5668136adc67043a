"""Opening a planner's own files."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

import routenet_core as rn
from routenet_core.errors import MissingCapacity, MissingUnit
from routenet_core.formats.draft import INVENTED_CAPACITY
from routenet_core.formats.files import File
from routenet_core.formats.load import SUFFIXES, load_files
from routenet_core.traffic import PATTERNS
from routenet_core.ui import text
from routenet_core.ui.workspace import Workspace


def upload(work: Workspace, on_open: Callable[[rn.Scenario], None]) -> None:
    uploads = st.file_uploader(
        "links.csv with flows.csv and nodes.csv, a zip or workbook of them, a plan, or a Topology Zoo, "
        "networkx, SNDlib, REPETITA or pyNTM file",
        [suffix[1:] for suffix in SUFFIXES],
        accept_multiple_files=True,
        key=f"upload-{work.network.key}",
    )
    with st.expander("Traffic from another file"):
        traffic = st.file_uploader(
            "A flows table, a matrix or demands", [suffix[1:] for suffix in SUFFIXES], key=f"flows-{work.network.key}"
        )
    if not uploads:
        return
    try:
        scenario = _with_gaps_filled(uploads, [traffic] if traffic else [])
    except rn.ScenarioError as error:
        text.error(str(error))
        return
    st.button("Open", on_click=on_open, args=(scenario,), type="primary")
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

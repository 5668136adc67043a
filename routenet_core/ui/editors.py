"""Table editors. Only the first rows that match a filter reach the browser; a bulk edit changes all that match."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.glossary import TERMS
from routenet_core.scenario.bulk import IDENTITY, Where, matching
from routenet_core.ui import text
from routenet_core.ui.fields import cell_texts, heading_of, only, with_typed
from routenet_core.ui.widgets import ROW_PX, act, kept
from routenet_core.ui.workspace import Workspace
from routenet_core.units import plural, read_rate

ROWS_SHOWN = 500
_TARGETS = ("delay_target_s", "p99_target_s", "loss_target")
EDITORS = {
    "Nodes": ("nodes", ("latitude", "longitude", "x", "y", "up")),
    "Links": ("links", ("capacity_bps", "metric", "delay_s", "buffers", "scheduler", "weights", "srlg", "failed")),
    "Flows": ("flows", ("rate_bps", "traffic_class", "packet_size", "traffic", "on_s", "off_s", *_TARGETS)),
    "Routes": ("flows", ("path",)),
}


def editor(work: Workspace, name: str) -> None:
    table, columns = EDITORS[name]
    frame = getattr(work.current, table)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        where = _filter(work, name, frame)
        one_direction = table == "links" and not st.checkbox("Both directions", True, **kept("both-directions"))
        if name != "Routes":
            with st.popover(f"Add a {table[:-1]}", icon=":material/add:"):
                _add(work, table)
    rows = np.flatnonzero(matching(table, frame, where))
    _grid(work, table, columns, frame.iloc[rows[:ROWS_SHOWN]], one_direction, f"grid-{name}-{work.revision}-{where}")
    count = plural(len(rows), "row")
    shown = f"The first {ROWS_SHOWN} of {count}. Filter to reach the others." if len(rows) > ROWS_SHOWN else f"{count}."
    text.notes([f"{shown} Type over a cell to change it, as in a file; an empty cell is the default."])
    if len(rows):
        _bulk(work, name, where, count)


def _filter(work: Workspace, name: str, frame: pd.DataFrame) -> dict[str, Any]:
    key = f"{name}-{work.network.key}"
    where = {"contains": st.text_input("Name contains", key=f"contains-{key}").strip() or None}
    choices = {"source": ("From", work.current.nodes["name"]), "target": ("To", work.current.nodes["name"])}
    if name == "Flows":
        choices["traffic_class"] = ("Class", np.unique(frame["traffic_class"]).tolist())
    for column, (label, options) in choices.items():
        if column in frame:
            where[column] = st.selectbox(label, options, None, key=f"{column}-{key}", placeholder="Any")
    if name == "Routes":
        where["pinned"] = st.checkbox("Pinned only", key=f"pinned-{key}") or None  # type: ignore[assignment]
    return {column: wanted for column, wanted in where.items() if wanted is not None}


def _grid(work: Workspace, table: str, columns: tuple[str, ...], rows: pd.DataFrame, one_way: bool, key: str) -> None:
    names = [name for name in IDENTITY if name in rows]
    cells = {
        name: rows[name] if rows[name].dtype == bool else pd.array(cell_texts(rows, name), "str") for name in columns
    }

    def edited(scenario: rn.Scenario) -> rn.Scenario:
        for place, changes in st.session_state[key]["edited_rows"].items():
            where = only(rows, int(place), one_way)
            for column, value in changes.items():
                if isinstance(value, bool):
                    scenario = scenario.update_rows(table, where, {column: value})
                else:
                    scenario = with_typed(scenario, table, where, column, value or "", rows.index[int(place)])
        return scenario

    labels = {"name": "Name", "source": "From", "target": "To"} | {name: heading_of(name) for name in columns}
    st.data_editor(
        rows[names].assign(**cells),
        key=key,
        on_change=work.attempt,
        args=(edited,),
        disabled=names,
        hide_index=True,
        height=min(530, 38 + ROW_PX * max(len(rows), 1)),
        row_height=ROW_PX,
        column_config={name: st.column_config.Column(label, help=TERMS.get(label)) for name, label in labels.items()},
    )


def _bulk(work: Workspace, name: str, where: Where, count: str) -> None:
    table, columns = EDITORS[name]
    if name == "Routes":
        unpinned = {"path": None, "path_removed": False}
        act(work, f"Unpin {count}", lambda current: current.update_rows(table, where, unpinned), False, width="content")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if table != "nodes":
            typed = [column for column in columns if column != "failed"]
            column = st.selectbox("Change", typed, format_func=heading_of, key=f"bulk-{name}", width=180)
            st.text_input("To", key=f"bulk-value-{name}", placeholder="A value, +20%, x2, or - for default", width=260)
            act(work, f"Change {count}", partial(_bulk_change, name, where, column), width="content")
        act(work, f"Delete {count}", lambda current: current.remove_rows(table, where), False, width="content")


def _bulk_change(name: str, where: Where, column: str, scenario: rn.Scenario) -> rn.Scenario:
    if not (value := st.session_state[f"bulk-value-{name}"].strip()):
        raise rn.ScenarioError("No new value is given. Type one, or - for the default.")
    return with_typed(scenario, EDITORS[name][0], where, column, value)


def _add(work: Workspace, table: str) -> None:
    noun = table[:-1]

    def added(scenario: rn.Scenario) -> rn.Scenario:
        given = {field: st.session_state.get(f"add-{table}-{field}") for field in ("name", "From", "To", "rate")}
        named = {"name": name} if (name := str(given["name"]).strip()) or table == "nodes" else {}
        if table == "nodes":
            return scenario.add_node(**named)
        if not given["From"] or not given["To"]:
            raise rn.ScenarioError(f"A {noun} needs two ends. Choose both.")
        return getattr(scenario, f"add_{noun}")(given["From"], given["To"], read_rate(str(given["rate"])), **named)

    with st.form(f"add-{table}", border=False):
        st.text_input("Name" if table == "nodes" else "Name (optional)", key=f"add-{table}-name")
        if table != "nodes":
            for end in ("From", "To"):
                st.selectbox(end, work.current.nodes["name"], None, key=f"add-{table}-{end}")
            st.text_input("Capacity" if table == "links" else "Rate", "1 Gbit/s", key=f"add-{table}-rate")
        st.form_submit_button("Add", on_click=work.attempt, args=(added,), type="primary")

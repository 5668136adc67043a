"""Small pieces that several pages use."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from routenet_core.figures.colouring import Colouring
from routenet_core.figures.network_map import HEIGHT, Focus, network_map
from routenet_core.files import file_name
from routenet_core.formats.save import Result, result_tables, tables_bytes
from routenet_core.glossary import TERMS
from routenet_core.scenario import Scenario
from routenet_core.ui.chart import Action, chart
from routenet_core.ui.workspace import Change, Workspace

ROW_PX = 28
TABLE_FORMATS = {".zip": "CSV tables", ".xlsx": "Workbook"}
FAILURE_KINDS = {"circuits": "Links", "nodes": "Nodes", "srlgs": "Risk groups"}


def kept(key: str) -> dict[str, Any]:
    """For a widget whose value should outlive a visit to another page."""
    return {"key": key, "persist_state": "session"}


def choice(label: str, options: Mapping[str, str], key: str, hide_label: bool = False, **settings: Any) -> str:
    """The first option is the default."""
    return st.segmented_control(
        label,
        options,
        format_func=options.__getitem__,
        default=next(iter(options)),
        required=True,
        label_visibility="collapsed" if hide_label else "visible",
        **kept(key),
        **settings,
    )


def open_tab(labels: list[str], key: str) -> tuple[str, Any]:
    """Tabs of which only the open one is filled. It is still the open one after a visit to another page."""
    memory, start = f"{key}-open", f"{key}-start"
    if key not in st.session_state:  # a new default makes a new widget, so it may change only while there is none
        st.session_state[start] = st.session_state.get(memory)
    default = st.session_state[start] if st.session_state[start] in labels else None
    tabs = st.tabs(labels, default=default, key=key, on_change="rerun")
    label, tab = next((pair for pair in zip(labels, tabs, strict=True) if pair[1].open), (labels[0], tabs[0]))
    st.session_state[memory] = label
    return label, tab


def table(
    rows: pd.DataFrame, height: int, on_pick: Callable[[Any], None] | None = None, key: str = "", numbers: bool = True
) -> None:
    """`on_pick` gets the index of a clicked row. `key` must change whenever the rows or the pick do."""

    def picked() -> None:
        if on_pick and (cells := st.session_state[key]["selection"]["cells"]):
            on_pick(rows.index[cells[0][0]])

    picking: dict[str, Any] = {"key": key, "on_select": picked, "selection_mode": "single-cell"} if on_pick else {}
    columns = {
        name: st.column_config.Column(help=TERMS.get(name), alignment="right" if place and numbers else "left")
        for place, name in enumerate(rows)
    }
    height = min(height, 38 + ROW_PX * max(len(rows), 1))
    st.dataframe(rows, hide_index=True, height=height, row_height=ROW_PX, column_config=columns, **picking)


def pick_from(work: Workspace, kind: str, rows: pd.DataFrame, height: int = 220, name: str = "") -> None:
    """`rows` is indexed by rows of the scenario, and a click selects one."""
    table(rows, height, partial(work.select_row, kind), f"pick-{kind}-{name}-{work.revision}-{work.selection}")


def act(work: Workspace, label: str, change: Change, primary: bool = True, **settings: Any) -> None:
    kind: Any = "primary" if primary else "secondary"
    settings.setdefault("width", "stretch")
    st.button(label, on_click=work.attempt, args=(change,), type=kind, **settings)


def show_map(
    work: Workspace,
    colouring: Colouring,
    focus: Focus | None = None,
    *,
    scenario: Scenario | None = None,
    key: str = "map",
    height: int = HEIGHT,
    tool: str = "select",
    on_action: Callable[[Action], None] | None = None,
) -> None:
    figure = network_map(scenario or work.current, work.network.layout, colouring, focus, height)
    chart(figure, key, work.network.key, tool, on_action)


def downloads(stem: str, formats: Mapping[str, str], make: Callable[[str], bytes]) -> None:
    with st.container(horizontal=True):
        for suffix, kind in formats.items():
            name = file_name(stem, suffix)
            st.download_button(
                kind, partial(make, suffix), name, key=name, on_click="ignore", icon=":material/download:"
            )


def result_downloads(stem: str, result: Result) -> None:
    downloads(stem, TABLE_FORMATS, lambda suffix: tables_bytes(result_tables(result), suffix))

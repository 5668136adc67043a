"""The cells of a scenario's tables as text to read and to type over."""

import re
from typing import Any

import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.formats.typed import read_typed
from routenet_core.glossary import TERMS
from routenet_core.scenario.bulk import Where
from routenet_core.scenario.wording import label_of, write
from routenet_core.ui.workspace import Workspace
from routenet_core.units import NUMBER


def heading_of(column: str) -> str:
    return "Propagation" if column == "delay_s" else label_of(column).capitalize()


def cell_texts(rows: pd.DataFrame, column: str) -> list[str]:
    texts = ["" if _is_empty(value) else write(column, value) for value in rows[column].tolist()]
    if column != "buffers":
        return texts
    return [
        "; ".join(write("_s", size) if unit == "seconds" else f"{write('', size)} {unit}" for size in sizes)
        for sizes, unit in zip(rows[column].tolist(), rows["buffer_unit"], strict=True)
    ]


def _is_empty(value: Any) -> bool:
    return not value if isinstance(value, list) else pd.isna(value)


def with_typed(scenario: rn.Scenario, table: str, where: Where, column: str, text: str, row: int = 0) -> rn.Scenario:
    """`+20%` and `x1.5` scale what is there. Anything else is read as a cell of a file is."""
    if relative := re.fullmatch(
        rf"(?:[x*\N{{MULTIPLICATION SIGN}}]\s*({NUMBER})|(?=[-+])({NUMBER})\s*%)", text.strip()
    ):
        factor = float(relative[1]) if relative[1] else 1 + float(relative[2]) / 100
        return scenario.scale_rows(table, where, column, factor)
    values = read_typed(scenario, table, column, text, row)
    if column == "path":
        return scenario.update_rows(table, where, values | {"path_removed": False})
    return scenario.update_rows(table, where, values)


def only(frame: pd.DataFrame, row: int, one_direction: bool = False) -> dict[str, str]:
    return {key: frame[key].iloc[row] for key in ["name", *["source"] * one_direction]}


def typed_input(work: Workspace, table: str, row: int, column: str, one_direction: bool = False) -> None:
    frame, label, key = getattr(work.current, table), heading_of(column), f"{column}-{work.revision}-{work.selection}"
    where = only(frame, row, one_direction)
    st.text_input(
        label,
        cell_texts(frame.iloc[[row]], column)[0],
        key=key,
        help=TERMS[label],
        placeholder="Default" if column == "buffers" else "None",
        on_change=lambda: work.attempt(
            lambda current: with_typed(current, table, where, column, st.session_state[key])
        ),
    )

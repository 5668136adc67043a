"""Every predicted figure as a table."""

import streamlit as st

from routenet_core.formats.writers import table_csv
from routenet_core.ui import text
from routenet_core.ui.results import prediction
from routenet_core.ui.workspace import Workspace

ROWS_SHOWN = 2000
WORST_FIRST = {"links": "queue_packets", "flows": "delay_s", "queues": "queue_packets"}


def page(work: Workspace) -> None:
    text.heading("Tables", "Every predicted figure, for each link, flow and queue.")
    now = prediction(work, work.current)
    choice, search, download = st.columns([1.2, 2, 1], vertical_alignment="bottom")
    name = choice.segmented_control("Table", WORST_FIRST, format_func=str.capitalize, default="links", required=True)
    table = getattr(now, name)
    download.download_button(
        "Download all rows", lambda: table_csv(table), f"{name}-predicted.csv", "text/csv", width="stretch"
    )
    wanted = search.text_input("Name contains").strip()
    rows = table[table["name"].str.contains(wanted, case=False, regex=False)]
    shown = rows.loc[rows[WORST_FIRST[name]].sort_values(ascending=False, na_position="first").index[:ROWS_SHOWN]]
    formats = {column: st.column_config.NumberColumn(format="%.4g") for column in shown.select_dtypes(float)}
    st.dataframe(shown, hide_index=True, height=640, column_config=formats)
    text.notes(
        [
            f"{len(shown):,} of {len(rows):,} rows, the worst first. Units are seconds, bit/s and shares of 1.",
            *now.notes,
        ]
    )

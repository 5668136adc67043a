"""Showing text that users wrote. Most Streamlit elements render Markdown, images included, so names go through here."""

import html
from collections.abc import Iterable, Mapping

import streamlit as st

STYLE = """<style>
.stMainBlockContainer { padding: 2.4rem 1.6rem 1rem; }
[data-testid="stHeader"] { background: transparent; pointer-events: none; }
[data-testid="stHeader"] button { pointer-events: auto; }
.st-key-plotly { display: none; }
[data-testid="stMetricValue"] { font-size: 1.45rem; }
.rn-title { font-size: 1.1rem; font-weight: 600; }
.rn-note { font-size: 0.85rem; opacity: 0.75; }
.rn-error, .rn-warning { padding: 0.5rem 0.9rem; border-radius: 0.5rem; white-space: pre-wrap; }
.rn-title, .rn-note, .rn-error, .rn-warning { overflow-wrap: anywhere; }
.rn-error { background: rgba(209, 17, 31, 0.12); }
.rn-warning { background: rgba(233, 200, 90, 0.22); font-size: 0.9rem; }
.rn-facts { display: grid; grid-template-columns: repeat(3, auto); gap: 0.3rem 0.8rem; font-size: 0.95rem; }
.rn-facts small { display: block; opacity: 0.7; font-size: 0.75rem; }
</style>"""


def title(text: str, detail: str = "") -> None:
    st.html(f'<div class="rn-title">{html.escape(text)}</div><div class="rn-note">{html.escape(detail)}</div>')


def notes(lines: Iterable[str]) -> None:
    if markup := "".join(f'<div class="rn-note">{html.escape(line)}</div>' for line in lines):
        st.html(markup)


def error(message: str) -> None:
    st.html(f'<div class="rn-error" role="alert">{html.escape(message)}</div>')


def warning(message: str) -> None:
    st.html(f'<div class="rn-warning" role="status">{html.escape(message)}</div>')


def facts(values: Mapping[str, str]) -> None:
    cells = (f"<div><small>{html.escape(name)}</small>{html.escape(value)}</div>" for name, value in values.items())
    st.html(f'<div class="rn-facts">{"".join(cells)}</div>')

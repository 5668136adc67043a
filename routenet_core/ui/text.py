"""Showing text that users wrote. Most Streamlit elements render Markdown, images included, so names go through here."""

import html
from collections.abc import Iterable, Mapping

import streamlit as st

from routenet_core.glossary import TERMS

STYLE = """<style>
.stMainBlockContainer { padding: 1.6rem 1.6rem 1rem; }
[data-testid="stHeader"] { background: transparent; height: 1.9rem; min-height: 0; }
[data-testid="stHeader"], [data-testid="stHeader"] div { pointer-events: none; margin-right: 0; }
[data-testid="stHeader"] button { pointer-events: auto; }
[data-testid="stSidebarHeader"] { height: 1.6rem; margin: 0.3rem 0 0; }
[data-testid="stSidebarUserContent"] { padding-bottom: 1rem; }
:has(> .st-key-hidden), :has(> .st-key-problem:empty) { display: none; }
.st-key-status { position: fixed; z-index: 9; bottom: 1rem; right: 1.6rem; width: 26rem; }
:has(> .st-key-status) { position: absolute; }
.st-key-pages { display: grid; grid-template-columns: 1fr 1fr; row-gap: 0.65rem; margin-bottom: 0.5rem; }
[data-testid="stMetricValue"] { font-size: 1.45rem; }
.rn-heading { font-size: 1.5rem; font-weight: 600; }
.rn-title { font-size: 1.1rem; font-weight: 600; }
.rn-note { font-size: 0.85rem; opacity: 0.75; }
.rn-error, .rn-warning { padding: 0.5rem 0.9rem; border-radius: 0.5rem; white-space: pre-wrap; }
.rn-title, .rn-note, .rn-error, .rn-warning { overflow-wrap: anywhere; }
.rn-error { background: rgba(209, 17, 31, 0.14); }
.rn-warning { background: rgba(233, 200, 90, 0.22); font-size: 0.9rem; }
.rn-facts { display: grid; grid-template-columns: repeat(3, auto); gap: 0.3rem 0.8rem; font-size: 0.95rem; }
.rn-facts small { display: block; opacity: 0.7; font-size: 0.75rem; }
.rn-facts [title]:not([title=""]) small { text-decoration: underline dotted; cursor: help; }
.rn-edits { max-height: 30vh; overflow-y: auto; display: flex; flex-direction: column-reverse; }
</style>"""


def heading(text: str, detail: str) -> None:
    title(text, detail, "rn-heading")


def title(text: str, detail: str = "", style: str = "rn-title") -> None:
    st.html(f'<div class="{style}">{html.escape(text)}</div><div class="rn-note">{html.escape(detail)}</div>')


def notes(lines: Iterable[str], style: str = "") -> None:
    if markup := "".join(f'<div class="rn-note">{html.escape(line)}</div>' for line in lines):
        st.html(f'<div class="{style}"><div>{markup}</div></div>')


def error(message: str) -> None:
    st.html(f'<div class="rn-error" role="alert">{html.escape(message)}</div>')


def warning(message: str) -> None:
    st.html(f'<div class="rn-warning" role="status">{html.escape(message)}</div>')


def facts(values: Mapping[str, str]) -> None:
    cells = (
        f'<div title="{html.escape(TERMS.get(name.partition(" (")[0], ""))}">'
        f"<small>{html.escape(name)}</small>{html.escape(value)}</div>"
        for name, value in values.items()
    )
    st.html(f'<div class="rn-facts">{"".join(cells)}</div>')

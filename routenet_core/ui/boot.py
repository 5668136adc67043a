"""What every page starts with."""

from importlib import import_module

import streamlit as st

from routenet_core.errors import RouteNetError
from routenet_core.ui import text

STARTING = "Starting. The very first launch compiles its kernels, which takes about a minute."


def boot(name: str) -> None:
    st.set_page_config(f"{name} · RouteNet planner", layout="wide", initial_sidebar_state=280)
    st.html(text.STYLE)
    hidden = st.container(key="hidden")
    # Imported only now, so that the browser has something to show while the libraries load.
    with st.spinner(STARTING), hidden:
        from routenet_core.ui.chart import load_plotly
        from routenet_core.ui.session import workspace
        from routenet_core.ui.sidebar import sidebar

        load_plotly()
        work = workspace()
        page = import_module(f"routenet_core.ui.pages.{name.lower()}").page
    sidebar(work)
    with st.container(key="problem"):  # always there, so that a message does not move what follows
        if work.problem:
            text.error(work.problem)
    work.problem = ""
    st.session_state["status"] = st.container(key="status").empty()
    try:
        page(work)
    except RouteNetError as error:
        text.error(str(error))

"""What every page starts with."""

from typing import TYPE_CHECKING

import streamlit as st

from routenet_core.ui import text

if TYPE_CHECKING:
    from routenet_core.ui.workspace import Workspace

STARTING = "Starting. The very first launch compiles its kernels, which takes about a minute."


def boot(page: str) -> "Workspace":
    st.set_page_config(f"{page} · RouteNet planner", layout="wide", initial_sidebar_state=270)
    st.html(text.STYLE)
    # Imported only now, so that the browser has something to show while the libraries load.
    with st.spinner(STARTING):
        from routenet_core.ui.sidebar import sidebar
        from routenet_core.ui.workspace import workspace

        work = workspace()
    sidebar(work)
    with st.container():  # always there, so that a message does not move what follows
        if work.problem:
            text.error(work.problem)
    work.problem = ""
    return work

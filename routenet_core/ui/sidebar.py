"""The controls that all pages share: the network, the model, the traffic and the list of edits."""

import streamlit as st

import routenet_core as rn
from routenet_core import catalogue
from routenet_core.model_names import LABELS, Model
from routenet_core.scenario.wording import describe
from routenet_core.ui import text
from routenet_core.ui.navigation import PAGES
from routenet_core.ui.session import address
from routenet_core.ui.workspace import Workspace

MAX_TRAFFIC_PERCENT = 300


def sidebar(work: Workspace) -> None:
    with st.sidebar:
        with st.container(gap=None, key="pages"):
            for label, page in PAGES.items():
                st.page_link(page.script, label=label, icon=page.icon, query_params=address(work), width="stretch")
        _sample_picker(work)
        key = f"model-{work.revision}"
        st.selectbox(
            "Model",
            list(LABELS),
            list(LABELS).index(Model(work.model)),
            LABELS.__getitem__,
            key=key,
            on_change=lambda: work.set_model(st.session_state[key]),
            help="QueueNet is fast and accurate. The paper's knows only FIFO and Poisson, and the simulator runs for "
            "10 s. Those two are too slow for sweeps, plans and reports, which then use QueueNet.",
        )
        _traffic(work)
        _edits(work)


def _sample_picker(work: Workspace) -> None:
    key, names = f"sample-{work.revision}", rn.samples()

    def open_sample() -> None:
        if (name := st.session_state[key]) is not None:
            try:
                work.open(rn.sample(name))
            except rn.ScenarioError as error:
                work.problem = str(error)
                work.revision += 1

    st.selectbox(
        "Network",
        names,
        names.index(work.base.name) if work.base.name in names else None,
        key=key,
        on_change=open_sample,
        accept_new_options=True,
        placeholder="Your own; or choose a sample",
        help="\n".join(f"- **{name}**: {catalogue.describe(name)}" for name in names)
        + "\n\nType synthetic-N for any N.",
    )


def _traffic(work: Workspace) -> None:
    key, percent = f"traffic-{work.revision}", round(100 * work.traffic_factor)
    st.slider(
        "Traffic",
        min(10, percent),
        max(MAX_TRAFFIC_PERCENT, percent),
        percent,
        5,
        "%d%%",
        key=key,
        on_change=lambda: work.set_traffic_factor(st.session_state[key] / 100),
        help="Scales the rate of every flow.",
    )
    setting, keys = work.current.burstiness, (f"peak-{work.revision}", f"burst-{work.revision}")

    def set_burstiness() -> None:
        peak, burst_ms = (st.session_state[key] for key in keys)
        work.attempt(lambda current: current.set_burstiness(peak, burst_ms / 1000))

    peak, length = st.columns(2)
    peak.number_input(
        "Peak / mean",
        1.0,
        1000.0,
        float(setting.peak_to_mean),
        1.0,
        "%g",
        key=keys[0],
        on_change=set_burstiness,
        help="How bursty the flows are that state no traffic kind. 1 is Poisson, which is optimistic on fast links.",
    )
    length.number_input(
        "Burst (ms)", 1e-6, None, setting.burst_s * 1000.0, 1.0, "%g", key=keys[1], on_change=set_burstiness
    )


def _edits(work: Workspace) -> None:
    edits = work.current.edits
    text.title("Changes", "" if edits else "None yet. Click a link on the map to fail or change it.")
    with st.container(horizontal=True, gap="xsmall"):
        st.button("Undo", on_click=work.undo, disabled=not work.can_undo, width="stretch")
        st.button("Redo", on_click=work.redo, disabled=not work.can_redo, width="stretch")
        st.button("Reset", on_click=work.reset, disabled=not edits, width="stretch")
    text.notes((f"{number}. {describe(edit)}" for number, edit in enumerate(edits, 1)), "rn-edits")

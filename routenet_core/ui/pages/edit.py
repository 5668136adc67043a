"""Opening, generating, editing and downloading a network."""

from functools import partial

import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core import catalogue
from routenet_core.formats.save import scenario_bytes, tables_bytes
from routenet_core.formats.writers import template_tables
from routenet_core.traffic import PATTERNS
from routenet_core.ui import text
from routenet_core.ui.editors import EDITORS, editor
from routenet_core.ui.results import prediction
from routenet_core.ui.upload import upload
from routenet_core.ui.widgets import TABLE_FORMATS, choice, downloads, open_tab, result_downloads, table
from routenet_core.ui.workspace import Workspace
from routenet_core.units import plural

SCENARIO_FORMATS = {".json": "Plan", **TABLE_FORMATS, ".graphml": "GraphML"}


def page(work: Workspace) -> None:
    scenario = work.current
    counts = (
        plural(len(scenario.nodes), "node"),
        plural(len(scenario.links), "directed link"),
        plural(len(scenario.flows), "flow"),
    )
    text.heading("Edit", f"{scenario.name}: {', '.join(counts)}")
    label, tab = open_tab(["Open", *EDITORS, "Generate traffic", "Download"], "edit-tabs")
    with tab:
        if label in EDITORS:
            editor(work, label)
        else:
            {"Open": _open, "Generate traffic": _generate, "Download": _download}[label](work)


def _show(work: Workspace, scenario: rn.Scenario) -> None:
    work.open(scenario)
    work.next_page = "Network"


def _open(work: Workspace) -> None:
    own, others = st.columns([1, 1.3], gap="large")
    with own:
        text.title("Your files")
        upload(work, partial(_show, work))
        text.title("Import report", f"Of the open network, {work.base.name}")
        text.notes(work.base.notes or ["Nothing was read from a file."])
    with others:
        text.title("Samples", "Click one to open it.")
        names = rn.samples()
        samples = pd.DataFrame({"Sample": names, "About": map(catalogue.describe, names)}, names)
        table(samples, 320, lambda name: _show(work, rn.sample(name)), f"samples-{work.revision}", numbers=False)
        st.button("Start an empty network", on_click=_show, args=(work, rn.Scenario()), icon=":material/draw:")
        _earlier_work(work)


def _earlier_work(work: Workspace) -> None:
    labels = {
        draft.id: f"{draft.name}: {plural(draft.edits, 'change')}, {plural(draft.what_ifs, 'what-if')}, "
        f"{draft.saved:%Y-%m-%d %H:%M:%S}"
        for draft in work.shelf.listings()
        if draft.id != work.network.draft.id
    }
    if not labels:
        return

    def resume(draft_id: str) -> None:
        work.open_draft(draft_id)
        work.next_page = "Network"

    text.title("Earlier work", "Kept on the server, for this browser only.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox("Earlier work", labels, format_func=labels.__getitem__, label_visibility="collapsed")
        st.button("Resume", on_click=resume, args=(chosen,))
        with st.popover("Delete", key=f"delete-{chosen}"):
            st.button("Delete it for good", on_click=work.shelf.delete, args=(chosen,))


def _generate(work: Workspace) -> None:
    scenario = work.current
    pattern = choice(
        "Pattern",
        {name: name.capitalize() for name in PATTERNS},
        "pattern",
        help="Gravity follows the capacity at each end. Hot-spot traffic mostly leaves the best-connected nodes.",
    )
    percent = st.slider("Scaled to a peak utilisation of", 10, 150, 70, 5, "%d%%", width=420)
    text.notes(
        [
            "One flow for each pair of nodes. The network as it is now, with this traffic, becomes a new baseline.",
            *["Its present flows and what-ifs stay under Earlier work."]
            * bool(len(scenario.flows) or scenario.what_ifs),
        ]
    )
    if st.button("Generate", type="primary"):
        bare = scenario.remove_rows("flows", {}) if len(scenario.flows) else scenario
        _show(work, rn.with_traffic(bare, pattern, percent / 100))
        st.rerun()


def _download(work: Workspace) -> None:
    scenario = work.current
    text.title("The network", "As it is now. Only a plan also keeps the list of changes and the what-ifs.")
    downloads(scenario.name, SCENARIO_FORMATS, partial(scenario_bytes, scenario))
    text.title("Empty tables", "To fill in and open.")
    downloads("template", TABLE_FORMATS, partial(tables_bytes, template_tables()))
    text.title("The results", "Every predicted figure, for each link and each flow.")
    result_downloads(f"{scenario.name}-{work.model}", prediction(work, scenario))

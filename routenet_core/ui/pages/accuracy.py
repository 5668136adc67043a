"""How far to trust the predictions."""

from functools import partial

import pandas as pd
import streamlit as st

from routenet_core.arrays import Progress
from routenet_core.evidence import check_against_simulator
from routenet_core.figures.evidence import predicted_against_simulated
from routenet_core.figures.tables import ROWS_SHOWN
from routenet_core.formats.files import File, open_zip
from routenet_core.model_names import LABELS, Model
from routenet_core.models.cards import shipped_cards
from routenet_core.training.evaluate import report_table, score_networks
from routenet_core.training.labelled import zipped_networks
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.jobs import job
from routenet_core.ui.widgets import kept, open_tab, table
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_share, format_time, plural

ASSUMPTIONS = """
- **Traffic does not react.** Flows send at their stated rates whatever happens: there is no TCP back-off. Under
  overload, real TCP slows down, so it loses and queues less than is shown here, and delivers less too.
- **Figures are long-run averages.** The seconds after a failure, while routes converge and queues fill, are not shown.
- **Bursts matter more than anything else you set.** With Poisson traffic a fast link has no queue until it is all but
  full. If you do not know your bursts, try a few settings and see what changes.
- **Routing is shortest paths on the metrics**, split equally at each node, unless a flow is pinned. There is no RSVP
  signalling, fast reroute or BGP policy.
- **A full buffer drops the arriving packet.** There is no early drop, shaping or policing, and routers add no delay.
- **The 90% interval covers the model's own error only**, not errors in your traffic figures.
- **The models learned from simulated networks** of at most 50 nodes, and are checked against simulators, not against a
  live network. A queue that lies outside what they saw is flagged in the inspector.
"""


def page(work: Workspace) -> None:
    text.heading("Accuracy", "Check the predictions yourself, and see what they rest on.")
    parts = {"This network": _simulate, "OMNeT++ samples": _omnet, "Model cards": _cards, "Assumptions": _assumptions}
    label, tab = open_tab(list(parts), "accuracy-tabs")
    with tab:
        parts[label](work)


def _simulate(work: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        seconds = st.number_input("Seconds of simulation", 1, 3600, 15, 5, width=180, **kept("check-seconds"))
        run = partial(check_against_simulator, work.current, work.planning_model, seconds)
        check = job(work, "Simulate and compare", run, seconds)
    if not check:
        text.notes(["Sends every packet of this network through a simulator, and compares each flow's delay."])
        return
    flows = check.flows
    left, right = st.columns([1.2, 1], gap="large")
    with left:
        chart(predicted_against_simulated(flows, 580), "scatter")
    with right:
        mean, median, noise = st.columns(3)
        mean.metric("Mean error", format_share(flows["error"].mean()), help="Propagation is exact, and left out.")
        median.metric("Median error", format_share(flows["error"].median()))
        explained = "The error that a perfect model would show against a run this short. A longer run lowers it."
        noise.metric("Simulator's noise", format_share(flows["noise"].mean()), help=explained)
        worst = flows.nlargest(ROWS_SHOWN, "error")
        times = {side.capitalize(): worst[f"{side}_s"].map(format_time) for side in ("predicted", "simulated")}
        table(pd.DataFrame({"Flow": worst["name"], **times, "Error": worst["error"].map(format_share)}), 350)
        compared = f"{LABELS[Model(work.planning_model)]}, on {plural(len(flows), 'flow')}."
        left_out = f"Left out, as they lose over 90% or cross a queue that had not settled: {check.left_out:,}."
        text.notes([compared, *[left_out] * bool(check.left_out), *check.notes])


def _omnet(work: Workspace) -> None:
    upload = st.file_uploader(
        "A zip of labelled GNNet samples (2021 or 2022): .tar.gz archives beside their graphs and routings folders",
        ["zip"],
        width=700,
    )
    if not upload:
        return
    file, model = File(upload.name, upload.getvalue()), work.model

    def score(progress: Progress) -> pd.DataFrame:
        with open_zip(file) as archive:
            return report_table(score_networks(zipped_networks(archive, file.name), model, progress))

    if (scores := job(work, "Evaluate", score, upload.file_id, model, on_network=False)) is not None:
        text.title(LABELS[Model(model)], "MAPE is the mean absolute percentage error over a network's flows.")
        table(scores.rename_axis("Samples").reset_index(), 400)


def _cards(_: Workspace) -> None:
    for column, (model, cards) in zip(st.columns(2, gap="large"), shipped_cards().items(), strict=True):
        with column:
            text.title(LABELS[model], cards[0]["data"][0]["labels"])
            rows = [
                {
                    "Member": card["member"],
                    "Networks": f"{sum(folder['networks'] for folder in card['data']):,}",
                    "Steps": f"{card['training']['steps']:,}",
                    "Processor minutes": f"{card['training']['processor_minutes']:g}",
                }
                for card in cards
            ]
            table(pd.DataFrame(rows), 200)
            for card in cards:
                with st.expander(f"The card of {card['member']}"):
                    st.json(card)


def _assumptions(_: Workspace) -> None:
    st.markdown(ASSUMPTIONS, width=820)

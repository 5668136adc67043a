"""Trained on at most 50 nodes, and used on far more: time measured live, beside errors that were recorded."""

import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.arrays import Progress
from routenet_core.evidence import recorded_errors, time_models
from routenet_core.figures.colouring import by_measure, link_scale
from routenet_core.figures.evidence import error_by_size, time_by_size
from routenet_core.figures.layout import Layout
from routenet_core.figures.network_map import network_map
from routenet_core.figures.style import Figure
from routenet_core.model_names import LABELS, MAX_TRAINING_NODES, Model
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.jobs import job
from routenet_core.ui.widgets import choice, kept
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_time

SIZES = (50, 100, 200, 300, 500, 1000)
MODELS = (Model.queuenet, Model.paper, Model.formula)
CHART_PX = 280


def page(work: Workspace) -> None:
    text.heading(
        "Scalability",
        f"The models learned from networks of at most {MAX_TRAINING_NODES} nodes. Run them on larger ones.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sizes = st.pills("Nodes", SIZES, selection_mode="multi", default=SIZES[:4], **kept("sizes"))
        models = st.pills(
            "Models",
            MODELS,
            selection_mode="multi",
            default=MODELS[:2],
            format_func=LABELS.__getitem__,
            help="The paper's takes over a minute at 1,000 nodes without a GPU.",
            **kept("timed-models"),
        )
        found = job(work, "Run", lambda progress: _run(sizes, models, progress), sizes, models, on_network=False)
    left, right = st.columns([1.1, 1], gap="large")
    with right:
        text.title("Live: time against size", "Routing and prediction of a full mesh of flows, on this server.")
        if found:
            chart(time_by_size(found[0], CHART_PX), "times")
        else:
            text.notes(["Press Run to measure it."])
        text.title(
            "Recorded: error against size",
            "Against this project's packet simulator, by benchmarks/accuracy.py sizes. Boxes are quartiles of the "
            "flows; whiskers are the 5th and 95th percentiles.",
        )
        chart(error_by_size(recorded_errors(), CHART_PX), "errors")
    with left:
        if not found:
            text.title("Live: the result on the map", "Press Run to predict every queue and every flow.")
            return
        timings, maps = found
        with st.container(horizontal=True, vertical_alignment="center"):
            heading = st.container()
            options = {str(nodes): f"{nodes:,}" for nodes in sorted(maps, reverse=True)}
            nodes = int(choice("Map", options, f"map-of-{list(maps)}", hide_label=True))
        row = timings[timings["nodes"] == nodes].iloc[0]
        with heading:
            took = f"{row['flows']:,} flows in {format_time(row['seconds'])} by: {LABELS[row['model']]}"
            text.title(f"Live: {nodes:,} nodes", took)
        chart(maps[nodes], "map", f"synthetic-{nodes}")


def _run(sizes: list[int], models: list[Model], progress: Progress) -> tuple[pd.DataFrame, dict[int, Figure]]:
    if not sizes or not models:
        raise rn.RouteNetError("Nothing is chosen. Pick at least one size and one model.")
    maps = {}

    def draw(result: rn.Prediction) -> None:
        scenario = result.scenario
        if len(scenario.nodes) not in maps:
            colouring = by_measure(result, "queue_packets", link_scale("queue_packets", result))
            maps[len(scenario.nodes)] = network_map(scenario, Layout.of(scenario), colouring, height=630)

    return time_models(sizes, sorted(models, key=MODELS.index), draw, progress), maps

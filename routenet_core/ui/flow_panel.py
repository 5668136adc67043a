"""One flow: its figures, its hops, its packets, and other routes for it."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.figures.delays import hop_bars, packet_delays
from routenet_core.figures.network_map import Focus
from routenet_core.inspection import flow_hops
from routenet_core.routing.candidates import path_through
from routenet_core.scenario.paths import resolve_paths
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.fields import typed_input
from routenet_core.ui.jobs import job
from routenet_core.ui.widgets import act, open_tab
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_share, format_time, plural

LABELLED_HOPS = 24
REROUTE = "Reroute"
_ROUTES = {
    "shortest": "on shortest paths",
    "pinned": "pinned",
    "fallback": "on shortest paths, because its pinned path lost a link",
    "none": "unreachable",
}


def flow_facts(result: rn.Prediction, row: int) -> None:
    flow = result.flows.iloc[row]
    text.title(
        flow["name"],
        f"Flow of class {flow['traffic_class']} from {flow['source']} to {flow['target']}, {_ROUTES[flow['route']]}",
    )
    if flow["reachable"]:
        interval = "90% interval (" + ("sampling" if result.model == "simulator" else "model") + " error only)"
        figures = {
            "Delay": format_time(flow["delay_s"]),
            interval: f"{format_time(flow['delay_low_s'])} to {format_time(flow['delay_high_s'])}",
            "Loss": format_share(flow["loss"]),
            "Queueing": format_time(flow["queueing_s"]),
            "p90 and p99": f"{format_time(flow['p90_s'])} and {format_time(flow['p99_s'])}",
            "Jitter": format_time(flow["jitter_s"]),
        }
        text.facts({name: value for name, value in figures.items() if not value.startswith("n/a")})


def packet_chart(result: rn.Prediction, row: int, height: int = 170) -> None:
    if np.isnan(result.flows["p99_s"].iloc[row]):
        text.notes(["This prediction has no delay distribution for the flow."])
    else:
        chart(packet_delays(result.flows.iloc[row], height), "packets")


def is_rerouting(work: Workspace) -> bool:
    is_flow = work.selection is not None and work.selection.kind == "flow" and work.selected_row() is not None
    return is_flow and st.session_state.get("flow-tabs-open") == REROUTE


def flow_panel(work: Workspace, result: rn.Prediction, row: int) -> Focus:
    flow, hops, traffic = result.flows.iloc[row], flow_hops(result, row), result.forwarding.traffic
    ends = int(traffic.source[row]), int(traffic.target[row])
    flow_facts(result, row)
    label, tab = open_tab(["Hop by hop", "Packet delays", REROUTE, "Change"], "flow-tabs")
    with tab:
        if label == "Hop by hop" and len(hops):
            chart(hop_bars(hops), "hops")
        elif label == "Packet delays":
            packet_chart(result, row)
        elif label == "Change":
            for column, name in zip(st.columns(3), ("rate_bps", "traffic_class", "delay_target_s"), strict=True):
                with column:
                    typed_input(work, "flows", row, name)
            act(work, "Delete flow", lambda current: current.remove_flow(flow["name"]), primary=False)
        elif label == REROUTE and (path := _reroute(work, flow)):
            links = _rows_of(work.current, flow, path)
            stops = np.flatnonzero(work.current.nodes["name"].isin(work.stops)).tolist()
            return Focus(tuple(links), ("",) * len(links), (*ends, *stops))
    labels = hops["delay_s"].map(format_time) if len(hops) <= LABELLED_HOPS else [""] * len(hops)
    return Focus(tuple(hops.index), tuple(labels), ends)


def _reroute(work: Workspace, flow: pd.Series) -> list[str] | None:
    """Returns the path on offer."""
    scenario, name, key = work.current, flow["name"], f"via-{work.revision}-{work.selection}-{work.stops}"
    st.multiselect(
        "Through these nodes, in order",
        scenario.nodes["name"],
        work.stops,
        key=key,
        on_change=lambda: setattr(work, "stops", st.session_state[key]),
        placeholder="Click them on the map, or choose here",
    )
    path = None
    if work.stops:
        try:
            path = path_through(scenario, [flow["source"], *work.stops, flow["target"]])
        except rn.ScenarioError as error:
            text.error(str(error))
    else:
        path = _suggested(work, flow)
    with st.container(horizontal=True):
        if path:
            act(work, "Pin to this path", lambda current: current.pin_flow(name, path))
        if flow["route"] in ("pinned", "fallback"):
            act(work, "Unpin", lambda current: current.unpin_flow(name), primary=False)
    return path


def _suggested(work: Workspace, flow: pd.Series) -> list[str] | None:
    scenario = work.current
    suggest = partial(rn.suggest_routes, scenario, flow["name"], model=work.planning_model)
    if not (found := job(work, "Suggest paths", lambda progress: suggest(progress=progress), flow["name"])):
        return None
    if found.routes.empty:
        text.notes(found.lines())
        return None
    labels = [
        f"{format_time(route.delay_s)}, {plural(len(route.path), 'hop')}: {_stops_of(scenario, flow, route.path)}"
        for route in found.routes.itertuples()
    ]
    route = found.routes.iloc[st.selectbox("Path", range(len(labels)), format_func=labels.__getitem__)]
    change_s = route["others_delay_change_s"]
    text.notes(
        [
            f"Its busiest link would be {format_share(route['peak_utilization'])} used. Other flows would be "
            f"{format_time(abs(change_s))} {'slower' if change_s > 0 else 'faster'} on average, "
            f"and {route['others_newly_missed']:,} would newly miss a target."
        ]
    )
    return route["path"]


def _rows_of(scenario: rn.Scenario, flow: pd.Series, path: list[str]) -> list[int]:
    pinned = scenario.flows.iloc[[flow.name]]
    return resolve_paths(pinned.assign(path=pd.array([path], pinned["path"].dtype)), scenario.links).hop_link.tolist()


def _stops_of(scenario: rn.Scenario, flow: pd.Series, path: list[str]) -> str:
    """Its nodes, with the link's name wherever there is a choice of parallel ones."""
    links = scenario.links.assign(parallel=scenario.links.duplicated(["source", "target"], keep=False))
    hops = links.iloc[_rows_of(scenario, flow, path)].itertuples()
    return " > ".join(f"{hop.target} ({hop.name})" if hop.parallel else hop.target for hop in hops)

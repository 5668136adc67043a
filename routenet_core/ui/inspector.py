"""The panel beside the map: the selected link, node or flow, and what can be changed about it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.figures.delays import hop_bars, packet_delays
from routenet_core.figures.network_map import Focus
from routenet_core.inspection import delays_from, flow_hops, flows_on_link
from routenet_core.routing.candidates import path_through, shortest_paths
from routenet_core.ui import text
from routenet_core.ui.chart import chart
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_count, format_rate, format_share, format_time, plural, read_rate

ROWS_SHOWN = 100
PATHS_OFFERED = 5
LABELLED_HOPS = 24


def inspector(work: Workspace, result: rn.Prediction) -> Focus:
    """Returns what the map should bring out."""
    row = work.selected_row()
    if row is None or not work.selection:
        return _overview(work, result)
    st.button(
        "Overview", on_click=lambda: setattr(work, "selection", None), icon=":material/arrow_back:", type="tertiary"
    )
    return {"link": _link, "node": _node, "flow": _flow}[work.selection.kind](work, result, row)


def _pick_from(work: Workspace, kind: str, table: pd.DataFrame, height: int = 220) -> None:
    """`table` is indexed by rows of the scenario."""
    key = f"pick-{kind}-{work.revision}-{work.selection}"

    def picked() -> None:
        for place, _ in st.session_state[key]["selection"]["cells"]:
            work.select(kind, table.index[place])

    height = min(height, 38 + 28 * len(table))
    st.dataframe(
        table, hide_index=True, height=height, row_height=28, key=key, on_select=picked, selection_mode="single-cell"
    )


def _flow_list(work: Workspace, flows: pd.DataFrame, rate: str = "rate_bps", height: int = 220) -> None:
    flows = flows.head(ROWS_SHOWN)
    delays = flows["delay_s"].map(format_time).where(flows["reachable"], "No route")
    _pick_from(
        work,
        "flow",
        pd.DataFrame({"Flow": flows["name"], "Rate": flows[rate].map(format_rate), "Delay": delays}),
        height,
    )


def _slowest(flows: pd.DataFrame) -> pd.DataFrame:
    return flows.loc[flows["delay_s"].fillna(np.inf).nlargest(ROWS_SHOWN).index]


def _overview(work: Workspace, result: rn.Prediction) -> Focus:
    search = st.text_input(
        "Find", placeholder="Find a link, flow or node by name", label_visibility="collapsed", key=f"find-{work.opened}"
    )

    def matching(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["name"].str.contains(search.strip(), case=False, regex=False)] if search else table

    links_tab, flows_tab, nodes_tab = st.tabs(["Longest queues", "Slowest flows", "Nodes"])
    with links_tab:
        links = matching(result.links).nlargest(ROWS_SHOWN, "queue_packets")
        columns = {"Used": links["utilization"].map(format_share), "Packets": links["queue_packets"].map(format_count)}
        _pick_from(work, "link", pd.DataFrame({"Link": links["source"] + " → " + links["target"]} | columns), 300)
    with flows_tab:
        _flow_list(work, _slowest(matching(result.flows)), height=300)
    with nodes_tab:
        _pick_from(work, "node", matching(work.current.nodes)[["name"]].rename(columns={"name": "Node"}), 300)
    return Focus()


def _act(work: Workspace, label: str, change: Callable[[rn.Scenario], rn.Scenario], primary: bool = True) -> None:
    st.button(label, on_click=work.attempt, args=(change,), type="primary" if primary else "secondary", width="stretch")


def _rate_input(work: Workspace, label: str, bps: float, change: Callable[[rn.Scenario, float], rn.Scenario]) -> None:
    key = f"{label}-{work.revision}-{work.selection}"
    st.text_input(
        label,
        format_rate(bps),
        key=key,
        on_change=lambda: work.attempt(lambda current: change(current, read_rate(st.session_state[key]))),
    )


def _link(work: Workspace, result: rn.Prediction, row: int) -> Focus:
    link, settings = result.links.iloc[row], work.current.links.iloc[row]
    name, flows = link["name"], flows_on_link(result, row)
    state = f"{settings['scheduler']}, {format_time(settings['delay_s'])} long" if link["up"] else "down"
    text.title(f"{link['source']} → {link['target']}", f"Link {name}: {state}, {plural(len(flows), 'flow')}")
    text.facts(
        {
            "Utilisation": format_share(link["utilization"]),
            "Queue": f"{format_count(link['queue_packets'])} packets, {format_time(link['queue_delay_s'])}",
            "Loss": format_share(link["loss"]),
        }
    )
    if link["caution"]:
        text.warning(f"Less certain: {link['caution']}.")
    both_key, metric_key = f"both-{work.selection}", f"metric-{work.revision}-{work.selection}"

    def direction() -> str | None:
        return None if st.session_state[both_key] else link["source"]

    action, capacity, metric = st.columns([1.1, 1.2, 0.9], vertical_alignment="bottom")
    with action:
        if settings["failed"]:
            _act(work, "Restore link", lambda current: current.restore_link(name, direction()))
        else:
            _act(work, "Fail link", lambda current: current.fail_link(name, direction()))
    with capacity:
        _rate_input(
            work, "Capacity", link["capacity_bps"], lambda current, bps: current.set_capacity(name, bps, direction())
        )
    metric.number_input(
        "Metric",
        value=float(settings["metric"]),
        step=1.0,
        format="%g",
        key=metric_key,
        on_change=work.attempt,
        args=(lambda current: current.set_metric(name, st.session_state[metric_key], direction()),),
    )
    st.checkbox("Change both directions", True, key=both_key)
    if len(flows):
        _flow_list(work, flows, "link_bps")
    return Focus(link_rows=(row,))


def _node(work: Workspace, result: rn.Prediction, row: int) -> Focus:
    node = work.current.nodes.iloc[row]
    name = node["name"]
    flows = result.flows[result.flows["source"] == name]
    sent = f"sends {format_rate(flows['rate_bps'].sum())} in {plural(len(flows), 'flow')}"
    text.title(name, f"Node: {sent if node['up'] else 'down'}. The map shows the delay from it.")
    if node["up"]:
        _act(work, "Fail node", lambda current: current.fail_node(name))
    else:
        _act(work, "Restore node", lambda current: current.restore_node(name))
    if len(flows):
        _flow_list(work, _slowest(flows), height=280)
    return Focus(node_rows=(row,), node_delays_s=delays_from(result, name))


_ROUTES = {
    "shortest": "on shortest paths",
    "pinned": "pinned",
    "fallback": "on shortest paths, because its pinned path lost a link",
    "none": "unreachable",
}


def _flow(work: Workspace, result: rn.Prediction, row: int) -> Focus:
    flow, hops, traffic = result.flows.iloc[row], flow_hops(result, row), result.forwarding.traffic
    text.title(
        flow["name"],
        f"Flow of class {flow['traffic_class']} from {flow['source']} to {flow['target']}, {_ROUTES[flow['route']]}",
    )
    if flow["reachable"]:
        interval = "90% interval (" + ("sampling" if result.model == "simulator" else "model") + " error only)"
        figures = {
            "Mean delay": format_time(flow["delay_s"]),
            interval: f"{format_time(flow['delay_low_s'])} to {format_time(flow['delay_high_s'])}",
            "Loss": format_share(flow["loss"]),
            "Queueing": format_time(flow["queueing_s"]),
            "p90 and p99": f"{format_time(flow['p90_s'])} and {format_time(flow['p99_s'])}",
            "Jitter": format_time(flow["jitter_s"]),
        }
        text.facts({name: value for name, value in figures.items() if not value.startswith("n/a")})
    by_hop, change, packets = st.tabs(["Hop by hop", "Reroute or change", "Packet delays"])
    if len(hops):
        with by_hop:
            chart(hop_bars(hops), "hops")
    with change:
        _reroute(work, flow)
        _rate_input(work, "Rate", flow["rate_bps"], lambda current, bps: current.set_rate(flow["name"], bps))
    with packets:
        if np.isnan(flow["p99_s"]):
            text.notes(["This prediction has no delay distribution for the flow."])
        else:
            chart(packet_delays(flow), "packets")
    labels = hops["delay_s"].map(format_time) if len(hops) <= LABELLED_HOPS else [""] * len(hops)
    return Focus(tuple(hops.index), tuple(labels), (int(traffic.source[row]), int(traffic.target[row])))


def _reroute(work: Workspace, flow: pd.Series) -> None:
    scenario, ends, key = work.current, (flow["source"], flow["target"]), f"{work.revision}-{work.selection}"
    via = st.multiselect("Through these nodes, in order", scenario.nodes["name"], key=f"via-{key}", placeholder="Any")
    try:
        paths = (
            [path_through(scenario, [ends[0], *via, ends[1]])]
            if via
            else shortest_paths(scenario, *ends, PATHS_OFFERED)
        )
    except rn.ScenarioError as error:
        text.error(str(error))
        return
    path = st.selectbox(
        "Path", paths, format_func=partial(_path_label, scenario.links, ends[0]), key=f"path-{key}-{via}"
    )
    pin, unpin = st.columns(2)
    if path:
        with pin:
            _act(work, "Pin to this path", lambda current: current.pin_flow(flow["name"], path))
    if flow["route"] in ("pinned", "fallback"):
        with unpin:
            _act(work, "Unpin", lambda current: current.unpin_flow(flow["name"]), primary=False)


def _path_label(links: pd.DataFrame, source: str, path: list[str]) -> str:
    """Its nodes, with the link's name wherever there is a choice of parallel ones."""
    stops, at = [], source
    for name in path:
        leaving = links[links["source"] == at]
        at = leaving["target"][leaving["name"] == name].iloc[0]
        stops.append(at if (leaving["target"] == at).sum() == 1 else f"{at} ({name})")
    return f"{plural(len(path), 'hop')}: " + " > ".join(stops)

"""The panel beside the map: the selected link, node or flow, and what can be changed about it."""

import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.figures.network_map import Focus
from routenet_core.figures.tables import ROWS_SHOWN, delay_text, directions, flow_changes, link_changes, slowest
from routenet_core.inspection import delays_from, flows_on_link
from routenet_core.scenario.bulk import matching
from routenet_core.ui import text
from routenet_core.ui.fields import typed_input
from routenet_core.ui.flow_panel import flow_panel
from routenet_core.ui.widgets import act, kept, open_tab, pick_from
from routenet_core.ui.workspace import Selection, Workspace
from routenet_core.units import format_count, format_rate, format_share, format_time, plural

LIST_PX = 360


def inspector(work: Workspace, result: rn.Prediction, against: rn.Prediction | None) -> Focus:
    """Returns what the map should bring out. With nothing selected, it lists the changes from `against`, if given."""
    row = work.selected_row()
    if row is not None and work.selection:
        st.button("Overview", on_click=work.select, args=(None,), icon=":material/arrow_back:", type="tertiary")
        return {"link": _link, "node": _node, "flow": flow_panel}[work.selection.kind](work, result, row)
    search = st.text_input(
        "Find",
        placeholder="Find a link, flow or node by name",
        label_visibility="collapsed",
        key=f"find-{work.network.key}",
    )
    if search.strip():
        _found(work, result, search.strip())
    elif against:
        _changes(work, rn.compare(against, result))
    else:
        _worst(work, result)
    return Focus()


def _flow_list(work: Workspace, flows: pd.DataFrame, rate: str = "rate_bps", height: int = 200) -> None:
    flows = flows.head(ROWS_SHOWN)
    columns = {"Flow": flows["name"], "Rate": flows[rate].map(format_rate), "Delay": delay_text(flows["delay_s"])}
    if len(flows):
        pick_from(work, "flow", pd.DataFrame(columns), height)


def _link_list(work: Workspace, links: pd.DataFrame, height: int) -> None:
    links = links.nlargest(ROWS_SHOWN, "queue_packets")
    columns = {"Utilisation": links["utilization"].map(format_share), "Queue": links["queue_packets"].map(format_count)}
    if len(links):
        pick_from(work, "link", pd.DataFrame({"Link": directions(links)} | columns), height)


def _worst(work: Workspace, result: rn.Prediction) -> None:
    label, tab = open_tab(["Longest queues", "Slowest flows"], "worst")
    with tab:
        if label == "Longest queues":
            _link_list(work, result.links, LIST_PX)
        else:
            _flow_list(work, slowest(result.flows), height=LIST_PX)


def _found(work: Workspace, result: rn.Prediction, wanted: str) -> None:
    nodes, links, flows = (
        table[matching("", table, {"contains": wanted})] for table in (work.current.nodes, result.links, result.flows)
    )
    text.notes([f"{plural(len(nodes), 'node')}, {plural(len(links), 'directed link')}, {plural(len(flows), 'flow')}"])
    if len(nodes):
        pick_from(work, "node", pd.DataFrame({"Node": nodes["name"].head(ROWS_SHOWN)}), 125)
    _link_list(work, links, 150)
    _flow_list(work, slowest(flows), height=150)


def _changes(work: Workspace, comparison: rn.Comparison) -> None:
    if comparison.violations:
        text.warning("\n".join(comparison.violations))
    label, tab = open_tab(["Slower flows", "Faster flows", "Changed links"], "changes")
    kind = "link" if label == "Changed links" else "flow"
    rows = link_changes(comparison) if kind == "link" else flow_changes(comparison, worse=label == "Slower flows")
    with tab:
        pick_from(work, kind, rows, LIST_PX - 60, label)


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
    inputs = st.columns(3)
    with st.container(horizontal=True, vertical_alignment="center"):
        buttons = st.container(horizontal=True, width="content")
        source = None if st.checkbox("Both directions", True, **kept("both-directions")) else link["source"]
    for column, field in zip(inputs, ("capacity_bps", "metric", "buffers"), strict=True):
        with column:
            typed_input(work, "links", row, field, one_direction=source is not None)
    with buttons:
        if settings["failed"]:
            act(work, "Restore link", lambda current: current.restore_link(name, source), width="content")
        else:
            act(work, "Fail link", lambda current: current.fail_link(name, source), width="content")
        act(work, "Delete link", lambda current: current.remove_link(name), primary=False, width="content")
    _flow_list(work, flows, "link_bps")
    return Focus(link_rows=(row,))


def _node(work: Workspace, result: rn.Prediction, row: int) -> Focus:
    node, key = work.current.nodes.iloc[row], f"name-{work.revision}-{work.selection}"
    name = node["name"]
    flows = result.flows[result.flows["source"] == name]
    sent = f"sends {format_rate(flows['rate_bps'].sum())} in {plural(len(flows), 'flow')}"
    text.title(
        name, f"Node: {sent if node['up'] else 'down'}." + " The map shows the delay from it." * bool(len(flows))
    )

    def rename() -> None:
        wanted = st.session_state[key].strip()
        if work.succeeds(lambda current: current.rename_node(name, wanted)):
            work.select(Selection("node", wanted))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("Name", name, key=key, on_change=rename)
        if node["up"]:
            act(work, "Fail node", lambda current: current.fail_node(name), width="content")
        else:
            act(work, "Restore node", lambda current: current.restore_node(name), width="content")
        act(work, "Delete node", lambda current: current.remove_node(name), primary=False, width="content")
    _flow_list(work, slowest(flows), height=280)
    return Focus(node_rows=(row,), node_delays_s=delays_from(result, name) if len(flows) else None)

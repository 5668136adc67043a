"""What a click or a drag on the map does, by tool."""

from itertools import count

import streamlit as st

import routenet_core as rn
from routenet_core.routing.candidates import path_through
from routenet_core.ui.chart import Action
from routenet_core.ui.widgets import choice, kept
from routenet_core.ui.workspace import Selection, Workspace
from routenet_core.units import read_rate

ROUTE = "route"  # not on the bar: the inspector turns it on
TOOLS = {
    "select": ("near_me", "Select", "Click a link or a node. Drag to pan, and scroll to zoom."),
    "fail": ("bolt", "Fail", "Click a link or a node to fail it, or to restore it."),
    "move": ("open_with", "Move", "Drag a node. The delays of its links stay as they are."),
    "node": ("add_circle", "Node", "Click where the new node goes."),
    "link": ("pen_size_2", "Link", "Drag from one node to another, or click both. Its capacity:"),
    "flow": ("trending_flat", "Flow", "Drag from the source to the destination, or click both. Its rate:"),
    "delete": ("delete", "Delete", "Click a link or a node. A node takes its links and flows with it."),
}
_NEW_RATES = {"link": "10 Gbit/s", "flow": "1 Gbit/s"}


def tool_bar(rerouting: bool) -> str:
    labels = {tool: f":material/{icon}: {label}" for tool, (icon, label, _) in TOOLS.items()}
    tool = choice("Tool", labels, "tool", hide_label=True)
    tool = ROUTE if rerouting and tool == "select" else tool
    with st.container(horizontal=True, vertical_alignment="center", height=40, border=False, key="hint"):
        hint = (
            "Click the hops of the new route. A click on the destination pins it." if tool == ROUTE else TOOLS[tool][2]
        )
        st.caption(hint, width="content")
        if tool in _NEW_RATES:
            st.text_input(
                f"New {tool}", _NEW_RATES[tool], label_visibility="collapsed", width=120, **kept(f"new-{tool}")
            )
    return tool


def apply_tool(work: Workspace, action: Action) -> None:
    tool, kind, name, layout = action["tool"], action["kind"], action.get("name", ""), work.network.layout
    if tool == "node" and kind != "node":
        taken = set(work.current.nodes["name"])
        name = next(f"N{number}" for number in count(1) if f"N{number}" not in taken)
        if work.succeeds(
            lambda current: layout.fixed(current).add_node(name, **layout.place(action["x"], action["y"]))
        ):
            work.select(Selection("node", name))
    elif tool == "move":
        work.attempt(lambda current: layout.fixed(current).move_nodes({name: layout.place(action["x"], action["y"])}))
    elif tool in _NEW_RATES:
        _join(work, tool, name, action["other"])
    elif kind == "nothing":
        if tool == "select":
            work.select(None)
    elif tool == "fail":
        work.attempt(lambda current: _toggled(current, kind, name))
    elif tool == "delete":
        work.attempt(lambda current: current.remove_link(name) if kind == "link" else current.remove_node(name))
    elif tool == ROUTE:
        _add_stops(work, [name] if kind == "node" else [action["source"], action["other"]])
    else:
        work.select(Selection(kind, name, action.get("source")))


def _join(work: Workspace, kind: str, source: str, target: str) -> None:
    rate = st.session_state.get(f"new-{kind}", _NEW_RATES[kind])
    if work.succeeds(lambda current: getattr(current, f"add_{kind}")(source, target, read_rate(rate))):
        work.select_row(kind, -2 if kind == "link" else -1)


def _toggled(scenario: rn.Scenario, kind: str, name: str) -> rn.Scenario:
    if kind == "node":
        is_up = scenario.nodes["up"][scenario.nodes["name"] == name].all()
        return scenario.fail_node(name) if is_up else scenario.restore_node(name)
    has_failed = scenario.links["failed"][scenario.links["name"] == name].any()
    return scenario.restore_link(name) if has_failed else scenario.fail_link(name)


def _add_stops(work: Workspace, nodes: list[str]) -> None:
    if (row := work.selected_row()) is None or not work.selection or work.selection.kind != "flow":
        return
    flow = work.current.flows.iloc[row]
    if len(nodes) == 1 and nodes[0] in work.stops:
        work.stops.remove(nodes[0])
        return
    ends = flow["source"], flow["target"]
    work.stops += [node for node in nodes if node not in (*ends, *work.stops)]
    if flow["target"] in nodes:
        stops = [ends[0], *work.stops, ends[1]]
        work.attempt(lambda current: current.pin_flow(flow["name"], path_through(current, stops)))

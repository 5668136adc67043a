"""Growth, upgrades and better routing."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import routenet_core as rn
from routenet_core.figures.colouring import Colouring, Scale, by_utilization, by_values
from routenet_core.figures.network_map import Focus
from routenet_core.figures.tables import ROWS_SHOWN, directions
from routenet_core.glossary import TERMS
from routenet_core.inspection import offered_utilization
from routenet_core.planning.failures import INTACT, failure_edits
from routenet_core.planning.optimise import GOALS
from routenet_core.planning.targets import UTILIZATION_LIMIT
from routenet_core.planning.upgrades import example_prices, read_prices
from routenet_core.ui import text
from routenet_core.ui.jobs import job
from routenet_core.ui.widgets import FAILURE_KINDS, choice, kept, open_tab, result_downloads, show_map, table
from routenet_core.ui.workspace import Workspace
from routenet_core.units import format_rate, format_share, plural

HORIZON = 4.0
Picture = tuple[rn.Scenario, Colouring, Focus]


def page(work: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading("Plan", "From the network with your changes. Targets are set on the Flows page.")
        label = "Utilisation limit"
        percent = st.slider(
            label, 30, 100, round(100 * UTILIZATION_LIMIT), 5, "%d%%", help=TERMS[label], width=260, **kept("limit")
        )
    tools = {"Growth": _growth, "Upgrades": _upgrades, "Optimise routing": _optimise}
    name, tab = open_tab(list(tools), "plan-tabs")
    left, right = tab.columns([1.15, 1], gap="medium")
    with right:
        picture = tools[name](work, percent / 100)
    scenario, colouring, focus = picture or (work.current, by_utilization(offered_utilization(work.current)), Focus())
    with left:
        show_map(work, colouring, focus, scenario=scenario, height=630)
        text.notes(scenario.standing_notes)


def _failures() -> str | None:
    over = choice("Under any one failure of", {"": "Nothing"} | FAILURE_KINDS, "plan-failures")
    return over or None


def _apply_button(work: Workspace, name: str, edits: Sequence[rn.Edit]) -> None:
    if edits:
        change = (name, lambda current: current.apply(*edits))
        st.button("Apply as a what-if", on_click=work.try_as_what_if, args=change, type="primary")


def _growth(work: Workspace, limit: float) -> Picture | None:
    scenario = work.current
    with st.container(horizontal=True, vertical_alignment="bottom"):
        over = _failures()
        yearly = st.number_input("Growth a year, %", 1, 1000, 30, 5, width=140, **kept("yearly")) / 100
    run = partial(
        rn.growth,
        scenario,
        limit=limit,
        failures=over,
        yearly_growth=yearly,
        horizon=HORIZON,
        model=work.planning_model,
    )
    if not (found := job(work, "Find what breaks", lambda progress: run(progress=progress), limit, over, yearly)):
        return None
    breaks = found.breaks.head(ROWS_SHOWN)
    if breaks.empty:
        text.title(found.lines()[0])
        return None

    def open_break(row: int) -> None:
        factor, failure = max(breaks["factor"][row], 1.0), breaks["failure"][row]
        edits = [rn.Edit("scale_traffic", {"factor": float(factor)})] * int(factor > 1)
        edits += failure_edits(scenario, over, failure)
        name = f"{factor:.3g} times the traffic" + f", {failure} fails" * (failure != INTACT)
        work.try_as_what_if(name, lambda current: current.apply(*edits))

    if already := int((found.breaks["factor"] <= 1).sum()):
        text.title(f"Already past the limit or a target: {already:,}", "Click a row to open that case as a what-if.")
    else:
        first = f"Room for {format_share(found.factor - 1)} more traffic, or {breaks['month'][0]:.1f} months"
        text.title(first, "Click a row to open that moment as a what-if.")
    cells = {
        "What breaks": directions(breaks).where(breaks["kind"] == "link", "Flow " + breaks["name"]),
        "Breaks at": breaks["factor"].map(_times),
        "Month": breaks["month"].map(lambda month: f"{month:.1f}" if month else "now"),
    } | ({"When this fails": breaks["failure"]} if over else {})
    table(pd.DataFrame(cells), 350, open_break, f"breaks-{work.revision}")
    result_downloads(f"{scenario.name}-growth", found)

    keys = ["name", "source", "target"]
    factors = scenario.links[keys].merge(found.breaks.query("kind == 'link'"), "left", keys)["factor"]
    scale = Scale("Traffic multiple at which a link passes the limit", HORIZON, 1, _times, logarithmic=False)
    hovers = [
        f"Fine up to {_times(HORIZON)}" if np.isnan(at) else f"Passes the limit at {_times(at)}" for at in factors
    ]
    return scenario, by_values(scale, factors.fillna(HORIZON), limit / factors, hovers), Focus()


def _times(factor: float) -> str:
    return f"{factor:.3g}\N{MULTIPLICATION SIGN}"


def _upgrades(work: Workspace, limit: float) -> Picture | None:
    scenario, over = work.current, _failures()
    prices = st.text_input(
        "Price of bringing one link up to each speed",
        example_prices(work.base),
        help="Speeds and prices, such as 100G=12; 400G=30. The first list is an example: put in your own.",
        **kept(f"prices-{work.network.key}"),
    )
    run = partial(rn.upgrade, scenario, limit=limit, failures=over, model=work.planning_model)
    found = job(
        work,
        "Choose upgrades",
        lambda progress: run(read_prices(prices.split(";")), progress=progress),
        limit,
        over,
        prices,
    )
    if not found:
        return None
    links = found.links
    text.title(found.lines()[0] if len(links) or len(found.unmet) else "Nothing needs an upgrade")
    if len(found.unmet):
        text.warning("\n".join(found.lines()[1 + len(links) :]))
    _apply_button(work, plural(len(links), "upgrade"), found.edits)
    if len(links):
        speeds = {"Now": links["capacity_bps"].map(format_rate), "New": links["new_capacity_bps"].map(format_rate)}
        table(pd.DataFrame({"Link": links["name"], **speeds, "Price": links["price"].map("{:,.10g}".format)}), 270)
        result_downloads(f"{scenario.name}-upgrades", found)
    upgraded = np.flatnonzero(scenario.links["name"].isin(links["name"])).tolist()
    colouring = by_utilization(offered_utilization(found.scenario), title="Utilisation with the upgrades, in blue")
    return found.scenario, colouring, Focus(link_rows=tuple(upgraded))


def _optimise(work: Workspace, limit: float) -> Picture | None:
    scenario = work.current
    goal = choice("Lower the", {name: label for name, (label, _) in GOALS.items()}, "goal")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        using = choice("By changing", {"paths": "Paths", "metrics": "Metrics"}, "using", help="A path pins one flow.")
        usual = "A tenth of flows" if using == "paths" else "Any number"
        most = st.number_input("Most changes", 1, None, None, placeholder=usual, **kept("most-changes"))
        seconds = st.number_input("Seconds", 1, 3600, 10, **kept("optimise-seconds"))
    run = partial(
        rn.optimize, scenario, using, goal, max_changes=most, time_limit=seconds, limit=limit, model=work.planning_model
    )
    if not (found := job(work, "Optimise", lambda progress: run(progress=progress), goal, using, most, seconds, limit)):
        return None
    if not found.edits:
        text.title("No better routing was found", "Allow more time or more changes, or try the other kind of change.")
        return None
    text.title(found.lines()[0], found.lines()[1] if goal == "utilization" else "")
    _apply_button(work, f"Optimised {using}", found.edits)
    table(pd.DataFrame({"Change": found.changes["change"].head(ROWS_SHOWN)}), 235)
    result_downloads(f"{scenario.name}-routing", found)
    was = [f", was {format_share(load)}" for load in offered_utilization(scenario).tolist()]
    colouring = by_utilization(offered_utilization(found.scenario), was, "Utilisation with the new routing")
    return found.scenario, colouring, Focus()

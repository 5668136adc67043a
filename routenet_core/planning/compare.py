"""What a change does, link by link and flow by flow."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from routenet_core.inspection import Summary, summarise
from routenet_core.models.predict import predict
from routenet_core.models.result import Prediction
from routenet_core.planning.targets import UTILIZATION_LIMIT, check_limit, over_limit, target_ratios
from routenet_core.routing.passes import gather
from routenet_core.scenario import Edit, Scenario
from routenet_core.scenario.names import unique_names
from routenet_core.units import format_share, plural

BASELINE, UNNAMED = "Baseline", "Current changes"
KEY = ["name", "source", "target"]
LINK_FIGURES = ("utilization", "queue_packets", "queue_delay_s", "loss")
FLOW_FIGURES = ("delay_s", "p99_s", "loss")


@dataclass(frozen=True)
class Comparison:
    """Each figure has `_before`, `_after` and `_change` columns. Rows are those of the changed scenario, and then
    those that it no longer has."""

    links: pd.DataFrame = field(repr=False)  # and newly_over_limit
    flows: pd.DataFrame = field(repr=False)  # and rerouted, newly_unreachable, newly_missed, newly_met
    before: Summary
    after: Summary
    limit: float
    notes: tuple[str, ...]

    @property
    def violations(self) -> list[str]:
        """What the change breaks that held before."""
        counts = (
            (self.flows["newly_unreachable"], "flow", "Newly unreachable"),
            (self.flows["newly_missed"], "flow", "Newly missing a target"),
            (self.links["newly_over_limit"], "directed link", f"Newly above {format_share(self.limit)}"),
        )
        return [f"{label}: {plural(rows.sum(), noun)}" for rows, noun, label in counts if rows.any()]

    def lines(self) -> list[str]:
        flows = self.flows
        moved = f"Rerouted: {plural(flows['rerouted'].sum(), 'flow')}; targets newly met: {flows['newly_met'].sum():,}"
        sides = [
            f"{side}: {line}"
            for side, summary in (("Before", self.before), ("After", self.after))
            for line in summary.lines()
        ]
        return [*sides, moved, *(self.violations or ["No new violation"])]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"links": self.links, "flows": self.flows}


def compare(
    base: Scenario | Prediction,
    changed: Scenario | Prediction,
    model: str = "queuenet",
    *,
    limit: float = UTILIZATION_LIMIT,
) -> Comparison:
    """Rows are matched by name and ends. Each side is judged by its own targets."""
    check_limit(limit)
    before, after = (side if isinstance(side, Prediction) else predict(side, model) for side in (base, changed))
    links = _side_by_side(before.links, after.links, LINK_FIGURES)
    was_over, is_over = (over_limit(links[f"utilization_{side}"].to_numpy(), limit) for side in ("before", "after"))
    links["newly_over_limit"] = is_over & ~was_over

    states = ("route_mark", "cut_off", "missed")
    flows = _side_by_side(_flow_states(before), _flow_states(after), FLOW_FIGURES + states)
    was_cut, is_cut, was_missed, is_missed = (
        flows[f"{state}_{side}"] for state in states[1:] for side in ("before", "after")
    )
    flows = flows.assign(
        rerouted=flows["route_mark_change"].abs() > 1e-11,
        newly_unreachable=is_cut.eq(1) & was_cut.ne(1),
        newly_missed=is_missed.eq(1) & was_missed.ne(1),
        newly_met=is_missed.eq(0) & was_missed.eq(1),
    )
    flows = flows.drop(columns=[column for column in flows if column.startswith(states)])
    return Comparison(links, flows, summarise(before), summarise(after), limit, after.notes)


def plan_cases(plan: Scenario) -> dict[str, tuple[Edit, ...]]:
    """The baseline, each named what-if, and the current changes if they have no name yet."""
    names = unique_names(pd.Series([BASELINE, *plan.what_ifs, UNNAMED], dtype="str"))
    edits = [(), *plan.what_ifs.values()]
    return dict(zip(names, edits if plan.edits in edits else [*edits, plan.edits], strict=False))


def _flow_states(result: Prediction) -> pd.DataFrame:
    """A route's mark is the sum of a random number per link, so equal marks mean equal routes and splits."""
    forwarding = result.forwarding
    marks = pd.util.hash_pandas_object(result.links[KEY], index=False).to_numpy() / 2.0**64
    route_mark = gather(forwarding.dag, marks[forwarding.turns.link, None], np.ones(forwarding.dag.turns))[1][:, 0]
    missed = target_ratios(result) > 1
    return result.flows.assign(route_mark=route_mark, cut_off=~forwarding.reachable * 1.0, missed=missed * 1.0)


def _side_by_side(before: pd.DataFrame, after: pd.DataFrame, figures: tuple[str, ...]) -> pd.DataFrame:
    rows = after[KEY]
    if not before[KEY].equals(rows):
        rows = pd.concat([rows, before[KEY]]).drop_duplicates(ignore_index=True)
        before, after = (rows.merge(side, "left", KEY) for side in (before, after))
    columns: dict[str, pd.Series] = {}
    for figure in figures:
        old, new = before[figure], after[figure]
        columns |= {f"{figure}_before": old, f"{figure}_after": new, f"{figure}_change": new - old}
    return rows.assign(**columns)

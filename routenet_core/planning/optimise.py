"""Better routing, as a list of edits that is never worse than the start."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from routenet_core.arrays import Progress, no_progress
from routenet_core.errors import ScenarioError
from routenet_core.inspection import summarise
from routenet_core.models.predict import predict
from routenet_core.models.result import Prediction
from routenet_core.planning.clock import Clock
from routenet_core.planning.link_costs import delay_costs, peak_costs
from routenet_core.planning.lower_bound import lowest_peak
from routenet_core.planning.metrics import MetricSearch
from routenet_core.planning.pinning import PinSearch
from routenet_core.planning.targets import UTILIZATION_LIMIT, check_limit, has_targets, over_limit, target_ratios
from routenet_core.routing import Forwarding, route
from routenet_core.routing.passes import link_loads
from routenet_core.scenario import Edit, Scenario
from routenet_core.scenario.wording import describe
from routenet_core.units import format_count, format_share, format_time, plural

Search = PinSearch | MetricSearch
SEARCHES: dict[str, type[Search]] = {"paths": PinSearch, "metrics": MetricSearch}
GOALS: dict[str, tuple[str, Callable[[float], str]]] = {
    "utilization": ("Peak utilisation", format_share),
    "delay": ("Mean delay", format_time),
    "targets": ("Targets missed", format_count),
}
PINNED_SHARE = 0.1
CLOSE_ENOUGH = 1.002  # of the lower bound
LEAST_DELAY_GAIN = 0.002  # anything smaller is within the model's error
EDITS_SHOWN = 20


@dataclass(frozen=True)
class Optimised:
    scenario: Scenario = field(repr=False)
    edits: tuple[Edit, ...] = field(repr=False)  # `scenario` is the start with these applied
    changes: pd.DataFrame = field(repr=False)  # one row per flow or directed link
    goal: str
    before: float
    after: float
    lower_bound: float | None  # of the peak utilisation, for that goal
    notes: tuple[str, ...]

    def lines(self) -> list[str]:
        label, write = GOALS[self.goal]
        lines = [
            f"{label} from {write(self.before)} to {write(self.after)}, with {plural(len(self.changes), 'change')}"
        ]
        if self.goal == "utilization":
            bound = "not solved in time" if self.lower_bound is None else write(self.lower_bound)
            lines.append(f"Lower bound for any routing: {bound}")
        return lines + self.changes["change"].head(EDITS_SHOWN).tolist() + ["..."] * (len(self.changes) > EDITS_SHOWN)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"changes": self.changes}


def optimize(
    scenario: Scenario,
    using: str = "paths",
    goal: str = "utilization",
    *,
    max_changes: int | None = None,
    time_limit: float = 10.0,
    limit: float = UTILIZATION_LIMIT,
    model: str = "queuenet",
    seed: int = 0,
    progress: Progress = no_progress,
) -> Optimised:
    """Pin flows (`using="paths"`) or change metrics, for the least peak utilisation, mean delay or missed targets.

    A change is one flow, or the metric of one direction of a link. By default a tenth of the flows may be pinned, and
    any metric changed. For delay and targets, no link is filled past `limit`, or past its load if that is higher.
    """
    check_limit(limit)
    if using not in SEARCHES or goal not in GOALS:
        raise ScenarioError(f"Optimise using {' or '.join(SEARCHES)}, for one of {', '.join(GOALS)}.")
    if not 0 < time_limit < np.inf or (max_changes is not None and max_changes < 0):
        raise ScenarioError("Give a time limit above 0, and a number of changes of 0 or more.")
    if goal == "targets" and not has_targets(scenario).any():
        raise ScenarioError("No flow has a target. Set some, or choose another goal.")
    if max_changes is None:
        max_changes = max(int(PINNED_SHARE * len(scenario.flows)), 3) if using == "paths" else len(scenario.links)
    forwarding, rng, bound = route(scenario), np.random.default_rng(seed), None
    if not link_loads(forwarding).any():
        raise ScenarioError("No traffic has a route, so there is nothing to optimise. Add flows, or restore links.")

    search = SEARCHES[using](forwarding, max_changes, rng)
    if goal == "utilization":
        with ThreadPoolExecutor(1) as beside:
            search.advance(peak_costs(forwarding.ports.capacity_bps, 1.0, 1.0), np.inf, 0.0)  # compiles, off the clock
            solving = beside.submit(lowest_peak, forwarding, time_limit)
            edits = _lowest_peak(search, forwarding, solving, Clock(time_limit, progress))
        before, after, bound = _peak(forwarding), _peak(route(scenario.apply(*edits))), solving.result()
    else:
        start = predict(forwarding, model)
        edits, best = _best_by_model(search, start, goal, limit, Clock(time_limit, progress))
        before, after = _score(start, goal)[0], _score(best, goal)[0]
    progress(1.0)
    return Optimised(
        scenario.apply(*edits), edits, _changes(edits), goal, before, after, bound, scenario.standing_notes
    )


def _peak(forwarding: Forwarding) -> float:
    return float((link_loads(forwarding) / forwarding.ports.capacity_bps).max())


def _lowest_peak(search: Search, forwarding: Forwarding, bound: Future[float | None], clock: Clock) -> tuple[Edit, ...]:
    """The soft maximum sharpens as time passes, while changes get cheaper and the search cools."""
    capacity = forwarding.ports.capacity_bps
    peak = best = _peak(forwarding)
    fewest = 0
    while (spent := clock.spent()) < 1 and not (bound.done() and best <= CLOSE_ENOUGH * (bound.result() or 0)):
        steepness = 12 * 12**spent
        search.advance(
            peak_costs(capacity, peak, steepness),
            search.PRICE * steepness * 0.1**spent,
            search.HEAT * steepness * 0.02**spent,
        )
        peak = float((search.loads_bps / capacity).max())
        if peak < best * (1 - 1e-6) or (peak <= best and search.changes < fewest):
            best, fewest = peak, search.changes
            search.keep()
    return search.edits()


def _score(result: Prediction, goal: str) -> tuple[float, ...]:
    """Lower is better. The first figure is the goal's own."""
    if goal == "delay":
        return (summarise(result).mean_delay_s,)
    ratios = target_ratios(result)
    return float((ratios > 1).sum()), float(np.log(ratios.clip(1, 1e9)).sum())


def _best_by_model(
    search: Search, start: Prediction, goal: str, limit: float, clock: Clock
) -> tuple[tuple[Edit, ...], Prediction]:
    """The search proposes by a simple estimate of each link's delay, taken from the best so far; the model decides."""
    allowed, lost = np.maximum(start.links["utilization"].to_numpy(), limit), summarise(start).traffic_lost
    edits: tuple[Edit, ...] = ()
    best, seen, weight, rounds = start, {repr(edits)}, np.ones(len(allowed)), 0
    while clock.spent() < 1 and _score(best, goal)[0] > 0:
        search.restart()
        rounds += 1
        if goal == "targets":
            missing = link_loads(best.forwarding, (target_ratios(best) > 1) * 1.0)
            weight = np.sqrt(weight) * (1 + 10 * missing / max(missing.max(), 1))
        costs = delay_costs(best, allowed * (1 - 1e-9), weight)
        for step in range(1, 16 * rounds + 1):
            search.advance(costs, LEAST_DELAY_GAIN / 10, 0.0)
            if step & (step - 1):  # the model is asked after 1, 2, 4, ... steps
                continue
            search.keep()
            if repr(candidate := search.edits()) not in seen:
                seen.add(repr(candidate))
                result = predict(start.scenario.apply(*candidate), start.model)
                # Dropping traffic would lower the delay of the rest.
                fair = (
                    not over_limit(result.links["utilization"].to_numpy(), allowed).any()
                    and summarise(result).traffic_lost <= lost + 1e-6
                )
                *counts, figure = _score(result, goal)
                if fair and (*counts, figure * (1 + LEAST_DELAY_GAIN)) < _score(best, goal):
                    edits, best = candidate, result
            if clock.spent() >= 1:
                break
    return edits, best


def _changes(edits: tuple[Edit, ...]) -> pd.DataFrame:
    if edits and edits[0].action == "pin_flows":
        edits = tuple(
            Edit("pin_flow", {"flow": flow, "path": path}) for flow, path in edits[0].arguments["paths"].items()
        )
    rows = [{"change": describe(edit)} | edit.arguments for edit in edits]
    table = pd.DataFrame(rows or {"change": []})
    return table.assign(path=table["path"].map(" > ".join).astype("str")) if "path" in table else table

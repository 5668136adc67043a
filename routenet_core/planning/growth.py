"""How much more traffic the network takes before the utilisation limit or a target breaks."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, Progress, no_progress, part_of, ratio
from routenet_core.errors import ScenarioError
from routenet_core.models.predict import predict, predictions_in_parallel
from routenet_core.planning.failures import LOADS_SHARE, Failure, Worst, failures_of, sweep_failures
from routenet_core.planning.targets import UTILIZATION_LIMIT, check_limit, has_targets, needs_tails, target_ratios
from routenet_core.scenario import Scenario

STEPS = 8
HALVINGS = 10
BREAKS_SHOWN = 5


@dataclass(frozen=True)
class Growth:
    breaks: pd.DataFrame = field(repr=False)  # in order: kind, name, source, target, factor, month, failure
    horizon: float
    notes: tuple[str, ...]

    @property
    def factor(self) -> float:
        """The traffic multiple at which something first breaks; infinite if nothing does within the horizon."""
        return float(self.breaks["factor"].min()) if len(self.breaks) else np.inf

    def lines(self) -> list[str]:
        return [
            ("Already" if row.factor <= 1 else f"At {row.factor:.3g} times the traffic")
            + ("" if np.isnan(row.month) or row.factor <= 1 else f" (month {row.month:.1f})")
            + f": {row.kind} {row.name}, {row.source} to {row.target}, under {row.failure}"
            for row in self.breaks.head(BREAKS_SHOWN).itertuples()
        ] or [f"Nothing breaks up to {self.horizon:g} times the traffic"]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"breaks": self.breaks}


def growth(
    scenario: Scenario,
    *,
    limit: float = UTILIZATION_LIMIT,
    failures: str | None = None,
    yearly_growth: float | None = None,
    horizon: float = 4.0,
    model: str = "queuenet",
    progress: Progress = no_progress,
) -> Growth:
    """All flows grow alike, up to `horizon` times. `failures` is what may fail, one at a time: see `sweep_failures`.

    A link's factor is exact, and is below 1 if it is over the limit today. A flow that misses a target today has 1.
    """
    check_limit(limit)
    if not 1 < horizon <= 1000 or not (yearly_growth is None or yearly_growth > 0):
        raise ScenarioError("Growth needs a horizon from 1 to 1,000 times, and a yearly rate above 0, such as 0.3.")
    loads_share = LOADS_SHARE if has_targets(scenario).any() else 1.0
    links = sweep_failures(scenario, failures, delays=False, progress=part_of(progress, 0, loads_share)).links
    parts = [
        links.assign(
            kind="link", factor=ratio(limit, links["worst_utilization"], np.inf), failure=links["worst_failure"]
        )
    ]
    if has_targets(scenario).any():
        cases, earliest = failures_of(scenario, failures), Worst(len(scenario.flows))
        factors = predictions_in_parallel(
            partial(_breaking_factors, scenario, horizon, model), cases, model, part_of(progress, loads_share, 1)
        )
        for number, factor in enumerate(factors):
            earliest.add(number, 1 / factor)
        cause = earliest.columns("factor", cases)["worst_failure"]
        parts.append(scenario.flows.assign(kind="flow", factor=ratio(1, earliest.value, np.inf), failure=cause))
    breaks = pd.concat(part[["kind", "name", "source", "target", "factor", "failure"]] for part in parts)
    breaks = breaks[breaks["factor"] <= horizon].sort_values("factor", kind="stable", ignore_index=True)
    month = 12 * np.log(breaks["factor"].clip(lower=1)) / np.log1p(yearly_growth or np.nan)
    return Growth(breaks.assign(month=month), horizon, scenario.standing_notes)


def _breaking_factors(scenario: Scenario, horizon: float, model: str, failure: Failure) -> Floats:
    """Per flow, interpolated between steps of the traffic; the first to break is then found by bisection."""
    failed, tails = scenario.apply(*failure.edits), needs_tails(scenario)

    def misses(factor: float) -> Floats:
        """Above 0 is a miss."""
        return np.log(target_ratios(predict(failed.scale_traffic(factor), model, tails=tails)).clip(1e-9, 1e9))

    tried = {float(factor): misses(factor) for factor in np.geomspace(1, horizon, STEPS + 1)}
    broken = [factor for factor, miss in tried.items() if ((miss > 0) & (tried[1.0] <= 0)).any()]
    if broken:
        low, high = max(factor for factor in tried if factor < broken[0]), broken[0]
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            tried[middle] = misses(middle)
            low, high = (low, middle) if ((tried[middle] > 0) & (tried[1.0] <= 0)).any() else (middle, high)
    factors, miss = np.array(sorted(tried)), np.array([tried[factor] for factor in sorted(tried)])
    after, flows = (miss > 0).argmax(axis=0), np.arange(miss.shape[1])
    before = (after - 1).clip(0)
    part = ratio(-miss[before, flows], miss[after, flows] - miss[before, flows])
    return np.where((miss > 0).any(axis=0), factors[before] + part * (factors[after] - factors[before]), np.inf)

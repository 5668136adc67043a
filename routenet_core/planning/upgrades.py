"""The cheapest link upgrades found that keep to the utilisation limit and meet the targets.

Routes do not depend on capacities, so the limit settles each circuit on its own, exactly. Targets tie circuits
together, and for those a greedy choice is followed by a search for cheaper swaps.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, Ints, Progress, no_progress, sum_by
from routenet_core.errors import ScenarioError
from routenet_core.models.predict import predict, predictions_in_parallel
from routenet_core.planning.clock import Clock
from routenet_core.planning.failures import Failure, failures_of, sweep_failures
from routenet_core.planning.targets import (
    UTILIZATION_LIMIT,
    check_limit,
    has_targets,
    needs_tails,
    over_limit,
    target_ratios,
)
from routenet_core.routing.passes import link_loads
from routenet_core.scenario import Edit, Scenario
from routenet_core.scenario.numeric import MTU_BITS
from routenet_core.units import NUMBER, format_rate, format_share, plural, read_rate

CIRCUITS_TRIED = 8
FAILURES_ADDED = 3
MOST_SINGLE_EDITS = 30
Choice = tuple[int, ...]  # per circuit, a position in the price list; 0 keeps it as it is


@dataclass(frozen=True)
class Upgrades:
    scenario: Scenario = field(repr=False)
    edits: tuple[Edit, ...] = field(repr=False)
    links: pd.DataFrame = field(repr=False)  # name, capacity_bps, new_capacity_bps, price
    unmet: pd.DataFrame = field(repr=False)  # kind, name: what even the fastest speeds on the list do not mend
    notes: tuple[str, ...]

    @property
    def price(self) -> float:
        return float(self.links["price"].sum())

    def lines(self) -> list[str]:
        rows = self.links.itertuples()
        lines = [
            f"{row.name}: {format_rate(row.capacity_bps)} to {format_rate(row.new_capacity_bps)}, {row.price:,.10g}"
            for row in rows
        ]
        unmet = [
            f"No upgrade on the list mends {plural(len(rows), str(kind))}" for kind, rows in self.unmet.groupby("kind")
        ]
        return [f"{plural(len(self.links), 'upgrade')} for {self.price:,.10g}", *lines, *unmet]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"upgrades": self.links, "unmet": self.unmet}


class Verdict(NamedTuple):
    excess: float  # how far the targets are missed, in sum; 0 when all are met
    blame: Floats  # per circuit, the waiting that it causes the flows that miss


def upgrade(
    scenario: Scenario,
    prices: Mapping[str | float, float],
    *,
    limit: float = UTILIZATION_LIMIT,
    failures: str | None = None,
    model: str = "queuenet",
    time_limit: float = 60.0,
    progress: Progress = no_progress,
) -> Upgrades:
    """`prices` is the price of bringing one circuit up to each speed, such as {"100G": 12, "400G": 30}.

    Past the time limit it buys in coarser steps, and looks for no cheaper set.
    """
    check_limit(limit)
    offers = sorted((read_rate(speed) if isinstance(speed, str) else speed, price) for speed, price in prices.items())
    if not offers or not all(0 < speed < np.inf and 0 <= price < np.inf for speed, price in offers):
        raise ScenarioError("The price list needs at least one speed above 0, each with a price of 0 or more.")
    speeds, amounts = np.array([(0.0, 0.0), *offers]).T
    clock = Clock(time_limit, progress)
    search = _Search(scenario, speeds, amounts, failures_of(scenario, failures), model, clock)

    links = sweep_failures(scenario, failures, delays=False, progress=lambda _: clock.spent()).links
    too_full = over_limit(links["worst_utilization"].to_numpy(), limit)
    needed_bps = np.zeros(len(search.names))
    np.maximum.at(
        needed_bps, search.circuit, (links["worst_utilization"] * links["capacity_bps"] * too_full).to_numpy()
    )
    enough = ~over_limit(needed_bps[:, None], limit * search.speeds)
    beyond = ~enough.any(axis=1)
    enough[beyond, np.where(search.slowest_bps[beyond] < search.speeds[-1], -1, 0)] = True
    search.allowed &= enough
    choice: Choice = tuple(np.where(search.allowed, search.prices, np.inf).argmin(axis=1).tolist())
    if has_targets(scenario).any():
        choice = search.meet_targets(choice)
    progress(1.0)

    chosen = np.flatnonzero(choice)
    table = pd.DataFrame({"name": search.names[chosen], "capacity_bps": search.slowest_bps[chosen]})
    table = table.assign(
        new_capacity_bps=search.speeds[list(choice)][chosen], price=search.prices[list(choice)][chosen]
    )
    unmet = [("link", name) for name in search.names[beyond]]
    unmet += [("flow", name) for name in scenario.flows["name"][search.hopeless]]
    edits = search.edits(choice)
    notes = (f"Planned to a utilisation limit of {format_share(limit)}.", *scenario.standing_notes)
    return Upgrades(
        scenario.apply(*edits), edits, table, pd.DataFrame(unmet, columns=["kind", "name"], dtype="str"), notes
    )


def read_prices(offers: Iterable[str]) -> dict[str | float, float]:
    parts = [offer.partition("=") for offer in offers if offer.strip()]
    if not all(re.fullmatch(NUMBER, amount.strip()) for _, _, amount in parts):
        raise ScenarioError("The price list is not valid. Write each price like 100G=12.5.")
    return {speed.strip(): float(amount) for speed, _, amount in parts}


def example_prices(scenario: Scenario) -> str:
    """Usual speeds that suit the network, where four times the speed costs about two and a half times as much."""
    capacity = scenario.links["capacity_bps"] if len(scenario.links) else pd.Series([1e9])
    speeds = np.outer(10.0 ** np.arange(3, 15), [1, 4]).ravel()
    speeds = speeds[(speeds > capacity.min()) & (speeds <= 10 * capacity.max())][-6:]
    return "; ".join(f"{format_rate(speed)}={float(f'{(speed / speeds[0]) ** 0.66:.2g}'):g}" for speed in speeds)


class _Search:
    def __init__(
        self, scenario: Scenario, speeds: Floats, prices: Floats, failures: list[Failure], model: str, clock: Clock
    ) -> None:
        self._clock = clock
        self.scenario, self.speeds, self.prices, self.model = scenario, speeds, prices, model
        self.circuit, self.names = scenario.links["name"].factorize()
        self.capacity_bps = scenario.links["capacity_bps"].to_numpy()
        self.slowest_bps = scenario.links.groupby(self.circuit)["capacity_bps"].min().to_numpy()
        self.allowed = (speeds > self.slowest_bps[:, None]) | (speeds == 0)
        self.hopeless = np.zeros(len(scenario.flows), bool)
        self._failures, self._watched = failures, failures[:1]
        self._excused: dict[str, Ints] = {}
        self._verdicts: dict[Choice, Verdict] = {}

    def edits(self, choice: Choice) -> tuple[Edit, ...]:
        """A direction that is already faster is left alone. Very many circuits get one edit for each speed."""
        edits, links = [], self.scenario.links
        by_speed: dict[float, list[str]] = {}
        for circuit in (chosen := np.flatnonzero(choice)):
            speed, rows = float(self.speeds[choice[circuit]]), np.flatnonzero(self.circuit == circuit)
            slower = rows[self.capacity_bps[rows] < speed]
            direction = {"source": links["source"].iloc[slower[0]]} if len(slower) < len(rows) else {}
            if direction or len(chosen) <= MOST_SINGLE_EDITS:
                edits.append(Edit("set_capacity", {"link": self.names[circuit], "capacity_bps": speed} | direction))
            else:
                by_speed.setdefault(speed, []).append(self.names[circuit])
        for speed, names in sorted(by_speed.items()):
            bulk = {"table": "links", "where": {"name": names}, "values": {"capacity_bps": speed}}
            edits.append(Edit("update_rows", bulk))
        return tuple(edits)

    def meet_targets(self, start: Choice) -> Choice:
        """Only the failures that have been seen to matter are watched while searching; the result is checked on all."""
        fastest = tuple((self.allowed * np.arange(len(self.speeds))).max(axis=1).tolist())
        for failure, (ratios, _) in zip(self._failures, self._predict(fastest, self._failures), strict=True):
            self._excused[failure.name] = np.flatnonzero(ratios > 1)
            self.hopeless |= ratios > 1
        while True:
            choice = self._cheapened(self._greedy(start) or fastest)
            watched = {failure.name for failure in self._watched}
            others = [failure for failure in self._failures if failure.name not in watched]
            missed = list(map(self._excess, others, (ratios for ratios, _ in self._predict(choice, others))))
            if not any(missed):
                return choice
            self._watched += [others[worst] for worst in np.argsort(missed)[-FAILURES_ADDED:] if missed[worst]]
            self._verdicts.clear()

    def _predict(self, choice: Choice, failures: list[Failure]) -> Iterator[tuple[Floats, Floats]]:
        base, capacity_bps = self.scenario, np.maximum(self.capacity_bps, self.speeds[list(choice)][self.circuit])
        upgraded = Scenario(
            base.nodes, base.links.assign(capacity_bps=capacity_bps), base.flows, burstiness=base.burstiness
        )
        tails = needs_tails(upgraded)

        def outcome(failure: Failure) -> tuple[Floats, Floats]:
            result = predict(upgraded.apply(*failure.edits), self.model, tails=tails)
            ratios = target_ratios(result)
            missing = ratios > 1
            missing[self._excused.get(failure.name, [])] = False
            links = result.links
            hop_s = links["queue_delay_s"] + MTU_BITS / links["capacity_bps"] + links["loss"]
            return ratios, sum_by(self.circuit, link_loads(result.forwarding, missing * 1.0) * hop_s, len(self.names))

        if len(failures) <= 3:
            return map(outcome, failures)
        return predictions_in_parallel(outcome, failures, self.model, lambda _: self._clock.spent())

    def _excess(self, failure: Failure, ratios: Floats) -> float:
        return float(np.log(np.delete(ratios, self._excused[failure.name]).clip(1)).sum())

    def _verdict(self, choice: Choice) -> Verdict:
        if choice not in self._verdicts:
            ratios, blames = zip(*self._predict(choice, self._watched), strict=True)
            self._verdicts[choice] = Verdict(sum(map(self._excess, self._watched, ratios)), np.sum(blames, axis=0))
        return self._verdicts[choice]

    def _price(self, choice: Choice) -> float:
        return float(self.prices[list(choice)].sum())

    def _others(self, choice: Choice, circuit: int) -> list[Choice]:
        options = np.flatnonzero(self.allowed[circuit]).tolist()
        return [(*choice[:circuit], option, *choice[circuit + 1 :]) for option in options if option != choice[circuit]]

    def _greedy(self, choice: Choice, frozen: int = -1, budget: float = np.inf) -> Choice | None:
        """Buy what mends the most for its price until all targets are met. None if that is not within the budget."""
        while (verdict := self._verdict(choice)).excess:
            faster = {
                circuit: [
                    step for step in self._others(choice, circuit) if step > choice and self._price(step) < budget
                ]
                for circuit in np.argsort(-verdict.blame).tolist()[
                    : max(np.count_nonzero(verdict.blame), CIRCUITS_TRIED)
                ]
                if circuit != frozen
            }
            options = [steps for steps in faster.values() if steps]
            if not options:
                return None
            if self._clock.spent() < 1:
                paid, steps = self._price(choice), [step for steps in options[:CIRCUITS_TRIED] for step in steps]
                mended = [
                    (verdict.excess - self._verdict(step).excess) / max(self._price(step) - paid, 1e-9)
                    for step in steps
                ]
                choice = steps[int(np.argmax(mended))]
            else:  # no time to try them: the most blamed tenth each get their next speed
                choice = tuple(np.max([steps[0] for steps in options[: 1 + len(options) // 10]], axis=0).tolist())
        return choice if self._price(choice) < budget else None

    def _cheapened(self, choice: Choice) -> Choice:
        """Take one upgrade back, and see whether others can make up for it for less."""
        while True:
            price = self._price(choice)
            steps = [
                (circuit, step) for circuit in np.flatnonzero(choice).tolist() for step in self._others(choice, circuit)
            ]
            for circuit, step in sorted(steps, key=lambda step: self._price(step[1])):
                if self._clock.spent() >= 1:
                    return choice
                if self._price(step) < price and (cheaper := self._greedy(step, circuit, price)):
                    choice = cheaper
                    break
            else:
                return choice

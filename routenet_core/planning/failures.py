"""Failing every circuit, node or shared-risk group in turn, and keeping the worst of each figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, Floats, Ints, Progress, no_progress, offsets, part_of, ragged
from routenet_core.errors import ScenarioError
from routenet_core.inspection import summarise
from routenet_core.models.predict import predict, predictions_in_parallel
from routenet_core.parallel import in_parallel
from routenet_core.planning.failure_loads import ROUNDING, Intact, changes_under, demands_of, intact_routes
from routenet_core.planning.targets import needs_tails, target_ratios
from routenet_core.routing import route
from routenet_core.routing.passes import link_loads
from routenet_core.routing.shortest import graph_of
from routenet_core.scenario import Edit, Scenario
from routenet_core.units import format_rate, format_share, format_time, plural

ELEMENTS = ("circuits", "nodes", "srlgs")
INTACT = "(no failure)"
LOADS_SHARE = 0.03  # of the time of a sweep with delays
CELLS_PER_BATCH = 100_000  # failures x links; a batch's loads stay in cache, and memory stays flat


@dataclass(frozen=True)
class Failure:
    name: str
    link_rows: Ints
    edits: tuple[Edit, ...]


def failures_of(scenario: Scenario, over: str | None) -> list[Failure]:
    """No failure at all, and then one for each element that is still up. `over` may be None, for only the first."""
    if over is not None and over not in ELEMENTS:
        raise ScenarioError(f"Failures cannot be swept over '{over}'. Choose one of {', '.join(ELEMENTS)}.")
    links = scenario.links.query("up")
    if over == "nodes":
        members = pd.concat([links["source"], links["target"]]).sort_index(kind="stable")
    elif over == "srlgs":
        first, groups = ragged(links["srlg"])
        in_group = pd.DataFrame({"name": links["name"].repeat(np.diff(first)).array, "srlg": groups})
        members = links[["name"]].reset_index().merge(in_group.drop_duplicates()).set_index("index")["srlg"]
        if members.empty:
            raise ScenarioError("No link is in a shared-risk group. Fill in the srlg column of the links table.")
    else:
        members = links["name"][: len(links) if over else 0]
    failures, names = [Failure(INTACT, np.empty(0, np.int64), ())], scenario.links["name"].to_numpy()
    for name, places in members.groupby(members.array, sort=False).indices.items():
        rows = members.index.to_numpy()[places]
        circuits = [Edit("fail_link", {"link": link}) for link in dict.fromkeys(names[rows])]
        failures.append(
            Failure(name, rows, (Edit("fail_node", {"node": name}),) if over == "nodes" else tuple(circuits))
        )
    return failures


def failure_edits(scenario: Scenario, over: str | None, name: str) -> tuple[Edit, ...]:
    return next(failure.edits for failure in failures_of(scenario, over) if failure.name == name)


class Worst:
    """The largest value in each row so far, and the first failure that gave it."""

    def __init__(self, rows: int) -> None:
        self.value, self.cause = np.full(rows, -np.inf), np.zeros(rows, int)

    def add(self, failure: int, values: Floats) -> None:
        worse = values > self.value + 1e-9 * np.abs(values)  # rounding must not blame a failure for nothing
        self.value[worse], self.cause[worse] = values[worse], failure

    def columns(self, figure: str, failures: Sequence[Failure]) -> dict[str, object]:
        causes = pd.array([failure.name for failure in failures], "str").take(self.cause)
        return {f"worst_{figure}": np.where(self.value > -np.inf, self.value, np.nan), "worst_failure": causes}


@dataclass(frozen=True)
class Sweep:
    links: pd.DataFrame = field(repr=False)  # utilization, worst_utilization, worst_failure
    flows: pd.DataFrame | None = field(repr=False)  # delay_s, worst_delay_s, worst_failure, cut_off_by; needs delays
    failures: pd.DataFrame = field(repr=False)  # the first row is the network as it is
    notes: tuple[str, ...]

    def lines(self) -> list[str]:
        failures, lines = self.failures[1:], [f"Swept {plural(len(self.failures) - 1, 'failure')}"]
        figures = {
            "peak_utilization": ("Highest utilisation", format_share),
            "cut_off_bps": ("Most traffic cut off", format_rate),
            "lost_bps": ("Most traffic dropped", format_rate),
            "mean_delay_s": ("Highest mean delay", format_time),
            "targets_missed": ("Most targets missed", "{:,}".format),
        }
        for column, (label, write) in figures.items():
            if column in failures and failures[column].max() > 0:
                worst = failures.loc[failures[column].idxmax()]
                lines.append(f"{label}: {write(worst[column])}, when {worst['name']} fails")
        return lines

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"links": self.links, "flows": self.flows, "failures": self.failures}
        return {name: table for name, table in tables.items() if table is not None}


def sweep_failures(
    scenario: Scenario,
    over: str | None = "circuits",
    *,
    delays: bool = True,
    model: str = "queuenet",
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Sweep:
    """What is already down stays down, so fail a link first to sweep on top of a maintenance outage.

    It runs on all cores, or on the Dask cluster at the address `scheduler`.
    """
    failures = failures_of(scenario, over)
    if not delays:
        links, table = _sweep_loads(scenario, failures, progress, scheduler)
        return Sweep(links, None, table, scenario.standing_notes)
    flows, figures = _sweep_delays(scenario, failures, model, part_of(progress, 0, 1 - LOADS_SHARE), scheduler)
    links, table = _sweep_loads(scenario, failures, part_of(progress, 1 - LOADS_SHARE, 1), scheduler)
    return Sweep(links, flows, table.join(figures), scenario.standing_notes)


def _sweep_loads(
    scenario: Scenario, failures: Sequence[Failure], progress: Progress, scheduler: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    forwarding = route(scenario)
    capacity, loads_bps, lost = forwarding.ports.capacity_bps, link_loads(forwarding), ~forwarding.reachable
    changes: Iterator[tuple[Floats, Floats]] = iter([(np.zeros(len(capacity)), np.zeros(2))])
    if len(failures) > 1:
        intact = intact_routes(graph_of(forwarding.ports, len(scenario.nodes)), demands_of(forwarding))
        rows_of, size = [failure.link_rows for failure in failures], max(CELLS_PER_BATCH // len(capacity), 32)
        batches = [rows_of[at : at + size] for at in range(0, len(failures), size)]
        changes = chain.from_iterable(in_parallel(partial(_changes_under, intact), batches, progress, scheduler))
    worst, rows, links = Worst(len(capacity)), [], scenario.links[["name", "source", "target", "capacity_bps"]]
    lost_bps, lost_flows = forwarding.traffic.rate_bps[lost].sum(), lost.sum()
    for number, (more_bps, (cut_bps, cut_flows)) in enumerate(changes):
        left_bps = loads_bps + more_bps
        worst.add(number, utilization := np.where(left_bps > ROUNDING * loads_bps, left_bps / capacity, 0.0))
        rows.append(
            (failures[number].name, utilization.max(initial=0), lost_bps + cut_bps, int(lost_flows + cut_flows))
        )
    table = pd.DataFrame(rows, columns=["name", "peak_utilization", "cut_off_bps", "cut_off_flows"])
    return links.assign(utilization=loads_bps / capacity, **worst.columns("utilization", failures)), table


def _changes_under(intact: Intact, failures: list[Ints]) -> list[tuple[Floats, Floats]]:
    spare = intact.graph._replace(metric=intact.graph.metric.copy())
    outcomes = changes_under(intact, spare, offsets(list(map(len, failures))), np.concatenate(failures))
    return list(zip(*outcomes, strict=True))


def _delays_under(scenario: Scenario, model: str, failure: Failure) -> tuple[Floats, Bools, dict[str, float]]:
    result = predict(scenario.apply(*failure.edits), model, tails=needs_tails(scenario))
    figures = {
        "lost_bps": float((result.turns.arriving_bps * result.turns.bit_loss).sum()),
        "mean_delay_s": summarise(result).mean_delay_s,
        "targets_missed": int((target_ratios(result) > 1).sum()),
    }
    return result.flows["delay_s"].to_numpy(), result.forwarding.reachable, figures


def _sweep_delays(
    scenario: Scenario, failures: Sequence[Failure], model: str, progress: Progress, scheduler: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    outcomes = predictions_in_parallel(partial(_delays_under, scenario, model), failures, model, progress, scheduler)
    flows, rows = scenario.flows[["name", "source", "target"]], []
    worst, cut_off_by = Worst(len(flows)), np.zeros(len(flows), int)
    for number, (delay_s, reachable, figures) in enumerate(outcomes):
        worst.add(number, delay_s)
        rows.append(figures)
        if number == 0:
            flows["delay_s"] = delay_s
        else:
            cut_off_by += ~reachable
    return flows.assign(**worst.columns("delay_s", failures), cut_off_by=cut_off_by), pd.DataFrame(rows)

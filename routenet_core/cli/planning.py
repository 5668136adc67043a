"""Planning commands. For input that needs more than a unit to open, make a plan first with `routenet check --save`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import routenet_core as rn
from routenet_core.cli.common import Scheduler, Seed, Source, Units, WhatIf, keep_inputs, open_input, progress_bar
from routenet_core.errors import RouteNetError
from routenet_core.model_names import Model
from routenet_core.units import parse_quantity

VIOLATION_STATUS = 3  # 1 is bad input, and 2 a bad command line

Out = Annotated[Path | None, typer.Option(help="A folder for the tables, or an .xlsx or .zip.")]
Save = Annotated[Path | None, typer.Option(help="Save the network with the changes, such as plan.json.")]
Limit = Annotated[float, typer.Option(help="The utilisation limit, as a share.")]
Targets = Annotated[list[str] | None, typer.Option(help="delay=20ms, p99=50ms or loss=0.1%; for class 0, 0:delay=5ms.")]
Outage = Annotated[list[str] | None, typer.Option(help="A link that is down throughout. May be repeated.")]
Failures = Annotated[str | None, typer.Option(help="Also under any one failure of: circuits, nodes or srlgs.")]
_TARGET_KINDS = {"delay": ("delay_s", "seconds"), "p99": ("p99_s", "seconds"), "loss": ("loss", "share")}


def _prepared(scenario: "rn.Scenario", targets: list[str] | None, outages: list[str] | None = None) -> "rn.Scenario":
    for text in targets or ():
        found = re.fullmatch(r"(?:([0-9]):)?(delay|p99|loss)=(.+)", text)
        quantity = parse_quantity(found[3]) if found else None
        if not found or not quantity or quantity[1] != _TARGET_KINDS[found[2]][1]:
            raise RouteNetError(f"'{text}' is not a target. Write it like delay=20ms, loss=0.1% or 0:p99=5ms.")
        target: dict[str, Any] = {_TARGET_KINDS[found[2]][0]: quantity[0]}
        scenario = scenario.set_targets(**target, traffic_class=int(found[1]) if found[1] else None)
    for link in outages or ():
        scenario = scenario.fail_link(link)
    return scenario


def _report(result: Any, out: Path | None, save: Path | None = None) -> None:
    typer.echo("\n".join([*result.lines(), *result.notes]))
    if out:
        rn.save_results(result, out)
    if save:
        rn.save(result.scenario, save)


def compare(
    source: Source,
    changed: Annotated[
        str | None, typer.Argument(help="By default INPUT is a plan, compared with its own base.")
    ] = None,
    out: Out = None,
    fail_on_violation: Annotated[bool, typer.Option(help="Exit with 3 if the change breaks what held before.")] = False,
    target: Targets = None,
    limit: Limit = 0.8,
    what_if: WhatIf = None,
    model: Model = Model.queuenet,
    unit: Units = None,
) -> None:
    """Show what a change does to links, flows and targets."""
    keep_inputs(out, source, changed)
    after = open_input(changed or source, unit=unit, what_if=what_if)
    if not changed and not after.edits:
        raise RouteNetError(f"{source} has no edits to compare. Give a second network, or a what-if of a plan.")
    before = open_input(source, unit=unit) if changed else after.base
    result = rn.compare(_prepared(before, target), _prepared(after, target), model, limit=limit)
    _report(result, out)
    if fail_on_violation and result.violations:
        raise typer.Exit(VIOLATION_STATUS)


def report(
    source: Source,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    model: Model = Model.queuenet,
    unit: Units = None,
) -> None:
    """Write one self-contained page that compares a plan's what-ifs with its baseline."""
    from routenet_core.figures.report import html_report
    from routenet_core.files import write_atomically

    keep_inputs(out, source)
    with progress_bar("Predicting") as progress:
        write_atomically(out, html_report(open_input(source, unit=unit), model, progress=progress).encode())


def sweep(
    source: Source,
    out: Out = None,
    over: Annotated[str, typer.Option(help="circuits, nodes or srlgs.")] = "circuits",
    delays: Annotated[bool, typer.Option(help="Without delays, loads alone take seconds.")] = True,
    outage: Outage = None,
    target: Targets = None,
    what_if: WhatIf = None,
    model: Model = Model.queuenet,
    unit: Units = None,
    scheduler: Scheduler = None,
) -> None:
    """Fail everything in turn, and keep the worst for each link and flow."""
    keep_inputs(out, source)
    scenario = _prepared(open_input(source, unit=unit, what_if=what_if), target, outage)
    with progress_bar("Sweeping") as progress:
        result = rn.sweep_failures(scenario, over, delays=delays, model=model, scheduler=scheduler, progress=progress)
    _report(result, out)


def growth(
    source: Source,
    out: Out = None,
    yearly: Annotated[float | None, typer.Option(help="Growth per year, such as 0.3, to get months.")] = None,
    horizon: Annotated[float, typer.Option(help="The largest traffic multiple to look at.")] = 4.0,
    failures: Failures = None,
    limit: Limit = 0.8,
    target: Targets = None,
    what_if: WhatIf = None,
    model: Model = Model.queuenet,
    unit: Units = None,
) -> None:
    """Find the traffic multiple at which the limit or a target first breaks, and what breaks, in order."""
    keep_inputs(out, source)
    scenario = _prepared(open_input(source, unit=unit, what_if=what_if), target)
    with progress_bar("Growing") as progress:
        result = rn.growth(
            scenario,
            limit=limit,
            failures=failures,
            yearly_growth=yearly,
            horizon=horizon,
            model=model,
            progress=progress,
        )
    _report(result, out)


def upgrade(
    source: Source,
    price: Annotated[list[str], typer.Option(help="A speed and its price for one circuit: 100G=12. May be repeated.")],
    out: Out = None,
    save: Save = None,
    failures: Failures = None,
    limit: Limit = 0.8,
    target: Targets = None,
    time_limit: Annotated[float, typer.Option(help="Seconds to look for a cheaper set.")] = 60.0,
    what_if: WhatIf = None,
    model: Model = Model.queuenet,
    unit: Units = None,
) -> None:
    """Find the cheapest link upgrades that keep to the limit and meet the targets."""
    keep_inputs(out, source)
    from routenet_core.planning.upgrades import read_prices

    prices = read_prices(price)
    scenario = _prepared(open_input(source, unit=unit, what_if=what_if), target)
    with progress_bar("Choosing upgrades") as progress:
        result = rn.upgrade(
            scenario, prices, limit=limit, failures=failures, model=model, time_limit=time_limit, progress=progress
        )
    _report(result, out, save)


def optimize(
    source: Source,
    out: Out = None,
    save: Save = None,
    using: Annotated[str, typer.Option(help="paths or metrics.")] = "paths",
    goal: Annotated[str, typer.Option(help="utilization, delay or targets.")] = "utilization",
    max_changes: Annotated[int | None, typer.Option(help="By default a tenth of the flows, or any metric.")] = None,
    time_limit: Annotated[float, typer.Option(help="Seconds.")] = 10.0,
    limit: Limit = 0.8,
    target: Targets = None,
    what_if: WhatIf = None,
    model: Model = Model.queuenet,
    seed: Seed = 0,
    unit: Units = None,
) -> None:
    """Pin few flows, or change few metrics, for less peak utilisation, delay or missed targets."""
    keep_inputs(out, source)
    scenario = _prepared(open_input(source, unit=unit, what_if=what_if), target)
    with progress_bar("Optimising") as progress:
        result = rn.optimize(
            scenario,
            using,
            goal,
            max_changes=max_changes,
            time_limit=time_limit,
            limit=limit,
            model=model,
            seed=seed,
            progress=progress,
        )
    _report(result, out, save)


def routes(
    source: Source,
    flow: Annotated[str, typer.Argument(help="The flow's name.")],
    out: Out = None,
    count: int = 5,
    what_if: WhatIf = None,
    model: Model = Model.queuenet,
    unit: Units = None,
) -> None:
    """Suggest paths for one flow, each with its delay and its effect on the others."""
    keep_inputs(out, source)
    scenario = open_input(source, unit=unit, what_if=what_if)
    with progress_bar("Trying paths") as progress:
        result = rn.suggest_routes(scenario, flow, count, model=model, progress=progress)
    _report(result, out)

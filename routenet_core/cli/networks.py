"""Commands on one network."""

from pathlib import Path
from typing import Annotated

import typer

import routenet_core as rn
from routenet_core.cli.common import (
    Capacity,
    Checkpoints,
    Device,
    Flows,
    Peak,
    SampleNumber,
    Scheduler,
    Seed,
    Source,
    Traffic,
    Units,
    WhatIf,
    keep_inputs,
    open_input,
    progress_bar,
)
from routenet_core.files import file_name, shipped
from routenet_core.model_names import Model

TimeLimit = Annotated[float | None, typer.Option(help="Seconds that the simulator may take.")]


def app(
    options: Annotated[
        list[str] | None, typer.Argument(help="For Streamlit, after --. Such as: -- --server.port=8600")
    ] = None,
) -> None:
    """Start the dashboard."""
    from streamlit.web import cli

    cli.main(["run", str(shipped("app.py")), *(options or ())], prog_name="streamlit")


def predict(
    source: Source,
    out: Annotated[Path | None, typer.Option(help="A folder for links.csv and flows.csv, or an .xlsx or .zip.")] = None,
    model: Model = Model.queuenet,
    flows: Flows = None,
    sample: SampleNumber = 0,
    unit: Units = None,
    capacity: Capacity = None,
    traffic: Traffic = None,
    peak: Peak = 0.7,
    what_if: WhatIf = None,
    checkpoints: Checkpoints = None,
    device: Device = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
) -> None:
    """Predict every link's queue and every flow's delay."""
    from routenet_core.inspection import summarise

    keep_inputs(out, source, flows)
    scenario = open_input(source, flows, sample, unit, capacity, traffic, peak, what_if)
    with progress_bar("Predicting") as progress:
        result = rn.predict(
            scenario,
            model,
            checkpoints=checkpoints,
            device=device,
            seed=seed,
            time_limit_s=time_limit,
            progress=progress,
        )
    if out:
        rn.save_results(result, out)
    lines = [
        f"{scenario.name}, by {result.model}",
        *summarise(result).lines(),
        "",
        *dict.fromkeys([*result.notes, *scenario.notes]),
    ]
    typer.echo("\n".join([*lines, f"Wrote {out}"] if out else lines))


def batch(
    sources: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Folders, files or samples.")],
    out: Annotated[Path | None, typer.Option(help="Gets a folder of results for each line, by its number.")] = None,
    model: Model = Model.queuenet,
    unit: Units = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
) -> None:
    """Predict many networks, and every what-if of each plan, on all cores."""
    from routenet_core.figures.tables import summary_table
    from routenet_core.inspection import summarise
    from routenet_core.planning.compare import plan_cases

    names: list[str] = []
    scenarios = []
    for plan in (open_input(source, unit=unit) for source in sources):
        for case, edits in (cases := plan_cases(plan)).items():
            names.append(f"{len(names) + 1} {plan.name}" + f" - {case}" * (len(cases) > 1))
            scenarios.append(plan.base.apply(*edits))
    summaries, notes = {}, []
    with progress_bar("Predicting") as progress:
        results = rn.predict_many(
            scenarios, model, scheduler=scheduler, seed=seed, time_limit_s=time_limit, progress=progress
        )
        for name, result in zip(names, results, strict=True):
            summaries[name] = summarise(result)
            notes += [f"{result.scenario.name}: {note}" for note in result.notes]
            if out:
                rn.save_results(result, out / file_name(name.replace(".", "_"), ""))
    typer.echo("\n".join([summary_table(summaries).to_string(index=False), "", *dict.fromkeys(notes)]))


def check(
    source: Source,
    save: Annotated[
        Path | None, typer.Option(help="Also save it: as .json, .xlsx, .graphml, .zip or a folder.")
    ] = None,
    flows: Flows = None,
    sample: SampleNumber = 0,
    unit: Units = None,
    capacity: Capacity = None,
    traffic: Traffic = None,
    peak: Peak = 0.7,
    what_if: WhatIf = None,
) -> None:
    """Read a network and print the import report: what was read, renamed, left out, defaulted or invented."""
    scenario = open_input(source, flows, sample, unit, capacity, traffic, peak, what_if)
    typer.echo("\n".join([*scenario.notes, *(f"What-if: {name}" for name in scenario.what_ifs)]))
    if save:
        rn.save(scenario, save)


def template(out: Annotated[Path, typer.Argument(help="A new folder, .xlsx or .zip.")]) -> None:
    """Write empty tables to fill in."""
    rn.save_template(out)


def samples() -> None:
    """List the sample networks."""
    from routenet_core.catalogue import describe

    typer.echo("\n".join(f"{name:15}{describe(name)}" for name in rn.samples()))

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
    Seed,
    Source,
    Traffic,
    Units,
    WhatIf,
    open_input,
    progress_bar,
)
from routenet_core.errors import RouteNetError
from routenet_core.model_names import Model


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
    time_limit: Annotated[float | None, typer.Option(help="Seconds that the simulator may take.")] = None,
) -> None:
    """Predict every link's queue and every flow's delay."""
    from routenet_core.inspection import summarise

    if (
        out
        and out.is_file()
        and any(given and Path(given).exists() and out.samefile(given) for given in (source, flows))
    ):
        raise RouteNetError(f"{out} is an input, so it is kept. Choose another name for the results.")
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

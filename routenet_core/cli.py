"""The `routenet` command. Each subcommand imports what it needs, so that `--help` loads neither torch nor numba."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import rich.progress
import typer
from rich.console import Console

import routenet_core as rn
from routenet_core.errors import RouteNetError
from routenet_core.model_names import Model

if TYPE_CHECKING:
    from routenet_core.arrays import Progress

app = typer.Typer(
    help="Predict queues and delays in a network, and train the models that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Recipe(StrEnum):
    queuenet = "queuenet"
    backbone = "backbone"
    paper = "paper"


class Trainable(StrEnum):
    queuenet = "queuenet"
    paper = "paper"


Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. By default CUDA where present.")]


Checkpoints = Annotated[Path | None, typer.Option(help="A folder that `train` filled, instead of the shipped weights.")]


@contextmanager
def progress_bar(label: str) -> Iterator["Progress"]:
    with rich.progress.Progress(console=messages, transient=True, disable=not messages.is_terminal) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda share: bar.update(task, completed=share)


Source = Annotated[
    str, typer.Argument(metavar="INPUT", help="A folder, a file, or the name of a sample such as geant.")
]
Flows = Annotated[Path | None, typer.Option(help="Take the traffic from this file.")]
SampleNumber = Annotated[int, typer.Option(help="Which sample of an OMNeT++ archive.")]
Units = Annotated[
    list[str] | None, typer.Option(help="The unit of bare numbers: Mbit/s, or delay=ms. May be repeated.")
]
Capacity = Annotated[str | None, typer.Option(help="For links that have none, such as 10G.")]
Traffic = Annotated[
    str | None, typer.Option(help="Generate traffic where there is none: gravity, uniform or hot-spot.")
]
Peak = Annotated[float, typer.Option(help="The peak utilisation that generated traffic is scaled to.")]
WhatIf = Annotated[str | None, typer.Option(help="A named what-if of a plan.")]


def _open(
    source: str,
    flows: Path | None,
    sample: int,
    unit: list[str] | None,
    capacity: str | None,
    traffic: str | None,
    peak: float,
    what_if: str | None,
) -> "rn.Scenario":
    from routenet_core.catalogue import is_sample

    if is_sample(source) and not Path(source).exists():
        if flows:
            raise RouteNetError("A sample has its own flows. Convert it to a file first to give it others.")
        scenario = rn.sample(source)
    else:
        units = {column: name for column, _, name in (given.rpartition("=") for given in unit or ())}
        scenario = rn.load(source, flows=flows, sample=sample, units=units, capacity=capacity)
    scenario = scenario.what_if(what_if) if what_if else scenario
    return rn.with_traffic(scenario, traffic, peak) if traffic else scenario


@app.command()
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
    scenario = _open(source, flows, sample, unit, capacity, traffic, peak, what_if)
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


@app.command()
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
    scenario = _open(source, flows, sample, unit, capacity, traffic, peak, what_if)
    typer.echo("\n".join([*scenario.notes, *(f"What-if: {name}" for name in scenario.what_ifs)]))
    if save:
        rn.save(scenario, save)


@app.command()
def template(out: Annotated[Path, typer.Argument(help="A new folder, .xlsx or .zip.")]) -> None:
    """Write empty tables to fill in."""
    rn.save_template(out)


@app.command()
def samples() -> None:
    """List the sample networks."""
    from routenet_core.catalogue import describe

    typer.echo("\n".join(f"{name:15}{describe(name)}" for name in rn.samples()))


@app.command()
def generate(
    recipe: Annotated[
        Recipe, typer.Argument(help="QueueNet learns from the first two, the paper's model from the last.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to fill. Run again to resume, or to add networks.")],
    count: Annotated[int, typer.Option(min=1, help="How many networks the folder should hold.")] = 1000,
    seed: Seed = 0,
    effort: Annotated[float, typer.Option(min=0.001, help="Simulate each network this many times as long.")] = 1.0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. By default one per core.")] = None,
) -> None:
    """Draw random networks of at most 50 nodes and label them with the packet simulator."""
    from routenet_core.training import generate as data

    with progress_bar("Simulating") as progress:
        dataset = data.generate(out, data.Manifest(recipe.value, seed, effort), count, jobs or -1, progress)
    typer.echo(f"{out} holds {len(dataset.numbers())} simulated networks.")


@app.command()
def train(
    model: Trainable,
    data: Annotated[list[Path], typer.Argument(exists=True, help="From `generate`; for paper, also OMNeT++ archives.")],
    out: Annotated[Path, typer.Option(help="Weights go to OUT/MODEL. Run again to resume.")],
    member: Annotated[list[str] | None, typer.Option(help="Train only this member. May be repeated.")] = None,
    steps: Annotated[int, typer.Option(min=1, help="Gradient steps per member.")] = 20_000,
    seed: Seed = 0,
    device: Device = None,
    bfloat16: Annotated[bool, typer.Option(help="Faster for paper, on processors that support it.")] = False,
) -> None:
    """Train an ensemble. Members that OUT already holds are kept."""
    from routenet_core.training.members import Job, train_ensemble

    job = Job(data, out / model.value, steps, seed, device, bfloat16, shlex.join(["routenet", *sys.argv[1:]]))
    for line in train_ensemble(model.value, job, member, progress_bar):
        typer.echo(line)


@app.command()
def evaluate(
    data: Annotated[
        Path, typer.Argument(exists=True, help="OMNeT++ archives with labels, or a folder from `generate`.")
    ],
    model: Model = Model.queuenet,
    checkpoints: Checkpoints = None,
    device: Device = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A CSV file with a row per network. Run again to resume.")] = None,
) -> None:
    """Score a model against labels: each network's mean error over its flows, averaged over networks."""
    from routenet_core.training import evaluate as scoring

    with progress_bar("Scoring") as progress:
        scores = scoring.evaluate(
            data, model, checkpoints=checkpoints, device=device, seed=seed, out=out, progress=progress
        )
    typer.echo(scoring.report(scores))


def main() -> None:
    try:
        app()
    except (RouteNetError, OSError) as error:
        messages.print(f"Error: {error}")
        sys.exit(1)

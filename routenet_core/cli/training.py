"""Commands that make and score models."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from routenet_core.cli.common import Checkpoints, Device, Scheduler, Seed, progress_bar
from routenet_core.model_names import Model


class Recipe(StrEnum):
    queuenet = "queuenet"
    backbone = "backbone"
    core = "core"
    surge = "surge"
    paper = "paper"


class Trainable(StrEnum):
    queuenet = "queuenet"
    paper = "paper"


def generate(
    recipe: Annotated[
        Recipe, typer.Argument(help="The paper's model learns from the last, and QueueNet from all others.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to fill. Run again to resume, or to add networks.")],
    count: Annotated[int, typer.Option(min=1, help="How many networks the folder should hold.")] = 1000,
    seed: Seed = 0,
    effort: Annotated[float, typer.Option(min=0.001, help="Simulate each network this many times as long.")] = 1.0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. By default one per core.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Draw random networks of at most 50 nodes and label them with the packet simulator."""
    from routenet_core.training import generate as data

    with progress_bar("Simulating") as progress:
        dataset = data.generate(out, data.Manifest(recipe.value, seed, effort), count, jobs, progress, scheduler)
    typer.echo(f"{out} holds {len(dataset.numbers())} simulated networks.")


def train(
    model: Trainable,
    data: Annotated[list[Path], typer.Argument(exists=True, help="From `generate`; for paper, also OMNeT++ archives.")],
    out: Annotated[Path, typer.Option(help="Weights go to OUT/MODEL. Run again to resume.")],
    member: Annotated[list[str] | None, typer.Option(help="Train only this member. May be repeated.")] = None,
    steps: Annotated[int, typer.Option(min=1, help="Gradient steps per member.")] = 20_000,
    batch: Annotated[int, typer.Option(min=1, help="Networks per step, for queuenet.")] = 16,
    seed: Seed = 0,
    device: Device = None,
    bfloat16: Annotated[bool, typer.Option(help="Faster for paper, on processors that support it.")] = False,
) -> None:
    """Train an ensemble. Members that OUT already holds are kept."""
    from routenet_core.training.members import Job, train_ensemble

    job = Job(data, out / model.value, steps, seed, device, bfloat16, shlex.join(["routenet", *sys.argv[1:]]), batch)
    for line in train_ensemble(model.value, job, member, progress_bar):
        typer.echo(line)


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
    typer.echo(scoring.report_table(scores).to_string())

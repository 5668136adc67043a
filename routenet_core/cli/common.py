"""Options and helpers that commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import rich.progress
import typer
from rich.console import Console

import routenet_core as rn
from routenet_core.errors import RouteNetError

if TYPE_CHECKING:
    from routenet_core.arrays import Progress

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. By default CUDA where present.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler. By default all local cores.")]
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


def open_input(
    source: str,
    flows: Path | None = None,
    sample: int = 0,
    unit: list[str] | None = None,
    capacity: str | None = None,
    traffic: str | None = None,
    peak: float = 0.7,
    what_if: str | None = None,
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


def keep_inputs(out: Path | None, *inputs: str | Path | None) -> None:
    if out and out.is_file() and any(given and Path(given).exists() and out.samefile(given) for given in inputs):
        raise RouteNetError(f"{out} is an input, so it is kept. Choose another name for the results.")

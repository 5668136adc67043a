"""Seconds for every feature, on every size and shape. Use a quiet machine.

python benchmarks/features.py python | commands [NETWORK ...]

A figure with ~ was stopped after a few seconds, and scaled from its progress. The optimiser and the simulator are asked
for one second, so the rest of their figure is overhead.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import networkx as nx
import pandas as pd
import typer
from joblib import cpu_count
from shapes import SHAPES, SIZES, network
from speed import metric_graph, peak_gigabytes

import routenet_core as rn
from routenet_core.arrays import Progress, no_progress
from routenet_core.figures.report import html_report
from routenet_core.routing import route

PATIENCE_S = 2.0
WORKBOOK_FLOWS = 100_000
REFERENCE_SOURCES = 300
Networks = Annotated[list[str] | None, typer.Argument()]
app = typer.Typer(add_completion=False)


class Enough(Exception):
    pass


def seconds(job: Callable[[Progress], object]) -> str:
    """The faster of two runs, unless the first is slow."""
    runs: list[float] = []
    reports: list[tuple[float, float]] = []

    def progress(share: float) -> None:
        reports.append((time.perf_counter() - started, share))
        (first_s, first), (spent_s, _) = reports[0], reports[-1]
        if spent_s - first_s > PATIENCE_S and first < share < 0.5 and len(reports) > 2 * cpu_count():
            raise Enough(spent_s + (1 - share) * (spent_s - first_s) / (share - first))

    while len(runs) < 2 and sum(runs) < PATIENCE_S / 2:
        reports.clear()
        started = time.perf_counter()
        try:
            job(progress)
        except Enough as estimate:
            return f"~{estimate.args[0]:.0f}"
        except rn.ScenarioError:
            return "refused"
        runs.append(time.perf_counter() - started)
    return f"{min(runs):.3f}"


def features(base: rn.Scenario, folder: Path) -> dict[str, Callable[[Progress], object]]:
    link, flow = base.links["name"][0], base.flows["name"][len(base.flows) // 2]
    failed = base.fail_link(link)
    before, after = rn.predict(base), rn.predict(failed)
    prices = {base.links["capacity_bps"].max() * 4.0**step: 2.5**step for step in range(-3, 2)}
    jobs: dict[str, Callable[[Progress], object]] = {}
    for kind in ["csv", "plan.json", *["book.xlsx"] * (base.name in SIZES and len(base.flows) <= WORKBOOK_FLOWS)]:
        jobs[f"save {kind}"] = partial(lambda path, _: rn.save(base, path), folder / kind)
        jobs[f"load {kind}"] = partial(lambda path, _: rn.load(path), folder / kind)
    return jobs | {
        "edit a link": lambda _: base.set_metric(link, 7),
        "edit all flows": lambda _: base.scale_rows("flows", {}, "rate_bps", 1.1),
        "route": lambda _: route(failed),
        "formula": lambda _: rn.predict(failed, "formula"),
        "queuenet": lambda _: rn.predict(failed),
        "compare": lambda _: rn.compare(before, after),
        "export": lambda _: rn.save_results(after, folder / "results"),
        "report": lambda _: html_report(failed),
        "sweep loads": lambda progress: rn.sweep_failures(base, delays=False, progress=progress),
        "sweep delays": lambda progress: rn.sweep_failures(base, progress=progress),
        "growth": lambda _: rn.growth(base),
        "upgrades": lambda _: rn.upgrade(base, prices),
        "routes": lambda progress: rn.suggest_routes(base, flow, progress=progress),
        "optimise 1 s": lambda _: rn.optimize(base, time_limit=1),
        "simulate 1 s": lambda _: rn.predict(base, "simulator", time_limit_s=1),
        "paper": lambda progress: rn.predict(base, "paper", progress=progress),
    }


def time_in_python(name: str) -> dict[str, str]:
    base = network(name)
    graph = metric_graph(base)
    started = time.perf_counter()
    sources = len(dict(islice(nx.all_pairs_dijkstra_path(graph), REFERENCE_SOURCES)))
    reference_s = (time.perf_counter() - started) * len(graph) / sources
    column = {"flows": f"{len(base.flows):,}", "networkx": "~" * (sources < len(graph)) + f"{reference_s:.3f}"}
    with tempfile.TemporaryDirectory() as folder:
        for warm_up in features(rn.sample("synthetic-8"), Path(folder) / "small").values():
            warm_up(no_progress)
        for label, job in features(base, Path(folder)).items():
            column[label] = seconds(job)
            print(name, label, column[label], file=sys.stderr)
    return column | {"peak GB": f"{peak_gigabytes():.1f}"}


@app.command()
def python(networks: Networks = None) -> None:
    names = networks or list(dict.fromkeys([*SIZES, *SHAPES]))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:  # each with its own peak memory
        print(pd.DataFrame(dict(zip(names, fresh.map(time_in_python, names), strict=True))).fillna("").to_string())


@app.command()
def commands(networks: Networks = None) -> None:
    """From the start of the process, on CSV tables."""
    table: dict[str, dict[str, str]] = {}
    for name in networks or SIZES:
        base = network(name)
        with tempfile.TemporaryDirectory() as folder:
            rn.save(base, Path(folder) / "net")
            rn.save(base.fail_link(base.links["name"][0]), Path(folder) / "failed")
            lines = [
                "--help",
                "check net --save plan.json",
                "predict net --model formula",
                "predict net --out results",
                "compare net failed",
                "report net --out report.html",
                "growth net",
                "upgrade net --price 100G=1",
                "optimize net --time-limit 1",
                *["sweep net --no-delays"] * (len(base.nodes) <= 1000),
            ]
            table[name] = {line: _command_seconds(line, folder) for line in lines}
    print(pd.DataFrame(table).fillna("").to_string())


def _command_seconds(line: str, folder: str) -> str:
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("routenet"), *line.split()]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return f"{time.perf_counter() - started:.1f}"


if __name__ == "__main__":
    app()

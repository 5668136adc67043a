"""The figures of docs/speed.md. Each is a ratio to a reference timed in the same run; use a quiet machine.

python benchmarks/speed.py what-if | simulator | paper | loading [--archive OMNET_ARCHIVE]
"""

import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import typer
from joblib import cpu_count
from shapes import network

import routenet_core as rn
from routenet_core.models.simulator.run import count_packets, events_per_simulated_second
from routenet_core.routing import route

app = typer.Typer(add_completion=False)


def timed(*jobs: Callable[[], object], repeats: int = 9) -> list[float]:
    """Median seconds of each job. They take turns, after one run to warm up, so that drift hits all alike."""
    seconds = []
    for _ in range(repeats + 1):
        marks = [time.perf_counter()]
        for job in jobs:
            job()
            marks.append(time.perf_counter())
        seconds.append(np.diff(marks))
    return np.median(seconds[1:], axis=0).tolist()


def metric_graph(scenario: rn.Scenario) -> nx.DiGraph:
    links = scenario.links.assign(weight=scenario.links["metric"])
    return nx.from_pandas_edgelist(links, edge_attr="weight", create_using=nx.DiGraph)


def all_pairs_reference(scenario: rn.Scenario) -> Callable[[], object]:
    graph = metric_graph(scenario)
    return lambda: dict(nx.all_pairs_dijkstra_path(graph))


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def peak_memory() -> str:
    return f"peak memory {peak_gigabytes():.2f} GB"


@app.command()
def what_if(sample: str = "synthetic-300", model: str = "queuenet", device: str | None = None) -> None:
    """Fail a link and predict everything, against networkx's all-pairs shortest paths on the same graph."""
    base = network(sample)
    links = iter(np.random.default_rng(0).choice(base.links["name"], 100))
    ours, theirs = timed(
        lambda: rn.predict(base.fail_link(next(links)), model, device=device),
        all_pairs_reference(base),
    )
    print(f"{sample}: {ours:.3f} s, networkx {theirs:.3f} s, ratio {ours / theirs:.2f}; {peak_memory()}")


@app.command()
def simulator() -> None:
    """Events a second on one core. An event is a packet that is created, or sent by a port."""
    for sample in ("synthetic-50", "surfnet", "tata", "synthetic-300"):
        forwarding = route(rn.sample(sample))
        duration_s = 2e7 / events_per_simulated_second(forwarding)
        run = partial(count_packets, forwarding, duration_s)
        print(f"{sample}: {run().events / timed(run, repeats=1)[0] / 1e6:.1f}M events/s")
    runs = [rn.sample("synthetic-50")] * cpu_count()
    one, many = timed(
        lambda: rn.predict(runs[0], "simulator"), lambda: list(rn.predict_many(runs, "simulator")), repeats=1
    )
    print(f"{len(runs)} independent runs take {many / one:.2f} times as long as one")


@app.command()
def paper(sample: str = "synthetic-300") -> None:
    """The paper's ensemble, against plain matrix products of as many multiply-adds."""
    import torch

    from routenet_core.models.paper.graph import paper_graph
    from routenet_core.models.paper.network import MEMBERS

    scenario = rn.sample(sample)
    graph = paper_graph(route(scenario), rescale=True)
    hops, flows, links = sum(graph.flows_at_hop), len(graph["flow"].x), graph["link"].num_nodes
    # Per round, a GRU's state product at every hop, and three more per link; and the flow encoder once.
    work = sum(shape.width**2 * (3 * shape.rounds * (hops + 3 * links) + flows) for shape in MEMBERS.values())
    left, right, out = torch.randn(4096, 256), torch.randn(256, 768), torch.empty(4096, 768)
    products = round(work / (4096 * 256 * 768))
    ours, plain = timed(
        lambda: rn.predict(scenario, "paper", device="cpu"),
        lambda: [torch.mm(left, right, out=out) for _ in range(products)],
        repeats=3,
    )
    print(
        f"{sample}: {ours:.2f} s, torch.mm {plain:.2f} s for {work:.3g} multiply-adds, "
        f"ratio {ours / plain:.2f}; {peak_memory()}"
    )


@app.command()
def loading(archive: Path | None = None) -> None:
    """A million flows from CSV, against pandas.read_csv on the same file."""
    scenario = rn.sample("synthetic-1000")
    flows = scenario.flows[["source", "target", "rate_bps"]]
    files = {
        "unit in the header": (flows, {}),
        "unit in each cell": (
            flows.assign(rate_bps=flows["rate_bps"].round(1).astype("str") + " bit/s").rename(
                columns={"rate_bps": "rate"}
            ),
            {},
        ),
        "semicolons, decimal commas": (flows, {"sep": ";", "decimal": ","}),
    }
    with tempfile.TemporaryDirectory() as folder:

        def report(label: str, **dialect: str) -> None:
            ours, theirs = timed(lambda: rn.load(folder), lambda: pd.read_csv(f"{folder}/flows.csv", **dialect))
            print(f"{len(flows):,} flows, {label}: {ours:.3f} s, pandas {theirs:.3f} s, ratio {ours / theirs:.2f}")

        scenario.links[["source", "target", "capacity_bps"]].to_csv(f"{folder}/links.csv", index=False)
        for label, (table, dialect) in files.items():
            table.to_csv(f"{folder}/flows.csv", index=False, **dialect)
            report(label, **dialect)
        rn.save(scenario, folder)
        report("as rn.save writes them")
    if archive:
        print(f"{archive.name}: {timed(lambda: rn.load(archive), repeats=3)[0]:.2f} s")


if __name__ == "__main__":
    app()

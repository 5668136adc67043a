"""The figures of docs/planning.md. Use a quiet machine: the searches run against the clock.

python benchmarks/planning.py sweep | repetita FOLDER | confirm
"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from speed import all_pairs_reference, peak_memory, timed

import routenet_core as rn
from routenet_core.inspection import summarise
from routenet_core.models.simulator.run import events_per_simulated_second
from routenet_core.routing import route

app = typer.Typer(add_completion=False)
NETGRAPH_FAILURES = 3


def netgraph_seconds_per_failure(scenario: rn.Scenario) -> float:
    """The same demands, placed by ECMP. Its set-up is done once, and not counted. Needs `pip install ngraph`."""
    from ngraph import Link, Network, Node
    from ngraph.analysis.functions import build_demand_placement_inputs, demand_placement_analysis

    network = Network()
    for name in scenario.nodes["name"]:
        network.add_node(Node(name))
    for link in scenario.links.drop_duplicates("name").itertuples():
        network.add_link(Link(link.source, link.target, capacity=link.capacity_bps, cost=link.metric))
    config = [{"id": "mesh", "source": ".*", "target": ".*", "volume": 1.0, "mode": "pairwise"}]
    context, expansion, ids = build_demand_placement_inputs(network, config)
    rates = scenario.flows.set_index(["source", "target"])["rate_bps"].to_dict()
    expansion = replace(
        expansion, demands=[replace(d, volume=rates[d.src_name, d.dst_name]) for d in expansion.demands]
    )
    links = iter(network.links)
    return timed(
        lambda: demand_placement_analysis(
            network, set(), {next(links)}, config, context=context, expansion=expansion, resolved_ids=ids
        ),
        repeats=NETGRAPH_FAILURES,
    )[0]


@app.command()
def sweep(sample: str = "synthetic-300", peer: bool = True) -> None:
    scenario = rn.sample(sample)
    circuits = scenario.links["name"].nunique()
    loads_s, reference_s = timed(
        lambda: rn.sweep_failures(scenario, delays=False), all_pairs_reference(scenario), repeats=3
    )
    rn.predict(scenario)
    started = time.perf_counter()
    rn.sweep_failures(scenario)
    delays_s = time.perf_counter() - started
    print(
        f"{circuits} circuits with delays: {delays_s:.1f} s, "
        f"{delays_s / reference_s:.0f} times networkx's {reference_s:.3f} s"
    )
    print(f"Loads only: {loads_s:.2f} s; {peak_memory()}")
    if peer:
        once_s = netgraph_seconds_per_failure(scenario)
        print(f"NetGraph, scaled from {NETGRAPH_FAILURES} failures: {once_s * circuits / loads_s:.0f} times as long")
        what_if_s = timed(lambda: rn.predict(scenario.fail_link(scenario.links["name"][0])))[0]
        print(f"One failure: NetGraph's loads {once_s:.2f} s, {once_s / what_if_s:.1f} times our whole what-if")


@app.command()
def repetita(
    folder: Path,
    using: str = "paths",
    time_limit: float = 10.0,
    caps: Annotated[
        list[int] | None, typer.Option(help="Limit the number of changes, in place of the default.")
    ] = None,
    min_nodes: int = 40,
    max_nodes: int = 1000,
) -> None:
    """Peak utilisation in %, beside the LP optimum of the folder's mlu.csv."""
    rows = []
    for name, _, optimum in pd.read_csv(folder / "mlu.csv").itertuples(index=False):
        scenario = rn.load(folder / f"{name}.graph")
        if not min_nodes <= len(scenario.nodes) <= max_nodes:
            continue
        row = {"instance": name, "nodes": len(scenario.nodes), "optimum": 100 * optimum}
        for cap in caps or [None]:
            result = rn.optimize(scenario, using, max_changes=cap, time_limit=time_limit)
            row |= {"start": 100 * result.before, f"{cap or 'free'}": 100 * result.after}
        if not caps:
            changeable = len(scenario.flows if using == "paths" else scenario.links)
            row |= {
                "above %": 100 * (result.after / optimum - 1),
                "changes": len(result.changes),
                "of all %": 100 * len(result.changes) / changeable,
            }
            row["our bound"] = 100 * (result.lower_bound or np.nan)
        rows.append(row)
    print(pd.DataFrame(rows).sort_values("nodes").to_string(index=False, float_format="{:.1f}".format))


@app.command()
def confirm(time_limit: float = 3.0, events: float = 3e7, bursty_events: float = 3e8) -> None:
    """The gain in mean delay that the optimiser promises on congested networks, and what the simulator then finds."""
    cases = [rn.sample(f"synthetic-{nodes}", seed=nodes).scale_traffic(1.15) for nodes in (15, 20, 25, 30, 40, 50)]
    cases += [
        rn.sample(name).scale_traffic(factor)
        for name, factor in (("abilene", 1.3), ("uninett", 1.25), ("surfnet", 1.15), ("geant", 1.25))
    ]
    cases += [rn.sample(f"synthetic-{nodes}", seed=nodes).scale_traffic(1.3) for nodes in (35, 45, 60, 70)]
    rows = []
    for number, scenario in enumerate(cases):
        result = rn.optimize(scenario, using := ("paths", "metrics")[number % 3 == 2], "delay", time_limit=time_limit)
        wanted = events if scenario.burstiness.peak_to_mean == 1 else bursty_events
        duration_s = wanted / events_per_simulated_second(route(scenario))
        before, after = (
            summarise(rn.predict(case, "simulator", duration_s=duration_s)).mean_delay_s
            for case in (scenario, result.scenario)
        )
        promised, found = result.before - result.after, before - after
        rows.append(
            {"network": scenario.name, "using": using, "changes": len(result.changes)}
            | {"promised %": 100 * promised / result.before, "simulated %": 100 * found / result.before}
            | {"off by % of the gain": 100 * (found / promised - 1) if promised else np.nan}
        )
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.1f}".format))


if __name__ == "__main__":
    app()

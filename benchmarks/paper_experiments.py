"""The paper's experiments, for docs/paper.md. It resumes: data, weights and labels are kept in runs/.

python benchmarks/paper_experiments.py FOLDER_WITH_THE_2021_ARCHIVES
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from accuracy import errors_by_size
from labels import RUNS

from routenet_core.cli.common import progress_bar
from routenet_core.models.cards import SHIPPED
from routenet_core.models.checkpoints import load_network, pick_device
from routenet_core.models.paper.ensemble import load_members, predict_paper
from routenet_core.models.paper.graph import paper_graph
from routenet_core.models.paper.network import MEMBERS, PaperNet, PaperShape
from routenet_core.training import paper
from routenet_core.training.generate import Manifest, generate
from routenet_core.training.labelled import Labelled, labelled_networks
from routenet_core.training.members import Job
from routenet_core.training.scoring import flow_errors

SEEDS = (0, 1, 2)


def variants(width: int) -> dict[tuple[str, int], PaperShape]:
    gnn1, gnn2 = replace(MEMBERS["gnn1"], width=width), replace(MEMBERS["gnn2"], width=width // 2)
    repeated = {"GNN 1": gnn1, "GNN 1, readout of 32": replace(gnn1, readout_width=32), "GNN 2": gnn2}
    ablations = {
        "capacity as the link input": replace(gnn1, load_powers=0),
        "load as the link input": replace(gnn1, load_powers=1),
        "delay predicted directly": replace(gnn1, predicts_delay=True),
    }
    return {(name, seed): shape for seed in SEEDS for name, shape in repeated.items()} | {
        (name, 0): shape for name, shape in ablations.items()
    }


def train(width: int, steps: int) -> dict[tuple[str, int], PaperNet]:
    data, examples, networks = RUNS / "data/paper", None, {}
    with progress_bar("Simulating") as progress:
        generate(data, Manifest("paper", 0, 1.0), 1500, progress=progress)
    for (name, seed), shape in variants(width).items():
        job = Job(
            [data], RUNS / f"experiments/{width}-{steps}-{seed}", steps, seed, None, False, "paper_experiments.py"
        )
        with progress_bar(f"{name}, seed {seed}") as progress:
            if not job.path(name).exists():
                examples = examples or paper.read_examples(job.data, progress, rescale=False)
                paper.train_member(name, examples, job, progress, shape)
        networks[name, seed] = load_network(job.path(name), PaperNet, pick_device(None))
    return networks


def delays(network: Labelled, members: list[PaperNet], rescale: bool) -> pd.DataFrame:
    if not members[0].shape.predicts_delay:
        return predict_paper(network.forwarding, members, rescale=rescale).flows
    graph = paper_graph(network.forwarding, rescale=False).to(pick_device(None))
    with torch.inference_mode():
        delay_s = pd.Series(members[0](graph).cpu().numpy(), graph["flow"].row.cpu().numpy())
    return pd.DataFrame({"delay_s": delay_s.sort_index(), "propagation_s": 0.0})


def scores(tests: list[Labelled], members: list[PaperNet], rescale: bool = False) -> dict[str, float]:
    errors = [flow_errors(delays(network, members, rescale), network.flows) for network in tests]
    return {"mean over samples": np.mean([error.mean() for error in errors]), "pooled": pd.concat(errors).mean()}


def main(archives: Path, width: int = 48, steps: int = 1500, train_only: bool = False) -> None:
    networks = train(width, steps)
    if train_only:
        return
    tests = [network for read in labelled_networks(archives) if (network := read()).group.startswith("setting")]
    shipped = load_members(SHIPPED / "paper", pick_device(None))
    full = {"GNN 1": shipped[:1], "GNN 2": shipped[1:], "ensemble": shipped}
    print(f"MAPE % on {len(tests)} OMNeT++ samples. The shipped weights:")
    print(pd.DataFrame({name: scores(tests, members, rescale=True) for name, members in full.items()}).T.round(2))

    runs = {key: [network] for key, network in networks.items()}
    runs |= {("ensemble", seed): [networks["GNN 1", seed], networks["GNN 2", seed]] for seed in SEEDS}
    pooled = pd.Series({key: scores(tests, members)["pooled"] for key, members in runs.items()})
    print(f"\nPooled MAPE % of short runs (width {width}, {steps} steps), over seeds:")
    print(pooled.groupby(level=0, sort=False).agg(["mean", "min", "max", "count"]).round(2))

    print("\nThe shipped ensemble by size, on simulated labels:")
    print(errors_by_size(["paper"], largest=300).round(2).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)

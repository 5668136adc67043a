"""Scoring a model on a folder of labelled networks."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.arrays import Progress, no_progress
from routenet_core.errors import RouteNetError
from routenet_core.files import write_atomically
from routenet_core.models.predict import predict
from routenet_core.training.labelled import Labelled, Reader, labelled_networks
from routenet_core.training.scoring import network_scores

HEADINGS = {
    "delay_mape": "delay MAPE %",
    "pooled": "pooled %",
    "variance_mape": "variance MAPE %",
    "variance_kept": "on % of flows",
    "p90_mape": "p90 MAPE %",
    "loss_mae": "loss MAE",
}


def evaluate(
    folder: Path,
    model: str,
    *,
    checkpoints: Path | None = None,
    device: str | None = None,
    seed: int = 0,
    out: Path | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """One row per network. The simulator runs for as long as the run that made the labels. `out` saves as it goes."""
    readers = labelled_networks(folder)
    run = json.dumps(
        {
            "data": folder.resolve().name,
            "networks": len(readers),
            "model": model,
            "checkpoints": str(checkpoints or ""),
            "seed": seed,
        }
    )
    rows = _rows_so_far(out, run) if out and out.exists() else []
    for read in readers[len(rows) :]:
        rows.append(_scores(read(), model, checkpoints=checkpoints, device=device, seed=seed) | {"run": run})
        if out:
            write_atomically(out, pd.DataFrame(rows).to_csv(index=False).encode())
        progress(len(rows) / len(readers))
    return pd.DataFrame(rows).drop(columns="run")


def score_networks(readers: Sequence[Reader], model: str, progress: Progress) -> pd.DataFrame:
    rows = []
    for read in readers:
        rows.append(_scores(read(), model))
        progress(len(rows) / len(readers))
    return pd.DataFrame(rows)


def _scores(network: Labelled, model: str, **options: Any) -> dict[str, Any]:
    result = predict(network.forwarding, model, duration_s=network.simulated_s, **options)
    names = {"group": network.group, "network": network.forwarding.scenario.name}
    return names | network_scores(result.flows, network.flows)


def _rows_so_far(out: Path, run: str) -> list[dict]:
    try:
        saved = pd.read_csv(out, dtype={"group": "str"})
        if (saved["run"] == run).all():
            return saved.to_dict("records")
    except (ValueError, KeyError):
        pass
    raise RouteNetError(f"{out} is not from this evaluation. Delete it, or choose another file.")


def by_group(scores: pd.DataFrame) -> pd.DataFrame:
    """Means over networks. `pooled` weights each network by its flows, as the paper does."""

    def means(rows: pd.DataFrame) -> pd.Series:
        rows = rows[rows["flows"] > 0]
        pooled = np.average(rows["delay_mape"], weights=rows["flows"]) if len(rows) else np.nan
        return pd.Series({"networks": len(rows), "pooled": pooled, **rows.mean(numeric_only=True)})

    groups = {name: means(rows) for name, rows in scores.groupby("group", sort=False)}
    return pd.DataFrame(groups | {"all": means(scores)}).T.astype({"networks": int})


def report_table(scores: pd.DataFrame) -> pd.DataFrame:
    table = by_group(scores)[["networks", *HEADINGS]]
    if table["variance_mape"].isna().all():
        table["variance_kept"] = np.nan
    digits = {"networks": 0, "loss_mae": 4}
    texts = {
        name: column.map(f"{{:.{digits.get(name, 2)}f}}".format)
        for name, column in table.dropna(axis=1, how="all").items()
    }
    return pd.DataFrame(texts).rename(columns=HEADINGS)

"""Scores of a model against labels."""

import numpy as np
import pandas as pd

MAX_SCORED_LOSS = 0.9
MIN_SCORED_VARIANCE_S2 = 5e-5  # OMNeT++ prints variances to six decimals
LOSSY = 0.01


def flow_errors(predicted: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """The absolute percentage error in delay, propagation left out, of each flow that counts."""
    return _percentage_error(predicted, labels, "delay_s")[_scored(labels)]


def network_scores(predicted: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float]:
    """Means over one network's flows: those that have a delay label and lose under 90% of their packets."""
    scored = _scored(labels)
    variance = labels["jitter_s"] ** 2
    has_variance = scored & (variance >= MIN_SCORED_VARIANCE_S2 * (1 - 1e-9))
    return {
        "flows": scored.sum(),
        "delay_mape": flow_errors(predicted, labels).mean(skipna=False),
        "variance_mape": 100 * (predicted["jitter_s"] ** 2 / variance - 1).abs()[has_variance].mean(),
        "variance_kept": 100 * has_variance.sum() / max(scored.sum(), 1),
        "p90_mape": _percentage_error(predicted, labels, "p90_s")[scored].mean(),
        "loss_mae": (predicted["loss"] - labels["loss"]).abs()[scored & (labels["loss"] > LOSSY)].mean(),
    }


def _scored(labels: pd.DataFrame) -> pd.Series:
    return labels["delay_s"].notna() & (labels["loss"] < MAX_SCORED_LOSS)


def _percentage_error(predicted: pd.DataFrame, labels: pd.DataFrame, column: str) -> pd.Series:
    # Propagation is known exactly and would hide the error.
    label = labels[column] - labels.get("propagation_s", 0.0)
    return 100 * np.abs((predicted[column] - predicted["propagation_s"]) / label - 1)

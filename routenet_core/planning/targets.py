"""Delay and loss targets, and the utilisation limit that planning keeps to."""

import numpy as np

from routenet_core.arrays import Bools, Floats
from routenet_core.errors import ScenarioError
from routenet_core.models.result import Prediction
from routenet_core.scenario import Scenario

# Poisson traffic shows no queue until a fast link is all but full, so delay alone would plan far too tightly.
UTILIZATION_LIMIT = 0.8
TARGETS = {"delay_target_s": "delay_s", "p99_target_s": "p99_s", "loss_target": "loss"}
NO_LOSS = 1e-9  # what a loss target of zero allows


def has_targets(scenario: Scenario) -> Bools:
    return scenario.flows[list(TARGETS)].notna().any(axis=1).to_numpy()


def needs_tails(scenario: Scenario) -> bool:
    return bool(scenario.flows["p99_target_s"].notna().any())


def target_ratios(result: Prediction) -> Floats:
    """Per flow, its worst figure over its target. Above 1 is a miss; infinite with no route, and 0 with no target."""
    flows, ratios = result.scenario.flows, np.zeros(len(result.flows))
    for column, figure in TARGETS.items():
        target, value = flows[column].to_numpy(), result.flows[figure].to_numpy()
        stated = ~np.isnan(target)
        if not stated.any():
            continue
        value = np.where(result.forwarding.reachable, value, np.inf)
        if np.isnan(value[stated]).any():
            raise ScenarioError(f"The {result.model} model gives no {figure} to check targets against. Use queuenet.")
        ratios = np.fmax(ratios, value / np.maximum(target, NO_LOSS))
    return ratios


def check_limit(limit: float) -> None:
    if not 0 < limit <= 1:
        raise ScenarioError(f"A utilisation limit of {limit} is not valid. Give a share, such as 0.8 for 80%.")


def over_limit(utilization: Floats, limit: float | Floats) -> Bools:
    """A link that is exactly at the limit keeps to it, however its load was rounded."""
    return np.asarray(utilization > limit * (1 + 1e-9))

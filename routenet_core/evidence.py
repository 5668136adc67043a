"""Measuring the models as the user watches: against the simulator, and against the size of the network."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import resources

import numpy as np
import pandas as pd

from routenet_core.arrays import Progress, part_of
from routenet_core.catalogue import sample
from routenet_core.errors import ScenarioError
from routenet_core.models.predict import predict
from routenet_core.models.result import Prediction
from routenet_core.models.simulator.run import STUDENT_90
from routenet_core.routing.passes import gather
from routenet_core.scenario import Scenario
from routenet_core.training.scoring import flow_errors

RECORDED_ERRORS = resources.files("routenet_core") / "error_by_size.csv"
REPEAT_FOR_S = 1.0


@dataclass(frozen=True)
class Check:
    flows: pd.DataFrame  # name, predicted_s, simulated_s, error and noise (shares); propagation is left out
    left_out: int  # flows that lose nearly everything, or cross a queue that had not settled
    notes: tuple[str, ...]


def check_against_simulator(scenario: Scenario, model: str, time_limit_s: float, progress: Progress) -> Check:
    result = predict(scenario, model)
    forwarding = result.forwarding
    run = predict(forwarding, "simulator", time_limit_s=time_limit_s, progress=progress)
    settled = ~crosses_cautioned_queue(run)
    errors = flow_errors(result.flows[settled], run.flows[settled]) / 100
    if errors.empty:
        raise ScenarioError("No flow settled in that time. Simulate for longer, or shorten the bursts.")
    predicted_s, simulated_s = (side.flows["delay_s"] - side.flows["propagation_s"] for side in (result, run))
    # The mean absolute value of a normal error is 0.8 of its standard deviation.
    noise = 0.8 * (run.flows["delay_high_s"] - run.flows["delay_s"]) / STUDENT_90 / simulated_s
    flows = result.flows[["name"]].assign(predicted_s=predicted_s, simulated_s=simulated_s, error=errors, noise=noise)
    return Check(flows.loc[errors.index], int(forwarding.reachable.sum()) - len(errors), run.notes)


def crosses_cautioned_queue(result: Prediction) -> np.ndarray:
    forwarding = result.forwarding
    cautioned = (result.queues["caution"] != "").to_numpy(float)[forwarding.turns.queue]
    return gather(forwarding.dag, cautioned[:, None], np.ones(len(cautioned)))[1][:, 0] > 0


def time_models(
    sizes: Sequence[int], models: Sequence[str], show: Callable[[Prediction], None], progress: Progress
) -> pd.DataFrame:
    """Seconds to route and predict `synthetic-N`: the fastest run of those that fit in a second, or the only one."""
    cases = [(nodes, model) for nodes in sorted(sizes) for model in models]
    work = np.cumsum([0] + [nodes**2 * (40 if model == "paper" else 1) for nodes, model in cases])
    for model in models:
        predict(sample("synthetic-10"), model)  # loads its weights and kernels
    rows = []
    for (nodes, model), start, end in zip(cases, work / work[-1], work[1:] / work[-1], strict=False):
        scenario = sample(f"synthetic-{nodes}")
        seconds: list[float] = []
        while sum(seconds) < REPEAT_FOR_S and len(seconds) < 3:
            progress(start)
            started = time.perf_counter()
            result = predict(scenario, model, progress=part_of(progress, start, end))
            seconds.append(time.perf_counter() - started)
        show(result)
        rows.append({"nodes": nodes, "flows": len(scenario.flows), "model": model, "seconds": min(seconds)})
    return pd.DataFrame(rows)


def recorded_errors() -> pd.DataFrame:
    """Percentiles of the error over flows, in %, by model and size. `benchmarks/accuracy.py sizes` writes them."""
    with RECORDED_ERRORS.open("rb") as file:
        return pd.read_csv(file)

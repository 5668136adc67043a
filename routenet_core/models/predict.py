"""One entry point for all models. Each is imported on first use, because torch takes seconds to load."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from routenet_core.arrays import Progress, no_progress
from routenet_core.errors import ScenarioError
from routenet_core.model_names import Model
from routenet_core.models.cards import SHIPPED
from routenet_core.models.result import Prediction
from routenet_core.parallel import Item, Outcome, in_parallel
from routenet_core.routing import Forwarding, route
from routenet_core.routing.passes import gather
from routenet_core.scenario import Scenario


def predict(
    scenario: Scenario | Forwarding,
    model: str = Model.queuenet,
    *,
    device: str | None = None,
    checkpoints: str | Path | None = None,
    tails: bool = True,
    seed: int = 0,
    duration_s: float | None = None,
    time_limit_s: float | None = None,
    progress: Progress = no_progress,
) -> Prediction:
    """Route the scenario, and predict every link's queue and every flow's delay.

    `device` (by default CUDA where present) and `checkpoints` (a folder that `routenet train` filled) are for the
    GNNs. `seed`, `duration_s` (network time) and `time_limit_s` (real time) are for the simulator. Without
    `tails`, the default model is faster and leaves out intervals, jitter and percentiles.
    """
    if model not in list(Model):
        raise ScenarioError(f"There is no model '{model}'. Choose one of {', '.join(Model)}.")
    forwarding = route(scenario) if isinstance(scenario, Scenario) else scenario
    _check_packets_fit(forwarding)
    if model == Model.formula:
        from routenet_core.models.formula import predict_formula

        return predict_formula(forwarding)
    if model == Model.simulator:
        from routenet_core.models.simulator.model import predict_simulator

        return predict_simulator(forwarding, seed, duration_s, time_limit_s, progress)

    from routenet_core.models.checkpoints import pick_device

    folder = Path(checkpoints or SHIPPED).resolve() / model
    if model == Model.paper:
        from routenet_core.models.paper.ensemble import load_members, predict_paper

        return predict_paper(forwarding, load_members(folder, pick_device(device)), progress)
    from routenet_core.models.queuenet.ensemble import load_ensemble, predict_queuenet

    return predict_queuenet(forwarding, load_ensemble(folder, pick_device(device)), tails)


def predict_many(
    scenarios: Sequence[Scenario],
    model: str = Model.queuenet,
    *,
    scheduler: str | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
    **options: Any,
) -> Iterator[Prediction]:
    """`predict` for each, in order, on all cores or on the Dask cluster at `scheduler`.

    The simulator's seed is `seed` plus the position, so a scenario that is repeated gives independent runs.
    """
    job = partial(_predict_seeded, model, options)
    return predictions_in_parallel(job, list(enumerate(scenarios, seed)), model, progress, scheduler)


def predictions_in_parallel(
    job: Callable[[Item], Outcome], items: Sequence[Item], model: str, progress: Progress, scheduler: str | None = None
) -> Iterator[Outcome]:
    if model in (Model.queuenet, Model.paper) and not scheduler:
        import_module("torch")  # its threads can be held back only once it is loaded
    return in_parallel(job, items, progress, scheduler)


def _predict_seeded(model: str, options: dict[str, Any], case: tuple[int, Scenario]) -> Prediction:
    seed, scenario = case
    return predict(scenario, model, seed=seed, **options)


def _check_packets_fit(forwarding: Forwarding) -> None:
    traffic, turns, queues = forwarding.traffic, forwarding.turns, forwarding.queues
    room_bits = np.where(forwarding.ports.counts_bits[queues.link], queues.buffer, np.inf)[turns.queue]
    largest_bits = np.array([max(mix.bits) for mix in traffic.mixes])
    for bits in np.unique(largest_bits[largest_bits > room_bits.min(initial=np.inf)]):
        too_small = room_bits < bits
        crossing = gather(forwarding.dag, too_small[:, None] * 1.0, np.ones(len(too_small)))[1][:, 0] > 0
        if (blocked := crossing & (largest_bits[traffic.mix] == bits)).any():
            flow = forwarding.scenario.flows["name"].iloc[blocked.argmax()]
            link = forwarding.scenario.links["name"].iloc[turns.link[too_small.argmax()]]
            raise ScenarioError(
                f"Flow '{flow}' sends packets of {bits / 8:g} B through a buffer that cannot hold one, "
                f"such as that of link '{link}'. Enlarge the buffer, or check its unit."
            )

"""One entry point for all models. Each is imported on first use, because torch takes seconds to load."""

from pathlib import Path

import numpy as np

from routenet_core.arrays import Progress, no_progress
from routenet_core.errors import ScenarioError
from routenet_core.model_names import Model
from routenet_core.models.result import Prediction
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

    from routenet_core.models.checkpoints import SHIPPED, pick_device

    folder = Path(checkpoints or SHIPPED).resolve() / model
    if model == Model.paper:
        from routenet_core.models.paper.ensemble import load_members, predict_paper

        return predict_paper(forwarding, load_members(folder, pick_device(device)), progress)
    from routenet_core.models.queuenet.ensemble import load_ensemble, predict_queuenet

    return predict_queuenet(forwarding, load_ensemble(folder, pick_device(device)), tails)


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

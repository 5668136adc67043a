"""Training the network that gives percentiles and intervals, on networks that the GNNs have not learned from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from routenet_core.arrays import Progress, ratio
from routenet_core.errors import CheckpointError
from routenet_core.models.checkpoints import pick_device
from routenet_core.models.formula import solve
from routenet_core.models.queuenet.ensemble import corrected_sums, load_members
from routenet_core.models.queuenet.graph import queue_graph
from routenet_core.models.queuenet.network import QueueNet
from routenet_core.models.queuenet.spread import SPREAD, SpreadNet, spread_features
from routenet_core.models.simulator.run import Counts, measured_flows
from routenet_core.models.simulator.settling import unsettled_queues
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import flow_turn_shares, takes_one_path
from routenet_core.training.generate import Dataset
from routenet_core.training.loop import Schedule
from routenet_core.training.members import Job, train_and_save
from routenet_core.training.noise import noise_of_delay, share_per_burst, slowness_of, variance_of_mean

FLOWS_PER_NETWORK = 400
FLOWS_PER_STEP = 1024
FEWEST_PACKETS = 200
LEARNING_RATE = 5e-3
NORMAL_90 = 1.645  # two-sided
CHECKED_EVERY = 5  # one network in so many is kept to score the result


def _rows(forwarding: Forwarding, counts: Counts, members: Sequence[QueueNet]) -> tuple[Tensor, Tensor]:
    """Features and labels of the flows that measured well. Times are relative to the predicted delay."""
    solution, measured = solve(forwarding), measured_flows(counts)
    sums = corrected_sums(solution, members)[1]
    blocks, deviation = spread_features(forwarding.traffic, sums)
    shares, delivered = flow_turn_shares(forwarding.dag), counts.flows["delivered"]
    one_path = takes_one_path(shares)
    with torch.no_grad():
        terms = members[0](queue_graph(solution).to(next(members[0].parameters()).device))
    slowness = terms["wait"].new_tensor(slowness_of(solution, counts.duration_s))
    drift, per_burst = (
        variance_of_mean(terms, slowness).cpu().numpy(),
        share_per_burst(forwarding.traffic, counts.duration_s),
    )
    noise = noise_of_delay(shares @ drift, deviation**2, sums["variance"], ratio(1, delivered), per_burst)
    times = [measured["delay_s"], noise, deviation, measured["p90_s"], measured["p99_s"]]
    weights = [one_path * np.minimum(delivered / enough, 1) for enough in (500, 5000)]
    labels = np.column_stack([*(ratio(time_s, sums["delay_s"], np.nan) for time_s in times), *weights])
    usable = (delivered >= FEWEST_PACKETS) & (measured["loss"] < 0.9) & np.isfinite(labels).all(axis=1)
    flows = np.flatnonzero(usable & (shares @ unsettled_queues(forwarding, counts)[forwarding.turns.queue] == 0))
    flows = flows[:: 1 + len(flows) // FLOWS_PER_NETWORK]
    return torch.cat(list(blocks))[flows], torch.tensor(labels[flows], dtype=torch.float32)


def _errors(network: SpreadNet, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
    p90_deviations, p99_deviations, width = network(features)
    delay, noise, deviation, p90, p99, p90_weight, p99_weight = labels.T
    # The label's own noise is no fault of the model's.
    half_width = (width**2 + (NORMAL_90 * noise) ** 2).sqrt()
    miss = delay.log().abs()
    return {
        "p90": ((1 + p90_deviations * deviation) / p90 - 1).abs().mul(p90_weight).sum() / p90_weight.sum().clamp(min=1),
        "p99": ((1 + p99_deviations * deviation) / p99 - 1).abs().mul(p99_weight).sum() / p99_weight.sum().clamp(min=1),
        # A quantile loss on the logarithm of the miss, whose minimum covers 90% of the labels.
        "interval": (0.1 * half_width.log() + ((miss + 1e-6) / half_width).log().relu()).mean(),
        "covered": (miss <= half_width).float().mean(),
    }


def train_spread(held_out: Sequence[tuple[Dataset, int]], job: Job, progress: Progress) -> None:
    if len(held_out) < 2:
        raise CheckpointError("Intervals are fitted on every tenth network. Generate at least 20.")
    device = pick_device(job.device)
    members = load_members(job.out, device)
    rows = [_rows(*dataset.read(number), members) for dataset, number in held_out]
    fitted = [row for position, row in enumerate(rows) if position % CHECKED_EVERY]
    features, labels = (torch.cat(part).to(device) for part in zip(*fitted, strict=True))
    checked = [torch.cat(part).to(device) for part in zip(*rows[::CHECKED_EVERY], strict=True)]
    if not len(features):
        raise CheckpointError("No flow sent enough packets to fit intervals on. Generate with a higher effort.")

    schedule = Schedule(job.steps, job.member_seed(SPREAD), LEARNING_RATE, weight_decay=0.01, batch=FLOWS_PER_STEP)
    torch.manual_seed(schedule.seed)
    network = SpreadNet(features=features.shape[1]).to(device)

    def step_loss(rng: np.random.Generator) -> Tensor:
        chosen = torch.from_numpy(rng.integers(len(features), size=schedule.batch)).to(device)
        errors = _errors(network, features[chosen], labels[chosen])
        return errors["p90"] + 0.5 * errors["p99"] + 0.5 * errors["interval"]

    def scores() -> dict[str, float]:
        errors = _errors(network, *checked)
        return {f"validation_{name}_percent": 100 * errors[name].item() for name in ("p90", "p99", "covered")}

    train_and_save(network, step_loss, scores, schedule, job, SPREAD, progress)

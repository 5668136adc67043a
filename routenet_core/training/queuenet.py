"""Training the members of the default ensemble, on waits and losses per turn and on delays per flow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from joblib import cpu_count
from torch import Tensor
from torch.nn import functional

from routenet_core.arrays import Progress
from routenet_core.errors import CheckpointError
from routenet_core.models.checkpoints import pick_device
from routenet_core.models.queuenet.graph import BASE, QueueGraph
from routenet_core.models.queuenet.network import MEMBERS as GNN_MEMBERS
from routenet_core.models.queuenet.network import QueueNet
from routenet_core.models.queuenet.spread import SPREAD
from routenet_core.models.routes import Traits, delay_variance, own_value
from routenet_core.parallel import in_parallel
from routenet_core.training.examples import Example, Pool, read_example
from routenet_core.training.generate import Dataset
from routenet_core.training.labelled import is_held_out
from routenet_core.training.loop import Schedule
from routenet_core.training.members import Job, train_and_save
from routenet_core.training.noise import noise_of_delay, variance_of_mean
from routenet_core.training.spread import train_spread

MEMBERS = (*GNN_MEMBERS, SPREAD)  # the spread network learns from the finished GNNs
SCORED_AT_ONCE = 64  # networks
FEWEST_FOR_PROCESSES = 500  # networks; fewer are read sooner than the processes start
LEARNING_RATE = 2.5e-3
WEIGHT_DECAY = 0.03
NOISE_WIDTHS = 4  # noise is skewed, so with fewer the median would be learned in place of the mean


@dataclass(frozen=True)
class Examples:
    training: list[Example]
    validation: list[Example]
    held_out: list[tuple[Dataset, int]]  # where those came from


def read_examples(folders: Sequence[Path], progress: Progress) -> Examples:
    sources = [(dataset, number) for dataset in map(Dataset.open, folders) for number in dataset.numbers()]
    if not sources:
        raise CheckpointError("The data holds no networks yet. Run `routenet generate`.")
    processes = cpu_count() if len(sources) >= FEWEST_FOR_PROCESSES else 1
    examples = Examples([], [], [source for source in sources if is_held_out(source[1])])
    for (_, number), example in zip(
        sources, in_parallel(read_example, sources, progress, None, processes), strict=True
    ):
        (examples.validation if is_held_out(number) else examples.training).append(example)
    return examples


def _robust(error: Tensor, noise: Tensor) -> Tensor:
    """Squared within a label's noise, so that noise averages out; absolute beyond it, as the score is."""
    return (_tamed(error, 1 + 5 * noise) ** 2 + noise**2).sqrt() - noise


def _loss_deviance(logit: Tensor, label: Tensor) -> Tensor:
    """Cross-entropy, scaled up for small losses so that they count too."""
    entropy = functional.binary_cross_entropy_with_logits(logit, label, reduction="none")
    return (entropy + label.xlogy(label) + (1 - label).xlogy(1 - label)) / (logit.detach().sigmoid() + 1e-3).sqrt()


def objectives(network: QueueNet, batch: QueueGraph) -> dict[str, Tensor]:
    """Each is a sum over the batch's networks of a mean over turns or flows."""
    terms = network(batch)
    weight, has_wait, wait, slowness, per_packet, loss, bit_loss = batch.turn_labels.T
    packet_s, seconds_per_bit = (batch.turn_base[:, BASE.index(name)] for name in ("packet_s", "seconds_per_bit"))
    # Errors are relative to the prediction, because a noisy label in the divisor would bias it low.
    hop_s = terms["wait"].detach() + packet_s
    wait_error, drift = (terms["wait"] - wait) / hop_s, variance_of_mean(terms, slowness)
    wait_noise = (drift + terms["variance"].detach() * per_packet).sqrt() / hop_s
    expected_error = ((terms["error"] / hop_s) ** 2 + wait_noise**2 + 1e-8).sqrt()

    per_history = terms.pop("wait_per_history")
    names = [name for name in terms if name.startswith(("wait", "hazard", "variance"))]
    values = torch.stack([*(terms[name] for name in names), seconds_per_bit, drift], dim=1)
    flow, turn = batch.route_index
    totals = values.new_zeros(len(batch.flow_labels), values.shape[1])
    totals.index_add_(0, flow, values.index_select(0, turn) * batch.route_share[:, None])
    sums = dict(zip([*names, "seconds_per_bit", "drift"], totals.T.contiguous(), strict=True))
    sums["wait_offset"] = sums["wait_offset"].index_add(
        0, flow, per_history.index_select(0, turn) * batch.route_history, alpha=-1
    )
    traits = Traits(*batch.flow_traits.T)
    flow_weight, one_path, queueing, transmission, per_packet, per_burst, variance, flow_loss = batch.flow_labels.T
    own_wait = own_value(sums, "wait", traits)
    delay = own_wait.detach() + transmission
    own_variance = delay_variance(sums, traits)
    flow_noise = noise_of_delay(sums["drift"], own_variance, sums["variance"], per_packet, per_burst).detach() / delay
    variance_noise = 0.03 + 6 * flow_noise * delay / own_variance.detach().sqrt().clamp(min=0.1 * delay)
    variance_error = (own_variance - variance) / (own_variance.detach() + (0.05 * delay) ** 2)
    hazard = own_value(sums, "hazard", traits).clamp(min=1e-12)

    return {
        "turn_wait": (weight * has_wait * _robust(wait_error, 0.005 + NOISE_WIDTHS * wait_noise)).sum(),
        "turn_loss": 0.15
        * (
            weight * (_loss_deviance(terms["loss_logit"], loss) + _loss_deviance(terms["bit_loss_logit"], bit_loss))
        ).sum(),
        "turn_error": 0.003
        * (
            weight
            * has_wait
            * (expected_error.log() + 2.5 * torch.log1p((wait_error.detach() / expected_error) ** 2 / 4))
        ).sum(),
        "flow_delay": (flow_weight * _robust((own_wait - queueing) / delay, 0.005 + NOISE_WIDTHS * flow_noise)).sum(),
        "flow_variance": 0.15 * (flow_weight * one_path * _robust(variance_error, variance_noise)).sum(),
        "flow_loss": 0.15 * (flow_weight * _loss_deviance(hazard + torch.log(-torch.expm1(-hazard)), flow_loss)).sum(),
    }


def _tamed(error: Tensor, cap: Tensor) -> Tensor:
    """A label can be a thousand times the prediction. This caps the error's value, and keeps its gradient."""
    return error + (error.clamp(-cap, cap) - error).detach()


def train_member(member: str, examples: Examples, job: Job, progress: Progress) -> None:
    if member == SPREAD:
        train_spread(examples.held_out, job, progress)
        return
    schedule = Schedule(job.steps, job.member_seed(member), LEARNING_RATE, WEIGHT_DECAY, muon=True, batch=job.batch)
    torch.manual_seed(schedule.seed)
    device = pick_device(job.device)
    pool = Pool(examples.training, device)
    network = QueueNet(
        queue_features=pool.values["x"].shape[1],
        turn_features=pool.values["turn_x"].shape[1],
        port_features=pool.values["port_x"].shape[1],
        buffer_features=pool.values["buffer_x"].shape[1],
    ).to(device)

    def step_loss(rng: np.random.Generator) -> Tensor:
        batch = pool.batch(rng.integers(pool.size, size=schedule.batch))
        return torch.stack(list(objectives(network, batch).values())).sum()

    def scores() -> dict[str, float]:
        if not examples.validation:
            return {}
        held_out = Pool(examples.validation, device)
        parts = np.array_split(np.arange(held_out.size), -(-held_out.size // SCORED_AT_ONCE))
        results = [objectives(network, held_out.batch(part)) for part in parts]
        return {
            f"validation_{name}": sum(result[name].item() for result in results) / held_out.size for name in results[0]
        }

    train_and_save(network, step_loss, scores, schedule, job, member, progress)

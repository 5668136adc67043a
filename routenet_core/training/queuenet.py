"""Training the members of the default ensemble, on waits and losses per turn and on delays per flow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch

from routenet_core.arrays import Progress, ratio
from routenet_core.errors import CheckpointError
from routenet_core.models.checkpoints import pick_device
from routenet_core.models.formula import solve
from routenet_core.models.queuenet.graph import BASE, QueueGraph, queue_graph
from routenet_core.models.queuenet.network import MEMBERS as GNN_MEMBERS
from routenet_core.models.queuenet.network import QueueNet
from routenet_core.models.queuenet.spread import SPREAD
from routenet_core.models.routes import Traits, delay_variance, own_value, traits_of
from routenet_core.models.simulator.run import WARM_UP_SHARE, Counts, measured_flows
from routenet_core.models.simulator.settling import unsettled_queues
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import flow_turn_shares, takes_one_path
from routenet_core.scenario.numeric import ON_OFF
from routenet_core.training.generate import Dataset
from routenet_core.training.labelled import is_held_out
from routenet_core.training.loop import Schedule
from routenet_core.training.members import Job, train_and_save
from routenet_core.training.spread import train_spread

MEMBERS = (*GNN_MEMBERS, SPREAD)  # the spread network learns from the finished GNNs
NETWORKS_PER_STEP = 16
LEARNING_RATE = 2.5e-3
WEIGHT_DECAY = 0.03
FLOWS_PER_NETWORK = 250
FEWEST_PACKETS = 30
NEARLY_CRITICAL = 0.04
NOISE_WIDTHS = 4  # noise is skewed, so with fewer the median would be learned in place of the mean


@dataclass(frozen=True)
class Examples:
    training: list[QueueGraph]
    validation: list[QueueGraph]
    held_out: list[tuple[Forwarding, Counts]]  # the same networks, whole


def queuenet_example(forwarding: Forwarding, counts: Counts) -> QueueGraph:
    """The graph with its labels. A label's weight is 0 where the run was too short to give one."""
    solution = solve(forwarding)
    graph = queue_graph(solution)
    graph.turn_base = graph.turn_base.float()
    graph.seconds_per_bit = torch.tensor(1 / forwarding.ports.capacity_bps[forwarding.turns.link]).float()
    turns, waits = counts.turns, counts.batch_waits
    queues = solution.queues[forwarding.turns.queue]
    # How much of the run a queue needs to work off, or build up, one second of backlog.
    slowness = 1 / (np.maximum(np.abs(1 - queues["load"] / queues["left"]), NEARLY_CRITICAL) * counts.duration_s)
    # A queue that settles quickly only seems to drift when it meets a large surge, and those runs must not be left out.
    unsettled = unsettled_queues(forwarding, counts)[forwarding.turns.queue]
    unsettled &= np.maximum(solution.wait_s, waits.mean / 3) * slowness > WARM_UP_SHARE / 5
    weight = np.sqrt(graph.turn_weight.numpy()) * ~unsettled * (turns["arrived"] >= FEWEST_PACKETS)
    weight /= max(weight.sum(), 1)
    graph.turn_labels = _columns(
        weight,
        (turns["served"] >= FEWEST_PACKETS) & np.isfinite(waits.standard_error),
        waits.mean,
        slowness,
        ratio(1, turns["served"], 1.0),
        ratio(turns["dropped"], turns["arrived"]),
        ratio(turns["dropped_bits"], turns["arrived_bits"]),
    )

    shares, measured = flow_turn_shares(forwarding.dag), measured_flows(counts)
    usable = (counts.flows["delivered"] >= FEWEST_PACKETS) & (shares @ unsettled == 0) & (measured["loss"] < 0.9)
    one_path = takes_one_path(shares)
    # The shares take no account of loss, which shifts the delivered packets between ECMP paths.
    usable &= np.isfinite(counts.batch_delays.standard_error) & (one_path | (measured["loss"] < 0.01))
    flows = np.argsort(-counts.flows["delivered"] * usable, kind="stable")[: min(usable.sum(), FLOWS_PER_NETWORK * 4)]
    flows = flows[:: -(-len(flows) // FLOWS_PER_NETWORK) or 1]
    routes = shares[flows].tocoo()
    graph.route_index = torch.tensor(np.stack([routes.row, routes.col]), dtype=torch.int64)
    graph.route_share = torch.tensor(routes.data, dtype=torch.float32)
    graph.flow_traits = _columns(*traits_of(forwarding.traffic))[flows]
    graph.flow_labels = _columns(
        np.full(len(usable), 1 / max(len(flows), 20)),
        one_path,
        measured["queueing_s"],
        measured["transmission_s"],
        ratio(1, counts.flows["delivered"]),
        ratio(forwarding.traffic.on_s + forwarding.traffic.off_s, counts.duration_s)
        * (forwarding.traffic.kind == ON_OFF),
        measured["jitter_s"] ** 2,
        measured["loss"],
    )[flows]
    return graph


def _columns(*columns: np.ndarray) -> Tensor:
    return torch.tensor(np.nan_to_num(np.column_stack(columns)), dtype=torch.float32)


def read_examples(folders: Sequence[Path], progress: Progress) -> Examples:
    numbers = [(dataset, number) for dataset in map(Dataset.open, folders) for number in dataset.numbers()]
    if not numbers:
        raise CheckpointError("The data holds no networks yet. Run `routenet generate`.")
    examples = Examples([], [], [])
    for position, (dataset, number) in enumerate(numbers):
        network = dataset.read(number)
        (examples.validation if is_held_out(number) else examples.training).append(queuenet_example(*network))
        if is_held_out(number):
            examples.held_out.append(network)
        progress((position + 1) / len(numbers))
    return examples


def _robust(error: Tensor, noise: Tensor) -> Tensor:
    """Squared within a label's noise, so that noise averages out; absolute beyond it, as the score is."""
    return (_tamed(error, 1 + 5 * noise) ** 2 + noise**2).sqrt() - noise


def _variance_of_mean(terms: dict[str, Tensor], slowness: Tensor) -> Tensor:
    """How far a turn's mean wait varies between runs, as in a Brownian queue (Whitt, 1989).

    A run's own standard error will not do: it is largest in the runs that met a rare surge, and would mute them.
    """
    wait, variance = terms["wait"].detach(), terms["variance"].detach()
    excursion = torch.maximum(variance.sqrt(), variance / wait.clamp(min=1e-30))
    return variance * (4 * excursion * slowness).clamp(max=1)


def _loss_deviance(logit: Tensor, label: Tensor) -> Tensor:
    """Cross-entropy, scaled up for small losses so that they count too."""
    entropy = functional.binary_cross_entropy_with_logits(logit, label, reduction="none")
    return (entropy + label.xlogy(label) + (1 - label).xlogy(1 - label)) / (logit.detach().sigmoid() + 1e-3).sqrt()


def objectives(network: QueueNet, batch: QueueGraph) -> dict[str, Tensor]:
    """Each is a sum over the batch's networks of a mean over turns or flows."""
    terms = network(batch)
    weight, has_wait, wait, slowness, per_packet, loss, bit_loss = batch.turn_labels.T
    packet_s = batch.turn_base[:, BASE.index("packet_s")]
    # Errors are relative to the prediction, because a noisy label in the divisor would bias it low.
    hop_s = terms["wait"].detach() + packet_s
    wait_error, drift = (terms["wait"] - wait) / hop_s, _variance_of_mean(terms, slowness)
    wait_noise = (drift + terms["variance"].detach() * per_packet).sqrt() / hop_s
    expected_error = ((terms["error"] / hop_s) ** 2 + wait_noise**2 + 1e-8).sqrt()

    names = [name for name in terms if name.startswith(("wait", "hazard", "variance"))]
    values = torch.stack([*(terms[name] for name in names), batch.seconds_per_bit, drift], dim=1)
    flow, turn = batch.route_index
    totals = values.new_zeros(len(batch.flow_labels), values.shape[1])
    totals.index_add_(0, flow, values.index_select(0, turn) * batch.route_share[:, None])
    sums = dict(zip([*names, "seconds_per_bit", "drift"], totals.T.contiguous(), strict=True))
    traits = Traits(*batch.flow_traits.T)
    flow_weight, one_path, queueing, transmission, per_packet, per_burst, variance, flow_loss = batch.flow_labels.T
    own_wait = own_value(sums, "wait", traits)
    delay = own_wait.detach() + transmission
    own_variance = delay_variance(sums, traits)
    flow_noise = (sums["drift"] + own_variance * per_packet + sums["variance"] * per_burst).detach().sqrt() / delay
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
    schedule = Schedule(job.steps, job.member_seed(member), LEARNING_RATE, WEIGHT_DECAY, muon=True)
    torch.manual_seed(schedule.seed)
    device, first = pick_device(job.device), examples.training[0]
    network = QueueNet(
        queue_features=first.x.shape[1],
        turn_features=first.turn_x.shape[1],
        port_features=first.port_x.shape[1],
        buffer_features=first.buffer_x.shape[1],
    ).to(device)

    def step_loss(rng: np.random.Generator) -> Tensor:
        chosen = [examples.training[index] for index in rng.integers(len(examples.training), size=NETWORKS_PER_STEP)]
        return torch.stack(list(objectives(network, Batch.from_data_list(chosen).to(device)).values())).sum()

    def scores() -> dict[str, float]:
        results = [objectives(network, graph.clone().to(device)) for graph in examples.validation]
        names = results[0] if results else ()
        return {f"validation_{name}": float(np.mean([result[name].item() for result in results])) for name in names}

    train_and_save(network, step_loss, scores, schedule, job, member, progress)

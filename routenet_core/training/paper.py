"""Training the paper's GNNs: Adam, one network a step, and MAPE on link occupancy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import HeteroData

from routenet_core.arrays import Progress
from routenet_core.errors import ScenarioError
from routenet_core.models.checkpoints import pick_device
from routenet_core.models.paper.graph import paper_graph
from routenet_core.models.paper.network import MEMBERS, PaperNet, PaperShape
from routenet_core.scenario.numeric import POISSON
from routenet_core.scenario.synthetic import PAPER_BUFFER_PACKETS
from routenet_core.training.generate import MANIFEST
from routenet_core.training.labelled import Labelled, is_held_out, labelled_networks
from routenet_core.training.loop import Schedule
from routenet_core.training.members import Job, train_and_save

LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Examples:
    training: list[HeteroData]
    validation: list[HeteroData]


def paper_example(network: Labelled, rescale: bool) -> HeteroData:
    ports, traffic = network.forwarding.ports, network.forwarding.traffic
    buffers = network.forwarding.queues.buffer
    if ports.counts_bits.any() or (buffers != PAPER_BUFFER_PACKETS).any() or (traffic.kind != POISSON).any():
        raise ScenarioError(
            f"{network.forwarding.scenario.name} is not Poisson traffic in 32-packet queues, which the paper's model "
            "learns from. Use the 2021 archives, or `routenet generate paper`."
        )
    graph = paper_graph(network.forwarding, rescale=rescale)
    graph["link"].y = torch.tensor(network.link_packets / PAPER_BUFFER_PACKETS).float()[graph["link"].row]
    graph["flow"].y = torch.tensor(network.flows["delay_s"].to_numpy()).float()[graph["flow"].row]
    return graph


def read_examples(folders: Sequence[Path], progress: Progress, *, rescale: bool = True) -> Examples:
    """Our own networks are rescaled as they will be in use. Archives never are, so that the paper can be repeated."""
    readers = [
        (read, rescale and (folder / MANIFEST).exists()) for folder in folders for read in labelled_networks(folder)
    ]
    examples = Examples([], [])
    for position, (read, rescaled) in enumerate(readers):
        (examples.validation if is_held_out(position) else examples.training).append(paper_example(read(), rescaled))
        progress((position + 1) / len(readers))
    return examples


def percentage_error(network: PaperNet, graph: HeteroData, *, bfloat16: bool = False) -> torch.Tensor:
    label = graph["flow" if network.shape.predicts_delay else "link"].y
    known = label > 0
    error = (network(graph, bfloat16=bfloat16) - label.nan_to_num()).abs() / label.where(known, torch.inf)
    return error.sum() / known.sum().clamp(min=1)


def train_member(
    member: str, examples: Examples, job: Job, progress: Progress, shape: PaperShape | None = None
) -> None:
    """`shape` is for experiments; a member of the ensemble has its own."""
    schedule = Schedule(job.steps, job.member_seed(member), LEARNING_RATE)
    torch.manual_seed(schedule.seed)
    device = pick_device(job.device)
    network = PaperNet(**asdict(shape or MEMBERS[member])).to(device)

    def step_loss(rng: np.random.Generator) -> torch.Tensor:
        graph = examples.training[rng.integers(len(examples.training))]
        return percentage_error(network, graph.to(device), bfloat16=job.bfloat16)

    def scores() -> dict[str, float]:
        errors = [percentage_error(network, graph.to(device)).item() for graph in examples.validation]
        return {"validation_mape_percent": 100 * float(np.mean(errors))} if errors else {}

    train_and_save(network, step_loss, scores, schedule, job, member, progress)

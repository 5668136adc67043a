"""Predicting with the paper's ensemble: the mean of the members' occupancies, turned into delays."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from routenet_core.arrays import Bools, Floats, Progress, no_progress, part_of, ratio, sum_by
from routenet_core.errors import ScenarioError
from routenet_core.models.checkpoints import load_network
from routenet_core.models.paper.graph import paper_graph
from routenet_core.models.paper.network import MEMBERS, PaperNet
from routenet_core.models.queueing import finite_queue
from routenet_core.models.result import Prediction, assemble
from routenet_core.models.routes import sum_along_routes, turn_figures
from routenet_core.models.streams import streams_of
from routenet_core.routing import Forwarding
from routenet_core.scenario.numeric import POISSON
from routenet_core.scenario.sizes import SizeMix
from routenet_core.scenario.synthetic import PAPER_BUFFER_PACKETS

_TRAINED_SIZES = SizeMix((300, 1700), (0.5, 0.5))
TRAINED_SIZE_SPREAD = _TRAINED_SIZES.moment(2) / _TRAINED_SIZES.moment(1) ** 2
FILLS_FROM_LOSS = 0.003  # from here on, a 32-packet buffer shortens the wait by a tenth or more


@lru_cache(maxsize=4)
def load_members(folder: Path, device: torch.device) -> list[PaperNet]:
    return [load_network(folder / f"{name}.safetensors", PaperNet, device) for name in MEMBERS]


def predict_paper(
    forwarding: Forwarding, members: Sequence[PaperNet], progress: Progress = no_progress, *, rescale: bool = True
) -> Prediction:
    streams, link = streams_of(forwarding), forwarding.turns.link
    capacity = forwarding.ports.capacity_bps

    def link_mean(per_bit: Floats) -> Floats:
        weights = streams.offered_bps
        return ratio(sum_by(link, weights * per_bit, len(capacity)), sum_by(link, weights, len(capacity)), 1.0)

    load = sum_by(link, streams.offered_bps, len(capacity)) / capacity
    packet_bits = 1 / link_mean(streams.packets_per_bit)
    size_spread = link_mean(streams.size_bits) / packet_bits
    room = forwarding.ports.buffer[:, 0] / np.where(forwarding.ports.counts_bits, packet_bits, 1)
    _refuse_what_it_cannot_know(forwarding, load, size_spread, room)

    # The paper's link delay is occupancy x 32 x packet size / capacity: one packet to send, and the rest to wait for.
    waiting = (_occupancy(forwarding, members, progress, rescale) * PAPER_BUFFER_PACKETS - 1).clip(0)
    waiting = np.minimum(waiting * _for_other_sizes(load, size_spread), np.minimum(room, PAPER_BUFFER_PACKETS) - 1)
    unknown = np.full(len(link), np.nan)
    turns = turn_figures(forwarding, streams, (waiting.clip(0) * packet_bits / capacity)[link], unknown, unknown)
    figures = sum_along_routes(forwarding, streams, turns, {})
    del figures["loss"]
    return assemble("paper", forwarding, turns, figures)


def _occupancy(forwarding: Forwarding, members: Sequence[PaperNet], progress: Progress, rescale: bool) -> Floats:
    occupancy = np.zeros(len(forwarding.ports.up))
    graph = paper_graph(forwarding, rescale=rescale)
    links = graph["link"].row.numpy()
    if len(links):
        graph = graph.to(next(members[0].parameters()).device)
        work = np.cumsum([0] + [member.shape.width**2 for member in members])
        for member, start, end in zip(members, work / work[-1], work[1:] / work[-1], strict=False):
            with torch.inference_mode():
                output = member(graph, part_of(progress, start, end))
            occupancy[links] += output.cpu().numpy() / len(members)
    return occupancy


def _for_other_sizes(load: Floats, size_spread: Floats) -> Floats:
    """How much longer the wait is with these packet sizes than with the training set's, by queueing theory."""
    waits = np.array(
        [
            [finite_queue(offered, spread / 2, PAPER_BUFFER_PACKETS - 1.0)[0] for spread in (own, TRAINED_SIZE_SPREAD)]
            for offered, own in zip(load, size_spread, strict=True)
        ]
    ).reshape(-1, 2)
    return ratio(waits[:, 0], waits[:, 1], 1.0)


def _refuse_what_it_cannot_know(forwarding: Forwarding, load: Floats, size_spread: Floats, room: Floats) -> None:
    def refuse(table: str, rows: Bools, cause: str) -> None:
        if rows.any():
            name = getattr(forwarding.scenario, table)["name"].iloc[rows.argmax()]
            raise ScenarioError(
                f"The paper's model cannot predict this network: {table[:-1]} '{name}' {cause}. "
                "Use the default model, queuenet."
            )

    refuse("links", np.diff(forwarding.queues.first_of_link) > 1, "has several queues, and it knows only FIFO")
    not_poisson = (forwarding.traffic.kind != POISSON) & forwarding.reachable
    refuse("flows", not_poisson, "sends in bursts or at a constant rate, and it knows only Poisson traffic")
    other_buffer = forwarding.ports.counts_bits | (room != PAPER_BUFFER_PACKETS)
    shallowest = np.clip(room, 1.001, PAPER_BUFFER_PACKETS) - 1
    spread = np.where(room < PAPER_BUFFER_PACKETS, size_spread, np.minimum(size_spread, TRAINED_SIZE_SPREAD))
    loss = np.array([finite_queue(*link)[1] for link in zip(load, spread / 2, shallowest, strict=True)])
    refuse(
        "links",
        other_buffer & (loss > FILLS_FROM_LOSS),
        "is so busy that its buffer matters, and it knows only buffers of 32 packets",
    )

"""What QueueNet learns from: a network's graph with the simulator's labels, and batches of those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from routenet_core.arrays import Floats, Ints, offsets, ratio
from routenet_core.models.formula import Solution, solve
from routenet_core.models.queuenet.graph import QueueGraph, queue_graph
from routenet_core.models.queuenet.history import history_totals
from routenet_core.models.routes import traits_of
from routenet_core.models.simulator.run import WARM_UP_SHARE, Counts, measured_flows
from routenet_core.models.simulator.settling import unsettled_queues
from routenet_core.routing.passes import flow_turn_shares, takes_one_path
from routenet_core.training.generate import Dataset
from routenet_core.training.noise import share_per_burst, slowness_of

FLOWS_PER_NETWORK = 250
FEWEST_PACKETS = 30

Example = dict[str, np.ndarray]  # a graph's attributes, with a row per item: an index is [items, 2]
# What the rows of each attribute are, by the first word of its name; and what the two ends of an index count.
ITEMS = {"x": "queue", "buffer": "queue", "turn": "turn", "port": "port", "route": "route", "flow": "flow"}
ENDS = {"turn_index": ("queue", "queue"), "port_index": ("queue", "queue"), "route_index": ("flow", "turn")}


class Labels(NamedTuple):
    """A label's weight, in the first column, is 0 where the run was too short to give one."""

    turns: Floats
    flows: Floats
    flow_rows: Ints  # the flows that are learned from


def read_example(source: tuple[Dataset, int]) -> Example:
    dataset, number = source
    forwarding, counts = dataset.read(number)
    solution = solve(forwarding)
    return example_of(solution, labels_of(solution, counts))


def example_of(solution: Solution, labels: Labels) -> Example:
    forwarding, graph = solution.forwarding, queue_graph(solution)
    routes = flow_turn_shares(forwarding.dag)[labels.flow_rows].tocoo()
    flows = np.arange(len(forwarding.flow_route))
    histories = np.reshape([history_totals(solution, (flows == flow) * 1.0) for flow in labels.flow_rows], routes.shape)
    return {name: (values.T if name in ENDS else values.float()).numpy() for name, values in graph} | {
        "turn_labels": labels.turns,
        "flow_labels": labels.flows,
        "flow_traits": _columns(*traits_of(forwarding.traffic))[labels.flow_rows],
        "route_index": np.column_stack(routes.coords).astype(np.int64),
        "route_share": routes.data.astype(np.float32),
        "route_history": histories[routes.coords].astype(np.float32),
    }


def labels_of(solution: Solution, counts: Counts) -> Labels:
    forwarding = solution.forwarding
    turns, waits = counts.turns, counts.batch_waits
    slowness = slowness_of(solution, counts.duration_s)
    # A queue that settles quickly only seems to drift when it meets a large surge, and those runs must not be left out.
    unsettled = unsettled_queues(forwarding, counts)[forwarding.turns.queue]
    unsettled &= np.maximum(solution.wait_s, waits.mean / 3) * slowness > WARM_UP_SHARE / 5
    weight = np.sqrt(solution.queue_share) * ~unsettled * (turns["arrived"] >= FEWEST_PACKETS)
    weight /= max(weight.sum(), 1)
    turn_labels = _columns(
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
    flow_labels = _columns(
        np.full(len(usable), 1 / max(len(flows), 20)),
        one_path,
        measured["queueing_s"],
        measured["transmission_s"],
        ratio(1, counts.flows["delivered"]),
        share_per_burst(forwarding.traffic, counts.duration_s),
        measured["jitter_s"] ** 2,
        measured["loss"],
    )[flows]
    return Labels(turn_labels, flow_labels, flows)


def _columns(*columns: np.ndarray) -> Floats:
    return np.nan_to_num(np.column_stack(columns)).astype(np.float32)


class Pool:
    """All examples, held on the device. Collating them for each step would take longer than a GPU needs for it."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        self.device, self.size = device, len(examples)
        one_name = {ITEMS[name.partition("_")[0]]: name for name in examples[0]}
        self.bounds = {item: offsets([len(example[name]) for example in examples]) for item, name in one_name.items()}
        self.values = {
            name: torch.from_numpy(np.concatenate([example[name] for example in examples])).to(device)
            for name in examples[0]
        }

    def batch(self, chosen: Ints) -> QueueGraph:
        """These examples as one graph."""
        rows, owner, first = {}, {}, {}
        for item, bounds in self.bounds.items():
            counts = bounds[chosen + 1] - bounds[chosen]
            layout = torch.from_numpy(np.stack([counts, offsets(counts)[:-1], bounds[chosen]])).to(self.device)
            owner[item], first[item] = torch.repeat_interleave(layout[0], output_size=int(counts.sum())), layout[1]
            rows[item] = torch.arange(counts.sum(), device=self.device) + (layout[2] - layout[1])[owner[item]]
        graph = QueueGraph()
        for name, values in self.values.items():
            item = ITEMS[name.partition("_")[0]]
            graph[name] = values.index_select(0, rows[item])
            if name in ENDS:
                graph[name] = torch.stack([first[end] for end in ENDS[name]])[:, owner[item]] + graph[name].T
        return graph

"""Seeded random networks in the paper's setting, and the parts that other generators share."""

import networkx as nx
import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, Ints
from routenet_core.scenario.sizes import size_text
from routenet_core.scenario.tables import default_names, with_reverse

PAPER_SIZES = size_text([300, 1700], [1, 1])
PAPER_BUFFER_PACKETS = 32


def random_circuits(nodes: int, circuits: int, rng: np.random.Generator, preference: float = 0.6) -> Ints:
    """A connected graph [circuits, 2]. Ends are drawn in proportion to degree ** `preference`, which makes hubs."""
    degree = np.zeros(nodes)
    graph = nx.empty_graph(nodes)

    def draw(among: int) -> int:
        weights = np.cumsum(np.maximum(degree[:among], 1) ** preference)
        return int(np.searchsorted(weights, rng.random() * weights[-1]))

    def connect(a: int, b: int) -> None:
        if a != b and not graph.has_edge(a, b):
            graph.add_edge(a, b)
            degree[[a, b]] += 1

    for node in range(1, nodes):
        connect(draw(node), node)
    while degree.sum() < 2 * min(circuits, nodes * (nodes - 1) // 2):
        stubs = np.flatnonzero(degree == 1)  # first, so that few nodes hang on one link
        connect(int(rng.choice(stubs)) if len(stubs) else draw(nodes), draw(nodes))
    return np.array(graph.edges, int).reshape(-1, 2)


def node_pairs(names: pd.Series, ends: Ints, joint: str) -> pd.DataFrame:
    pairs = pd.DataFrame({"source": names.array.take(ends[:, 0]), "target": names.array.take(ends[:, 1])})
    return pairs.assign(name=default_names(pairs, joint))


def two_way_links(names: pd.Series, circuits: Ints) -> pd.DataFrame:
    """With a capacity of 1, to be sized once the loads are known."""
    return with_reverse(node_pairs(names, circuits, "-").assign(capacity_bps=1.0)).reset_index(drop=True)


def full_mesh(nodes: int) -> Ints:
    return np.argwhere(~np.eye(nodes, dtype=bool))


def next_speed(needed_bps: Floats, speeds_bps: Floats) -> Floats:
    """The slowest of the sorted speeds that is enough, or else the fastest."""
    return speeds_bps[np.minimum(np.searchsorted(speeds_bps, needed_bps), len(speeds_bps) - 1)]


def busier_direction(loads_bps: Floats) -> Floats:
    """For links from `two_way_links`."""
    return np.repeat(loads_bps.reshape(-1, 2).max(axis=1), 2)


def gravity(mass: Floats, pairs: Ints, rng: np.random.Generator) -> Floats:
    """Relative rates in proportion to the product of the two ends' masses, give or take."""
    return mass[pairs].prod(axis=1) * rng.lognormal(0, 0.3, len(pairs))

"""The parts that recipes draw a network from: topologies, metrics, flows, packet sizes and capacities."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, Ints
from routenet_core.routing import route
from routenet_core.routing.passes import link_loads
from routenet_core.scenario import Scenario, synthetic
from routenet_core.scenario.sizes import size_text

Random = np.random.Generator
LADDERS: list[list[float]] = [[1, 2.5, 4], [1, 4], [1], [1, 1.5, 2.2, 3.3, 4.7, 6.8]]
DECADES = 10.0 ** np.arange(-2, 9)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def named_topology(circuits: Ints) -> tuple[pd.Series, pd.DataFrame]:
    names = pd.Series(np.arange(circuits.max() + 1).astype(str))
    return names, synthetic.two_way_links(names, circuits)


def any_topology(
    nodes: int, rng: Random, parallel: float = 0.0, most_circuits_per_node: float = 2.8
) -> tuple[pd.Series, pd.DataFrame]:
    shape = rng.random()
    if shape < 0.08 and nodes >= 4:
        side = int(nodes**0.5)
        circuits = np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, nodes // side)).edges)
    elif shape < 0.3 and nodes >= 4:
        circuits = np.array(
            nx.newman_watts_strogatz_graph(nodes, 2, rng.uniform(0, 0.5), int(rng.integers(2**31))).edges
        )
    else:
        circuits = synthetic.random_circuits(
            nodes, int(nodes * rng.uniform(1, most_circuits_per_node)), rng, rng.uniform(0, 1.3)
        )
    return named_topology(np.vstack([circuits, circuits[rng.random(len(circuits)) < parallel]]))


def untied_metrics(links: int, rng: Random) -> Floats:
    """No two paths tie. The wider the spread, the further routes stray from the fewest hops."""
    return rng.lognormal(0, rng.uniform(0.05, 0.7), links)


def any_sizes(rng: Random) -> str:
    shape = rng.random()
    if shape < 0.45:
        return "imix"
    if shape < 0.7:
        return size_text([round(log_uniform(rng, 512, 12_000))], [1])
    points = 2 if shape < 0.88 else 4
    return size_text(rng.integers(320, 12_001, points) // rng.choice([1, 1, 3], points), rng.dirichlet([2] * points))


def random_flows(
    names: pd.Series, links: pd.DataFrame, count: int, rng: Random, wandering: bool = False
) -> pd.DataFrame:
    source = rng.integers(len(names), size=count)
    ends = np.column_stack([source, (source + rng.integers(1, len(names), count)) % len(names)])
    flows = synthetic.node_pairs(names, ends, ">")
    if not wandering:
        return flows
    # Paths along a few random spanning trees are long, and flows share long stretches of them.
    graph = nx.from_pandas_edgelist(links, edge_attr="name")
    trees = []
    for _ in range(rng.choice([1, 3, 8])):
        shuffled = nx.Graph([list(graph.edges)[edge] for edge in rng.permutation(graph.number_of_edges())])
        walk = (
            nx.dfs_edges(shuffled)
            if rng.random() < 0.4
            else nx.minimum_spanning_edges(_with_random_weights(shuffled, rng), data=False)
        )
        trees.append(nx.Graph(list(walk)))
    stops = [nx.shortest_path(trees[rng.integers(len(trees))], *map(str, pair)) for pair in ends]
    return flows.assign(path=[[graph.edges[hop]["name"] for hop in pairwise(path)] for path in stops])


def on_long_paths(names: pd.Series, links: pd.DataFrame, flows: pd.DataFrame, hops: float, rng: Random) -> pd.DataFrame:
    """Each flow keeps its source and walks about `hops` links, to wherever that ends.

    Walks prefer some turns to others, by a margin that varies: flows may keep together for long or part at once.
    """
    onward: dict[str, list[tuple[str, str]]] = {name: [] for name in names}
    for name, source, target in zip(links["name"], links["source"], links["target"], strict=True):
        onward[source].append((name, target))
    margin = rng.uniform(0, 3)
    liking: dict[tuple[str, str], float] = defaultdict(lambda: margin * rng.normal())

    def walk(source: str, length: int) -> tuple[list[str], str]:
        path, nodes = [""], [source]
        while len(path) <= length and (choices := [hop for hop in onward[nodes[-1]] if hop[1] not in nodes]):
            link, node = max(choices, key=lambda hop: liking[path[-1], hop[0]] + rng.gumbel())
            path.append(link)
            nodes.append(node)
        return path[1:], nodes[-1]

    lengths = np.maximum(rng.normal(hops, hops * rng.uniform(0.1, 0.4), len(flows)).round(), 1).astype(int)
    # A walk can run into a dead end, so each flow has two tries.
    walks = [
        max(walk(source, length), walk(source, length), key=lambda tried: len(tried[0]))
        for source, length in zip(flows["source"], lengths, strict=True)
    ]
    return flows.assign(path=[path for path, _ in walks], target=[end for _, end in walks])


def _with_random_weights(graph: nx.Graph, rng: Random) -> nx.Graph:
    nx.set_edge_attributes(graph, {edge: rng.random() for edge in graph.edges}, "weight")
    return graph


def offered_loads(names: pd.Series, links: pd.DataFrame, flows: pd.DataFrame) -> Floats:
    return link_loads(route(Scenario({"name": names}, links, flows.drop(columns="traffic", errors="ignore"))))


def with_capacities(
    names: pd.Series,
    links: pd.DataFrame,
    flows: pd.DataFrame,
    peak_load: float,
    rng: Random,
    uniform: float = 0.0,
    spread: float = 0.2,
) -> pd.DataFrame:
    """Capacities from a ladder, so that neighbours are often equally fast. `uniform`: the odds of one speed."""
    load = offered_loads(names, links, flows)
    needed = (synthetic.busier_direction(load) if rng.random() < 0.5 else load) * rng.lognormal(0, spread, len(load))
    if rng.random() < uniform:
        needed = np.maximum(needed, np.quantile(needed, rng.uniform(0.7, 1)))
    ladder = np.outer(DECADES, LADDERS[rng.choice(4, p=[0.5, 0.2, 0.1, 0.2])])
    slowest = np.quantile(needed[load > 0], rng.uniform(0, 0.3))
    capacity = synthetic.next_speed(np.maximum(needed, slowest), ladder.ravel())
    busiest = np.quantile((load / capacity)[load > 0], 0.96)
    return links.assign(capacity_bps=capacity * busiest / peak_load)


def with_ports(names: pd.Series, links: pd.DataFrame, draw_port: Callable[[], dict[str, Any]]) -> pd.DataFrame:
    """All ports of a node are configured alike."""
    return links.join(pd.DataFrame([draw_port() for _ in names], names), on="source")

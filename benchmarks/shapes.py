"""Networks to time: the samples, and shapes that strain routing in other ways."""

import os
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import routenet_core as rn
from routenet_core.catalogue import synthetic_network
from routenet_core.scenario import synthetic

ROCKETFUEL = Path(os.environ.get("ROUTENET_DATA", "../shared/data")) / "formats/repetita/rf1239_real_hard.graph"


def _meshed(name: str, graph: nx.Graph) -> rn.Scenario:
    names = pd.Series([f"N{node}" for node in range(len(graph))])
    circuits = np.array(nx.convert_node_labels_to_integers(graph).edges)
    links = synthetic.two_way_links(names, circuits).assign(capacity_bps=1e10)
    return rn.with_traffic(rn.Scenario({"name": names}, links, name=name), "uniform", 0.9)


def _hub() -> rn.Scenario:
    graph = nx.cycle_graph(300)
    graph.add_edges_from((0, node) for node in np.random.default_rng(0).choice(range(2, 299), 198, replace=False))
    return _meshed("hub", graph)


def _pinned() -> rn.Scenario:
    base = rn.sample("synthetic-300")
    graph = nx.from_pandas_edgelist(base.links, edge_attr="name", create_using=nx.DiGraph)
    stops = dict(nx.all_pairs_shortest_path(graph))
    paths = [
        [graph.edges[hop]["name"] for hop in nx.utils.pairwise(stops[source][target])]
        for source, target in zip(base.flows["source"], base.flows["target"], strict=True)
    ]
    return rn.Scenario(base.nodes, base.links, base.flows.assign(path=paths), name="pinned")


def _classes() -> rn.Scenario:
    base = rn.sample("synthetic-300")
    flows = base.flows.assign(traffic_class=np.random.default_rng(0).integers(3, size=len(base.flows)))
    return rn.Scenario(base.nodes, base.links.assign(scheduler="priority"), flows, name="classes")


SHAPES: dict[str, Callable[[], rn.Scenario]] = {
    "sparse-3000": lambda: synthetic_network(3000, np.random.default_rng(0), 900_000),
    "classes": _classes,
    "grid": lambda: _meshed("grid", nx.grid_2d_graph(17, 18)),
    "ring": lambda: _meshed("ring", nx.cycle_graph(300)),
    "hub": _hub,
    "pinned": _pinned,
} | ({"rf1239": lambda: rn.load(ROCKETFUEL)} if ROCKETFUEL.exists() else {})
SIZES = ["synthetic-50", "synthetic-300", "synthetic-1000", "sparse-3000"]


def network(name: str) -> rn.Scenario:
    return SHAPES[name]() if name in SHAPES else rn.sample(name)

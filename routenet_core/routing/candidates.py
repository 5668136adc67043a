"""Paths that a flow could be pinned to."""

from collections.abc import Sequence
from itertools import islice, pairwise

import networkx as nx
import pandas as pd

from routenet_core.errors import ScenarioError
from routenet_core.scenario import Scenario


def _link_graph(scenario: Scenario, lengths: pd.Series | None = None) -> nx.DiGraph:
    """Each link that is up is a node between its two ends, so that parallel links make different paths."""
    graph = nx.DiGraph()
    graph.add_nodes_from(scenario.nodes["name"])
    links = (scenario.links if lengths is None else scenario.links.assign(metric=lengths)).query("up")
    for name, source, target, metric in zip(
        *(links[key] for key in ("name", "source", "target", "metric")), strict=True
    ):
        graph.add_weighted_edges_from([(source, (name, source), metric), ((name, source), target, 0)])
    return graph


def _link_names(path: list) -> list[str]:
    return [link[0] for link in path[1::2]]


def shortest_paths(
    scenario: Scenario, source: str, target: str, count: int, lengths: pd.Series | None = None
) -> list[list[str]]:
    """Up to `count` loop-free paths as link names, from the shortest up: by metric, or by `lengths`."""
    paths = nx.shortest_simple_paths(_link_graph(scenario, lengths), source, target, "weight")
    try:
        return [_link_names(path) for path in islice(paths, count)]
    except nx.NetworkXNoPath:
        return []


def path_through(scenario: Scenario, stops: Sequence[str]) -> list[str]:
    """A shortest path from each stop to the next, as link names."""
    graph, names = _link_graph(scenario), []
    for here, there in pairwise(stops):
        try:
            names += _link_names(nx.shortest_path(graph, here, there, "weight"))
        except nx.NetworkXNoPath:
            raise ScenarioError(f"No route leads from '{here}' to '{there}'. Choose other nodes.") from None
    return names

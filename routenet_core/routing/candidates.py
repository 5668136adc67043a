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
    """As link names: the link between two stops that are neighbours, or else a shortest path that repeats no node."""
    graph, names, taken = _link_graph(scenario), [], set(stops)
    for here, there in pairwise(stops):
        direct = graph.subgraph([here, there, *graph[here]])
        onward = direct if nx.has_path(direct, here, there) else nx.restricted_view(graph, taken - {here, there}, [])
        try:
            leg = nx.shortest_path(onward, here, there, "weight")
        except nx.NetworkXNoPath:
            raise ScenarioError(
                f"No route leads from '{here}' to '{there}' without passing a node twice. Choose other nodes."
            ) from None
        names += _link_names(leg)
        taken.update(leg)
    return names

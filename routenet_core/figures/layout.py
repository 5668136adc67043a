"""Where nodes are drawn."""

import networkx as nx
import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, positions


def node_positions(nodes: pd.DataFrame, links: pd.DataFrame) -> Floats:
    """[nodes, 2]: geographic where there are coordinates, and near their neighbours where there are none.

    Failed links count like the others, so that the picture stays still when one fails.
    """
    points = nodes[["x", "y"]].to_numpy(copy=True)
    longitude, latitude = nodes[["longitude", "latitude"]].to_numpy().T
    located = ~np.isnan(longitude + latitude)
    if located.any() and located.sum() >= (~np.isnan(points).any(axis=1)).sum():
        points = _projected(longitude, latitude, located)
    known = ~np.isnan(points).any(axis=1)
    if known.all():
        return points
    graph = nx.empty_graph(len(nodes))
    graph.add_edges_from(
        zip(*(positions(links[end], nodes["name"]).tolist() for end in ("source", "target")), strict=True)
    )
    if known.sum() < 2:
        return _force_layout(graph)
    return _near_neighbours(graph, points, known)


def _projected(longitude: Floats, latitude: Floats, located: np.ndarray) -> Floats:
    """Equirectangular, true to scale at the network's own latitude, and cut at the widest gap between its nodes."""
    around = np.sort(longitude[located] % 360)
    west = around[(np.diff(around, append=around[0] + 360).argmax() + 1) % len(around)]
    squeeze = max(np.cos(np.radians(np.median(latitude[located]))), 0.2)
    return np.column_stack([(longitude % 360 - west) % 360 * squeeze, latitude])


def _force_layout(graph: nx.Graph) -> Floats:
    iterations = int(np.clip(1e7 / len(graph) ** 2, 3, 100))
    return np.array(list(nx.spring_layout(graph, seed=0, iterations=iterations, method="force").values()))


def _near_neighbours(graph: nx.Graph, points: Floats, known: np.ndarray) -> Floats:
    size = float(np.ptp(points[known], axis=0).max()) or 1.0
    nudge = np.random.default_rng(0).normal(0, size / 50, points.shape)
    corner = points[known].min(axis=0)
    layers = list(nx.bfs_layers(graph, np.flatnonzero(known).tolist()))
    for layer in layers[1:]:
        for node in layer:
            points[node] = np.nanmean(points[list(graph[node])], axis=0) + nudge[node]
    apart = np.isnan(points).any(axis=1)
    points[apart] = corner + 2 * nudge[apart]
    return points

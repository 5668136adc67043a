"""Where nodes are drawn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph, csr_array
from scipy.spatial.distance import cdist

from routenet_core.arrays import Floats, positions, ratio
from routenet_core.scenario import Scenario

BLANK_VIEW = np.array([[0.0, 0.0], [12.0, 8.0]])
PIVOTS = 50
MARGIN = 0.04


@dataclass(frozen=True)
class Projection:
    """Equirectangular, true to scale at the network's own latitude, and cut in the widest gap between its nodes."""

    cut: float
    squeeze: float

    @classmethod
    def around(cls, longitude: Floats, latitude: Floats) -> "Projection":
        eastwards = np.sort(longitude % 360)
        gaps = np.diff(eastwards, append=eastwards[0] + 360)
        return cls(eastwards[gaps.argmax()] + gaps.max() / 2, max(np.cos(np.radians(np.median(latitude))), 0.2))


@dataclass(frozen=True)
class Layout:
    """Made once for a base scenario, so that the picture stays still through every edit."""

    projection: Projection | None
    names: pd.Series
    base_points: Floats

    @classmethod
    def of(cls, base: Scenario) -> "Layout":
        nodes = base.nodes
        located = nodes[["longitude", "latitude"]].dropna().to_numpy()
        geographic = len(located) and len(located) >= len(nodes[["x", "y"]].dropna())
        projection = Projection.around(*located.T) if geographic else None
        points = _own_points(nodes, projection)
        if len(nodes) > 1 and np.isfinite(points[:, 0]).sum() < 2:
            return cls(None, nodes["name"], _by_stress(_adjacency(base)))
        return cls(projection, nodes["name"], _near_neighbours(base, points))

    def points(self, scenario: Scenario) -> Floats:
        """[nodes, 2]: a node's own coordinates, or else its place in the base, or else near its neighbours."""
        nodes = scenario.nodes
        earlier = np.vstack([self.base_points, [np.nan, np.nan]])[positions(nodes["name"], self.names)]
        own = _own_points(nodes, self.projection)
        return _near_neighbours(scenario, np.where(np.isnan(own), earlier, own))

    def view(self, points: Floats) -> Floats:
        """The corners of the first view: around the base, and around any node that has since been put outside."""
        frame = self.base_points if len(self.base_points) > 1 else np.vstack([BLANK_VIEW, self.base_points])
        margin = MARGIN * (np.ptp(frame, axis=0).max() or 1)
        corners = np.vstack([frame - margin, frame + margin, points])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def place(self, x: float, y: float) -> dict[str, float]:
        """The columns that put a node at this point of the map."""
        if not self.projection:
            return {"x": round(x, 6), "y": round(y, 6)}
        longitude = (x / self.projection.squeeze + self.projection.cut + 180) % 360 - 180
        return {"latitude": round(min(max(y, -90), 90), 6), "longitude": round(longitude, 6)}

    def fixed(self, scenario: Scenario) -> Scenario:
        """With the places that were worked out for it written down, since coordinates for a few nodes mean nothing."""
        nodes, points = scenario.nodes, self.points(scenario)
        loose = np.isnan(_own_points(nodes, None)[:, 0])
        if self.projection or not loose.any():
            return scenario
        return scenario.move_nodes(
            {name: self.place(*point) for name, point in zip(nodes["name"][loose], points[loose].tolist(), strict=True)}
        )


def _own_points(nodes: pd.DataFrame, projection: Projection | None) -> Floats:
    points = nodes[["longitude", "latitude"] if projection else ["x", "y"]].to_numpy(copy=True)
    if projection:
        points[:, 0] = (points[:, 0] - projection.cut) % 360 * projection.squeeze
    return np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)


def _adjacency(scenario: Scenario) -> csr_array:
    """Failed links count like the others."""
    names = scenario.nodes["name"]
    ends = tuple(positions(scenario.links[end], names) for end in ("source", "target"))
    joined = coo_array((np.ones(len(ends[0])), ends), (len(names), len(names)))
    return ((joined + joined.T) > 0).astype(float).tocsr()


def _by_stress(adjacency: csr_array) -> Floats:
    """Distances on the page follow hop counts: stress majorisation (Gansner, Koren and North, 2004), from pivot MDS."""
    hops = csgraph.shortest_path(adjacency, unweighted=True).astype(np.float32)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    squares = hops[:, :: 1 + len(hops) // PIVOTS] ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    points = np.linalg.svd(centred, full_matrices=False)[0][:, :2] * hops.mean() * np.sqrt(len(hops)) / 2
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)  # twins would never part
    weight = ratio(1, hops**2).astype(np.float32)
    pull, total = weight * hops, weight.sum(axis=1, keepdims=True)
    for _ in range(int(np.clip(3e7 / hops.size, 4, 150))):
        push = pull / (cdist(points, points).astype(np.float32) + 1e-9)
        points = ((weight - push) @ points + push.sum(axis=1, keepdims=True) * points) / total
    return points.astype(float) * [1.25, 1]  # screens are wider than high


def _near_neighbours(scenario: Scenario, points: Floats) -> Floats:
    known = ~np.isnan(points[:, 0])
    if known.all():
        return points
    frame = points[known] if known.any() else BLANK_VIEW
    nudge = np.random.default_rng(0).normal(0, (np.ptp(frame, axis=0).max() or 10) / 30, points.shape)
    adjacency = _adjacency(scenario)
    while (reached := ~known & ((neighbours := adjacency @ known) > 0)).any():
        points[reached] = (adjacency @ np.nan_to_num(points))[reached] / neighbours[reached, None] + nudge[reached]
        known |= reached
    points[~known] = frame.mean(axis=0) + 4 * nudge[~known]
    return points

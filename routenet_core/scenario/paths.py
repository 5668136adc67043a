"""Pinned paths: from the names that users write to rows of the links table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, Ints, positions, ragged
from routenet_core.errors import ScenarioError
from routenet_core.kernels import kernel


class PinnedPaths(NamedTuple):
    flow: Ints  # [pinned] row in the flows table
    first_hop: Ints  # [pinned + 1]
    hop_link: Ints  # [hops] row in the links table, or -1 from where the path breaks
    connected: Bools  # [pinned] it leads from the flow's source to its target


def resolve_paths(flows: pd.DataFrame, links: pd.DataFrame) -> PinnedPaths:
    """A circuit's name stands for two rows; walking from the flow's source tells which is meant."""
    first, names = ragged(flows["path"])
    pinned = np.flatnonzero(np.diff(first))
    first_hop = np.append(first[pinned], first[-1])
    if not len(pinned):
        return PinnedPaths(pinned, first_hop, np.empty(0, np.int32), np.empty(0, bool))
    nodes = pd.concat([links["source"], links["target"]])
    last_of_circuit = np.full(len(links), -1)
    np.maximum.at(last_of_circuit, positions(links["name"], links["name"]), np.arange(len(links)))
    hop_link, end = _walk(
        first_hop,
        positions(names, links["name"]).copy(),
        positions(flows["source"], nodes)[pinned],
        last_of_circuit,
        positions(links["source"], nodes).copy(),
        positions(links["target"], nodes).copy(),
    )
    return PinnedPaths(pinned, first_hop, hop_link, (end >= 0) & (end == positions(flows["target"], nodes)[pinned]))


@kernel
def _walk(first_hop: Ints, circuit: Ints, start: Ints, last_of: Ints, source: Ints, target: Ints) -> tuple[Ints, Ints]:
    hop_link = np.full(len(circuit), -1, np.int32)
    end = start.copy()
    for path in range(len(start)):
        for hop in range(first_hop[path], first_hop[path + 1]):
            link = circuit[hop]
            if link >= 0 and source[link] != end[path]:
                link = last_of[link]
            if link < 0 or source[link] != end[path]:
                end[path] = -1
                break
            hop_link[hop] = link
            end[path] = target[link]
    return hop_link, end


class PathReader:
    """Turns a path written as nodes, links or both into link names."""

    def __init__(self, nodes: pd.DataFrame, links: pd.DataFrame) -> None:
        self._nodes = set(nodes["name"])
        self._links = set(links["name"])
        self._between: dict[tuple[str, str], list[str]] = {}
        for name, source, target in zip(links["name"], links["source"], links["target"], strict=True):
            self._between.setdefault((source, target), []).append(name)

    def knows(self, name: str) -> bool:
        return name in self._nodes or name in self._links

    def link_names(self, path: Sequence[str], source: str, target: str) -> list[str]:
        all_links = self._links.issuperset(path)
        as_nodes = self._nodes.issuperset(path) and (not all_links or (path[0], path[-1]) == (source, target))
        if not as_nodes:
            if unknown := [name for name in path if not self.knows(name)]:
                raise ScenarioError(f"'{unknown[0]}' is neither a node nor a link. Correct the name.")
            if not all_links:
                raise ScenarioError("the path mixes nodes and links. List either its nodes or its links.")
            return list(path)
        # The ends are known from the flow, so they may be left out.
        stops = [source] * (path[0] != source) + list(path) + [target] * (path[-1] != target)
        return [self._only_link(here, there) for here, there in pairwise(stops)]

    def _only_link(self, here: str, there: str) -> str:
        names = self._between.get((here, there), [])
        if not names:
            raise ScenarioError(
                f"the path is not connected: no link leads from '{here}' to '{there}'. List every hop, in order."
            )
        if len(names) > 1:
            raise ScenarioError(
                f"'{here}' and '{there}' are joined by {', '.join(names)}. Write the path as link names to pick one."
            )
        return names[0]

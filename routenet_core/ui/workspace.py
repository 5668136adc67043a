"""One browser's work: the open network, its edits, what is selected, and the predictions made so far."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import streamlit as st

import routenet_core as rn
from routenet_core.arrays import Floats, Progress
from routenet_core.figures.layout import node_positions
from routenet_core.model_names import Model

FIRST_SAMPLE = "surfnet"
SIMULATOR_TIME_LIMIT_S = 10.0


class Selection(NamedTuple):
    """By name, so that it outlives edits."""

    kind: str  # "link", "node" or "flow"
    name: str
    source: str | None = None  # which direction of a link


@dataclass
class Workspace:
    base: rn.Scenario
    current: rn.Scenario
    model: str = Model.queuenet
    selection: Selection | None = None
    problem: str = ""  # why the last action changed nothing
    opened: int = 0  # counts networks opened
    revision: int = 0  # counts changes, so that widgets can start afresh after one
    _results: list[rn.Prediction] = field(default_factory=list)
    _points: tuple[rn.Scenario, Floats] | None = None

    def open(self, base: rn.Scenario, current: rn.Scenario | None = None) -> None:
        self.base, self.current = base, current or base
        self.selection, self._results, self._points = None, [], None
        self.opened += 1
        self.revision += 1

    def attempt(self, change: Callable[[rn.Scenario], rn.Scenario]) -> None:
        try:
            self.current = change(self.current)
        except rn.ScenarioError as error:
            self.problem = str(error)
        self.revision += 1

    def undo(self) -> None:
        self.attempt(lambda current: self.base.apply(*current.edits[:-1]) if current.edits[1:] else self.base)

    def reset(self) -> None:
        self.attempt(lambda _: self.base)

    @property
    def traffic_factor(self) -> float:
        return math.prod(edit.arguments["factor"] for edit in self.current.edits if edit.action == "scale_traffic")

    def set_traffic_factor(self, factor: float) -> None:
        """Moving the slider twice in a row is one edit."""
        if self.current.edits and self.current.edits[-1].action == "scale_traffic":
            self.undo()
        if not math.isclose(factor, self.traffic_factor):
            self.attempt(lambda current: current.scale_traffic(factor / self.traffic_factor))

    def predict(self, scenario: rn.Scenario, progress: Progress) -> rn.Prediction:
        self._results = [
            result
            for result in self._results
            if result.model == self.model and any(result.scenario is kept for kept in (self.base, self.current))
        ]
        for result in self._results:
            if result.scenario is scenario:
                return result
        self._results.append(rn.predict(scenario, self.model, time_limit_s=SIMULATOR_TIME_LIMIT_S, progress=progress))
        return self._results[-1]

    def points(self) -> Floats:
        """Laid out again only when nodes change, so that the map stays still."""
        nodes = self.current.nodes
        if not self._points or not self._points[0].nodes.drop(columns="up").equals(nodes.drop(columns="up")):
            self._points = self.current, node_positions(nodes, self.current.links)
        return self._points[1]

    def selected_row(self) -> int | None:
        if not self.selection:
            return None
        table = getattr(self.current, f"{self.selection.kind}s")
        rows = table["name"] == self.selection.name
        if self.selection.source:
            rows &= table["source"] == self.selection.source
        return int(rows.argmax()) if rows.any() else None

    def select(self, kind: str, row: int) -> None:
        chosen = getattr(self.current, f"{kind}s").iloc[row]
        self.selection = Selection(kind, chosen["name"], chosen["source"] if kind == "link" else None)


def workspace() -> Workspace:
    if "workspace" not in st.session_state:
        first = rn.sample(FIRST_SAMPLE)
        st.session_state["workspace"] = Workspace(first, first)
    return st.session_state["workspace"]

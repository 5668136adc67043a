"""One browser's work: the open network, its edits, what is selected, and the predictions made so far."""

import math
from collections import deque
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
UNDO_STEPS = 50


class Selection(NamedTuple):
    """By name, so that it outlives edits."""

    kind: str  # "link", "node" or "flow"
    name: str
    source: str | None = None  # which direction of a link


@dataclass
class Workspace:
    current: rn.Scenario
    model: str = Model.queuenet
    selection: Selection | None = None
    problem: str = ""  # why the last action changed nothing
    opened: int = 0  # tells apart the networks that have been open
    revision: int = 0  # counts changes, so that widgets can start afresh after one
    _results: dict[str, rn.Prediction] = field(default_factory=dict)
    _earlier: deque[tuple[rn.Scenario, int]] = field(default_factory=lambda: deque(maxlen=UNDO_STEPS))
    _points: tuple[rn.Scenario, Floats] | None = None

    @property
    def base(self) -> rn.Scenario:
        return self.current.base

    def open(self, scenario: rn.Scenario) -> None:
        self.attempt(lambda _: scenario)
        self._switch_network(self.revision)

    def attempt(self, change: Callable[[rn.Scenario], rn.Scenario]) -> None:
        self.revision += 1
        try:
            changed = change(self.current)
        except rn.ScenarioError as error:
            self.problem = str(error)
        else:
            self._earlier.append((self.current, self.opened))
            self.current = changed

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier or self.current.edits)

    def undo(self) -> None:
        """The last action, be it an edit, a reset or opening another network; but first the edits a plan came with."""
        self.revision += 1
        if self._earlier and not (self._earlier[-1][1] != self.opened and self.current.edits):
            self.current, opened = self._earlier.pop()
            self._switch_network(opened)
        else:
            self.current = self.base.apply(*self.current.edits[:-1])

    def reset(self) -> None:
        self.attempt(lambda current: current.base)

    def _switch_network(self, opened: int) -> None:
        if opened != self.opened:
            self.opened, self.selection, self._results, self._points = opened, None, {}, None

    @property
    def traffic_factor(self) -> float:
        return _traffic_factor(self.current)

    def set_traffic_factor(self, factor: float) -> None:
        def scaled(current: rn.Scenario) -> rn.Scenario:
            if current.edits and current.edits[-1].action == "scale_traffic":  # moving the slider twice is one edit
                current = current.base.apply(*current.edits[:-1])
            so_far = _traffic_factor(current) or factor
            return current if math.isclose(factor, so_far) else current.scale_traffic(factor / so_far)

        self.attempt(scaled)

    def predict(self, scenario: rn.Scenario, progress: Progress) -> rn.Prediction:
        """Of the base or of the current scenario; only those two are remembered."""
        if not (result := self.known_result(scenario)):
            result = rn.predict(scenario, self.model, time_limit_s=SIMULATOR_TIME_LIMIT_S, progress=progress)
            self._results["edited" if scenario.edits else "base"] = result
        return result

    def known_result(self, scenario: rn.Scenario) -> rn.Prediction | None:
        results = self._results.values()
        return next((r for r in results if r.model == self.model and r.scenario.edits == scenario.edits), None)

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


def _traffic_factor(scenario: rn.Scenario) -> float:
    return math.prod(edit.arguments["factor"] for edit in scenario.edits if edit.action == "scale_traffic")


def workspace() -> Workspace:
    if "workspace" not in st.session_state:
        st.session_state["workspace"] = Workspace(rn.sample(FIRST_SAMPLE))
    return st.session_state["workspace"]

"""One browser tab's work: the open network, its edits, what is selected, and what has been worked out so far."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import routenet_core as rn
from routenet_core.arrays import Progress, no_progress
from routenet_core.figures.layout import Layout
from routenet_core.model_names import Model
from routenet_core.ui.background import Job
from routenet_core.ui.drafts import Draft, Shelf, new_id

FIRST_SAMPLE = "surfnet"
SIMULATOR_TIME_LIMIT_S = 10.0
UNDO_STEPS = 50
KEPT_RESULTS = 4
KEPT_RESULT_FLOWS = 1_000_000  # beyond this, only the baseline's and the latest are kept
Change = Callable[[rn.Scenario], rn.Scenario]


class Selection(NamedTuple):
    """By name, so that it outlives edits."""

    kind: str  # "link", "node" or "flow"
    name: str
    source: str | None = None  # which direction of a link


@dataclass(eq=False)
class Network:
    """What stays the same from the opening of a network through all its edits."""

    base: rn.Scenario
    draft: Draft = field(default_factory=Draft)
    key: str = field(default_factory=new_id)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.base)


class Step(NamedTuple):
    scenario: rn.Scenario
    network: Network


class Workspace:
    def __init__(self, shelf: Shelf, draft_id: str | None = None) -> None:
        """With that draft if the shelf has it, or else the latest, or else a sample."""
        self.shelf = shelf
        self.model: str = Model.queuenet
        self.selection: Selection | None = None
        self.stops: list[str] = []  # the nodes that a new route for the selected flow passes
        self.problem = ""  # why the last action changed nothing
        self.next_page = ""  # where the last action leads
        self.revision = 0  # counts changes, so that widgets can start afresh after one
        self.jobs: dict[str, Job] = {}
        self._results: list[rn.Prediction] = []
        self._earlier: deque[Step] = deque(maxlen=UNDO_STEPS)
        self._later: list[Step] = []
        wanted = draft_id if shelf.has(draft_id) else next(iter(shelf.newest_first()), None)
        if not (step := self._restored(wanted) if wanted else None):
            step = Step(first := rn.sample(FIRST_SAMPLE), Network(first))
        self.current, self.network = step

    @property
    def base(self) -> rn.Scenario:
        return self.current.base

    @property
    def state(self) -> tuple[object, ...]:
        """Equal whenever predictions are."""
        return self.network.key, self.current.edits, self.model

    @property
    def planning_model(self) -> str:
        """For questions that take many predictions, which the two slow models would need hours for."""
        return self.model if self.model == Model.formula else Model.queuenet

    def open(self, scenario: rn.Scenario) -> None:
        self._advance(Step(scenario, Network(scenario.base)))

    def open_draft(self, draft_id: str) -> None:
        if step := self._restored(draft_id):
            self._advance(step)

    def attempt(self, change: Change) -> None:
        self.succeeds(change)

    def succeeds(self, change: Change) -> bool:
        """Makes the change, or else says in `problem` why not."""
        try:
            changed = change(self.current)
        except rn.ScenarioError as error:
            self.problem = str(error)
            self.revision += 1
            return False
        self._advance(Step(changed, self.network))
        return True

    def try_as_what_if(self, name: str, change: Change) -> None:
        """Under a name of its own, so that it replaces no other what-if."""

        def named(current: rn.Scenario) -> rn.Scenario:
            changed = change(current)
            titles = (name, *(f"{name} ({number})" for number in range(2, len(current.what_ifs) + 2)))
            return changed.keep_as(next(t for t in titles if current.what_ifs.get(t, changed.edits) == changed.edits))

        if self.succeeds(named):
            self.next_page = "Network"

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier or self.current.edits)

    @property
    def can_redo(self) -> bool:
        return bool(self._later)

    def undo(self) -> None:
        """The last action, be it an edit, a reset or opening another network; but first the edits a plan came with."""
        if not self.can_undo:
            return
        self._later.append(Step(self.current, self.network))
        if self._earlier and not (self._earlier[-1].network is not self.network and self.current.edits):
            self._go_to(self._earlier.pop())
        else:
            self._go_to(Step(self.base.apply(*self.current.edits[:-1]), self.network))

    def redo(self) -> None:
        if self._later:
            self._earlier.append(Step(self.current, self.network))
            self._go_to(self._later.pop())

    def reset(self) -> None:
        self.attempt(lambda current: current.base)

    def set_model(self, model: str) -> None:
        self.model = model
        self._go_to(Step(self.current, self.network))

    def _advance(self, step: Step) -> None:
        self._earlier.append(Step(self.current, self.network))
        self._later.clear()
        self._go_to(step)

    def _go_to(self, step: Step) -> None:
        if step.network is not self.network:
            self.selection, self._results = None, []
        self.current, self.network = step
        self.stops = []
        self.revision += 1
        try:
            self.shelf.save(self.network.draft, self.current, {"model": self.model})
        except OSError as error:
            self.problem = f"Your work cannot be kept on the server ({error.strerror}), so download it as a plan."

    def _restored(self, draft_id: str) -> Step | None:
        try:
            draft, scenario, view = self.shelf.load(draft_id)
        except rn.ScenarioError as error:
            self.problem = str(error)
            return None
        self.model = view["model"]
        return Step(scenario, Network(scenario.base, draft))

    @property
    def traffic_factor(self) -> float:
        return _traffic_factor(self.current)

    def set_traffic_factor(self, factor: float) -> None:
        def scaled(current: rn.Scenario) -> rn.Scenario:
            if current.edits and current.edits[-1].action == "scale_traffic":  # moving the slider twice is one edit
                last = self._earlier[-1] if self._earlier else None
                at_hand = last and last.network is self.network and last.scenario.edits == current.edits[:-1]
                earlier = last.scenario if last and at_hand else current.base.apply(*current.edits[:-1])
                current = earlier.with_what_ifs(current.what_ifs)
            so_far = _traffic_factor(current) or factor
            return current if math.isclose(factor, so_far) else current.scale_traffic(factor / so_far)

        self.attempt(scaled)

    def predict(self, scenario: rn.Scenario, progress: Progress = no_progress) -> rn.Prediction:
        """Of the open network, with any edits."""
        result = self.known_result(scenario) or rn.predict(
            scenario, self.model, time_limit_s=SIMULATOR_TIME_LIMIT_S, progress=progress
        )
        others = [kept for kept in self._results if kept is not result]
        others.sort(key=lambda kept: bool(kept.scenario.edits) or kept.model != self.model)
        room = min(max(KEPT_RESULT_FLOWS // (len(result.flows) + 1), 2), KEPT_RESULTS)
        self._results = [result, *others][:room]
        return result

    def known_result(self, scenario: rn.Scenario) -> rn.Prediction | None:
        return next((r for r in self._results if r.model == self.model and r.scenario.edits == scenario.edits), None)

    def selected_row(self) -> int | None:
        if not self.selection:
            return None
        table = getattr(self.current, f"{self.selection.kind}s")
        rows = table["name"] == self.selection.name
        if self.selection.source:
            rows &= table["source"] == self.selection.source
        return int(rows.argmax()) if rows.any() else None

    def select(self, selection: Selection | None) -> None:
        self.selection, self.stops = selection, []

    def select_row(self, kind: str, row: int) -> None:
        """A comparison also lists rows that are gone, after the others."""
        for chosen in getattr(self.current, f"{kind}s").iloc[row:][:1].itertuples():
            self.select(Selection(kind, chosen.name, chosen.source if kind == "link" else None))


def _traffic_factor(scenario: rn.Scenario) -> float:
    return math.prod(edit.arguments["factor"] for edit in scenario.edits if edit.action == "scale_traffic")

"""The immutable Scenario and its edits."""

from __future__ import annotations

import copy
import functools
import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, positions, ragged
from routenet_core.errors import ScenarioError, raise_problems
from routenet_core.scenario import bulk, checks
from routenet_core.scenario.checks import Origin, Rows
from routenet_core.scenario.paths import PathReader
from routenet_core.scenario.schema import SCHEMA, conform
from routenet_core.scenario.tables import (
    Table,
    checked_tables,
    default_names,
    fibre_delay_s,
    one_row,
    with_reverse,
    with_values,
)
from routenet_core.units import format_time

if TYPE_CHECKING:
    import networkx as nx

Arguments = ParamSpec("Arguments")
_ACTIONS: set[str] = set()


@dataclass(frozen=True)
class Burstiness:
    """How flows that state no traffic kind send: as Poisson at a peak-to-mean ratio of 1, otherwise in bursts."""

    peak_to_mean: float = 1.0
    burst_s: float = 0.001

    def __post_init__(self) -> None:
        if not (1 <= self.peak_to_mean <= 1000 and 1e-9 <= self.burst_s < math.inf):
            raise ScenarioError("Burstiness needs a peak-to-mean ratio from 1 to 1,000 and a burst time above 0.")

    def __str__(self) -> str:
        if self.peak_to_mean == 1:
            return "Poisson (no bursts, which is optimistic)"
        return f"bursts of {format_time(self.burst_s)} at {self.peak_to_mean:g} times the mean rate"


@dataclass(frozen=True)
class Edit:
    """One call of a Scenario method, as plain JSON values. `Edit(**dataclasses.asdict(edit))` restores it."""

    action: str
    arguments: dict[str, Any]


def _edit(
    method: Callable[Concatenate[Scenario, Arguments], Scenario],
) -> Callable[Concatenate[Scenario, Arguments], Scenario]:
    """Record the call in the new scenario's list of edits."""
    signature = inspect.signature(method)
    _ACTIONS.add(method.__name__)

    @functools.wraps(method)
    def recorded(self: Scenario, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Scenario:
        changed = method(self, *args, **kwargs)
        arguments = dict(zip(list(signature.parameters)[1:], args, strict=False)) | kwargs
        plain = json.loads(json.dumps(arguments, default=lambda value: np.asarray(value).tolist()))
        return changed._with(edits=(*self.edits, Edit(method.__name__, plain)), base=self._base or self)

    return recorded


class Scenario:
    """A network and its traffic. An edit returns a new Scenario, which shares the tables that it did not touch.

    `links` has one row per direction; `schema.SCHEMA` lists the columns. Every row needs a name, because edits refer
    to names. `rn.load`, `add_link` and `add_flow` make them up where none is given, and a DataFrame of flows may
    leave the column out.
    """

    def __init__(
        self,
        nodes: Table = None,
        links: Table = None,
        flows: Table = None,
        *,
        name: str = "network",
        notes: Sequence[str] = (),
        assumptions: Sequence[str] = (),
        burstiness: Burstiness | None = None,
        origins: Mapping[str, Origin] | None = None,
    ) -> None:
        nodes, links, flows = checked_tables(nodes, links, flows, origins or {})
        self._nodes, self._flows = nodes.reset_index(drop=True), flows.reset_index(drop=True)
        # A link given as down, between nodes that are up, can only have failed itself.
        links = links.assign(failed=links["failed"] | (~links["up"] & _ends_up(nodes, links)))
        self._links = _with_state(self._nodes, links)
        self._name, self._notes, self._assumptions = name, tuple(notes), tuple(assumptions)
        self._burstiness = burstiness or Burstiness()
        self._base: Scenario | None = None
        self._edits: tuple[Edit, ...] = ()
        self._what_ifs: dict[str, tuple[Edit, ...]] = {}

    # pandas copies on write, so a shallow copy is enough to keep callers from changing the scenario.
    @property
    def nodes(self) -> pd.DataFrame:
        return self._nodes.copy(deep=False)

    @property
    def links(self) -> pd.DataFrame:
        return self._links.copy(deep=False)

    @property
    def flows(self) -> pd.DataFrame:
        return self._flows.copy(deep=False)

    @property
    def name(self) -> str:
        return self._name

    @property
    def notes(self) -> tuple[str, ...]:
        """The import report: what was left out, defaulted or generated."""
        return self._notes + self._assumptions

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The notes about invented numbers. Every result repeats them."""
        return self._assumptions

    @property
    def standing_notes(self) -> tuple[str, ...]:
        """What goes beside every result: the invented numbers, and the burstiness where any flow follows it."""
        follows = (self._flows["traffic"].array == "default").any()
        return self._assumptions + (f"Flows that state no traffic kind: {self._burstiness}.",) * bool(follows)

    @property
    def burstiness(self) -> Burstiness:
        return self._burstiness

    @property
    def edits(self) -> tuple[Edit, ...]:
        """What was done since the scenario was loaded or built."""
        return self._edits

    @property
    def base(self) -> Scenario:
        """The scenario before its edits."""
        if self._base is None:
            return self
        return self._base if self._base._what_ifs is self._what_ifs else self._base._with(what_ifs=self._what_ifs)

    @property
    def what_ifs(self) -> Mapping[str, tuple[Edit, ...]]:
        """Named lists of edits to the base. They stay with the scenario through edits, so a save never drops one."""
        return MappingProxyType(self._what_ifs)

    def keep_as(self, name: str) -> Scenario:
        """Remember the current edits as a what-if, in place of any of that name."""
        return self.with_what_ifs(self._what_ifs | {name: self._edits})

    def with_what_ifs(self, what_ifs: Mapping[str, Sequence[Edit]]) -> Scenario:
        if not all(isinstance(name, str) and name.strip() for name in what_ifs):
            raise ScenarioError("A what-if needs a name. Give it one.")
        return self._with(what_ifs={name: tuple(edits) for name, edits in what_ifs.items()})

    def what_if(self, name: str) -> Scenario:
        if name not in self._what_ifs:
            raise ScenarioError(f"There is no what-if '{name}'. The plan has: {', '.join(self._what_ifs) or 'none'}.")
        return self.base.apply(*self._what_ifs[name])

    def to_networkx(self) -> nx.MultiDiGraph:
        """One edge per direction, keyed by the link's name. `from_networkx` turns it back, flows included."""
        from routenet_core.formats.graphs import to_networkx

        return to_networkx(self)

    def __eq__(self, other: object) -> bool:
        """The same network and traffic, whatever the name and the history."""
        return (
            isinstance(other, Scenario)
            and self._burstiness == other._burstiness
            and self._nodes.equals(other._nodes)
            and self._links.equals(other._links)
            and self._flows.equals(other._flows)
        )

    def __repr__(self) -> str:
        sizes = f"{len(self._nodes)} nodes, {len(self._links)} directed links, {len(self._flows)} flows"
        return f"<Scenario {self._name!r}: {sizes}, {len(self._edits)} edits>"

    def apply(self, *edits: Edit) -> Scenario:
        scenario = self
        for edit in edits:
            if edit.action not in _ACTIONS:
                raise ScenarioError(f"Unknown edit '{edit.action}'. The edits are {', '.join(sorted(_ACTIONS))}.")
            method = getattr(scenario, edit.action)
            try:
                inspect.signature(method).bind(**edit.arguments)
            except TypeError as error:
                raise ScenarioError(f"The edit '{edit.action}' has the wrong arguments: {error}.") from error
            scenario = method(**edit.arguments)
        return scenario

    @_edit
    def fail_link(self, link: str, source: str | None = None) -> Scenario:
        """Take a circuit down; with `source`, only the direction that leaves that node."""
        return self._with(links=self._links.assign(failed=self._links["failed"] | self._link_rows(link, source)))

    @_edit
    def restore_link(self, link: str, source: str | None = None) -> Scenario:
        return self._with(links=self._links.assign(failed=self._links["failed"] & ~self._link_rows(link, source)))

    @_edit
    def fail_node(self, node: str) -> Scenario:
        return self._with(nodes=self._nodes.assign(up=self._nodes["up"] & ~self._rows("nodes", node)))

    @_edit
    def restore_node(self, node: str) -> Scenario:
        """Links that failed on their own stay down."""
        return self._with(nodes=self._nodes.assign(up=self._nodes["up"] | self._rows("nodes", node)))

    @_edit
    def add_node(self, name: str, **columns: Any) -> Scenario:
        nodes = pd.concat([self._nodes, one_row("nodes", {"name": name, **columns})])
        checks.check_size(nodes=len(nodes))
        return self._checked("nodes", nodes)

    @_edit
    def add_link(
        self, source: str, target: str, capacity_bps: float, *, one_way: bool = False, **columns: Any
    ) -> Scenario:
        """Add a circuit. Its name defaults to `source-target`, and its delay to the distance between the two."""
        row = one_row("links", {"name": "", "source": source, "target": target, "capacity_bps": capacity_bps} | columns)
        if "name" not in columns:
            row["name"] = default_names(row, "-", self._links["name"])
        if "delay_s" not in columns:
            row["delay_s"] = np.nan_to_num(fibre_delay_s(self._nodes, row))
        return self._checked("links", pd.concat([self._links, with_reverse(row, not one_way)]))

    @_edit
    def add_flow(self, source: str, target: str, rate_bps: float, **columns: Any) -> Scenario:
        if len(columns.get("path", ())):
            columns["path"] = self._link_names(columns["path"], source, target)
        row = one_row("flows", {"name": "", "source": source, "target": target, "rate_bps": rate_bps} | columns)
        if "name" not in columns:
            names = self._flows["name"]
            row["name"] = default_names(row, ">", names[names.str.startswith(f"{source}>{target}")])
        namesakes = self._flows[self._flows["name"] == row["name"].iloc[0]]
        checks.check_size(flows=len(self._flows) + 1)
        raise_problems(checks.flow_problems(Rows("flows", pd.concat([namesakes, row])), self._nodes, self._links))
        return self._with(flows=pd.concat([self._flows, row]))

    @_edit
    def remove_node(self, node: str) -> Scenario:
        """Remove a node with its links and with the flows that start or end there. To keep them, fail it."""
        return self._without_nodes(self._rows("nodes", node))

    @_edit
    def remove_link(self, link: str) -> Scenario:
        return self._without_links(self._link_rows(link, None))

    @_edit
    def remove_flow(self, flow: str) -> Scenario:
        return self._with(flows=self._flows[~self._rows("flows", flow)])

    @_edit
    def set_capacity(self, link: str, capacity_bps: float, source: str | None = None) -> Scenario:
        return self._change_link(link, source, capacity_bps=capacity_bps)

    @_edit
    def set_metric(self, link: str, metric: float, source: str | None = None) -> Scenario:
        return self._change_link(link, source, metric=metric)

    @_edit
    def set_buffer(
        self, link: str, size: float | Sequence[float], unit: str = "packets", source: str | None = None
    ) -> Scenario:
        """One size for every queue of the port, or one each; in packets, bits, or seconds at line rate."""
        return self._change_link(link, source, buffers=np.atleast_1d(size).tolist(), buffer_unit=unit)

    @_edit
    def set_rate(self, flow: str, rate_bps: float) -> Scenario:
        return self._change_flows(self._rows("flows", flow), rate_bps=rate_bps)

    @_edit
    def scale_traffic(self, factor: float) -> Scenario:
        rates = self._flows["rate_bps"]
        if not 0 <= factor <= 1e6:
            raise ScenarioError(f"Traffic cannot be scaled by {factor}. Give a factor from 0 to 1,000,000.")
        return self._with(flows=self._flows.assign(rate_bps=rates * factor))

    @_edit
    def set_burstiness(self, peak_to_mean: float, burst_s: float = Burstiness.burst_s) -> Scenario:
        return self._with(burstiness=Burstiness(peak_to_mean, burst_s))

    @_edit
    def set_targets(
        self,
        delay_s: float | None = None,
        p99_s: float | None = None,
        loss: float | None = None,
        *,
        flow: str | None = None,
        traffic_class: int | None = None,
    ) -> Scenario:
        """For one flow, one class, or else all flows. A target that is not given stays as it is."""
        rows = self._rows("flows", flow) if flow is not None else np.ones(len(self._flows), bool)
        if traffic_class is not None:
            rows = rows & (self._flows["traffic_class"] == traffic_class).to_numpy()
            if not rows.any():
                raise ScenarioError(f"No such flow is of class {traffic_class}. Give a class from the flows table.")
        targets = {"delay_target_s": delay_s, "p99_target_s": p99_s, "loss_target": loss}
        return self._change_flows(rows, **{column: value for column, value in targets.items() if value is not None})

    @_edit
    def pin_flow(self, flow: str, path: Sequence[str]) -> Scenario:
        """Send a flow along `path`: link names, or node names where no hop has parallel links."""
        row = self._flows[self._rows("flows", flow)].iloc[0]
        return self._change_flows(
            self._rows("flows", flow), path=self._link_names(path, row["source"], row["target"]), path_removed=False
        )

    @_edit
    def pin_flows(self, paths: Mapping[str, Sequence[str]]) -> Scenario:
        """Pin many flows at once, each to a list of link names."""
        pins = conform(
            "flows", {"name": list(paths), "source": "", "target": "", "rate_bps": 0, "path": list(paths.values())}
        )
        if (missing := positions(pins["name"], self._flows["name"]) < 0).any():
            self._rows("flows", pins["name"].iloc[missing.argmax()])
        pin = positions(self._flows["name"], pins["name"])
        pick = np.where(pin >= 0, len(pin) + pin, np.arange(len(pin)))
        path = pd.concat([self._flows["path"], pins["path"]]).array.take(pick)
        flows = self._flows.assign(path=path, path_removed=self._flows["path_removed"] & (pin < 0))
        return self._checked("flows", flows, pin >= 0)

    @_edit
    def unpin_flow(self, flow: str) -> Scenario:
        return self._change_flows(self._rows("flows", flow), path=[], path_removed=False)

    @_edit
    def move_nodes(self, places: Mapping[str, Mapping[str, float]]) -> Scenario:
        """Give each node `x` and `y`, or `latitude` and `longitude`. The delays of its links stay as they are."""
        for node in set(places) - set(self._nodes["name"]):
            self._rows("nodes", node)
        return self._checked("nodes", bulk.moved(self._nodes, places))

    @_edit
    def rename_node(self, node: str, name: str) -> Scenario:
        """Links and flows keep their own names."""
        renamed = self._checked("nodes", with_values("nodes", self._nodes, self._rows("nodes", node), {"name": name}))
        links, flows = (
            table.assign(**{end: table[end].mask(table[end] == node, name) for end in ("source", "target")})
            for table in (self._links, self._flows)
        )
        return renamed._with(links=links, flows=flows)

    @_edit
    def update_rows(self, table: str, where: bulk.Where, values: Mapping[str, Any]) -> Scenario:
        """Set columns of the nodes, links or flows that match. None stands for a column's default."""
        frame, rows = self._matching(table, where)
        return self._checked(table, bulk.updated(table, frame, rows, values), rows)

    @_edit
    def scale_rows(self, table: str, where: bulk.Where, column: str, factor: float) -> Scenario:
        frame, rows = self._matching(table, where)
        return self._checked(table, bulk.scaled(table, frame, rows, column, factor), rows)

    @_edit
    def remove_rows(self, table: str, where: bulk.Where) -> Scenario:
        """A link goes in both directions, and a node takes its links and its flows with it."""
        frame, rows = self._matching(table, where)
        if table == "links":
            return self._without_links(frame["name"].isin(frame["name"][rows]).to_numpy())
        return self._without_nodes(rows) if table == "nodes" else self._with(flows=frame[~rows])

    def _matching(self, table: str, where: bulk.Where) -> tuple[pd.DataFrame, Bools]:
        if table not in SCHEMA:
            raise ScenarioError(f"There is no table '{table}'. Choose one of {', '.join(SCHEMA)}.")
        frame = getattr(self, f"_{table}")
        if not (rows := bulk.matching(table, frame, where)).any():
            raise ScenarioError(f"None of the {table} match. Widen the filter.")
        return frame, rows

    def _checked(self, table: str, frame: pd.DataFrame, changed: Bools | slice = slice(None)) -> Scenario:
        rows = Rows(table, frame[changed])
        if table == "flows":
            raise_problems(checks.flow_problems(rows, self._nodes, self._links))
        else:
            raise_problems(checks.node_problems(rows) if table == "nodes" else checks.link_problems(rows, self._nodes))
        return self._with(**{table: frame})

    def _with(self, **changes: Any) -> Scenario:
        changed = copy.copy(self)
        for name, value in changes.items():
            setattr(changed, f"_{name}", value.reset_index(drop=True) if isinstance(value, pd.DataFrame) else value)
        if "nodes" in changes or "links" in changes:
            changed._links = _with_state(changed._nodes, changed._links)
        return changed

    def _rows(self, table: str, name: str) -> Bools:
        names = getattr(self, f"_{table}")["name"]
        rows = (names == name).to_numpy()
        if not rows.any():
            raise ScenarioError(
                f"There is no {table[:-1]} named {name!r}{checks.suggestion(name, names)}. "
                f"Use a name from the {table} table."
            )
        return rows

    def _link_rows(self, link: str, source: str | None) -> Bools:
        rows = self._rows("links", link)
        if source is not None and not (rows := rows & (self._links["source"] == source).to_numpy()).any():
            raise ScenarioError(f"Link '{link}' does not leave '{source}'. Name the node where the direction starts.")
        return rows

    def _link_names(self, path: Sequence[str], source: str, target: str) -> list[str]:
        if isinstance(path, str) or not len(path):
            raise ScenarioError("A path is a list of link or node names. Give at least one.")
        try:
            return PathReader(self._nodes, self._links).link_names(list(path), source, target)
        except ScenarioError as error:
            raise ScenarioError(f"Path from '{source}' to '{target}': {error}") from None

    def _change_link(self, link: str, source: str | None, **values: Any) -> Scenario:
        rows = self._link_rows(link, source)
        return self._checked("links", with_values("links", self._links, rows, values), rows)

    def _change_flows(self, rows: Bools, **values: Any) -> Scenario:
        return self._checked("flows", with_values("flows", self._flows, rows, values), rows)

    def _without_nodes(self, removed: Bools) -> Scenario:
        names = self._nodes["name"][removed]
        rest = self._without_links(_touches(self._links, names))
        return rest._with(nodes=self._nodes[~removed], flows=rest._flows[~_touches(self._flows, names)])

    def _without_links(self, removed: Bools) -> Scenario:
        first_hop, hops = ragged(self._flows["path"])
        cut = np.zeros(len(self._flows), bool)
        cut[np.searchsorted(first_hop, np.flatnonzero(hops.isin(self._links["name"][removed])), "right") - 1] = True
        flows = with_values("flows", self._flows, cut, {"path": [], "path_removed": True})
        return self._with(links=self._links[~removed], flows=flows)


def _touches(table: pd.DataFrame, nodes: pd.Series) -> Bools:
    return (positions(table["source"], nodes) >= 0) | (positions(table["target"], nodes) >= 0)


def _ends_up(nodes: pd.DataFrame, links: pd.DataFrame) -> Bools:
    return ~_touches(links, nodes["name"][~nodes["up"]])


def _with_state(nodes: pd.DataFrame, links: pd.DataFrame) -> pd.DataFrame:
    return links.assign(up=~links["failed"] & _ends_up(nodes, links)).reset_index(drop=True)

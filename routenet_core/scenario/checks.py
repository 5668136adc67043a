"""What makes a scenario usable. Each check names the offending rows and a remedy."""

import difflib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from routenet_core.arrays import positions, ragged
from routenet_core.errors import MAX_PROBLEMS_SHOWN, ScenarioError
from routenet_core.scenario.names import occurrence
from routenet_core.scenario.paths import resolve_paths
from routenet_core.scenario.schema import MAX_FLOWS, MAX_LINKS, MAX_NODES, NAMES, NUMBERS, SCHEMA


@dataclass(frozen=True)
class Origin:
    """The file that a table was read from, with its header for each column. The table's index is the row number."""

    file: str
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """A table under examination, which knows how to point a user to one of its cells."""

    table: str
    frame: pd.DataFrame
    origin: Origin | None = None
    given: Container[str] | None = None  # the other columns hold only their defaults, which are valid

    def has(self, column: str) -> bool:
        return self.given is None or column in self.given

    def report(self, bad: ArrayLike, column: str, message: Callable[[Any], str]) -> Iterator[str]:
        seen = set()  # the two directions of a circuit come from one row of a file
        for position in np.flatnonzero(np.asarray(bad))[: 2 * MAX_PROBLEMS_SHOWN + 2]:
            row = self.frame.iloc[position]
            if self.origin:
                place = f"{self.origin.file}, row {row.name}, column {self.origin.headers.get(column, column)}"
            else:
                name = row["name"] if self.has("name") else f"{row['source']}>{row['target']}"
                place = f"{self.table[:-1].capitalize()} '{name}', {column}"
            if place not in seen:
                seen.add(place)
                yield f"{place}: {message(row)}"


def suggestion(name: object, known: pd.Series) -> str:
    close = difflib.get_close_matches(str(name), known.head(MAX_NODES).tolist(), n=1)
    return f" (did you mean '{close[0]}'?)" if close else ""


def check_size(*, nodes: int = 0, links: int = 0, flows: int = 0) -> None:
    for count, limit, noun in ((nodes, MAX_NODES, "nodes"), (links, MAX_LINKS, "links"), (flows, MAX_FLOWS, "flows")):
        if count > limit:
            raise ScenarioError(f"{count:,} {noun} is past the limit of {limit:,}. Aggregate or split the network.")


def node_problems(rows: Rows) -> list[str]:
    return [*_values(rows), *_unique_names(rows)]


def link_problems(rows: Rows, nodes: pd.DataFrame) -> list[str]:
    return [*_values(rows), *_ends(rows, nodes), *_circuits(rows), *_queues(rows)]


def flow_problems(rows: Rows, nodes: pd.DataFrame, links: pd.DataFrame) -> list[str]:
    return [*_values(rows), *_unique_names(rows), *_bursts(rows), *(list(_ends(rows, nodes)) or _paths(rows, links))]


def _values(rows: Rows) -> Iterator[str]:
    for name, column in SCHEMA[rows.table].items():
        if not column.rule or not rows.has(name):
            continue
        if column.dtype in (NAMES, NUMBERS):
            first, items = ragged(rows.frame[name])
            bad = np.zeros(len(rows.frame), bool)
            bad[np.searchsorted(first, np.flatnonzero(~column.rule.holds(items)), "right") - 1] = True
        else:
            bad = ~column.rule.holds(rows.frame[name])
        yield from _report_values(rows, bad, name, column.rule.wanted)


def _report_values(rows: Rows, bad: ArrayLike, column: str, wanted: str) -> Iterator[str]:
    def message(row: pd.Series) -> str:
        value = row[column]
        if not isinstance(value, list | np.ndarray) and (pd.isna(value) or value == ""):
            return f"it is empty. Give {wanted}."
        return f"{f'{value:g}' if isinstance(value, float) else repr(str(value))} is not valid. Give {wanted}."

    return rows.report(bad, column, message)


def _unique_names(rows: Rows) -> Iterator[str]:
    if not rows.has("name"):
        return iter(())
    names = rows.frame["name"]
    again = (occurrence(names) > 0) & ~names.array.isna()
    return rows.report(again, "name", lambda row: f"'{row['name']}' is used twice. Give each its own name.")


def _ends(rows: Rows, nodes: pd.DataFrame) -> Iterator[str]:
    at = {end: positions(rows.frame[end], nodes["name"]) for end in ("source", "target")}

    def unknown(end: str) -> Iterator[str]:
        return rows.report(
            (at[end] < 0) & ~rows.frame[end].array.isna(),
            end,
            lambda row: (
                f"unknown node '{row[end]}'{suggestion(row[end], nodes['name'])}. Correct the name, or add the node."
            ),
        )

    yield from unknown("source")
    yield from unknown("target")
    yield from rows.report(
        (at["source"] == at["target"]) & (at["source"] >= 0),
        "target",
        lambda row: f"it starts and ends at '{row['source']}'. Choose two different nodes.",
    )


def _circuits(rows: Rows) -> Iterator[str]:
    links = rows.frame
    first, row = positions(links["name"], links["name"]), np.arange(len(links))
    source, target = links["source"].to_numpy(), links["target"].to_numpy()
    is_reverse = (source == target[first]) & (target == source[first])
    return rows.report(
        (first != row) & (~is_reverse | (np.bincount(first, minlength=len(links))[first] > 2)),
        "name",
        lambda row: f"'{row['name']}' is used twice. Only the two directions of one circuit may share a name.",
    )


def _queues(rows: Rows) -> Iterator[str]:
    links = rows.frame
    first_buffer, sizes = ragged(links["buffers"])
    first_mapped, mapped = ragged(links["class_queues"])
    buffers, weights = np.diff(first_buffer), np.diff(ragged(links["weights"])[0])
    yield from rows.report(
        (buffers > 1) & ((links["scheduler"].to_numpy() == "fifo") | ((weights > 0) & (weights != buffers))),
        "buffers",
        lambda _: "the number of buffers differs from the number of queues. Give one size, or one for each queue.",
    )
    owner = np.repeat(np.arange(len(links)), buffers)
    fractional = np.bincount(owner, sizes.to_numpy() != np.floor(sizes.to_numpy()), len(links)) > 0
    yield from rows.report(
        fractional & (links["buffer_unit"].to_numpy() == "packets"),
        "buffers",
        lambda _: "give a whole number of packets.",
    )
    queues = np.where(buffers > 1, buffers, weights)
    owner = np.repeat(np.arange(len(links)), np.diff(first_mapped))
    yield from rows.report(
        (queues > 0) & (np.bincount(owner, mapped.to_numpy() >= queues[owner], len(links)) > 0),
        "class_queues",
        lambda _: "it names a queue that has no weight or buffer. Queues are numbered from 0.",
    )


def _bursts(rows: Rows) -> Iterator[str]:
    flows = rows.frame
    if not rows.has("traffic"):
        return
    bursty = flows["traffic"].array == "on-off"
    for period in ("on_s", "off_s"):
        yield from rows.report(
            bursty & np.isnan(flows[period].to_numpy()),
            period,
            lambda _: "on-off traffic needs mean on and off times. Give both.",
        )


def _paths(rows: Rows, links: pd.DataFrame) -> Iterator[str]:
    if not rows.has("path"):
        return iter(())
    paths = resolve_paths(rows.frame, links)
    broken = np.zeros(len(rows.frame), bool)
    broken[paths.flow[~paths.connected]] = True
    return rows.report(broken, "path", lambda row: _explain_path(row, links))


def _explain_path(flow: pd.Series, links: pd.DataFrame) -> str:
    at = flow["source"]
    for name in flow["path"]:
        circuit = links[links["name"] == name]
        if circuit.empty:
            return f"unknown link '{name}'{suggestion(name, links['name'])}. Correct the name, or add the link."
        onward = circuit[circuit["source"] == at]
        if onward.empty:
            return f"the path is not connected: link '{name}' does not leave '{at}'. List every hop, in order."
        at = onward["target"].iloc[0]
    return f"the path ends at '{at}', not at '{flow['target']}'. List every hop, in order."

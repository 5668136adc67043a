"""REPETITA's .graph and .demands files. Nodes are referred to by number; rates are kbit/s and delays microseconds."""

import re

import numpy as np
import pandas as pd

from routenet_core.errors import ScenarioError, raise_problems
from routenet_core.formats.draft import Draft, listed
from routenet_core.formats.files import File
from routenet_core.formats.sheets import Sheet, text_sheet
from routenet_core.formats.tables import place_nodes, read_tables
from routenet_core.scenario.checks import Origin, Rows, check_size
from routenet_core.scenario.names import unique_names
from routenet_core.scenario.tables import circuit_names

_UNITS = {"capacity": "kbit/s", "rate": "kbit/s", "delay": "us"}
_SECTIONS = {
    "NODES": ("nodes", "name x y"),
    "EDGES": ("links", "name source target metric capacity delay"),
    "DEMANDS": ("flows", "name source target rate"),
}


def read_graph(file: File) -> Draft:
    sections = _sections(file, "NODES", "EDGES")
    nodes = sections["NODES"]
    names = unique_names(nodes["name"])
    links = _with_node_names(file, sections["EDGES"], names)
    links = links.assign(name=circuit_names(links), direction="one-way")
    sheets = {"nodes": text_sheet(file.name, nodes.assign(name=names)), "links": text_sheet(file.name, links, _UNITS)}
    draft = read_tables(sheets, None)
    unknown = (draft.nodes["x"] == 0) & (draft.nodes["y"] == 0)  # how REPETITA writes that it has no coordinates
    draft.nodes = place_nodes(draft.nodes.assign(x=draft.nodes["x"].mask(unknown), y=draft.nodes["y"].mask(unknown)))
    draft.notes.append("REPETITA: opposite edges are joined into one circuit, named as the first of the two.")
    if (renamed := names != nodes["name"]).any():
        draft.notes.append(f"Renamed, because their labels repeat: {listed(names[renamed])}.")
    return draft


def read_demands(file: File, node_names: pd.Series) -> Sheet:
    return text_sheet(file.name, _with_node_names(file, _sections(file, "DEMANDS")["DEMANDS"], node_names), _UNITS)


def _sections(file: File, *wanted: str) -> dict[str, pd.DataFrame]:
    """Each starts with its name and its number of rows, then a row of column names."""
    lines = file.text().splitlines()
    starts = [
        (row, found) for row, line in enumerate(lines) if (found := re.fullmatch(r"\s*([A-Z]+)\s+(\d{1,12})\s*", line))
    ]
    if tuple(found[1] for _, found in starts) != wanted or any(map(str.strip, lines[: starts[0][0]])):
        raise ScenarioError(f"{file.name} must hold {' and then '.join(wanted)}, each with its count. Check the file.")
    sections, problems = {}, []
    for (start, found), end in zip(starts, [*(row for row, _ in starts[1:]), len(lines)], strict=True):
        table, columns = _SECTIONS[found[1]]
        check_size(**{table: int(found[2])})
        rows = {row + 1: fields for row in range(start + 1, end) if (fields := lines[row].split())}
        rows.pop(next(iter(rows), 0), None)
        if len(rows) != int(found[2]):
            problems.append(
                f"{file.name}, row {start + 1}: {found[0].strip()}, but {len(rows)} follow. Correct the count."
            )
        width = len(columns.split())
        problems += [
            f"{file.name}, row {row}: give {width} values ({columns})." for row in rows if len(rows[row]) != width
        ]
        if not problems:
            sections[found[1]] = pd.DataFrame(list(rows.values()), list(rows), columns.split(), dtype="str")
    raise_problems(problems)
    return sections


def _with_node_names(file: File, rows: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    numbers = pd.Index(np.arange(len(names)).astype(str))
    found = {end: numbers.get_indexer(rows[end]) for end in ("source", "target")}
    message = f"there is no such node. Give a number from 0 to {len(names) - 1}."
    checked = Rows("", rows, Origin(file.name))
    raise_problems([problem for end in found for problem in checked.report(found[end] < 0, end, lambda _: message)])
    return rows.assign(**{end: names.array.take(found[end]) for end in found})

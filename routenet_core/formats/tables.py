"""The tables that users write: links, and optionally flows, nodes and settings. docs/formats.md describes them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from routenet_core.formats.cells import Cells, Units
from routenet_core.formats.columns import (
    FILE_COLUMNS,
    TRUTH,
    amount,
    present_columns,
)
from routenet_core.formats.draft import Draft
from routenet_core.formats.flow_rows import read_flow_rows
from routenet_core.formats.headers import REQUIRED
from routenet_core.formats.link_rows import read_link_rows
from routenet_core.formats.sheets import Sheet
from routenet_core.scenario import Burstiness
from routenet_core.scenario.checks import Origin


def read_tables(sheets: Mapping[str, Sheet], units: Units) -> Draft:
    tables = {table: Cells(sheet, units) for table in REQUIRED if (sheet := sheets.get(table))}
    notes = [note for sheet in sheets.values() for note in sheet.notes]
    links = read_link_rows(tables["links"], notes)
    if "nodes" in tables and len(sheets["nodes"].cells):
        nodes = read_node_rows(tables["nodes"])
    else:
        ends = pd.Series(links[["source", "target"]].to_numpy().ravel(), dtype="str")
        nodes = pd.DataFrame({"name": ends[ends != ""].drop_duplicates()})
    draft = Draft(nodes, links, notes=notes, origins={table: _origin(sheet) for table, sheet in sheets.items()})
    if "flows" in tables:
        draft.flows = read_flow_rows(tables["flows"], draft)
    if "settings" in tables:
        draft.burstiness = _burstiness(tables["settings"])
    _note_problems(draft, *tables.values())
    return draft


def read_flows(sheet: Sheet, units: Units, draft: Draft) -> None:
    """Give a topology from anywhere the flows of a table."""
    cells = Cells(sheet, units)
    draft.flows, draft.origins["flows"] = read_flow_rows(cells, draft), _origin(sheet)
    draft.notes += sheet.notes
    _note_problems(draft, cells)


def _note_problems(draft: Draft, *tables: Cells) -> None:
    for cells in tables:
        draft.problems += cells.problems
        draft.missing_units |= cells.missing_units


def _origin(sheet: Sheet) -> Origin:
    headers = sheet.origin.headers
    return Origin(sheet.name, headers | {ours: headers.get(theirs, theirs) for ours, theirs in FILE_COLUMNS.items()})


def read_node_rows(cells: Cells) -> pd.DataFrame:
    nodes = present_columns(
        cells, {"name": cells.text} | dict.fromkeys(["latitude", "longitude", "x", "y"], cells.number)
    )
    return nodes.assign(up=cells.word("status", TRUTH, ["up", "down"]))


def _burstiness(cells: Cells) -> Burstiness:
    values = zip(cells.number("peak_to_mean"), amount(cells, "seconds", "burst"), strict=True)
    peak_to_mean, burst_s = next(values, (1.0, np.nan))
    if cells.problems:
        return Burstiness()
    return Burstiness(float(peak_to_mean), Burstiness.burst_s if np.isnan(burst_s) else float(burst_s))


def place_nodes(nodes: pd.DataFrame) -> pd.DataFrame:
    """For formats whose x and y may be longitude and latitude: they are taken as such if all of them can be."""
    if "x" not in nodes or (nodes["x"].abs() > 180).any() or (nodes["y"].abs() > 90).any():
        return nodes
    return nodes.rename(columns={"x": "longitude", "y": "latitude"})


def rate_units(name: str, units: Units, stated: str | None) -> tuple[dict[str, str], list[str]]:
    """For formats whose rates and capacities share one unit, which they may not state. Also returns the assumption."""
    given = (
        units
        if isinstance(units, str)
        else next((units[key] for key in ("capacity", "rate", "") if key in units), None)
        if units
        else None
    )
    unit = stated or given
    assumptions = (
        [] if unit else [f"Assumed unit: {name} states none, so Mbit/s. Delays depend on it; utilisation does not."]
    )
    return dict.fromkeys(["capacity", "rate"], unit or "Mbit/s"), assumptions

"""The tables that users write: links, and optionally flows, nodes and settings. docs/formats.md describes them."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.formats.cells import EMPTY_WORDS, Cells, Units
from routenet_core.formats.draft import Draft, with_names
from routenet_core.formats.headers import REQUIRED
from routenet_core.formats.sheets import Sheet
from routenet_core.scenario import Burstiness
from routenet_core.scenario.checks import Origin
from routenet_core.scenario.paths import PathReader
from routenet_core.scenario.schema import BUFFER_UNITS, MAX_CLASSES, SCHEDULERS, TRAFFIC_KINDS
from routenet_core.scenario.sizes import parse_sizes, size_text
from routenet_core.scenario.tables import circuit_names, circuit_numbers, default_names, with_reverse


def _meanings(**synonyms: str) -> dict[str, str]:
    return {word: meaning.replace("_", "-") for meaning, words in synonyms.items() for word in words.split()}


_SCHEDULERS = _meanings(
    fifo="fifo fcfs", priority="priority sp pq strictpriority", wfq="wfq", drr="drr dwrr", virtual_clock="virtualclock"
)
_TRAFFIC = _meanings(poisson="poisson", constant="constant cbr", on_off="onoff", default="default")
_DIRECTIONS = _meanings(both="both twoway bidirectional duplex", one_way="oneway unidirectional simplex directed")
_IS_UP = dict.fromkeys(["up", "true", "yes", "1"], True) | dict.fromkeys(["down", "failed", "false", "no", "0"], False)
_PATH_SEPARATORS = ("->", "\N{RIGHTWARDS ARROW}", ">", ";", "|", ",", " ", "-")
# Where a schema column has another name in a file.
_FILE_COLUMNS = {
    "capacity_bps": "capacity",
    "rate_bps": "rate",
    "delay_s": "delay",
    "buffers": "buffer",
    "quantum_bits": "quantum",
    "traffic_class": "class",
    "on_s": "on",
    "off_s": "off",
    "delay_target_s": "delay_target",
    "p99_target_s": "p99_target",
}


def read_tables(sheets: Mapping[str, Sheet], units: Units) -> Draft:
    tables = {table: Cells(sheet, units) for table in REQUIRED if (sheet := sheets.get(table))}
    notes = [note for sheet in sheets.values() for note in sheet.notes]
    links = _links(tables["links"], notes)
    if "nodes" in tables and len(sheets["nodes"].cells):
        nodes = _nodes(tables["nodes"])
    else:
        ends = pd.Series(links[["source", "target"]].to_numpy().ravel(), dtype="str")
        nodes = pd.DataFrame({"name": ends[ends != ""].drop_duplicates()})
    draft = Draft(nodes, links, notes=notes, origins={table: _origin(sheet) for table, sheet in sheets.items()})
    if "flows" in tables:
        draft.flows = _flows(tables["flows"], draft)
    if "settings" in tables:
        draft.burstiness = _burstiness(tables["settings"])
    _note_problems(draft, *tables.values())
    return draft


def read_flows(sheet: Sheet, units: Units, draft: Draft) -> None:
    """Give a topology from anywhere the flows of a table."""
    cells = Cells(sheet, units)
    draft.flows, draft.origins["flows"] = _flows(cells, draft), _origin(sheet)
    draft.notes += sheet.notes
    _note_problems(draft, cells)


def _note_problems(draft: Draft, *tables: Cells) -> None:
    for cells in tables:
        draft.problems += cells.problems
        draft.missing_units |= cells.missing_units


def _origin(sheet: Sheet) -> Origin:
    headers = sheet.origin.headers
    return Origin(sheet.name, headers | {ours: headers.get(theirs, theirs) for ours, theirs in _FILE_COLUMNS.items()})


def _present(cells: Cells, readers: Mapping[str, Any]) -> pd.DataFrame:
    """Call each column's reader with the column's name in the file, if the file has it."""
    columns = {
        ours: read(theirs) for ours, read in readers.items() if (theirs := _FILE_COLUMNS.get(ours, ours)) in cells
    }
    return pd.DataFrame(
        {name: getattr(values, "array", values) for name, values in columns.items()},
        cells.sheet.cells.index,
        copy=False,
    )


def _amount(cells: Cells, dimension: str, column: str) -> np.ndarray:
    return cells.quantity(column, dimension)[0]


def _optional_text(cells: Cells, column: str) -> pd.Series:
    return cells.text(column).where(cells.text(column) != "")


def _nodes(cells: Cells) -> pd.DataFrame:
    nodes = _present(cells, {"name": cells.text} | dict.fromkeys(["latitude", "longitude", "x", "y"], cells.number))
    return nodes.assign(up=cells.word("status", _IS_UP, ["up", "down"]))


def _links(cells: Cells, notes: list[str]) -> pd.DataFrame:
    rows = _present(
        cells,
        {
            "source": cells.text,
            "target": cells.text,
            "capacity_bps": partial(_amount, cells, "rate"),
            "metric": cells.number,
            "delay_s": partial(_amount, cells, "seconds"),
            "scheduler": lambda column: cells.word(column, _SCHEDULERS, SCHEDULERS),
            "weights": partial(_number_lists, cells),
            "class_queues": partial(_number_lists, cells),
            "quantum_bits": partial(_amount, cells, "bits"),
            "srlg": lambda column: cells.each(column, lambda text: _json_list(text) or _split(text, "[;,|]")),
        },
    )
    rows = rows.assign(
        name=_optional_text(cells, "name"),
        failed=cells.word("status", _IS_UP, ["up", "down"]).eq(False),
        **_buffers(cells),
    )
    two_way = _two_way(cells, notes)
    circuits = with_names(rows[two_way], partial(default_names, joint="-"), rows["name"].dropna())
    directions = with_names(rows[~two_way], circuit_names, circuits["name"])
    if (circuit_numbers(directions).nunique()) < directions["name"].nunique():
        notes.append(
            f"{cells.sheet.name}: opposite directions with different names fail separately. Share a name to join them."
        )
    return pd.concat([with_reverse(circuits), directions]).sort_index(kind="stable")


def _two_way(cells: Cells, notes: list[str]) -> np.ndarray:
    """Capacity must never be doubled by guess, so rows that state no direction have to be all of one sort."""
    stated = cells.word("direction", _DIRECTIONS, ["both", "one-way"])
    source, target = cells.text("source"), cells.text("target")
    unstated = (stated.isna() & (source != target)).to_numpy()
    pairs = list(zip(source[unstated], target[unstated], strict=True))
    count = Counter(pairs)
    has_twin = np.zeros(len(source), bool)
    has_twin[unstated] = [count[here, there] <= count[there, here] for here, there in pairs]
    if has_twin.any():
        twin_row = source.index[has_twin.argmax()]
        cells.complain(
            source + " to " + target,
            np.arange(len(source)) == next(iter(np.flatnonzero(unstated & ~has_twin)), -1),
            "direction",
            lambda ends: (
                f"{ends} has no reverse row, but row {twin_row} has one, so rows may be directions or circuits. "
                "Add a direction column with both or one-way."
            ),
        )
    if unstated.any():
        reading = "is one direction, since each has a reverse" if has_twin.any() else "is a two-way circuit"
        notes.append(f"{cells.sheet.name}: each row that states no direction {reading}.")
    return (stated == "both").to_numpy() | (stated.isna().to_numpy() & ~has_twin)


def _split(text: str, separators: str) -> list[str]:
    return (
        []
        if text.casefold() in ("-", "none")
        else [part for raw in re.split(separators, text) if (part := raw.strip())]
    )


def _json_list(text: str) -> list[str] | None:
    """The form for names that hold a separator."""
    try:
        names = json.loads(text) if text.startswith('["') else None
    except (ValueError, RecursionError):
        return None
    return names if names and all(isinstance(name, str) for name in names) else None


def _items(cells: Cells, column: str, separators: str) -> pd.Series:
    """One row per item of the cells' lists, indexed by the row of the file."""
    text = cells.text(column)
    items = (
        text[~text.str.lower().isin(EMPTY_WORDS)].str.split(separators, regex=True).explode().astype("str").str.strip()
    )
    return items[items != ""]


def _as_lists(cells: Cells, items: pd.Series, values: np.ndarray) -> pd.Series:
    lists = pd.Series(values, items.index).groupby(level=0).agg(list)
    return lists.astype(object).reindex(cells.sheet.cells.index)


def _number_lists(cells: Cells, column: str) -> pd.Series:
    text = cells.text(column)
    # A comma separates items only where nothing else does; otherwise it is a decimal mark.
    items = _items(cells, column, r"[;:/|\s%]+" if text.str.contains(r"\d%?[;:/|]|\d%? \d").any() else r"[,\s%]+")
    return _as_lists(cells, items, cells.number(column, items))


def _buffers(cells: Cells) -> dict[str, pd.Series]:
    if "buffer" not in cells:
        return {}
    items = _items(cells, "buffer", "[;|]")
    sizes, units = cells.quantity("buffer", *BUFFER_UNITS, cells=items)
    unit = pd.Series(np.array(BUFFER_UNITS)[units], items.index).groupby(level=0)
    mixed = (unit.nunique() > 1).reindex(cells.sheet.cells.index, fill_value=False)
    cells.complain(cells.text("buffer"), mixed, "buffer", lambda cell: f"'{cell}' mixes units. Use one for a port.")
    return {"buffers": _as_lists(cells, items, sizes), "buffer_unit": unit.first().reindex(cells.sheet.cells.index)}


def _flows(cells: Cells, network: Draft) -> pd.DataFrame:
    seconds = partial(_amount, cells, "seconds")
    flows = _present(
        cells,
        {
            "name": partial(_optional_text, cells),
            "source": cells.text,
            "target": cells.text,
            "rate_bps": partial(_amount, cells, "rate"),
            "traffic_class": partial(_classes, cells),
            "packet_size": partial(_packet_sizes, cells),
            "traffic": lambda column: cells.word(column, _TRAFFIC, TRAFFIC_KINDS),
            "path": lambda _: _paths(cells, PathReader(network.nodes, network.links)),
            "path_removed": lambda column: cells.word(column, _IS_UP, ["yes", "no"]),
            "loss_target": partial(_amount, cells, "share"),
        }
        | dict.fromkeys(["on_s", "off_s", "delay_target_s", "p99_target_s"], seconds),
    )
    if "on_s" in flows or "off_s" in flows:
        has_periods = flows.reindex(columns=["on_s", "off_s"]).notna().any(axis=1)
        traffic = flows.get("traffic", pd.Series(None, flows.index, object))
        flows["traffic"] = traffic.mask(traffic.isna() & has_periods, "on-off")
    return flows


def _classes(cells: Cells, column: str) -> np.ndarray:
    classes = cells.number(column)
    bad = ~np.isin(classes, np.arange(MAX_CLASSES)) & ~np.isnan(classes)
    wanted = f"a whole number from 0 (served first) to {MAX_CLASSES - 1}"
    cells.complain(cells.text(column), bad, column, lambda cell: f"{cell} is not valid. Give {wanted}.")
    return classes


def _packet_sizes(cells: Cells, column: str) -> pd.Series:
    """A single size may take its unit from the header. A mix is checked with the rest of the scenario."""
    text = cells.text(column)
    codes, texts = text.factorize()
    is_mix = np.array([bool(parse_sizes(cell)) or ":" in cell or ";" in cell for cell in texts], bool)[codes]
    bits = cells.quantity(column, "bits", cells=text.mask(is_mix, ""))[0]
    codes, distinct = pd.factorize(bits)
    single = pd.array([size_text([size], [1]) for size in distinct], "str").take(codes, allow_fill=True)
    return text.where(is_mix, single)


def _paths(cells: Cells, reader: PathReader) -> pd.Series:
    def read(cell: str) -> list[str]:
        source, target, text = cell.split("\0")
        splits = [
            _json_list(text) or [text],
            *(_split(text, re.escape(mark)) for mark in _PATH_SEPARATORS if mark in text),
        ]
        path = next((path for path in splits if all(map(reader.knows, path))), splits[min(1, len(splits) - 1)])
        # An unknown end is reported on its own.
        return reader.link_names(path, source, target) if path and reader.knows(source) and reader.knows(target) else []

    path = cells.text("path")
    return cells.each(
        "path", read, (cells.text("source") + "\0" + cells.text("target") + "\0" + path).mask(path == "", "")
    )


def _burstiness(cells: Cells) -> Burstiness:
    values = zip(cells.number("peak_to_mean"), _amount(cells, "seconds", "burst"), strict=True)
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

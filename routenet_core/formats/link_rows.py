"""The links table: from rows that are circuits or directions to one named row per direction."""

from collections import Counter, defaultdict
from functools import partial

import numpy as np
import pandas as pd

from routenet_core.formats.cells import EMPTY_WORDS, Cells
from routenet_core.formats.columns import (
    TRUTH,
    amount,
    json_names,
    meanings,
    optional_text,
    present_columns,
    split_names,
)
from routenet_core.formats.draft import with_names
from routenet_core.scenario.schema import BUFFER_UNITS, SCHEDULERS
from routenet_core.scenario.tables import circuit_names, circuit_numbers, default_names, with_reverse

_SCHEDULERS = meanings(
    fifo="fifo fcfs", priority="priority sp pq strictpriority", wfq="wfq", drr="drr dwrr", virtual_clock="virtualclock"
)
_DIRECTIONS = meanings(both="both twoway bidirectional duplex", one_way="oneway unidirectional simplex directed")


def read_link_rows(cells: Cells, notes: list[str]) -> pd.DataFrame:
    rows = present_columns(
        cells,
        {
            "source": cells.text,
            "target": cells.text,
            "capacity_bps": partial(amount, cells, "rate"),
            "metric": cells.number,
            "delay_s": partial(amount, cells, "seconds"),
            "scheduler": lambda column: cells.word(column, _SCHEDULERS, SCHEDULERS),
            "weights": partial(_number_lists, cells),
            "class_queues": partial(_number_lists, cells),
            "quantum_bits": partial(amount, cells, "bits"),
            "srlg": lambda column: cells.each(column, lambda text: json_names(text) or split_names(text, "[;,|]")),
        },
    )
    rows = rows.assign(
        name=optional_text(cells, "name"),
        failed=cells.word("status", TRUTH, ["up", "down"]).eq(False),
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
    pairs = list(zip(source[unstated].tolist(), target[unstated].tolist(), strict=True))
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


def _items(cells: Cells, column: str, separators: str) -> pd.Series:
    """One row per item of the cells' lists, indexed by the row of the file."""
    text = cells.text(column)
    items = (
        text[~text.str.lower().isin(EMPTY_WORDS)].str.split(separators, regex=True).explode().astype("str").str.strip()
    )
    return items[items != ""]


def _as_lists(cells: Cells, items: pd.Series, values: np.ndarray) -> pd.Series:
    lists = defaultdict(list)
    for row, value in zip(items.index.tolist(), values.tolist(), strict=True):
        lists[row].append(value)
    return pd.Series(dict(lists), dtype=object).reindex(cells.sheet.cells.index)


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

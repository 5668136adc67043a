"""The flows table."""

import re
from functools import partial

import numpy as np
import pandas as pd

from routenet_core.formats.cells import Cells
from routenet_core.formats.columns import (
    TRUTH,
    amount,
    json_names,
    meanings,
    optional_text,
    present_columns,
    split_names,
)
from routenet_core.formats.draft import Draft
from routenet_core.scenario.paths import PathReader
from routenet_core.scenario.schema import MAX_CLASSES, TRAFFIC_KINDS
from routenet_core.scenario.sizes import parse_sizes, size_text

_TRAFFIC = meanings(poisson="poisson", constant="constant cbr", on_off="onoff", default="default")
_PATH_SEPARATORS = ("->", "\N{RIGHTWARDS ARROW}", ">", ";", "|", ",", " ", "-")


def read_flow_rows(cells: Cells, network: Draft) -> pd.DataFrame:
    seconds = partial(amount, cells, "seconds")
    flows = present_columns(
        cells,
        {
            "name": partial(optional_text, cells),
            "source": cells.text,
            "target": cells.text,
            "rate_bps": partial(amount, cells, "rate"),
            "traffic_class": partial(_classes, cells),
            "packet_size": partial(_packet_sizes, cells),
            "traffic": lambda column: cells.word(column, _TRAFFIC, TRAFFIC_KINDS),
            "path": lambda _: _paths(cells, PathReader(network.nodes, network.links)),
            "path_removed": lambda column: cells.word(column, TRUTH, ["yes", "no"]),
            "loss_target": partial(amount, cells, "share"),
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
    if is_mix.all():
        return text
    bits = np.full(len(text), np.nan)
    bits[~is_mix] = cells.quantity(column, "bits", cells=text[~is_mix])[0]
    codes, distinct = pd.factorize(bits)
    single = pd.array([size_text([size], [1]) for size in distinct], "str").take(codes, allow_fill=True)
    return text.where(is_mix, single)


def _paths(cells: Cells, reader: PathReader) -> pd.Series:
    def read(cell: str) -> list[str]:
        source, target, text = cell.split("\0")
        splits = [
            json_names(text) or [text],
            *(split_names(text, re.escape(mark)) for mark in _PATH_SEPARATORS if mark in text),
        ]
        path = next((path for path in splits if all(map(reader.knows, path))), splits[min(1, len(splits) - 1)])
        # An unknown end is reported on its own.
        return reader.link_names(path, source, target) if path and reader.knows(source) and reader.knows(target) else []

    path = cells.text("path")
    return cells.each(
        "path", read, (cells.text("source") + "\0" + cells.text("target") + "\0" + path).mask(path == "", "")
    )

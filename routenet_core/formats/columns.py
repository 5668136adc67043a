"""Reading the kinds of column that the links, flows and nodes tables share."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.formats.cells import Cells


def meanings(**synonyms: str) -> dict[str, str]:
    return {word: meaning.replace("_", "-") for meaning, words in synonyms.items() for word in words.split()}


TRUTH = dict.fromkeys(["up", "true", "yes", "1"], True) | dict.fromkeys(["down", "failed", "false", "no", "0"], False)
# Where a schema column has another name in a file.
FILE_COLUMNS = {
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


def present_columns(cells: Cells, readers: Mapping[str, Any]) -> pd.DataFrame:
    """Call each column's reader with the column's name in the file, if the file has it."""
    columns = {
        ours: read(theirs) for ours, read in readers.items() if (theirs := FILE_COLUMNS.get(ours, ours)) in cells
    }
    return pd.DataFrame(
        {name: getattr(values, "array", values) for name, values in columns.items()},
        cells.sheet.cells.index,
        copy=False,
    )


def amount(cells: Cells, dimension: str, column: str) -> np.ndarray:
    return cells.quantity(column, dimension)[0]


def optional_text(cells: Cells, column: str) -> pd.Series:
    return cells.text(column).where(cells.text(column) != "")


def split_names(text: str, separators: str) -> list[str]:
    return (
        []
        if text.casefold() in ("-", "none")
        else [part for raw in re.split(separators, text) if (part := raw.strip())]
    )


def json_names(text: str) -> list[str] | None:
    """The form for names that hold a separator."""
    try:
        names = json.loads(text) if text.startswith('["') else None
    except (ValueError, RecursionError):
        return None
    return names if names and all(isinstance(name, str) for name in names) else None

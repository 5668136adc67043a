"""The columns of a scenario's three tables: type, default and valid values. Units are SI and part of the name."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from routenet_core.arrays import Bools, positions, to_arrow
from routenet_core.errors import ScenarioError
from routenet_core.scenario.sizes import parse_sizes

MAX_CLASSES = 8
MAX_NODES = 5_000
MAX_LINKS = 200_000
MAX_FLOWS = 5_000_000
SCHEDULERS = ("fifo", "priority", "wfq", "drr", "virtual-clock")
TRAFFIC_KINDS = ("poisson", "constant", "on-off")
BUFFER_UNITS = ("packets", "bits", "seconds")

NAMES = pd.ArrowDtype(pa.list_(pa.large_string()))
NUMBERS = pd.ArrowDtype(pa.list_(pa.float64()))
REQUIRED = object()


@dataclass(frozen=True)
class Rule:
    """`holds` takes a column, or all the items of a column of lists, and says which are valid."""

    holds: Callable[[pd.Series], Bools]
    wanted: str


@dataclass(frozen=True)
class Column:
    dtype: Any
    default: Any = REQUIRED
    rule: Rule | None = None


def _between(low: float, high: float, wanted: str, *, optional: bool = False) -> Rule:
    def holds(values: pd.Series) -> Bools:
        numbers = values.to_numpy()
        return ((low <= numbers) & (numbers <= high)) | (np.isnan(numbers) & optional)

    return Rule(holds, wanted)


def _one_of(*words: str) -> Rule:
    return Rule(lambda values: positions(values, pa.array(words)) >= 0, "one of " + ", ".join(words))


def _valid_sizes(values: pd.Series) -> Bools:
    codes, texts = values.factorize()
    return np.array([parse_sizes(text) is not None for text in texts], bool)[codes]


# The outer bounds are far from any real network. They keep squares and ratios of these numbers finite.
_NAME = Rule(lambda values: pc.binary_length(to_arrow(values)).fill_null(0).to_numpy() > 0, "a name")
_POSITIVE = _between(1e-9, 1e18, "a number above 0 (1e-9 to 1e18)")
# Every metric must still count in a sum of 5,000 of the largest.
_METRIC = _between(1e-3, 2**32, "a number above 0 (0.001 to 4,294,967,296)")
_NOT_NEGATIVE = _between(0, 1e18, "0 or more (up to 1e18)")
_OPTIONAL_POSITIVE = _between(1e-9, 1e18, "a number above 0, or nothing", optional=True)
_CLASS = Rule(lambda values: np.isin(values, np.arange(MAX_CLASSES)), f"a whole number from 0 to {MAX_CLASSES - 1}")
_COORDINATE = _between(-1e18, 1e18, "a number", optional=True)

SCHEMA: dict[str, dict[str, Column]] = {
    "nodes": {
        "name": Column("str", rule=_NAME),
        "latitude": Column(float, np.nan, _between(-90, 90, "degrees from -90 to 90", optional=True)),
        "longitude": Column(float, np.nan, _between(-180, 360, "degrees from -180 to 360", optional=True)),
        "x": Column(float, np.nan, _COORDINATE),
        "y": Column(float, np.nan, _COORDINATE),
        "up": Column(bool, True),
    },
    "links": {
        "name": Column("str", rule=_NAME),
        "source": Column("str", rule=_NAME),
        "target": Column("str", rule=_NAME),
        "capacity_bps": Column(float, rule=_POSITIVE),
        "metric": Column(float, 1.0, _METRIC),
        "delay_s": Column(float, 0.0, _NOT_NEGATIVE),
        # One size for every queue of the port, or one each. Empty: the default buffer, which follows the capacity.
        "buffers": Column(NUMBERS, [], _POSITIVE),
        "buffer_unit": Column("str", "packets", _one_of(*BUFFER_UNITS)),
        "scheduler": Column("str", "fifo", _one_of(*SCHEDULERS)),
        "weights": Column(NUMBERS, [], _POSITIVE),  # empty: equal weights
        "class_queues": Column(NUMBERS, [], _CLASS),  # empty: class k uses queue k, or the last one
        "quantum_bits": Column(float, np.nan, _OPTIONAL_POSITIVE),  # DRR credit per round and unit of weight
        "srlg": Column(NAMES, [], _NAME),
        "failed": Column(bool, False),
        "up": Column(bool, True),  # derived: not failed, and both ends up
    },
    "flows": {
        "name": Column("str", rule=_NAME),
        "source": Column("str", rule=_NAME),
        "target": Column("str", rule=_NAME),
        "rate_bps": Column(float, rule=_NOT_NEGATIVE),
        "traffic_class": Column(np.int64, 0, _CLASS),
        "packet_size": Column("str", "imix", Rule(_valid_sizes, "imix, a size such as 1500 B, or 64 B:3; 1500 B:1")),
        "traffic": Column("str", "default", _one_of("default", *TRAFFIC_KINDS)),  # default: the burstiness setting
        "on_s": Column(float, np.nan, _OPTIONAL_POSITIVE),
        "off_s": Column(float, np.nan, _OPTIONAL_POSITIVE),
        "path": Column(NAMES, [], _NAME),  # link names; empty: shortest paths
        "path_removed": Column(bool, False),  # was pinned to a link that no longer exists
        "delay_target_s": Column(float, np.nan, _OPTIONAL_POSITIVE),
        "p99_target_s": Column(float, np.nan, _OPTIONAL_POSITIVE),
        "loss_target": Column(float, np.nan, _between(0, 1, "a share from 0 to 1, or nothing", optional=True)),
    },
}


def conform(table: str, data: pd.DataFrame | Mapping[str, Any] | None, blank: Container[str] = ()) -> pd.DataFrame:
    """`data` with exactly the table's columns, in their types, and defaults in the gaps. The index is kept.

    `blank` are required columns that the caller will fill in.
    """
    columns = SCHEMA[table]
    frame = pd.DataFrame(data)  # copies arrays, and shares a DataFrame's columns until either side writes
    if unknown := [str(name) for name in frame.columns if name not in columns]:
        raise ScenarioError(f"{table} has no column {', '.join(unknown)}. Its columns are {', '.join(columns)}.")
    result = {}
    # Optional columns that are left out share one array, until pandas copies it for a write.
    nothing = pd.Series(np.full(len(frame), np.nan), frame.index, copy=False)
    for name, column in columns.items():
        if name in frame:
            result[name] = _typed(frame[name], column, f"{table}, column {name}").values.copy()
        elif column.default is REQUIRED and len(frame) and name not in blank:
            raise ScenarioError(f"{table} needs a column {name}. Add it.")
        else:
            result[name] = nothing if column.default is np.nan else _defaults(table, name, len(frame))
    return pd.DataFrame(result, frame.index, copy=False)


def _defaults(table: str, name: str, rows: int) -> Any:
    column = SCHEMA[table][name]
    default = "" if column.default is REQUIRED else column.default
    if column.dtype in (NAMES, NUMBERS):
        kind = column.dtype.pyarrow_dtype
        return pd.array(
            pa.ListArray.from_arrays(np.zeros(rows + 1, np.int32), pa.array([], kind.value_type)), column.dtype
        )
    if column.dtype == "str":
        text = default.encode()  # `pa.repeat` takes four times as long
        first = np.arange(0, len(text) * rows + 1, len(text), dtype=np.int64) if text else np.zeros(rows + 1, np.int64)
        return pd.array(pa.LargeStringArray.from_buffers(rows, pa.py_buffer(first), pa.py_buffer(text * rows)), "str")
    return np.full(rows, default, column.dtype) if default else np.zeros(rows, column.dtype)


def _typed(values: pd.Series, column: Column, place: str) -> pd.Series:
    try:
        if column.dtype in (NAMES, NUMBERS):
            lists = pa.array(values if len(values) else [], column.dtype.pyarrow_dtype, from_pandas=True)
            return pd.Series(lists.fill_null([]), values.index, column.dtype)
        filled = values.fillna(column.default) if column.default is not REQUIRED and values.hasnans else values
        if filled.dtype == column.dtype:
            return filled
        typed = filled.astype(column.dtype)
        if column.dtype in (bool, np.int64) and (typed != filled).any():
            raise ValueError(f"found {filled[typed != filled].iloc[0]}")
    except (TypeError, ValueError, OverflowError) as error:
        wanted = column.rule.wanted if column.rule else "True or False"
        shape = "a list, each item " if column.dtype in (NAMES, NUMBERS) else ""
        raise ScenarioError(f"{place}: give {shape}{wanted} ({error}).") from error
    return typed

"""Array types and the few array idioms that every layer shares."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]
Record = Any  # one row of a structured array; inside a kernel it is a reference, not a copy

Progress = Callable[[float], object]
"""Called with the share of a job that is done, from 0 to 1."""


def no_progress(_: float) -> None:
    """The default where nobody is watching."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + (end - start) * share)


def to_arrow(column: pd.Series | pa.Array) -> pa.Array:
    array = pa.array(column.array) if isinstance(column, pd.Series) else column
    return array if isinstance(array, pa.Array) else array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def text_bytes(column: pd.Series | pa.Array) -> tuple[Ints, NDArray[np.uint8]]:
    """Where each text starts, and the UTF-8 of all of them in a row, without a copy.

    One scan of these bytes often shows that a slower pass over the texts has nothing to do.
    """
    array = to_arrow(column).cast(pa.large_string())
    _, bounds, text = array.buffers()
    first = np.frombuffer(bounds, np.int64)[array.offset : array.offset + len(array) + 1]
    return first - first[0] if first[0] else first, np.frombuffer(text or b"", np.uint8)[first[0] : first[-1]]


def positions(values: pd.Series, names: pd.Series | pa.Array) -> Ints:
    """Where each value first occurs in `names`, or -1."""
    found = pc.index_in(to_arrow(values).cast(pa.large_string()), to_arrow(names).cast(pa.large_string()))
    return found.fill_null(-1).to_numpy()


def ragged(column: pd.Series) -> tuple[Ints, pd.Series]:
    """A column of lists as offsets, one more than there are rows, and all the items in a row."""
    lists = to_arrow(column)
    items = lists.flatten()
    values = items.to_numpy(zero_copy_only=False) if pa.types.is_floating(items.type) else pd.array(items, "str")
    return offsets(pc.list_value_length(lists).to_numpy()), pd.Series(values, copy=False)


def offsets(lengths: ArrayLike) -> Ints:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def ratio(top: ArrayLike, bottom: ArrayLike, empty: float = 0.0) -> Floats:
    """top / bottom, and `empty` where there is nothing to divide by."""
    result = np.full(np.broadcast(top, bottom).shape, empty)
    return np.divide(np.asarray(top), np.asarray(bottom), out=result, where=np.asarray(bottom) > 0)


def sum_by(group: Ints, values: ArrayLike, groups: int) -> Floats:
    return np.bincount(group, np.asarray(values), groups).astype(np.float64, copy=False)

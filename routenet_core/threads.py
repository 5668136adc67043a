"""Using a second core on long columns. Arrow, numpy and our kernels all release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

LONG_COLUMN_ROWS = 100_000  # for fewer, starting a thread costs more than it saves
First = TypeVar("First")
Second = TypeVar("Second")


def side_by_side(first: Callable[[], First], second: Callable[[], Second], rows: int) -> tuple[First, Second]:
    if rows < LONG_COLUMN_ROWS:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


def map_columns(compute: Callable[[First], Second], columns: list[First], rows: int) -> list[Second]:
    half = len(columns) // 2
    first, second = side_by_side(
        lambda: list(map(compute, columns[half:])), lambda: list(map(compute, columns[:half])), rows
    )
    return second + first


def by_halves(compute: Callable[[pa.Array], pa.Array], column: pa.Array) -> pa.Array:
    half = len(column) // 2
    return pa.concat_arrays(side_by_side(lambda: compute(column[:half]), lambda: compute(column[half:]), len(column)))

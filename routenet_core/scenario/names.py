"""Finding and numbering repeated names, quickly enough for millions of flows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from routenet_core.arrays import Ints, positions, text_bytes
from routenet_core.kernels import kernel


@kernel
def _hashes(first_byte: Ints, text: Ints) -> Ints:
    hashes = np.empty(len(first_byte) - 1, np.uint64)
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)  # FNV-1a
        for position in range(first_byte[row], first_byte[row + 1]):
            value = (value ^ text[position]) * np.uint64(0x100000001B3)
        hashes[row] = value
    return hashes


def occurrence(names: pd.Series) -> Ints:
    """How many earlier rows have the same name.

    Names are nearly always all different. Sorted hashes prove that ten times faster than a hash table can.
    """
    if len(names) > 10_000:
        hashes = _hashes(*text_bytes(names))
        hashes.sort()
        if not (hashes[1:] == hashes[:-1]).any():
            return np.zeros(len(names), np.int8)
    first = positions(names, names)
    if (first == np.arange(len(first))).all():
        return np.zeros(len(names), int)
    return pd.Series(first).groupby(first).cumcount().to_numpy()


def unique_names(wanted: pd.Series, taken: Iterable[str] = ()) -> pd.Series:
    """`wanted`, with ' (2)', ' (3)', ... after each name that is already in use."""
    reserved = pd.Series(list(taken), dtype="str").drop_duplicates()
    stems = pd.concat([reserved, wanted]) if len(reserved) else wanted
    number = occurrence(stems)
    if not number.any():
        return wanted
    # A name that was asked for keeps its place, and a numbered one that meets it moves on.
    order = np.argsort(number > 0, kind="stable")
    stems, number = stems.iloc[order].reset_index(drop=True), number[order]
    while True:
        names = stems + pd.array(["", *(f" ({n + 1})" for n in range(1, number.max() + 1))], "str").take(number)
        clashes = occurrence(names) > 0
        if not clashes.any():
            return pd.Series(names.array.take(np.argsort(order)[len(reserved) :]), wanted.index)
        number = number + clashes

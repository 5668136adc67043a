"""The next event among a fixed set of entries, kept in a tournament tree.

Every port and source has exactly one pending time, so nothing is ever inserted or removed. An update climbs a fixed
path without a branch that the processor could mispredict, which a binary heap cannot do.
"""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints
from routenet_core.kernels import hot_kernel


class Calendar(NamedTuple):
    """Slot 1 is the root, slot s has children 2s and 2s + 1, and the second half of the slots are the entries."""

    time_s: Floats
    entry: Ints


def new_calendar(times_s: Floats) -> Calendar:
    leaves = 1 << max(len(times_s) - 1, 1).bit_length()
    time_s, entry = np.full(2 * leaves, np.inf), np.zeros(2 * leaves, np.int32)
    time_s[leaves : leaves + len(times_s)] = times_s
    entry[leaves:] = np.arange(leaves)
    while leaves := leaves // 2:
        left = np.arange(2 * leaves, 4 * leaves, 2)
        winner = left + (time_s[left + 1] < time_s[left])
        time_s[leaves : 2 * leaves], entry[leaves : 2 * leaves] = time_s[winner], entry[winner]
    return Calendar(time_s, entry)


@hot_kernel
def reschedule(calendar: Calendar, entry: int, time_s: float) -> None:
    # Times are never negative, so their bit patterns sort as they do, and integer selects compile without branches.
    keys, entries = calendar.time_s.view(np.int64), calendar.entry
    key, winner = np.float64(time_s).view(np.int64), np.int32(entry)
    one = np.uint64(1)
    slot = np.uint64(len(entries) // 2 + entry)
    keys[slot] = key
    while slot > one:
        rival_key, rival = keys[slot ^ one], entries[slot ^ one]
        winner ^= (winner ^ rival) & -np.int32(rival_key < key)
        key = min(key, rival_key)
        slot >>= one
        keys[slot], entries[slot] = key, winner

"""A binary heap of nodes in fixed arrays. `heapq` needs a list, which a `hot_kernel` cannot have."""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints
from routenet_core.kernels import hot_kernel, kernel


class Heap(NamedTuple):
    key: Floats
    node: Ints
    size: Ints  # one number


@kernel
def new_heap(room: int) -> Heap:
    return Heap(np.empty(room), np.empty(room, np.int64), np.zeros(1, np.int64))


@hot_kernel
def _is_before(heap: Heap, slot: int, key: float, node: int) -> bool:
    return (heap.key[slot] < key) | ((heap.key[slot] == key) & (heap.node[slot] < node))


@hot_kernel
def heap_push(heap: Heap, key: float, node: int) -> None:
    slot = heap.size[0]
    heap.size[0] += 1
    while slot > 0:
        parent = (slot - 1) >> 1
        if _is_before(heap, parent, key, node):
            break
        heap.key[slot], heap.node[slot] = heap.key[parent], heap.node[parent]
        slot = parent
    heap.key[slot], heap.node[slot] = key, node


@hot_kernel
def heap_pop(heap: Heap) -> tuple[float, int]:
    """The least key, and of equal ones the lowest node."""
    least, size, slot = (heap.key[0], heap.node[0]), heap.size[0] - 1, 0
    heap.size[0], key, node = size, heap.key[size], heap.node[size]
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += _is_before(heap, child + 1, heap.key[child], heap.node[child])  # at worst, that is the last entry
        if not _is_before(heap, child, key, node):
            break
        heap.key[slot], heap.node[slot] = heap.key[child], heap.node[child]
        slot = child
    heap.key[slot], heap.node[slot] = key, node
    return least

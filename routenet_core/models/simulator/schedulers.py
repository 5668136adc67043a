"""Which queue of a port sends next. No scheduler interrupts a packet."""

import numpy as np

from routenet_core.arrays import Record, Records
from routenet_core.kernels import hot_kernel
from routenet_core.models.simulator.state import NONE
from routenet_core.scenario.numeric import DRR, VIRTUAL_CLOCK, WFQ


@hot_kernel
def uses_finish_tags(port: Record) -> bool:
    return port.scheduler == WFQ or port.scheduler == VIRTUAL_CLOCK


@hot_kernel
def pick_next_queue(port: Record, queues: Records, packets: Records) -> int:
    """At least one packet must be waiting."""
    if port.end_queue - port.first_queue == 1:
        return port.first_queue
    if uses_finish_tags(port):
        return _earliest_finish(port, queues, packets)
    if port.scheduler == DRR:
        return _deficit_round_robin(port, queues, packets)
    queue = port.first_queue
    while queues[queue].head == NONE:
        queue += 1
    return queue


@hot_kernel
def _earliest_finish(port: Record, queues: Records, packets: Records) -> int:
    best, best_tag = NONE, np.inf
    for queue in range(port.first_queue, port.end_queue):
        head = queues[queue].head
        if head != NONE and packets[head].finish_tag < best_tag:
            best, best_tag = queue, packets[head].finish_tag
    return best


@hot_kernel
def _deficit_round_robin(port: Record, queues: Records, packets: Records) -> int:
    """Shreedhar and Varghese (1996): a queue gains its quantum when its turn begins, and keeps no credit when empty."""
    while True:
        queue = queues[port.round_queue]
        if queue.head == NONE:
            queue.deficit_bits = 0.0
        elif packets[queue.head].bits <= queue.deficit_bits:
            queue.deficit_bits -= packets[queue.head].bits
            return port.round_queue
        port.round_queue = port.round_queue + 1 if port.round_queue + 1 < port.end_queue else port.first_queue
        queues[port.round_queue].deficit_bits += queues[port.round_queue].quantum_bits


@hot_kernel
def stamp_finish_tag(port: Record, queues: Records, queue: Record, bits: float, now_s: float) -> float:
    """When a packet would finish, in virtual time, if its queue were served at the rate that it is promised."""
    if port.scheduler == WFQ:
        _advance_fluid_clock(port, queues, now_s)
    else:  # Zhang (1990)
        port.virtual_time = now_s / port.seconds_per_bit
    queue.finish_tag = max(queue.finish_tag, port.virtual_time) + bits / queue.weight
    return queue.finish_tag


@hot_kernel
def _advance_fluid_clock(port: Record, queues: Records, now_s: float) -> None:
    """The exact virtual time of generalised processor sharing (Parekh and Gallager, 1993)."""
    work_bits = (now_s - port.virtual_time_at) / port.seconds_per_bit
    port.virtual_time_at = now_s
    while work_bits > 0:
        weight, next_idle = 0.0, np.inf
        for other in range(port.first_queue, port.end_queue):
            if queues[other].finish_tag > port.virtual_time:
                weight += queues[other].weight
                next_idle = min(next_idle, queues[other].finish_tag)
        if weight == 0:
            break
        until_idle = (next_idle - port.virtual_time) * weight
        port.virtual_time = next_idle if until_idle <= work_bits else port.virtual_time + work_bits / weight
        work_bits -= until_idle

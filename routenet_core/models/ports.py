"""The formula for one port: the wait and loss in each of its queues, given what arrives.

Rates are shares of the port's capacity, and times are the bits that the port could send in them.
"""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Ints, Records
from routenet_core.kernels import kernel
from routenet_core.models.queueing import equal_sources, finite_queue, fluid_queue, surges
from routenet_core.scenario.numeric import DRR, FIFO, PRIORITY, VIRTUAL_CLOCK, WFQ

STARVED = 1e-6  # the least capacity that a queue is taken to get
CLUSTERING = 1.25  # surges follow each other closely, and act as longer ones; fitted to simulated networks

_INPUTS = (
    "load",
    "residual",  # E[S^2] / 2 E[S] of its packets
    "room",  # the backlog up to which a packet is admitted
    "weight",
    "quantum",
    "roughness",  # 1 for Poisson arrivals; towards 0 where upstream links have already spaced the packets out
    "unthrottled",  # the share of a surge above the capacity that the upstream links are fast enough to deliver
    "regularity",  # the share of packet-level variance that evenly spaced sources take away
    "burst_load",
    "burst_variance",
    "burst_peak",  # load x peak, summed over flows
    "burst_by_peak",  # variance x peak
    "burst_by_peak2",
    "burst_memory",  # variance x correlation time, summed over flows
)
_OUTPUTS = (
    "left",  # the capacity that the scheduler leaves it
    "ahead_load",  # of the queues that it may have to wait for
    "packet_wait",  # without bursts
    "pooled_wait",  # if the whole port were one FIFO queue
    "longest_wait",
    "surge_share",
    "steady_wait",
    "bursty_wait",
    "steady_loss",
    "bursty_loss",
    "carried",
)
QUEUE = np.dtype([(name, "f8") for name in _INPUTS + _OUTPUTS])


class BurstEffect(NamedTuple):
    steady_wait: float
    bursty_wait: float
    steady_loss: float
    bursty_loss: float
    surge_share: float
    lull: float  # how much more capacity than the average packets find spare between surges; often less
    memory: float


@kernel
def solve_ports(queues: Records, first_of_link: Ints, scheduler: Ints) -> None:
    """Fill in the outputs of every queue."""
    for link in range(len(scheduler)):
        port = queues[first_of_link[link] : first_of_link[link + 1]]
        load = work = room = 0.0
        for queue in port:
            load += queue.load
            work += queue.load * queue.residual * queue.roughness
            room += queue.room
        pooled_wait = finite_queue(load, work / load, room)[0] if load > 0 else 0.0
        for index in range(len(port)):
            port[index].pooled_wait = pooled_wait
            _solve_queue(port, index, scheduler[link], 1.0)
        # No scheduler holds more work than one FIFO queue would (Kleinrock's conservation law).
        held = 0.0
        for queue in port:
            held += queue.carried * queue.packet_wait
        if scheduler[link] not in (FIFO, PRIORITY) and len(port) > 1 and held > min(load, 1.0) * pooled_wait > 0:
            for index in range(len(port)):
                _solve_queue(port, index, scheduler[link], min(load, 1.0) * pooled_wait / held)


@kernel
def _solve_queue(port: Records, index: int, scheduler: int, wait_scale: float) -> None:
    queue = port[index]
    ahead = index if scheduler == PRIORITY else len(port)
    queue.left, queue.ahead_load = 1.0, 0.0
    for other in range(ahead):
        if other != index:
            queue.ahead_load += port[other].load
            queue.left -= port[other].carried
    queue.left = max(queue.left if scheduler == PRIORITY else _fair_share(port, index, 0.0), STARVED)

    bursts = _burst_effect(port, index, ahead, 1.0)
    if scheduler != PRIORITY and len(port) > 1:
        # A weighted queue does no worse than last in line, and no worse than alone on its share while others surge.
        share = max(_fair_share(port, index, 2.0), STARVED)
        protected = _burst_effect(port, index, 0, share)
        if (share > queue.load and protected.steady_wait < bursts.steady_wait) or queue.ahead_load >= 1:
            bursts = protected

    # Where bursts outweigh packets as the cause of backlog, packets meet only the load between surges.
    dominance = bursts.memory / (bursts.memory + (queue.load + queue.ahead_load) * queue.residual + 1e-300)
    spare = queue.left - queue.load
    felt_capacity = queue.load + max(spare + dominance * bursts.lull, min(spare, spare / 30))
    speed = min(max(felt_capacity, queue.left), 1.0)
    vacation = _vacation(port, index, scheduler, speed)
    # A load that an upstream link has cut to exactly this capacity is not critical, however it is rounded.
    load = queue.load / max(felt_capacity, STARVED) * (1 - 1e-3 * (1 - queue.roughness) ** 8)
    variability = queue.residual * max(queue.roughness * (1 - queue.regularity), 1e-4)
    # The others disturb only the capacity that it borrows from them, not the share that its weight secures.
    borrowed = 1.0 if scheduler == PRIORITY else max(1 - queue.weight / port["weight"].sum() / speed, 0.0)
    backlog, loss = finite_queue(load, variability + min(borrowed * vacation * speed, queue.room), queue.room)
    queue.longest_wait = queue.room / queue.left + vacation
    queue.packet_wait = wait_scale * (backlog / speed + vacation)

    unused = max(1 - (queue.packet_wait / queue.longest_wait) ** 2, 0.0)
    queue.surge_share = bursts.surge_share
    headroom = max(queue.longest_wait - queue.packet_wait, 0.0)
    queue.steady_wait = queue.packet_wait + min(unused * bursts.steady_wait, headroom)
    queue.bursty_wait = queue.packet_wait + min(unused * bursts.bursty_wait, headroom)
    queue.steady_loss = loss + (1 - loss) * dominance * bursts.steady_loss
    queue.bursty_loss = loss + (1 - loss) * dominance * bursts.bursty_loss
    lost = (queue.load - queue.burst_load) * queue.steady_loss + queue.burst_load * queue.bursty_loss
    queue.carried = queue.load - lost
    if queue.carried > queue.left:
        queue.steady_loss = 1 - (1 - queue.steady_loss) * queue.left / queue.carried
        queue.bursty_loss = 1 - (1 - queue.bursty_loss) * queue.left / queue.carried
        queue.carried = queue.left


@kernel
def _fair_share(port: Records, index: int, deviations: float) -> float:
    """What a queue gets if it is never empty, while the others send their mean plus so many standard deviations."""
    level = 0.0
    for _ in range(len(port)):
        spare, weight = 1.0, 0.0
        for other in range(len(port)):
            demand = port[other].load + deviations * np.sqrt(port[other].burst_variance)
            if other != index and demand <= level * port[other].weight:
                spare -= demand
            else:
                weight += port[other].weight
        level = spare / weight
    return level * port[index].weight


@kernel
def _vacation(port: Records, index: int, scheduler: int, speed: float) -> float:
    """How long a packet that finds its own queue empty waits for the others (Cobham, 1954, for strict priority)."""
    work = most = turn = others = 0.0
    for other in range(len(port)):
        if other != index:
            busy = min(port[other].load, 1.0) / max(port["load"].sum(), 1.0)
            others += busy
            work += busy * port[other].residual
            most += busy * (port[other].room + port[other].residual)
            if scheduler == DRR:
                turn += busy / (2 / port[other].quantum + 1 / (port[other].pooled_wait + 1e-300))
    vacation = min(work / speed, most) / speed
    if scheduler in (WFQ, VIRTUAL_CLOCK):
        # It waits out the packet being sent, and then only until its own would have finished at its share.
        return min(vacation, work + 2 * others * port[index].residual * (1 / speed - 1))
    return vacation + turn


@kernel
def _burst_effect(port: Records, index: int, ahead: int, capacity: float) -> BurstEffect:
    """The queue and the first `ahead` of the port, as one fluid. A packet waits until all of it has drained."""
    own = port[index]
    load = variance = peak = by_peak = by_peak2 = memory = room = 0.0
    for other in range(len(port)):
        if other == index or other < ahead:
            queue = port[other]
            load += queue.load
            variance += queue.burst_variance
            peak += queue.burst_peak
            by_peak += queue.burst_by_peak
            by_peak2 += queue.burst_by_peak2
            memory += queue.burst_memory * queue.roughness * queue.unthrottled
            room += queue.room
    if variance < 1e-18 or memory <= 0 or own.load <= 0:
        return BurstEffect(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    sources = equal_sources(1 - variance / peak, variance, by_peak, by_peak2)
    rate = surges(load, capacity, sources, np.sqrt(own.residual * variance / memory))
    own_rise = max(capacity + rate.excess - load, 0.0) * own.burst_variance / variance * (rate.share > 0)
    # The queue's own backlog grows no faster than its own traffic arrives.
    own_part = min(1.0, (own.load + own_rise) / max(rate.excess, 1e-300))
    room = min(room, own.room / own_part)
    between, filling, full = fluid_queue(rate, CLUSTERING * memory / variance / (1 - rate.share), room)
    surge_loss = full * own_part * rate.excess / (own.load + own_rise)
    kept_when_full = full - surge_loss
    in_surge = ((1 - full) * filling + kept_when_full * room) / max(1 - surge_loss, 1e-12)
    drain = max(capacity - (load - own.load), own.left if ahead > 0 and capacity == 1 else 0.0, STARVED)
    bursty_share = min(rate.share * (1 + own_rise / max(own.burst_load, 1e-300)), 1.0)
    return BurstEffect(
        _met(rate.share, surge_loss, between, in_surge) / drain,
        _met(bursty_share, surge_loss, between, in_surge) / drain,
        rate.share * surge_loss,
        bursty_share * surge_loss,
        rate.share,
        min(rate.felt_spare, rate.spare) - (capacity - load),
        memory,
    )


@kernel
def _met(surge_share: float, surge_loss: float, between: float, in_surge: float) -> float:
    """The mean backlog that admitted packets meet, if this share of them arrives in a surge."""
    admitted = surge_share * (1 - surge_loss)
    return (admitted * in_surge + (1 - surge_share) * between) / max(admitted + 1 - surge_share, 1e-12)

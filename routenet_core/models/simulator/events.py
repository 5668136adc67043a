"""The event loop: sources emit packets, and ports store and forward them, with tail drop.

Propagation is added to a packet's delay but does not hold it back. Sources are independent and do not react, so this
only shifts flows against each other in time, and a 100G link need not keep a million packets in flight.
"""

import math

import numpy as np

from routenet_core.arrays import Record
from routenet_core.kernels import hot_kernel
from routenet_core.models.simulator.calendar import reschedule
from routenet_core.models.simulator.schedulers import pick_next_queue, stamp_finish_tag, uses_finish_tags
from routenet_core.models.simulator.state import BINS_PER_OCTAVE, HISTOGRAM_BINS, NONE, State
from routenet_core.routing.forwarding import Dag
from routenet_core.scenario.numeric import CONSTANT


@hot_kernel
def run_until(state: State, dag: Dag, end_s: float, rng: np.random.Generator) -> bool:
    """False if it stopped early, because the pool of packets is used up."""
    clock = state.clock[0]
    while clock.free_packet != NONE:
        departure_s, emission_s = state.departures.time_s[1], state.emissions.time_s[1]
        now_s = min(departure_s, emission_s, clock.next_poisson_s)
        if now_s >= end_s:
            clock.now_s = end_s
            return True
        clock.events += 1
        if now_s == departure_s:
            index = _depart(state, dag, state.departures.entry[1], now_s)
        elif now_s == emission_s:
            index = _emit_from_source(state, dag, now_s, rng)
        else:
            index = _emit_poisson(state, dag, now_s, rng)
        if index != NONE:
            _enqueue(state, dag.visit_link[state.packets[index].visit], index, now_s)
    return False


@hot_kernel
def _emit_poisson(state: State, dag: Dag, now_s: float, rng: np.random.Generator) -> int:
    clock = state.clock[0]
    clock.next_poisson_s = now_s + clock.poisson_spacing_s * rng.standard_exponential()
    draw = rng.random() * len(state.poisson_flows)
    slot = state.poisson_flows[int(draw)]
    flow = slot.flow if draw - int(draw) < slot.keep else slot.other_flow
    return _new_packet(state, dag, flow, rng.random(), rng.random())


@hot_kernel
def _emit_from_source(state: State, dag: Dag, now_s: float, rng: np.random.Generator) -> int:
    entry = state.emissions.entry[1]
    source = state.sources[entry]
    index = _new_packet(state, dag, source.flow, rng.random(), source.route_choice)
    next_s = now_s + source.spacing_s
    burst_is_over = next_s > source.on_until_s
    if burst_is_over:
        next_s = source.on_until_s + source.off_s * rng.standard_exponential()
        source.on_until_s = next_s + source.on_s * rng.standard_exponential()
    # Routers hash connections on to equal-cost hops, so a burst stays together. Steady traffic is many connections.
    if burst_is_over or source.kind == CONSTANT:
        source.route_choice = rng.random()
    reschedule(state.emissions, entry, next_s)
    return index


@hot_kernel
def _new_packet(state: State, dag: Dag, flow: int, size_draw: float, route_choice: float) -> int:
    clock, sizes = state.clock[0], state.sizes
    index = clock.free_packet
    packet = state.packets[index]
    clock.free_packet = packet.next
    size = first = sizes.first_of_mix[sizes.flow_mix[flow]]
    for candidate in range(first, sizes.first_of_mix[sizes.flow_mix[flow] + 1] - 1):
        size += size_draw >= sizes.cumulative_share[candidate]
    packet.flow, packet.bits, packet.route_choice = flow, sizes.bits[size], route_choice
    packet.queueing_s = packet.transmission_s = packet.propagation_s = 0.0
    start = dag.flow_state[flow]
    packet.visit = dag.first_visit[start] + _pick_branch(packet, dag.first_visit[start + 1] - dag.first_visit[start])
    packet.turn = dag.entry_turn[packet.visit]
    return index


@hot_kernel
def _pick_branch(packet: Record, branches: int) -> int:
    """Hash the packet's choice afresh at each split, so that splits are independent and a burst stays together."""
    if branches == 1:
        return 0
    mixed = (np.uint64(packet.route_choice * 2.0**53) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    packet.route_choice = (mixed >> np.uint64(11)) / 2.0**53
    return int(packet.route_choice * branches)


@hot_kernel
def _enqueue(state: State, link: int, index: int, now_s: float) -> None:
    port, packet = state.ports[link], state.packets[index]
    queue, counts = state.queues[state.turn_queue[packet.turn]], state.turn_counts[packet.turn]
    counts.arrived += 1
    counts.arrived_bits += packet.bits
    held = queue.held + (packet.bits if port.counts_bits else 1.0)
    if held > queue.buffer:
        counts.dropped += 1
        counts.dropped_bits += packet.bits
        state.flow_counts[packet.flow].dropped += 1
        _release(state, index)
        return
    if uses_finish_tags(port):
        packet.finish_tag = stamp_finish_tag(port, state.queues, queue, packet.bits, now_s)
    queue.held = held  # the packet in service holds its space until it has left
    packet.arrived_s, packet.next = now_s, NONE
    if queue.head == NONE:
        queue.head = index
    else:
        state.packets[queue.tail].next = index
    queue.tail = index
    port.waiting += 1
    if port.sending == NONE:
        reschedule(state.departures, link, _start_sending(state, port, now_s))


@hot_kernel
def _start_sending(state: State, port: Record, now_s: float) -> float:
    """Returns when the packet will have left."""
    port.sending_queue = pick_next_queue(port, state.queues, state.packets)
    queue = state.queues[port.sending_queue]
    port.sending = queue.head
    port.waiting -= 1
    packet = state.packets[queue.head]
    queue.head = packet.next
    wait_s, counts = now_s - packet.arrived_s + queue.standing_s, state.turn_counts[packet.turn]
    counts.served += 1
    counts.wait_s += wait_s
    counts.wait_s2 += wait_s * wait_s
    packet.queueing_s += wait_s
    packet.transmission_s += packet.bits * port.seconds_per_bit
    packet.propagation_s += port.delay_s
    return now_s + packet.bits * port.seconds_per_bit


@hot_kernel
def _depart(state: State, dag: Dag, link: int, now_s: float) -> int:
    """Returns the packet that left, pointed at its next link, or NONE if it has arrived."""
    port = state.ports[link]
    index = port.sending
    packet = state.packets[index]
    state.queues[port.sending_queue].held -= packet.bits if port.counts_bits else 1.0
    port.sending = NONE
    reschedule(state.departures, link, _start_sending(state, port, now_s) if port.waiting else np.inf)

    first_step = dag.first_step[packet.visit]
    branches = dag.first_step[packet.visit + 1] - first_step
    if not branches:
        _deliver(state, packet)
        _release(state, index)
        return NONE
    branch = _pick_branch(packet, branches)
    packet.turn = dag.step_turn[first_step + branch]
    packet.visit = dag.first_visit[dag.visit_head[packet.visit]] + branch
    return index


@hot_kernel
def _deliver(state: State, packet: Record) -> None:
    counts, histograms = state.flow_counts[packet.flow], state.histograms
    delay_s = packet.queueing_s + packet.transmission_s + packet.propagation_s
    counts.delivered += 1
    counts.queueing_s += packet.queueing_s
    counts.transmission_s += packet.transmission_s
    counts.propagation_s += packet.propagation_s
    counts.delay_s2 += delay_s * delay_s
    row = histograms.flow_row[packet.flow]
    if row != NONE:
        octaves = math.log2(max((delay_s - histograms.propagation_s[row]) / histograms.floor_s[row], 1.0))
        histograms.counts[row, min(int(octaves * BINS_PER_OCTAVE), HISTOGRAM_BINS - 1)] += 1


@hot_kernel
def _release(state: State, index: int) -> None:
    state.packets[index].next = state.clock[0].free_packet
    state.clock[0].free_packet = index

"""The simulator's memory: records for ports, queues, packets and sources, and the counters that it fills."""

from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints, Records, offsets, ratio
from routenet_core.models.simulator.calendar import Calendar, new_calendar
from routenet_core.routing import Forwarding
from routenet_core.scenario.numeric import CONSTANT, ON_OFF, POISSON

NONE = -1


def _record(floats: str, integers: str = "") -> np.dtype:
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()], align=True)


PORT = _record(
    "seconds_per_bit delay_s virtual_time virtual_time_at",
    "scheduler counts_bits first_queue end_queue sending sending_queue round_queue waiting",
)
QUEUE = _record("held buffer weight quantum_bits deficit_bits finish_tag standing_s", "head tail")
PACKET = _record(
    "bits arrived_s queueing_s transmission_s propagation_s finish_tag route_choice", "next flow visit turn"
)
SOURCE = _record("spacing_s on_s off_s on_until_s route_choice", "flow kind")
CLOCK = _record("now_s next_poisson_s poisson_spacing_s events", "free_packet")
ALIAS = _record("keep", "flow other_flow")
TURN_COUNTS = _record("arrived arrived_bits dropped dropped_bits served wait_s wait_s2")
FLOW_COUNTS = _record("dropped delivered queueing_s transmission_s propagation_s delay_s2")

# Delay per flow, less the propagation of its shortest path, in logarithmic bins above the flow's own lower bound.
HISTOGRAM_BINS = 360
BINS_PER_OCTAVE = 12


class Sizes(NamedTuple):
    first_of_mix: Ints
    bits: Floats
    cumulative_share: Floats
    flow_mix: Ints


class Histograms(NamedTuple):
    flow_row: Ints  # NONE for a flow that has none
    propagation_s: Floats  # [rows]
    floor_s: Floats  # [rows]
    counts: Ints  # [rows, HISTOGRAM_BINS]


class State(NamedTuple):
    clock: Records  # one record
    ports: Records
    queues: Records
    packets: Records  # a pool; unused packets are chained from `free_packet`
    departures: Calendar  # one entry per port
    sources: Records  # constant and on-off flows
    emissions: Calendar  # one entry per source
    poisson_flows: Records  # all Poisson flows are one stream, and an alias table picks each packet's flow
    sizes: Sizes
    turn_queue: Ints
    turn_counts: Records
    flow_counts: Records
    histograms: Histograms


def initial_state(
    forwarding: Forwarding, standing_s: Floats | float, histograms: Histograms, rng: np.random.Generator
) -> State:
    traffic = forwarding.traffic
    packet_rate = traffic.rate_bps / traffic.size_moment(1) * forwarding.reachable
    burst_packets = packet_rate * (traffic.on_s + traffic.off_s)
    # A cycle that holds less than one packet is no burst.
    kind = np.where((traffic.kind == ON_OFF) & (burst_packets <= 1), POISSON, traffic.kind)
    poisson = np.flatnonzero((kind == POISSON) & (packet_rate > 0))
    sources, first_emission = _sources(forwarding, np.flatnonzero((kind != POISSON) & (packet_rate > 0)), rng)

    clock = np.zeros(1, CLOCK)
    clock["poisson_spacing_s"] = ratio(1, packet_rate[poisson].sum(), np.inf)
    clock["next_poisson_s"] = clock["poisson_spacing_s"] * rng.exponential()
    clock["free_packet"] = NONE
    ports, queues = _ports_and_queues(forwarding)
    queues["standing_s"] = standing_s
    sizes = Sizes(
        offsets([len(mix.bits) for mix in traffic.mixes]),
        np.array([bits for mix in traffic.mixes for bits in mix.bits]),
        np.array([share for mix in traffic.mixes for share in np.cumsum(mix.shares)]),
        traffic.mix,
    )
    return State(
        clock,
        ports,
        queues,
        np.zeros(0, PACKET),
        new_calendar(np.full(len(ports), np.inf)),
        sources,
        new_calendar(first_emission),
        _alias_table(poisson, packet_rate[poisson]),
        sizes,
        forwarding.turns.queue,
        np.zeros(forwarding.dag.turns, TURN_COUNTS),
        np.zeros(len(kind), FLOW_COUNTS),
        histograms,
    )


def with_more_packets(state: State) -> State:
    """Double the pool, which must be used up."""
    used = len(state.packets)
    packets = np.concatenate((state.packets, np.zeros(max(used, 1024), PACKET)), dtype=PACKET)
    packets["next"][used:] = np.append(np.arange(used + 1, len(packets)), NONE)
    state.clock["free_packet"] = used
    return state._replace(packets=packets)


def _ports_and_queues(forwarding: Forwarding) -> tuple[Records, Records]:
    settings, layout = forwarding.ports, forwarding.queues
    ports = np.zeros(len(settings.up), PORT)
    ports["seconds_per_bit"] = 1 / settings.capacity_bps
    for name in ("delay_s", "scheduler", "counts_bits"):
        ports[name] = getattr(settings, name)
    ports["first_queue"] = ports["round_queue"] = layout.first_of_link[:-1]
    ports["end_queue"] = layout.first_of_link[1:]
    ports["sending"] = NONE
    queues = np.zeros(len(layout.link), QUEUE)
    queues["buffer"], queues["weight"] = layout.buffer, layout.weight
    queues["quantum_bits"] = settings.quantum_bits[layout.link, layout.number]
    queues["head"] = NONE
    return ports, queues


def _sources(forwarding: Forwarding, flows: Ints, rng: np.random.Generator) -> tuple[Records, Floats]:
    """Each source starts at a random point of its cycle. Also returns when it first sends."""
    traffic = forwarding.traffic
    spacing = (traffic.size_moment(1) / np.maximum(traffic.rate_bps, 1e-300))[flows]
    on, off, bursty = traffic.on_s[flows], traffic.off_s[flows], traffic.kind[flows] != CONSTANT
    # A period of mean `on` sends at 0, s, 2s, ..., which is 1 / (1 - exp(-s / on)) packets on average.
    spacing[bursty] = -on[bursty] * np.log1p(-spacing[bursty] / (on + off)[bursty])
    starts_off = rng.random(len(flows)) * (on + off) > on
    first = np.where(starts_off, rng.exponential(off), rng.random(len(flows)) * spacing)
    sources = np.zeros(len(flows), SOURCE)
    sources["flow"], sources["kind"] = flows, traffic.kind[flows]
    sources["spacing_s"], sources["on_s"], sources["off_s"] = spacing, on, off
    sources["on_until_s"] = np.where(bursty, first + rng.exponential(on), np.inf)
    sources["route_choice"] = rng.random(len(flows))
    return sources, first


def _alias_table(flows: Ints, rates: Floats) -> Records:
    """Walker's alias method, built as by Vose (1991): a weighted choice in one step."""
    keep = ratio(rates * len(rates), rates.sum()).tolist()
    other = list(range(len(flows)))
    small = [slot for slot in other if keep[slot] < 1]
    large = [slot for slot in other if keep[slot] >= 1]
    while small and large:
        slot = small.pop()
        other[slot] = large[-1]
        keep[large[-1]] -= 1 - keep[slot]
        if keep[large[-1]] < 1:
            small.append(large.pop())
    table = np.zeros(len(flows), ALIAS)
    table["keep"], table["flow"], table["other_flow"] = keep, flows, flows[other]
    return table

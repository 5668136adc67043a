"""The formula model: closed forms at every port, repeated until the traffic that each loss takes away has settled."""

from dataclasses import dataclass

import numpy as np

from routenet_core.arrays import Floats, Records, ratio, sum_by
from routenet_core.models.ports import QUEUE, solve_ports
from routenet_core.models.result import Prediction, assemble
from routenet_core.models.routes import MIN_KEEP, sum_along_routes, turn_figures
from routenet_core.models.streams import Streams, probe_rates, streams_of
from routenet_core.routing import Forwarding
from routenet_core.routing.forwarding import INGRESS
from routenet_core.routing.passes import push
from routenet_core.scenario.numeric import CONSTANT, ON_OFF

MAX_ROUNDS = 40
UNDAMPED_ROUNDS = 6
SETTLED = 2e-4
LEAST_UNTHROTTLED = 0.15
BUNCHING = 1.8  # fitted to simulated networks


@dataclass(frozen=True)
class Inflow:
    """How a link's traffic reaches it. One entry per turn, about all traffic between that turn's two links."""

    share: Floats  # of this link's traffic
    upstream_share: Floats  # of the previous link's traffic; 0 at ingress
    upstream_load: Floats
    speed_ratio: Floats  # the previous link's capacity over this one's; 1 at ingress
    smoothing: Floats  # the share of its variance that the previous link has taken away


@dataclass(frozen=True)
class Solution:
    forwarding: Forwarding
    streams: Streams
    inflow: Inflow
    arriving_bps: Floats  # [turns] after upstream loss
    queues: Records  # ports.QUEUE
    queue_packet_bits: Floats  # [queues] mean packet size
    wait_s: Floats  # [turns]
    bit_loss: Floats  # [turns]

    @property
    def longest_wait_s(self) -> Floats:
        """A full buffer on a port with one queue. With several, a starved queue has no limit."""
        layout, ports = self.forwarding.queues, self.forwarding.ports
        full_bits = layout.buffer * np.where(ports.counts_bits[layout.link], 1, self.queue_packet_bits)
        return np.where(layout.on_port == 1, full_bits / ports.capacity_bps[layout.link], 1e30)[
            self.forwarding.turns.queue
        ]

    @property
    def queue_share(self) -> Floats:
        """Per turn, of the traffic that arrives at its queue."""
        queue = self.forwarding.turns.queue
        return ratio(self.arriving_bps, sum_by(queue, self.arriving_bps, len(self.queues))[queue])

    @property
    def port_memory_bits(self) -> Floats:
        """Per queue: how far the packets of its own and the bursts of its whole port move a backlog at a time."""
        link = self.forwarding.queues.link
        return self.queues["residual"] + np.bincount(link, self.queues["burst_memory"])[link]

    @property
    def packet_loss(self) -> Floats:
        """A buffer that counts bits drops a packet about in proportion to its size, until it drops nearly all."""
        turns = self.forwarding.turns
        size_bias = 1 / (self.streams.packets_per_bit * 2 * self.queues["residual"][turns.queue])
        relative = np.where(self.forwarding.ports.counts_bits[turns.link], np.minimum(size_bias, 1.0), 1.0)
        return self.bit_loss * (relative + (1 - relative) * self.bit_loss**2)


def predict_formula(forwarding: Forwarding) -> Prediction:
    solution = solve(forwarding)
    streams, wait_s = solution.streams, np.minimum(solution.wait_s, solution.longest_wait_s)
    turns = turn_figures(forwarding, streams, wait_s, solution.packet_loss, solution.bit_loss)
    by_size = -np.log1p(-turns.loss) * forwarding.ports.counts_bits[forwarding.turns.link]
    terms = {"hazard_per_size": by_size * streams.packets_per_bit, "hazard_offset": by_size}
    return assemble("formula", forwarding, turns, sum_along_routes(forwarding, streams, turns, terms))


def solve(forwarding: Forwarding) -> Solution:
    streams, turns = streams_of(forwarding), forwarding.turns
    rate = probe_rates(forwarding.traffic)[:, None]
    arriving, bursty = streams.offered_bps, turns.kind == ON_OFF
    for round_ in range(MAX_ROUNDS):
        inflow = _inflow(forwarding, streams, arriving)
        queues, packet_bits = _queue_inputs(forwarding, streams, inflow, arriving)
        solve_ports(queues, forwarding.queues.first_of_link, forwarding.ports.scheduler)
        bit_loss = np.where(bursty, queues["bursty_loss"][turns.queue], queues["steady_loss"][turns.queue])
        bit_loss = bit_loss.clip(0, 1 - MIN_KEEP)
        if round_ == 0 and bit_loss.max(initial=0) < SETTLED:
            break
        thinned = push(forwarding.dag, rate, 1 - bit_loss)[:, 0]
        if _largest_change(forwarding, thinned - arriving) < SETTLED:
            break
        # Overloaded links that feed each other in a circle would swing for ever.
        arriving = thinned if round_ < UNDAMPED_ROUNDS else (arriving + thinned) / 2

    wait = np.where(bursty, queues["bursty_wait"][turns.queue], queues["steady_wait"][turns.queue])
    wait_s = (wait + _size_mismatch(queues, packet_bits)[turns.queue]) / forwarding.ports.capacity_bps[turns.link]
    return Solution(forwarding, streams, inflow, arriving, queues, packet_bits, wait_s, bit_loss)


def _largest_change(forwarding: Forwarding, change_bps: Floats) -> float:
    capacity = forwarding.ports.capacity_bps
    return float((sum_by(forwarding.turns.link, np.abs(change_bps), len(capacity)) / capacity).max(initial=0))


def _size_mismatch(queues: Records, packet_bits: Floats) -> Floats:
    """Packets that an upstream link has spaced out still wait when a small one follows a large one."""
    spread = (2 * queues["residual"] - packet_bits).clip(0)
    return BUNCHING * np.minimum(queues["load"], 1) * (1 - queues["roughness"]) * spread


def _inflow(forwarding: Forwarding, streams: Streams, arriving: Floats) -> Inflow:
    turns, capacity = forwarding.turns, forwarding.ports.capacity_bps
    link, previous, onward = turns.link, turns.previous_link, turns.previous_link != INGRESS
    link_bps = sum_by(link, arriving, len(capacity))
    pair_bps = np.bincount(streams.pair, arriving)[streams.pair]
    share = ratio(pair_bps, link_bps[link])
    upstream_share = ratio(pair_bps, np.minimum(link_bps, capacity)[previous]).clip(0, 1) * onward
    upstream_load = (link_bps / capacity)[previous] * onward
    # In a tandem of Brownian queues, the second keeps 1 - its spare rate / the first's of the backlog it would have.
    spare = capacity - link_bps
    tolerance = 1e-3 * capacity[link]
    absorbed = np.minimum((np.abs(spare)[link] + tolerance) / (spare.clip(0)[previous] + tolerance), 1)
    # Merged with other traffic, a stream only stays smooth if it comes from a link that is nearly always sending.
    lasting = share + (1 - share) * np.minimum(upstream_load, 1) ** 4
    speed_ratio = np.where(onward, capacity[previous] / capacity[link], 1.0)
    return Inflow(share, upstream_share, upstream_load, speed_ratio, upstream_share * absorbed * lasting)


def _queue_inputs(forwarding: Forwarding, streams: Streams, inflow: Inflow, arriving: Floats) -> tuple[Records, Floats]:
    turns, ports, layout = forwarding.turns, forwarding.ports, forwarding.queues
    capacity = ports.capacity_bps[turns.link]
    load = np.maximum(arriving / capacity, 1e-200)
    queues = np.zeros(len(layout.link), QUEUE)

    def total(per_bit: Floats | float) -> Floats:
        return sum_by(turns.queue, load * per_bit, len(queues))

    queues["load"] = queue_load = total(1.0)
    packet_bits = queue_load / total(streams.packets_per_bit)
    queues["residual"] = residual = total(streams.size_bits) / queue_load / 2
    room = np.where(ports.counts_bits[layout.link], layout.buffer - 2.5 * residual, (layout.buffer - 1) * packet_bits)
    queues["room"] = np.maximum(room, 1e-3 * packet_bits)
    queues["weight"], queues["quantum"] = layout.weight, ports.quantum_bits[layout.link, layout.number]
    queues["roughness"] = (1 - total(inflow.smoothing) / queue_load).clip(1e-4, 1)

    bursty, constant = turns.kind == ON_OFF, turns.kind == CONSTANT
    queues["unthrottled"] = 1
    if not (bursty | constant).any():
        return queues, packet_bits
    flow = streams.flow_bps / capacity * streams.unsplit
    # No burst arrives faster than the previous link can send; it then lasts longer instead.
    limit = np.where(turns.previous_link == INGRESS, np.inf, inflow.speed_ratio)
    peak = np.maximum(np.minimum(streams.peak_bps / capacity, limit), flow)
    queues["burst_load"] = total(bursty * 1.0)
    queues["burst_variance"] = total(bursty * (peak - flow))
    queues["burst_peak"] = total(bursty * peak)
    slowing = np.minimum(limit * capacity * ratio(streams.surge_bps2, streams.surge_bps3, 1.0), 1)
    queues["burst_by_peak"] = total(streams.surge_bps2 * (slowing / capacity) ** 2)
    queues["burst_by_peak2"] = total(streams.surge_bps3 * (slowing / capacity) ** 3)
    queues["burst_memory"] = total(bursty * streams.burst_bits)

    queues["unthrottled"] = _unthrottled(forwarding, streams, load, load * bursty * (peak - flow), limit)[layout.link]

    # An evenly spaced packet never waits for its own flow, and many such flows even out over a long busy period.
    own = np.minimum(flow / queue_load[turns.queue], 1)
    per_busy_period = constant * flow / (2 * (1 - queue_load[turns.queue]) ** 2 + 1e-9)
    even = (own + (1 - own) * per_busy_period / (1 + per_busy_period)) * (bursty + constant * streams.unsplit)
    queues["regularity"] = total(even) / queue_load * packet_bits / (2 * residual)
    return queues, packet_bits


def _unthrottled(forwarding: Forwarding, streams: Streams, load: Floats, variance: Floats, limit: Floats) -> Floats:
    """Per link: how far a large surge would exceed the capacity with each previous link's limit, over without."""
    link, links = forwarding.turns.link, len(forwarding.ports.up)
    first = streams.first_of_pair
    link_load, link_variance = sum_by(link, load, links), sum_by(link, variance, links)
    rise = np.maximum(1 - link_load, 0) + np.sqrt(link_variance)
    # Each previous link contributes to a surge in proportion to its variance.
    surge = np.bincount(streams.pair, load + variance * ratio(rise, link_variance)[link])
    held_back = sum_by(link[first], (surge - limit[first]).clip(0), links)
    return (1 - ratio(held_back, link_load + rise - 1)).clip(LEAST_UNTHROTTLED, 1)

"""The ensemble's input: queues are nodes, and turns are edges. Every feature is a ratio, so units do not matter.

Logarithms are cut off at about the range seen in training. Beyond it the correction stays as it was at the edge, and
the formula carries the trend. New columns go last, so that weights saved before them still find theirs.
"""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from routenet_core.arrays import Floats, Ints, offsets, ratio, sum_by
from routenet_core.models.formula import Solution
from routenet_core.models.queuenet.history import mean_history
from routenet_core.models.shaping import ORDERS, Shaping, shaping_of
from routenet_core.models.streams import probe_rates
from routenet_core.routing.forwarding import INGRESS
from routenet_core.routing.passes import push
from routenet_core.scenario.numeric import CONSTANT, DRR, FIFO, KINDS, ON_OFF, POISSON, PRIORITY, VIRTUAL_CLOCK, WFQ

HISTORY_HOPS = 10
LEAST_LOSS = 1e-6
STEADY = 1e-5  # a variance of the rate, as a share of the capacity, that is too small to matter
RARE_LOSS = 1e-5  # too rare for the training runs to have measured


class QueueGraph(Data):
    """x [queues, features]; turn_index [2, turns] from the previous queue to the queue; port_index [2, pairs] between
    the queues of one port. An ingress turn starts at its own queue, and `turn_onward` is 0 for it. `buffer_x` is
    for the readout of loss and variance alone, and `turn_gate` scales the correction of waits.
    """


# The columns of `turn_base`: what the network's outputs are relative to.
BASE = (
    *("wait_s", "variance_s2", "packet_s", "loss_logit", "bit_loss_logit"),
    *("peak_bps", "root_peak", "on_s", "size_bits", "bursty", "history", "seconds_per_bit"),
)


def queue_graph(solution: Solution) -> QueueGraph:
    turns, share = solution.forwarding.turns, solution.queue_share
    onward = turns.previous_queue != INGRESS
    gate = _needs_correction(solution, share)
    port_index, port_x, port_weight = _port_edges(solution)
    history, shaping = mean_history(solution), shaping_of(solution)
    for_queues, for_turns = _shaping_columns(solution, shaping, share)
    for_turns.append(_log(0.1 + history * solution.forwarding.ports.capacity_bps[turns.link], 0.1, 100))
    return QueueGraph(
        x=_features(_queue_columns(solution, share) + for_queues),
        turn_index=torch.from_numpy(np.stack([np.where(onward, turns.previous_queue, turns.queue), turns.queue])),
        turn_x=_features(_turn_columns(solution, share) + for_turns),
        buffer_x=_features(_buffer_columns(solution)),
        turn_gate=torch.tensor(gate, dtype=torch.float32),
        turn_onward=torch.tensor(onward, dtype=torch.float32),
        turn_weight=torch.tensor(share, dtype=torch.float32),
        turn_base=torch.from_numpy(_base(solution, gate, history)),
        port_index=torch.from_numpy(port_index),
        port_x=port_x,
        port_weight=torch.tensor(port_weight, dtype=torch.float32),
    )


def _features(columns: list[Any]) -> torch.Tensor:
    return torch.from_numpy(np.array(columns, np.float32)).T.contiguous()


def _log(values: Floats, low: float, high: float) -> Floats:
    """From -1 at `low` and below to 1 at `high` and above."""
    return np.log(np.clip(values, low, high) / low) * (2 / np.log(high / low)) - 1


def _closeness(load: Floats) -> Floats:
    """Stretches the range around a load of 1, where everything changes."""
    return np.arcsinh((np.minimum(load, 4) - 1) / 0.03) / 3


def _port_load(solution: Solution) -> Floats:
    link = solution.forwarding.queues.link
    return sum_by(link, solution.queues["load"], 0)[link]


def _queue_columns(solution: Solution, share: Floats) -> list[Any]:
    forwarding, streams, q, size = solution.forwarding, solution.streams, solution.queues, solution.queue_packet_bits
    turns, link = forwarding.turns, forwarding.queues.link

    def mean(per_turn: Any) -> Floats:
        return sum_by(turns.queue, share * per_turn, len(q))

    several = forwarding.queues.on_port > 1
    scheduler = np.where(several, forwarding.ports.scheduler[link], FIFO)
    weighted = several & (scheduler != PRIORITY)
    weight = np.where(scheduler == VIRTUAL_CLOCK, q["weight"], q["weight"] / np.bincount(link, q["weight"])[link])
    load, port_load, local_load = q["load"], _port_load(solution), q["load"] / q["left"]
    deviation, port_deviation = np.sqrt(q["burst_variance"]), np.sqrt(np.bincount(link, q["burst_variance"])[link])
    correlation = ratio(q["burst_memory"], q["burst_variance"])
    wait, floor = q["steady_wait"], 1e-3 * size
    return [
        *(scheduler == kind for kind in (FIFO, PRIORITY, WFQ, DRR, VIRTUAL_CLOCK)),
        forwarding.ports.counts_bits[link],
        *(np.minimum(value, 3) for value in (load, port_load, local_load, q["ahead_load"])),
        _log(load, 1e-3, 3),
        _closeness(port_load),
        _closeness(local_load),
        q["left"],
        _log(q["left"], 1e-4, 1),
        weighted * weight,
        weighted * _closeness(load / weight),
        (scheduler == DRR) * _log(q["quantum"] / size, 0.3, 2000),
        (scheduler == DRR) * _log(q["quantum"] / (q["pooled_wait"] + size), 0.01, 100),
        np.log(np.minimum(2 * q["residual"] / size, 8)),
        np.log(np.minimum(mean(streams.size_bits2) / (2 * q["residual"]) ** 2, 8)),
        q["roughness"],
        _log(q["roughness"], 1e-3, 1),
        q["regularity"],
        q["unthrottled"],
        mean(turns.kind == CONSTANT),
        mean(turns.kind == ON_OFF),
        _log(mean(streams.flow_bps / forwarding.ports.capacity_bps[turns.link]) / load, 1e-3, 1),
        np.minimum(deviation, 2),
        _log(deviation / (np.abs(q["left"] - load) + 1e-3), 0.1, 10),
        _log(port_deviation / (np.abs(1 - port_load) + 1e-3), 0.1, 10),
        _log(ratio(q["burst_peak"], q["burst_load"]), 1e-3, 10),
        _log(q["burst_memory"] / (load * q["residual"]), 0.1, 1000),
        _log(correlation / size, 1, 3000),
        _log(ratio(q["burst_by_peak"], deviation**3), 0.03, 10),
        _log(ratio(q["burst_by_peak2"] * q["burst_variance"], q["burst_by_peak"] ** 2), 1, 10),
        np.arcsinh(
            2 * (q["left"] - load) / np.sqrt(q["burst_variance"] + load * q["residual"] / (correlation + size) + 1e-4)
        )
        / 3,
        ratio(q["burst_variance"], q["burst_peak"]),
        q["surge_share"],
        _log(q["surge_share"], 1e-5, 1),
        _log(q["packet_wait"] / size, 0.01, 1000),
        _log((wait + floor) / (q["packet_wait"] + floor), 1, 300),
        _log((q["bursty_wait"] + floor) / (wait + floor), 1, 100),
        _log((q["pooled_wait"] + floor) / (q["packet_wait"] + floor), 0.01, 100),
        _overflows(solution),
        *(_overflows(solution) * column for column in _buffer_columns(solution)),
    ]


def _overflows(solution: Solution) -> Floats:
    """From 0 for a queue that hardly ever fills to 1. Waits see the buffer only through this factor, so the size of a
    buffer that is large enough cannot change them."""
    q = solution.queues
    return (_log(np.maximum(q["steady_loss"], q["bursty_loss"] * (q["burst_load"] > 0)), 2 * RARE_LOSS, 1e-3) + 1) / 2


def _buffer_columns(solution: Solution) -> list[Floats]:
    q = solution.queues
    fullness, lost = q["steady_wait"] / q["longest_wait"], 1 - q["carried"] / q["load"]
    return [
        _log(q["room"] / solution.queue_packet_bits, 2, 2000),
        np.minimum(4 * q["residual"] / q["room"], 2),
        _log(ratio(q["burst_memory"], np.sqrt(q["burst_variance"])) / q["room"], 1e-3, 100),
        _log(q["burst_memory"] / (np.abs(q["left"] - q["load"]) + 0.01) / q["room"], 0.01, 10),
        fullness,
        _log(fullness, 1e-3, 1),
        lost,
        _log(lost, 1e-7, 1),
    ]


def _needs_correction(solution: Solution, share: Floats) -> Floats:
    """0 where Poisson traffic enters a lone queue from outside. That is the M/G/1 queue, which the formula solves."""
    turns, layout = solution.forwarding.turns, solution.forwarding.queues
    other = (turns.previous_link != INGRESS) | (turns.kind != POISSON)
    several = layout.on_port > 1
    return np.minimum(20 * sum_by(turns.queue, share * other, len(several)) + several, 1)[turns.queue]


def _turn_columns(solution: Solution, share: Floats) -> list[Any]:
    forwarding, streams, inflow, q = solution.forwarding, solution.streams, solution.inflow, solution.queues
    turns = forwarding.turns
    capacity, onward = forwarding.ports.capacity_bps[turns.link], turns.previous_link != INGRESS
    size, load, room = solution.queue_packet_bits[turns.queue], q["load"][turns.queue], q["room"][turns.queue]
    bursty, flow, peak = turns.kind == ON_OFF, streams.flow_bps / capacity, streams.peak_bps / capacity
    from_queue = ratio(
        solution.arriving_bps,
        (q["carried"] * forwarding.ports.capacity_bps[forwarding.queues.link])[turns.previous_queue],
    )
    queue_wait_s = sum_by(turns.queue, share * solution.wait_s, len(q))
    together, own = _shared_history(solution, share)
    return [
        *(turns.kind == kind for kind in range(KINDS)),
        onward,
        share,
        inflow.share,
        inflow.upstream_share,
        inflow.share * inflow.upstream_share,
        np.minimum(from_queue, 1) * onward,
        np.minimum(inflow.upstream_load, 2),
        _closeness(inflow.upstream_load) * onward,
        _log(inflow.speed_ratio, 0.01, 100),
        np.minimum(inflow.speed_ratio, 1),
        np.minimum(1 / inflow.speed_ratio, 1),
        inflow.smoothing,
        _log(1 - inflow.share, 0.003, 1),
        onward * _log(ratio(queue_wait_s[turns.previous_queue], queue_wait_s[turns.queue], 1.0), 0.01, 100),
        ratio(solution.arriving_bps, streams.offered_bps),
        np.minimum(ratio(streams.flow_bps, streams.offered_bps), 1),
        np.minimum(flow / load, 1),
        _log(peak, 1e-3, 10),
        np.minimum(peak, 2),
        _log(peak / (np.abs(q["left"] - q["load"])[turns.queue] + 1e-3), 0.01, 30),
        _log(peak / flow, 1, 40),
        np.minimum(ratio(load * share * (peak - flow), q["burst_variance"][turns.queue]), 1),
        _log(ratio(streams.surge_bps3, streams.surge_bps2 * streams.peak_bps), 1, 30),
        _log(ratio(peak, np.sqrt(q["burst_variance"])[turns.queue]), 0.02, 10),
        bursty * _log(streams.on_s * streams.peak_bps / size, 0.5, 2000),
        bursty * _overflows(solution)[turns.queue] * _log(streams.on_s * streams.peak_bps / room, 1e-3, 100),
        _log(1 / (streams.packets_per_bit * size), 0.1, 10),
        np.log(np.minimum(streams.size_bits * streams.packets_per_bit, 8)),
        streams.unsplit,
        _log(0.1 + together * capacity, 0.1, 100),
        _log(0.1 + own * capacity, 0.1, 100),
        _log(solution.wait_s * capacity / size, 0.01, 1000),
    ]


def _shared_history(solution: Solution, share: Floats) -> tuple[Floats, Floats]:
    """The seconds per bit of the links that two packets of a turn, or two of one flow, have crossed together.

    Packets keep their size, so over those links the small ones have closed up behind the large ones.
    """
    forwarding = solution.forwarding
    turns, capacity = forwarding.turns, forwarding.ports.capacity_bps
    onward = turns.previous_link != INGRESS
    hop = onward / capacity[turns.previous_link]
    same_way = solution.inflow.share * ratio(
        solution.arriving_bps, np.bincount(turns.link, solution.arriving_bps)[turns.link]
    )
    together = hop
    for _ in range(HISTORY_HOPS):
        together = hop + onward * sum_by(turns.link, same_way * together, len(capacity))[turns.previous_link]

    # A product of factors (1 + epsilon x) is 1 + epsilon times the sum of x, which lets `push` add along routes.
    epsilon, rate = 1e-7 * capacity.min(initial=1e18), probe_rates(forwarding.traffic)
    weighted = push(forwarding.dag, (rate * rate)[:, None], 1 + epsilon / capacity[turns.link])[:, 0]
    own = (ratio(weighted, solution.streams.offered_bps * solution.streams.flow_bps, 1.0) - 1) / epsilon
    return together, own * onward


def _shaping_columns(solution: Solution, shaping: Shaping, share: Floats) -> tuple[list[Any], list[Any]]:
    """For queues and for turns: the bursts as the previous links pass them on. All are 0 where there are none."""
    forwarding, pair = solution.forwarding, solution.streams.pair
    link, turn_queue = forwarding.queues.link, forwarding.turns.queue
    unshaped, shaped = (
        np.column_stack([sum_by(shaping.link, column, 0) for column in cumulants.T])
        for cumulants in (shaping.unshaped, shaping.shaped)
    )

    def change(new: Floats, old: Floats) -> Floats:
        return _log((new + STEADY) / (old + STEADY), 0.02, 50) * 3

    def standardised(cumulants: Floats, variance: Floats) -> Floats:
        return (cumulants[:, 1:] / (variance + STEADY)[:, None] ** (ORDERS[1:] / 2)).clip(-300, 300).T

    variance, spare = shaped[link, 0], 1 - _port_load(solution)
    skew, kurtosis = standardised(shaped[link], variance)
    kept = change(shaping.shaped[:, 0], shaping.unshaped[:, 0])[pair]
    for_queues = [
        change(variance, unshaped[link, 0]),
        change(variance, sum_by(link, solution.queues["burst_variance"], 0)[link]),
        np.log(np.clip(np.sqrt(variance) / (np.abs(spare) + 0.01), 0.1, 10) / 0.1) / 2,
        np.arcsinh(skew),
        np.arcsinh(kurtosis) / 2,
        np.arcsinh(kurtosis - skew**2) / 2,
        np.arcsinh(skew) - np.arcsinh(standardised(unshaped[link], unshaped[link, 0])[0]),
        sum_by(turn_queue, share * kept, len(link)),
    ]
    of_port = shaped[shaping.link, 0]
    variance_share = shaping.shaped[:, 0] / (of_port + STEADY)
    for_turns = [
        kept,
        variance_share[pair],
        np.arcsinh(variance_share[pair] / (solution.inflow.share + 0.01)),
        *(np.arcsinh(standardised(shaping.shaped, of_port))[:, pair] / 2),
        np.arcsinh(standardised(shaping.shaped, shaping.shaped[:, 0])[0])[pair] / 2,
        np.sqrt(shaping.backlogged)[pair],
    ]
    return for_queues, for_turns


def _port_edges(solution: Solution) -> tuple[Ints, torch.Tensor, Floats]:
    layout, q = solution.forwarding.queues, solution.queues
    count = layout.on_port
    queue = np.repeat(np.arange(len(q)), count)
    other = np.repeat(layout.first_of_link[layout.link] - offsets(count)[:-1], count) + np.arange(len(queue))
    queue, other = queue[queue != other], other[queue != other]
    by_priority = solution.forwarding.ports.scheduler[layout.link[queue]] == PRIORITY
    pressure = np.log(q["load"] / q["weight"])
    columns = [
        by_priority * np.sign(queue - other),
        ~by_priority * _log(q["weight"][other] / q["weight"][queue], 0.02, 50),
        ~by_priority * np.tanh(pressure[other] - pressure[queue]),
        ~by_priority * np.tanh(15 * (pressure[other] - pressure[queue])),
        _log(solution.queue_packet_bits[other] / solution.queue_packet_bits[queue], 0.1, 10),
        _overflows(solution)[other] * _overflows(solution)[queue] * _log(q["room"][other] / q["room"][queue], 0.03, 30),
        _log(q["steady_wait"][other] / (q["steady_wait"] + 1e-3 * solution.queue_packet_bits)[queue], 0.01, 100),
    ]
    return np.stack([other, queue]), _features(columns), q["load"][other] / _port_load(solution)[queue]


def _base(solution: Solution, gate: Floats, history: Floats) -> Floats:
    turns, streams, q = solution.forwarding.turns, solution.streams, solution.queues
    capacity = solution.forwarding.ports.capacity_bps[turns.link]
    residual_s = q["residual"][turns.queue] / capacity
    # A little is added, so that a wait of zero can still be corrected upwards.
    wait_s = solution.wait_s + 0.01 * gate * np.minimum(_port_load(solution), 1)[turns.queue] * residual_s
    unused = (1 - wait_s * capacity / q["longest_wait"][turns.queue]).clip(0)
    variance = wait_s * ((wait_s + residual_s) * unused**2 + 0.3 * residual_s)
    bursty = turns.kind == ON_OFF
    loss, bit_loss = (np.clip(share, LEAST_LOSS, 1 - LEAST_LOSS) for share in (solution.packet_loss, solution.bit_loss))
    return np.column_stack(
        [
            wait_s,
            variance,
            solution.queue_packet_bits[turns.queue] / capacity,
            np.log(loss / (1 - loss)),
            np.log(bit_loss / (1 - bit_loss)),
            streams.peak_bps,
            np.where(streams.root_peak > 0, streams.root_peak, np.inf),
            np.where(bursty, streams.on_s, 1.0),
            1 / streams.packets_per_bit,
            bursty,
            history,
            1 / capacity,
        ]
    )

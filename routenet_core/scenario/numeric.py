"""A scenario's ports and flows as plain arrays, with every default resolved. This is what kernels read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, Floats, Ints, positions, ragged
from routenet_core.scenario.scenario import Scenario
from routenet_core.scenario.schema import MAX_CLASSES, SCHEDULERS, TRAFFIC_KINDS
from routenet_core.scenario.sizes import SizeMix, parse_sizes

FIFO, PRIORITY, WFQ, DRR, VIRTUAL_CLOCK = range(len(SCHEDULERS))
POISSON, CONSTANT, ON_OFF = range(len(TRAFFIC_KINDS))
KINDS = len(TRAFFIC_KINDS)
DEFAULT_BUFFER_S = 0.01
DEFAULT_BUFFER_PACKETS = 32
MTU_BITS = 12_000.0


class Traffic(NamedTuple):
    """Every array has one entry per flow."""

    source: Ints
    target: Ints
    rate_bps: Floats
    traffic_class: Ints
    kind: Ints
    on_s: Floats  # 0 unless the kind is on-off
    off_s: Floats
    mix: Ints  # index into `mixes`
    mixes: list[SizeMix]

    def size_moment(self, power: int) -> Floats:
        return np.array([mix.moment(power) for mix in self.mixes])[self.mix]


class Ports(NamedTuple):
    """Every array has one row per directed link. Those with columns have one per class or per queue."""

    source: Ints
    target: Ints
    up: Bools
    capacity_bps: Floats
    metric: Floats
    delay_s: Floats
    scheduler: Ints
    counts_bits: Bools  # the unit of `buffer`: bits, else packets
    class_queue: Ints
    buffer: Floats
    weight: Floats  # the share of the capacity that a queue is promised
    quantum_bits: Floats


def traffic_of(scenario: Scenario) -> Traffic:
    flows, names, setting = scenario.flows, scenario.nodes["name"], scenario.burstiness
    kind = positions(flows["traffic"], pd.Series(TRAFFIC_KINDS))
    stated = kind == ON_OFF
    by_setting = (kind < 0) & (setting.peak_to_mean > 1)
    mix, texts = flows["packet_size"].factorize()
    return Traffic(
        source=positions(flows["source"], names).copy(),
        target=positions(flows["target"], names).copy(),
        rate_bps=flows["rate_bps"].to_numpy(copy=True),
        traffic_class=flows["traffic_class"].to_numpy(copy=True),
        kind=np.where(by_setting, ON_OFF, np.maximum(kind, POISSON)),
        on_s=np.where(stated, flows["on_s"], by_setting * setting.burst_s),
        off_s=np.where(stated, flows["off_s"], by_setting * setting.burst_s * (setting.peak_to_mean - 1)),
        mix=mix,
        mixes=[sizes for text in texts if (sizes := parse_sizes(text))],
    )


def ports_of(scenario: Scenario, traffic: Traffic) -> Ports:
    links, names = scenario.links, scenario.nodes["name"]
    capacity = links["capacity_bps"].to_numpy(copy=True)
    scheduler = positions(links["scheduler"], pd.Series(SCHEDULERS)).copy()
    buffer, buffers = _padded(links["buffers"])
    weight, weights = _padded(links["weights"])
    mapped, classes_mapped = _padded(links["class_queues"])

    queues = np.select([scheduler == FIFO, buffers > 1, weights > 0], [1, buffers, weights], MAX_CLASSES)
    class_queue = np.where(classes_mapped[:, None] > 0, mapped, np.arange(MAX_CLASSES))
    promised = np.where(weights > 0, weights, np.minimum(queues, traffic.traffic_class.max(initial=0) + 1))
    largest_bits = max([MTU_BITS, *(max(mix.bits) for mix in traffic.mixes)])
    buffer *= np.where(links["buffer_unit"] == "seconds", capacity, 1.0)[:, None]
    default_bits = np.maximum(DEFAULT_BUFFER_S * capacity, DEFAULT_BUFFER_PACKETS * largest_bits)
    # As on routers, the lightest queue may send one full-size packet in a round.
    quantum = links["quantum_bits"].to_numpy()
    quantum = np.where(np.isnan(quantum), MTU_BITS / weight.min(axis=1), quantum)
    quantum = np.maximum(quantum, 8 / weight.min(axis=1))  # below a byte, it only takes more rounds to the same end
    return Ports(
        source=positions(links["source"], names).copy(),
        target=positions(links["target"], names).copy(),
        up=links["up"].to_numpy(copy=True),
        capacity_bps=capacity,
        metric=links["metric"].to_numpy(copy=True),
        delay_s=links["delay_s"].to_numpy(copy=True),
        scheduler=scheduler,
        counts_bits=(links["buffer_unit"] != "packets").to_numpy() | (buffers == 0),
        class_queue=np.minimum(class_queue, queues[:, None] - 1).astype(np.int64),
        buffer=np.where(buffers[:, None] > 0, buffer, default_bits[:, None]),
        weight=weight / (weight * (np.arange(MAX_CLASSES) < promised[:, None])).sum(axis=1, keepdims=True),
        quantum_bits=weight * quantum[:, None],
    )


def _padded(lists: pd.Series) -> tuple[Floats, Ints]:
    """Each list with its last item repeated up to the number of classes (1 for an empty list), and its length."""
    first, items = ragged(lists)
    lengths = np.diff(first)
    pick = first[:-1, None] + np.minimum(np.arange(MAX_CLASSES), lengths[:, None] - 1)
    return np.append(items.to_numpy(float), 1.0)[np.where(lengths[:, None] > 0, pick, -1)], lengths

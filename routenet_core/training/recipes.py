"""The random networks that the models learn from. None has more than 50 nodes.

Queueing looks the same at any time scale, so these use slow links and no propagation delay.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.inspection import offered_utilization
from routenet_core.model_names import MAX_TRAINING_NODES
from routenet_core.routing import route
from routenet_core.scenario import Scenario, synthetic
from routenet_core.scenario.schema import MAX_CLASSES, TRAFFIC_KINDS
from routenet_core.scenario.sizes import size_text
from routenet_core.training.random_parts import (
    Random,
    any_sizes,
    any_topology,
    log_uniform,
    named_topology,
    offered_loads,
    on_long_paths,
    random_flows,
    untied_metrics,
    with_capacities,
    with_ports,
)

Range = tuple[float, float]
PAPER_SPEEDS_BPS = np.array([1e4, 2.5e4, 4e4, 1e5])
PAPER_MAX_LOSS = 0.03


@dataclass(frozen=True)
class Draw:
    scenario: Scenario
    events: float  # how long to simulate it


@dataclass(frozen=True)
class Habits:
    """How often an operator's network has each trait."""

    class_odds: tuple[float, ...]  # of one to four classes
    repeated_pairs: float
    bursty: float
    failure: float
    most_circuits_per_node: float


VARIED = Habits((0.45, 0.1, 0.35, 0.1), repeated_pairs=0.6, bursty=0.85, failure=0.35, most_circuits_per_node=2.8)
SURGING = Habits((0.8, 0.03, 0.15, 0.02), repeated_pairs=0.1, bursty=1.0, failure=0.6, most_circuits_per_node=1.8)


def paper_network(rng: Random) -> Draw:
    """As the paper's training set: 25-50 nodes, FIFO, Poisson, 32-packet queues, 10-100 kbit/s, loss up to 3%.

    The paper's are all full meshes on short paths. Most of these have fewer flows, longer paths or both.
    """
    partial_mesh, long_paths = [(False, False), (False, True), (True, False), (True, True)][
        rng.choice(4, p=[0.33, 0.12, 0.1, 0.45])
    ]
    while True:
        nodes = int(rng.integers(25, MAX_TRAINING_NODES + 1))
        names, links = named_topology(
            synthetic.random_circuits(nodes, int(nodes * rng.uniform(1.6, 2.7)), rng, rng.uniform(0, 0.8))
        )
        links = links.assign(
            metric=untied_metrics(len(links), rng), buffers=[[synthetic.PAPER_BUFFER_PACKETS]] * len(links)
        )
        if partial_mesh:
            flows = random_flows(names, links, int(nodes * log_uniform(rng, 0.7, 15)), rng)
        else:
            flows = synthetic.node_pairs(names, synthetic.full_mesh(nodes), ">")
        if long_paths:
            flows = on_long_paths(names, links, flows, rng.uniform(3, 15 if partial_mesh else 7), rng)
        flows = flows.assign(rate_bps=rng.uniform(0.1, 1, len(flows)), packet_size=synthetic.PAPER_SIZES)
        load = offered_loads(names, links, flows)
        # As there, links are sized for the heaviest traffic, and each sample then draws its own intensity.
        heaviest = np.clip(1.1 * PAPER_SPEEDS_BPS[-1] / np.quantile(load, 0.97), 400, 2000)
        needed = synthetic.busier_direction(load) * heaviest / rng.uniform(0.7, 1.35)
        if rng.random() < 0.3:
            needed = np.maximum(needed, np.quantile(needed, rng.uniform(0.3, 1)))
        capacity = synthetic.next_speed(needed, PAPER_SPEEDS_BPS)
        intensity = heaviest * rng.uniform(0.2, 1)
        if np.maximum(load * intensity - capacity, 0).sum() <= PAPER_MAX_LOSS * intensity * flows["rate_bps"].sum():
            flows["rate_bps"] *= intensity
            return Draw(Scenario({"name": names}, links.assign(capacity_bps=capacity), flows), 30_000 * len(links))


def queuenet_network(rng: Random) -> Draw:
    """One of three families: plain FIFO, shallow buffers under QoS, and everything else that planners have."""
    return (_plain, _shallow_qos, _wide)[rng.choice(3, p=[0.2, 0.27, 0.53])](rng)


def backbone_network(rng: Random) -> Draw:
    """As operators build them: a gravity mesh, buffers in proportion to speed, one QoS policy, and often a failure."""
    scenario, bursty = _operator_network(rng, nodes=(6, 22), burst_packets=(15, 2500), buffer_packets=(600, 60_000))
    return Draw(scenario, 1.6e7 if bursty else 6e6)


def core_network(rng: Random) -> Draw:
    """A small, busy backbone, run for enough bursts to meet the rare surges that make most of a deep queue's wait."""
    burst = log_uniform(rng, 12, 500)
    scenario, bursty = _operator_network(rng, (4, 15), (burst, burst), (60 * burst, 3000 * burst), fewest_flows=60)
    load = offered_utilization(scenario)
    scenario = scenario.scale_traffic(rng.uniform(1.1, 1.8) if load.max() < 1 and rng.random() < 0.15 else 1)
    return Draw(scenario, 1.2e6 * burst**0.5 if bursty else 4e6)


def surge_network(rng: Random) -> Draw:
    """A sparse, bursty mesh, mostly of FIFO queues. A few large flows make each surge, often behind an overload."""
    burst = log_uniform(rng, 25, 800)
    scenario, _ = _operator_network(rng, (9, 38), (burst, burst), (40 * burst, 800 * burst), habits=SURGING)
    return Draw(scenario, 1.1e6 * burst**0.5)


def _operator_network(
    rng: Random,
    nodes: Range,
    burst_packets: Range,
    buffer_packets: Range,
    fewest_flows: int = 0,
    habits: Habits = VARIED,
) -> tuple[Scenario, bool]:
    """Also says whether it is bursty. Packets are those of the fastest link."""
    names, links = any_topology(
        int(log_uniform(rng, *nodes)), rng, 0.1 * (rng.random() < 0.2), habits.most_circuits_per_node
    )
    if rng.random() < 0.8:
        links["metric"] = np.repeat(rng.integers(1, rng.choice([4, 40]), len(links) // 2), 2)
    classes = int(rng.choice([1, 2, 3, 4], p=habits.class_odds))
    mesh = synthetic.full_mesh(len(names))
    # Several flows for a pair stand in for the many small ones of a larger network.
    per_pair = int(log_uniform(rng, 1, max(5000 / classes / len(mesh), 1.1))) ** (rng.random() < habits.repeated_pairs)
    pairs = np.repeat(mesh, max(per_pair, fewest_flows // len(mesh)), axis=0)
    demand = synthetic.gravity(rng.lognormal(0, rng.uniform(0.3, 1.2), len(names)), pairs, rng)
    demand *= rng.lognormal(0, rng.uniform(0, 1), len(pairs))
    bursty = rng.random() < habits.bursty
    by_class = []
    for number, share in enumerate(np.sort(rng.dirichlet(np.full(classes, 2.0)))):
        voice = number == 0 and classes > 1 and rng.random() < 0.7
        kind = "on-off" if bursty and (number == classes - 1 or rng.random() < 0.45) else "poisson"
        size = "imix" if rng.random() < 0.8 else any_sizes(rng)
        by_class.append(
            synthetic.node_pairs(names, pairs, f">{number}>").assign(
                rate_bps=demand * share,
                traffic_class=number,
                traffic="constant" if voice else kind,
                packet_size=size_text([int(rng.integers(600, 2400))], [1]) if voice else size,
            )
        )
    flows = pd.concat(by_class, ignore_index=True)
    load = synthetic.busier_direction(offered_loads(names, links, flows))
    speeds = load.max() / np.array([[1], [4, 1], [10, 1], [10, 4, 1], [40, 10, 4, 1], [18, 6, 4, 1]][rng.integers(6)])
    links["capacity_bps"] = synthetic.next_speed(load, speeds) / rng.uniform(0.7, 0.98)

    packet_s = 2700 / links["capacity_bps"].max()
    on = packet_s * log_uniform(rng, *burst_packets)
    weights = rng.dirichlet(np.full(classes, 3.0)) + 0.02
    links = links.assign(
        scheduler=rng.choice(["fifo", "priority", "wfq", "drr"], p=[0.1, 0.35, 0.33, 0.22]),
        weights=[weights] * len(links),
        buffers=[[packet_s * log_uniform(rng, *buffer_packets)]] * len(links),
        buffer_unit="seconds",
    )
    scenario = Scenario({"name": names}, links, flows.assign(on_s=on, off_s=on * log_uniform(rng, 0.7, 12)))
    if rng.random() < habits.failure and len(links) >= 2 * len(names):
        scenario = scenario.fail_link(links["name"].iloc[rng.choice(len(links), p=load / load.sum())])
    return scenario, bursty


RECIPES: dict[str, Callable[[Random], Draw]] = {
    "queuenet": queuenet_network,
    "backbone": backbone_network,
    "core": core_network,
    "surge": surge_network,
    "paper": paper_network,
}


def _plain(rng: Random) -> Draw:
    sparse = rng.random() < 0.55
    names, links = any_topology(int(log_uniform(rng, 12 if sparse else 8, MAX_TRAINING_NODES)), rng)
    count = len(names) * (log_uniform(rng, 0.4, 6) if sparse else len(names) * log_uniform(rng, 0.5, 3))
    flows = random_flows(names, links, int(min(count, 3000)), rng, wandering=sparse or rng.random() < 0.15)
    flows = flows.assign(rate_bps=rng.uniform(0.1, 1, len(flows)), packet_size=synthetic.PAPER_SIZES)
    buffer = synthetic.PAPER_BUFFER_PACKETS if rng.random() < 0.75 else int(log_uniform(rng, 8, 128))
    links = links.assign(metric=untied_metrics(len(links), rng), buffers=[[buffer]] * len(links))
    links = with_capacities(names, links, flows, rng.uniform(0.15, 1.0 if sparse else 1.35), rng, uniform=sparse * 0.6)
    return Draw(Scenario({"name": names}, links, flows), np.clip(70_000 * len(links), 4e6, 8e6))


def _shallow_qos(rng: Random) -> Draw:
    """Three classes and three traffic kinds on every link, with from ten to many hundreds of flows each."""
    names, links = any_topology(int(log_uniform(rng, 7, 26)), rng)
    flows = random_flows(names, links, int(min(len(links) * log_uniform(rng, 4, 150), 5000)), rng)
    rate = rng.uniform(0.1, 1, len(flows))
    sizes = [size_text(np.linspace(500, 1500, 5), rng.dirichlet(np.full(5, 1.5))) for _ in range(5)]
    cycle_s = log_uniform(rng, 2, 40) * 1000 / rate.mean()
    duty = 0.5 if rng.random() < 0.7 else rng.uniform(0.2, 0.8)
    flows = flows.assign(
        rate_bps=rate,
        packet_size=rng.choice(sizes, len(flows)),
        traffic_class=rng.choice(3, len(flows), p=rng.dirichlet([3, 8, 15])),
        traffic=rng.choice(TRAFFIC_KINDS, len(flows), p=rng.dirichlet([12, 12, 12])),
        on_s=cycle_s * duty,
        off_s=cycle_s * (1 - duty),
    )
    links = with_capacities(
        names, links.assign(metric=untied_metrics(len(links), rng)), flows, rng.uniform(0.3, 1.45), rng
    )

    def port() -> dict[str, Any]:
        weights = np.ones(3) if rng.random() < 0.25 else np.sort(rng.dirichlet([1.2, 1.2, 1.2]) + 0.04)[::-1]
        return {
            "scheduler": rng.choice(
                ["fifo", "priority", "virtual-clock", "drr", "wfq"], p=[0.2, 0.22, 0.24, 0.26, 0.08]
            ),
            "weights": weights / weights.sum(),
            "buffers": [1000 * (2 ** rng.integers(3, 7) if rng.random() < 0.7 else log_uniform(rng, 6, 90))],
            "buffer_unit": "bits",
            "quantum_bits": 1000 * log_uniform(rng, 8, 4000),
        }

    return Draw(Scenario({"name": names}, with_ports(names, links, port), flows), np.clip(9e4 * len(links), 4e6, 8e6))


def _wide(rng: Random) -> Draw:
    deep = rng.random() < 0.55
    nodes = int(log_uniform(rng, 2, 17) if deep or rng.random() < 0.3 else log_uniform(rng, 8, 40))
    names, links = any_topology(nodes, rng, parallel=0.1 * (rng.random() < 0.3))
    count = int(np.clip(len(links) * log_uniform(rng, 0.3, 50), 1, 3000))
    flows = random_flows(names, links, count, rng, wandering=rng.random() < 0.15)
    rate = rng.lognormal(0, rng.choice([0.3, 1, 1.5, 2]), count)
    sizes = [any_sizes(rng) for _ in range(rng.choice([1, 1, 2, 4]))]
    classes = int(rng.choice([1, 2, 3, 4, int(rng.integers(5, MAX_CLASSES + 1))], p=[0.45, 0.12, 0.2, 0.11, 0.12]))
    mixes = np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0], rng.dirichlet([1, 1, 1.5])])
    kinds = mixes[rng.choice(4, p=[0.22, 0.28, 0.03, 0.47])]
    flows = flows.assign(
        rate_bps=rate,
        packet_size=rng.choice(sizes, count),
        traffic_class=rng.choice(classes, count, p=rng.dirichlet(np.full(classes, 1.5))),
        traffic=rng.choice(TRAFFIC_KINDS, count, p=kinds),
    )
    if rng.random() < 0.5:
        links["metric"] = untied_metrics(len(links), rng)
    peak = rng.choice([rng.uniform(0.1, 1), rng.uniform(0.7, 1.4), rng.uniform(1.2, 3)], p=[0.45, 0.4, 0.15])
    links = with_capacities(
        names, links, flows, peak, rng, uniform=0.2, spread=rng.choice([0.1, 0.4, 1.2], p=[0.4, 0.4, 0.2])
    )

    # A burst is measured against the packets that a busy link sends, so that it is short enough to be averaged over.
    mean_bits = route(Scenario({"name": names}, links, flows.drop(columns="traffic"))).traffic.size_moment(1)
    load = offered_loads(names, links, flows)
    packet_s = np.average(mean_bits, weights=rate) * load.sum() / (load**2).sum()
    varied = rng.random() < 0.35
    on = packet_s * log_uniform(rng, 3, 1500 if deep else 400) * (rng.lognormal(0, 0.6, count) if varied else 1)
    off_per_on = log_uniform(rng, 0.25, 20) * (rng.lognormal(0, 0.6, count) if varied else 1)
    flows = flows.assign(on_s=on, off_s=on * off_per_on)

    depth, unit = log_uniform(rng, *((100, 20_000) if deep else (4, 150))), rng.choice(["packets", "bits"])
    schedulers = rng.dirichlet([0.3, 0.5, 0.5, 0.4, 0.1])
    depth_spread, default_quantum = rng.choice([0, 0.7]), rng.random() < 0.75

    def port() -> dict[str, Any]:
        packets = max(round(depth * rng.lognormal(0, depth_spread)), 4)
        weights = np.ones(classes) if rng.random() < 0.25 else rng.dirichlet(np.ones(classes)) + 0.02
        return {
            "scheduler": rng.choice(["fifo", "priority", "wfq", "drr", "virtual-clock"], p=schedulers),
            "weights": weights / weights.sum(),
            "buffers": [packets if unit == "packets" else max(packets * mean_bits.mean(), 24_000)],
            "buffer_unit": unit,
            "quantum_bits": np.nan if default_quantum else mean_bits.mean() * log_uniform(rng, 4, 1000),
        }

    events = np.clip((300_000 if deep else 50_000) * len(links), 1.5e6, 9e6 if deep else 5e6)
    return Draw(Scenario({"name": names}, with_ports(names, links, port), flows), events)

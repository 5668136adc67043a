"""The sample networks: real topologies with generated capacities and traffic, and synthetic ones of any size."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
import topohub

from routenet_core.arrays import Floats, Ints
from routenet_core.errors import ScenarioError
from routenet_core.routing import route
from routenet_core.routing.passes import link_loads
from routenet_core.scenario import Burstiness, Scenario, synthetic
from routenet_core.scenario.checks import check_size, suggestion
from routenet_core.scenario.names import unique_names
from routenet_core.scenario.tables import fibre_delay_s

SYNTHETIC_SIZES = (50, 100, 300)
SYNTHETIC_PEAK = 0.95
CIRCUITS_PER_NODE = 2.5
M, G = 1e6, 1e9
# Voice, business and bulk: the share of a pair's traffic, how it is sent, and its packets.
CLASSES = (
    ("voice", 0.08, "constant", "200 B"),
    ("business", 0.27, "poisson", "imix"),
    ("bulk", 0.65, "default", "imix"),
)


@dataclass(frozen=True)
class RealSample:
    topology: str
    about: str
    speeds_bps: tuple[float, ...]
    peak_utilization: float = 0.85
    burstiness: Burstiness = field(default_factory=Burstiness)
    scheduler: str = "fifo"  # any other brings three classes


REAL = {
    "abilene": RealSample("topozoo/Abilene", "Abilene, USA: 11 nodes, 10G, Poisson", (10 * G,)),
    "geant": RealSample(
        "topozoo/Geant2012", "GÉANT, Europe: 37 nodes, 1-10G, bursts", (G, 2.5 * G, 10 * G), 0.85, Burstiness(4, 1e-3)
    ),
    "surfnet": RealSample(
        "topozoo/Surfnet",
        "SURFnet, Netherlands: 50 nodes, 34-622M, three classes under strict priority, bursts",
        (34 * M, 100 * M, 155 * M, 622 * M),
        0.88,
        Burstiness(4, 5e-3),
        "priority",
    ),
    "uninett": RealSample(
        "topozoo/Uninett2010",
        "Uninett, Norway: 74 nodes, 10M-1G, Poisson",
        (10 * M, 34 * M, 100 * M, 155 * M, 622 * M, G),
    ),
    "tata": RealSample(
        "topozoo/TataNld",
        "Tata, India: 143 nodes, 155M-10G, three classes under WFQ, bursts",
        (155 * M, 622 * M, G, 2.5 * G, 10 * G),
        0.9,
        Burstiness(6, 2e-3),
        "wfq",
    ),
    "verizon": RealSample(
        "caida/2024-08/701", "Verizon (AS 701), USA: 211 nodes, 10-400G, Poisson", (10 * G, 40 * G, 100 * G, 400 * G)
    ),
    "charter": RealSample(
        "caida/2024-08/20115",
        "Charter (AS 20115), USA: 290 nodes, 1-100G, bursts",
        (G, 10 * G, 40 * G, 100 * G),
        0.85,
        Burstiness(5, 2e-4),
    ),
}
CREDITS = {"topozoo": "the Internet Topology Zoo", "caida": "CAIDA's ITDK"}


def samples() -> list[str]:
    """Their names. `synthetic-N` works for any N."""
    return [*REAL, *(f"synthetic-{nodes}" for nodes in SYNTHETIC_SIZES)]


def describe(name: str) -> str:
    return (
        REAL[name].about if name in REAL else f"Synthetic: {name.removeprefix('synthetic-')} nodes, the paper's setting"
    )


def is_sample(name: str) -> bool:
    return name in REAL or re.fullmatch(r"synthetic-\d{1,9}", name) is not None


@lru_cache(maxsize=8)
def sample(name: str, seed: int = 0) -> Scenario:
    """Some links are hot and none is overloaded, so that a failure shows something."""
    if not is_sample(name):
        raise ScenarioError(
            f"There is no sample '{name}'{suggestion(name, pd.Series(samples()))}. "
            f"Choose one of {', '.join(REAL)}, or synthetic-N for N nodes."
        )
    rng = np.random.default_rng(seed)
    return (
        real_network(name, REAL[name], rng)
        if name in REAL
        else synthetic_network(int(name.removeprefix("synthetic-")), rng)
    )


def synthetic_network(nodes: int, rng: np.random.Generator, max_flows: int | None = None) -> Scenario:
    """In the paper's setting: a full mesh of Poisson flows, or a random `max_flows` of them."""
    if nodes < 2:
        raise ScenarioError("A synthetic network needs at least 2 nodes.")
    check_size(nodes=nodes, flows=max_flows or nodes * (nodes - 1))
    names = pd.Series([f"N{node}" for node in range(nodes)])
    links = synthetic.two_way_links(names, synthetic.random_circuits(nodes, round(nodes * CIRCUITS_PER_NODE), rng))
    links["buffers"] = [[synthetic.PAPER_BUFFER_PACKETS]] * len(links)
    pairs = synthetic.full_mesh(nodes)
    flows = synthetic.node_pairs(names, rng.permutation(pairs)[:max_flows] if max_flows else pairs, ">")
    flows = flows.assign(
        rate_bps=rng.uniform(140, 1400, len(flows)), packet_size=synthetic.PAPER_SIZES, traffic="poisson"
    )
    load = link_loads(route(Scenario({"name": names}, links, flows)))
    speeds = np.outer(10.0 ** np.arange(4, 10), [1, 2.5, 4]).ravel()
    capacity = synthetic.next_speed(synthetic.busier_direction(load) / SYNTHETIC_PEAK, speeds)
    if (peak := (load / capacity).max()) < 0.85:  # too few flows to load the slowest link
        capacity *= peak / 0.85
    return Scenario(
        {"name": names},
        links.assign(capacity_bps=capacity),
        flows,
        name=f"synthetic-{nodes}",
        assumptions=["The topology, the capacities and the traffic are generated."],
    )


def real_network(name: str, spec: RealSample, rng: np.random.Generator) -> Scenario:
    """A topology with a gravity mesh of traffic, and each link at the slowest speed that carries its load."""
    nodes, circuits = _topology(spec.topology)
    links = synthetic.two_way_links(nodes["name"], circuits).assign(scheduler=spec.scheduler)
    links["delay_s"] = fibre_delay_s(nodes, links)
    links["metric"] = 1 + np.round(links["delay_s"] / links["delay_s"].mean() * 10)
    if spec.scheduler in ("wfq", "drr"):
        links["weights"] = [[20, 50, 30]] * len(links)

    pairs = synthetic.full_mesh(len(nodes))
    mass = np.bincount(circuits.ravel()) * rng.lognormal(0, 0.7, len(nodes))
    flows = synthetic.node_pairs(nodes["name"], pairs, ">").assign(rate_bps=synthetic.gravity(mass, pairs, rng))
    if spec.scheduler != "fifo":
        flows = pd.concat(
            flows.assign(
                name=flows["name"] + f" {label}",
                rate_bps=flows["rate_bps"] * share,
                traffic_class=number,
                traffic=traffic,
                packet_size=size,
            )
            for number, (label, share, traffic, size) in enumerate(CLASSES)
        )
    load = synthetic.busier_direction(link_loads(route(Scenario(nodes, links, flows))))
    scale = spec.peak_utilization * spec.speeds_bps[-1] / load.max()
    return Scenario(
        nodes,
        links.assign(capacity_bps=_capacities(load * scale, spec)),
        flows.assign(rate_bps=flows["rate_bps"] * scale),
        name=name,
        notes=[f"The topology is from {CREDITS[spec.topology.split('/')[0]]}, through TopoHub."],
        assumptions=["The topology is real; capacities, metrics and gravity traffic are generated."],
        burstiness=spec.burstiness,
    )


def _capacities(load_bps: Floats, spec: RealSample) -> Floats:
    return synthetic.next_speed(load_bps / spec.peak_utilization, np.array(spec.speeds_bps))


def _topology(key: str) -> tuple[pd.DataFrame, Ints]:
    graph = topohub.get(key)
    row = {node["id"]: row for row, node in enumerate(graph["nodes"])}
    names = pd.Series([node.get("name") or f"Site {row[node['id']]}" for node in graph["nodes"]], dtype="str")
    longitude, latitude = np.array([node["pos"] for node in graph["nodes"]]).T
    nodes = pd.DataFrame({"name": unique_names(names), "latitude": latitude, "longitude": longitude})
    return nodes, np.array([(row[edge["source"]], row[edge["target"]]) for edge in graph["edges"]])

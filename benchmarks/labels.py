"""Test networks that no model was trained on, labelled by the simulator under two seeds. Labels are kept in runs/."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import topohub

import routenet_core as rn
from routenet_core.catalogue import RealSample, real_network, synthetic_network
from routenet_core.evidence import crosses_cautioned_queue
from routenet_core.files import write_atomically
from routenet_core.models.routes import sum_along_routes
from routenet_core.models.simulator.run import events_per_simulated_second
from routenet_core.models.streams import streams_of
from routenet_core.routing import Forwarding, route
from routenet_core.routing.passes import link_loads

RUNS = Path(__file__).parent.parent / "runs"
PACKETS_PER_LINK = 40_000
MAX_FLOWS = 100_000
REAL_NETWORKS = 30
REAL_EVENTS = {"Poisson": 6e7, "bursts": 4e8, "classes and bursts": 1.5e8}  # for a label noise of about 1% in each


@dataclass(frozen=True)
class TestNetwork:
    group: str
    forwarding: Forwarding
    events: float
    per_turn: bool = False  # label every flow by the waits along its route

    def runs(self, table: str = "flows") -> list[pd.DataFrame]:
        return [self._run(seed, table) for seed in (1, 2)]

    def labels(self) -> tuple[pd.DataFrame, pd.Series]:
        """The mean of the two runs, and its relative noise per flow: half their difference."""
        first, second = self.runs()
        mean = (first + second) / 2
        return mean, (first["delay_s"] - second["delay_s"]).abs() / 2 / mean["delay_s"]

    def _run(self, seed: int, table: str) -> pd.DataFrame:
        forwarding = self.forwarding
        stem = f"{self.group}-{forwarding.scenario.name}-{self.events:.0f}-{link_loads(forwarding).sum():.6g}-{seed}"
        paths = {name: RUNS / "labels" / f"{stem.replace('/', '-')}-{name}.parquet" for name in ("queues", "flows")}
        if not paths[table].exists():
            duration_s = self.events / events_per_simulated_second(forwarding)
            result = rn.predict(forwarding, "simulator", seed=seed, duration_s=duration_s)
            flows = result.flows.select_dtypes(float)
            if self.per_turn:
                flows["delay_s"] = sum_along_routes(forwarding, streams_of(forwarding), result.turns, {})["delay_s"]
            unsettled = (result.queues["caution"] != "").to_numpy(float)
            flows["unsettled"] = crosses_cautioned_queue(result) * 1.0
            flows["packets"] = duration_s * forwarding.traffic.rate_bps / forwarding.traffic.size_moment(1)
            queues = result.queues.select_dtypes(float).assign(unsettled=unsettled)
            for name, frame in (("queues", queues), ("flows", flows)):
                frame.to_parquet(content := io.BytesIO())
                write_atomically(paths[name], content.getvalue())
        return pd.read_parquet(paths[table])


def by_size(nodes: int, count: int) -> Iterator[TestNetwork]:
    """The paper's setting. Every link is simulated for as many packets, so label noise is about equal at all sizes."""
    for number in range(count):
        rng = np.random.default_rng([nodes, number])
        forwarding = route(synthetic_network(nodes, rng, MAX_FLOWS).scale_traffic(0.85))
        yield TestNetwork(f"{nodes} nodes", forwarding, PACKETS_PER_LINK * len(forwarding.ports.up), per_turn=True)


def _zoo(keep: Callable[[int, int], bool]) -> list[str]:
    """One topology per operator, since the Zoo has many snapshots of some."""
    names = sorted(path.name.removesuffix(".json") for path in (resources.files("topohub") / "data/topozoo").iterdir())
    graphs = {name: topohub.get(f"topozoo/{name}") for name in {name[:4]: name for name in names}.values()}
    return [name for name, graph in graphs.items() if keep(len(graph["nodes"]), len(graph["edges"]))]


def real_topologies(seed: int = 0) -> Iterator[TestNetwork]:
    """1G to 400G links with the default buffers of 10 ms. A third have lost the link whose failure overloads most."""
    rng = np.random.default_rng(seed)
    names = rng.choice(_zoo(lambda nodes, links: 18 <= nodes <= 150 and links >= 1.2 * nodes), REAL_NETWORKS, False)
    for number, name in enumerate(names):
        top_bps = float(rng.choice([1e10, 1e11, 4e11]))
        style, fails = list(REAL_EVENTS)[number % 3], number // 3 % 3 == 0 and number < 28
        # Bursts of 100 to 1,000 packet times of the fastest link, so that a run holds thousands of them.
        burst_s = 2700 / top_bps * 10 ** rng.uniform(2, 3)
        spec = RealSample(
            f"topozoo/{name}",
            "",
            (top_bps / 10, top_bps / 4, top_bps),
            rng.uniform(0.75, 0.92),
            rn.Burstiness(rng.uniform(2, 6), burst_s) if number % 3 else rn.Burstiness(),
            str(rng.choice(["priority", "wfq", "drr"])) if number % 3 == 2 else "fifo",
        )
        scenario = real_network(str(name), spec, rng)
        scenario = rn.Scenario(
            scenario.nodes,
            scenario.links.assign(delay_s=0.0),
            scenario.flows,
            name=str(name),
            burstiness=spec.burstiness,
        )
        if fails:
            scenario = max(
                (scenario.fail_link(link) for link in scenario.links["name"].unique()), key=_overloaded_links
            )
        yield TestNetwork(style + (", a failure" if fails else ""), route(scenario), REAL_EVENTS[style])


def _overloaded_links(scenario: rn.Scenario) -> int:
    forwarding = route(scenario)
    return int((link_loads(forwarding) > forwarding.ports.capacity_bps).sum())

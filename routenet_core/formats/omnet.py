"""The OMNeT++ archives of the GNNet challenges of 2021 and 2022 (Barcelona Neural Networking Center, UPC).

An archive sits beside `graphs/` and `routings/`. Line k of each file inside belongs to sample k.
"""

import tarfile
import zipfile
import zlib
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa

from routenet_core.arrays import Ints, offsets
from routenet_core.errors import ScenarioError
from routenet_core.formats.files import check_bytes, reading
from routenet_core.scenario import Scenario
from routenet_core.scenario.checks import check_size
from routenet_core.scenario.schema import NAMES
from routenet_core.scenario.sizes import size_text
from routenet_core.scenario.tables import circuit_names, default_names

UNIFORM_SIZE_POINTS = 16
# The labels show that what the data sets call WFQ keeps its virtual time on the wall clock.
_SCHEDULERS = {"FIFO": "fifo", "SP": "priority", "WFQ": "virtual-clock", "DRR": "drr"}


def find_archives(folder: Path) -> list[Path]:
    return [folder] if folder.is_file() else sorted(folder.rglob("*.tar.gz"))


class Archive:
    """One archive, read into memory and never extracted."""

    def __init__(self, path: Path | zipfile.Path) -> None:
        self.path = path
        self._lines: dict[str, list[bytes]] = {}
        with (
            self._reading("the archive"),
            path.open("rb") as packed,
            tarfile.open(fileobj=packed, mode="r|gz") as archive,
        ):
            unpacked = 0
            for member in archive:
                unpacked += member.size
                check_bytes(path.name, unpacked)
                if member.isfile() and (file := archive.extractfile(member)):
                    self._lines[PurePosixPath(member.name).name] = file.read().rstrip().splitlines()
        for required in ("input_files.txt", "traffic.txt"):
            if required not in self._lines:
                raise ScenarioError(f"{path.name} has no {required}. Give an archive of a GNNet data set.")

    def __len__(self) -> int:
        return len(self._lines["input_files.txt"])

    def is_stable(self, sample: int) -> bool:
        """Whether the run converged. The publisher's reader skips those that did not."""
        return "stability.txt" not in self._lines or "OK" in self._line("stability.txt", sample).split(";")

    def simulated_s(self, sample: int) -> float | None:
        if "stability.txt" not in self._lines:
            return None
        with self._reading("stability.txt"):
            return float(self._line("stability.txt", sample).split(";")[0])

    def scenario(self, sample: int) -> Scenario:
        if not 0 <= sample < len(self):
            raise ScenarioError(f"{self.path.name} has no sample {sample}. Choose one from 0 to {len(self) - 1}.")
        with self._reading(f"input_files.txt, row {sample + 1}"):
            _, graph_file, routing_file, *overrides = self._line("input_files.txt", sample).strip(";").split(";")
        with self._reading(graph_file):
            graph = nx.parse_gml(self._beside("graphs", graph_file), label="id")
            nodes = len(graph)
            check_size(nodes=nodes)
            links = _links(graph)
        for file in overrides:
            with self._reading(file):
                for line in self._beside("links_bw", file).split():
                    tail, head, bandwidth = line.strip(";").split(";")
                    links.loc[(links["source"] == tail) & (links["target"] == head), "capacity_bps"] = float(bandwidth)
        with self._reading(f"traffic.txt, row {sample + 1}"):
            pairs, entries = self._flow_entries(sample)
            flows = pd.DataFrame([_flow(entry) for entry in entries], columns=_FLOW_COLUMNS)
            source, target = np.divmod(pairs, nodes)
            flows = flows.assign(source=source.astype(str), target=target.astype(str))
        with self._reading(routing_file):
            routing = self._beside("routings", routing_file)
            read_routes = _routes_from_paths if ";" in routing else _routes_from_ports
            first_hop, hop_link = read_routes(routing, links, nodes, source, target)
            paths = pa.ListArray.from_arrays(first_hop, pa.array(links["name"].tolist()).take(hop_link))
        return Scenario(
            {"name": [str(node) for node in range(nodes)]},
            links.drop(columns="port"),
            flows.assign(name=default_names(flows, ">"), path=pd.Series(paths, dtype=NAMES)),
            name=f"{self.path.name.removesuffix('.tar.gz')}, sample {sample}",
            notes=["Read from an OMNeT++ archive: every flow is pinned to its route, and links have no propagation."],
        )

    def flow_labels(self, sample: int) -> pd.DataFrame:
        """What OMNeT++ measured, in the order of the scenario's flows. Delays are NaN where nothing was delivered."""
        with self._reading(f"simulationResults.txt, row {sample + 1}"):
            results = self._line("simulationResults.txt", sample).partition("|")[2].split(";")
            table = np.loadtxt([results[pair] for pair in self._flow_entries(sample)[0]], delimiter=",", ndmin=2)
            table[table[:, 3] <= 0, 3:] = np.nan
            loss = np.divide(table[:, 2], table[:, 1], out=np.zeros(len(table)), where=table[:, 1] > 0)
            jitter = np.sqrt(table[:, 10].clip(0))
            return pd.DataFrame({"delay_s": table[:, 3], "jitter_s": jitter, "p90_s": table[:, 9], "loss": loss})

    def queue_labels(self, sample: int) -> pd.DataFrame:
        """One row per queue. Occupancy is in packets (2021) or bits (2022), and counts the arriving packet."""
        with self._reading(f"linkUsage.txt, row {sample + 1}"):
            entries = self._line("linkUsage.txt", sample).rstrip(";").split(";")
            nodes = round(len(entries) ** 0.5)
            rows = [
                (str(pair // nodes), str(pair % nodes), queue, *values[:3])
                for pair, entry in enumerate(entries)
                if entry != "-1"
                for queue, values in enumerate(np.array(entry.replace(":", ",").split(",")[3:], float).reshape(-1, 5))
            ]
        return pd.DataFrame(rows, columns=["source", "target", "queue", "carried", "loss", "occupancy"])

    def _flow_entries(self, sample: int) -> tuple[Ints, list[str]]:
        entries = self._line("traffic.txt", sample).partition("|")[2].rstrip(";").split(";")
        nodes = round(len(entries) ** 0.5)
        if nodes * nodes != len(entries):
            raise ValueError(f"{len(entries)} entries do not make a square matrix")
        pairs = [pair for pair, entry in enumerate(entries) if not entry.startswith("-1") and pair % (nodes + 1)]
        return np.array(pairs, int), [entries[pair] for pair in pairs]

    def _line(self, file: str, sample: int) -> str:
        if file not in self._lines:
            raise ScenarioError(f"{self.path.name} has no {file}. Give an archive that holds its results.")
        return self._lines[file][sample].decode().strip()

    def _beside(self, folder: str, file: str) -> str:
        # Only the last part of the name counts, so that an archive cannot point at other files.
        path: Any = self.path.parent
        path = path / folder / Path(file).name
        if not path.is_file():
            raise ScenarioError(f"{self.path.name} needs {folder}/{path.name}. Put that folder beside the archive.")
        return path.read_text(encoding="utf-8-sig")

    def _reading(self, part: str) -> AbstractContextManager[None]:
        damaged = (OSError, EOFError, zlib.error, tarfile.TarError, nx.NetworkXError)
        return reading(f"{self.path.name}: {part}", "GNNet data", *damaged)


def _numbers(text: object) -> list[float]:
    return [] if text == "-" else [float(number) for number in str(text).split(",")]


def _port_settings(node: dict[str, Any]) -> dict[str, Any]:
    scheduler = _SCHEDULERS[node.get("schedulingPolicy", "FIFO")]
    buffers = _numbers(node["bufferSizes"] if "bufferSizes" in node else node["queueSizes"])
    groups = str(node.get("tosToQoSqueue", "-")).split(";")
    queue_of = {int(tos): queue for queue, group in enumerate(groups) for tos in _numbers(group)}
    return {
        "scheduler": scheduler,
        "buffers": buffers[:1] if scheduler == "fifo" else buffers,
        "buffer_unit": "bits" if "bufferSizes" in node else "packets",
        "weights": _numbers(node.get("schedulingWeights", "-")) if scheduler != "fifo" else [],
        "class_queues": [queue_of[tos] for tos in range(len(queue_of))],
    }


def _links(graph: nx.Graph) -> pd.DataFrame:
    settings = {node: _port_settings(attributes) for node, attributes in graph.nodes(data=True)}
    links = pd.DataFrame(
        {"source": str(tail), "target": str(head), "capacity_bps": float(edge["bandwidth"]), "port": int(edge["port"])}
        | settings[tail]
        for tail, head, edge in graph.edges(data=True)
    )
    # The labels show that a full DRR round is one second at line rate. Weights are percentages.
    quantum_bits = (links["capacity_bps"] / 100).where(links["scheduler"] == "drr")
    return links.assign(name=circuit_names(links), quantum_bits=quantum_bits)


_FLOW_COLUMNS = ["rate_bps", "traffic", "on_s", "off_s", "packet_size", "traffic_class"]
_ARRIVALS = {"0": ("poisson", 4), "1": ("constant", 3), "4": ("on-off", 6)}  # the kind, and its number of fields


def _flow(entry: str) -> tuple[float, str, float, float, str, int]:
    if entry[:1] not in _ARRIVALS:
        raise ValueError(f"arrival process {entry[:1]} is not Poisson, constant or on-off")
    kind, count = _ARRIVALS[entry[0]]
    *arrivals, rest = entry.split(",", count)
    sizes, _, traffic_class = rest.rpartition(",")
    text, mean_bits = _sizes(sizes)
    if kind != "on-off":
        return float(arrivals[1]), kind, np.nan, np.nan, text, int(traffic_class)
    # Each on period sends one packet more than its length pays for, so the configured bit rate is not the mean.
    rate_while_on, off, on = map(float, arrivals[2:5])
    return mean_bits * (rate_while_on * on + 1) / (on + off), kind, on, off, text, int(traffic_class)


@lru_cache(maxsize=1024)
def _sizes(fields: str) -> tuple[str, float]:
    shape, mean, *values = _numbers(fields)
    if shape == 3:
        bits, weights = values[1::2], values[2::2]
    else:
        steps = (np.arange(UNIFORM_SIZE_POINTS) + 0.5) / UNIFORM_SIZE_POINTS
        bits = list(values[0] + steps * (values[1] - values[0])) if shape == 1 else {0: [mean], 2: values}[int(shape)]
        weights = [1.0] * len(bits)
    return size_text(bits, weights), float(np.average(bits, weights=weights))


def _routes_from_paths(text: str, links: pd.DataFrame, _: int, source: Ints, target: Ints) -> tuple[Ints, Ints]:
    """2021: one path a line."""
    link_of = {ends: row for row, ends in enumerate(zip(links["source"], links["target"], strict=True))}
    paths = {(int(stops[0]), int(stops[-1])): stops for stops in (line.strip(";").split(";") for line in text.split())}
    routes = [[link_of[hop] for hop in pairwise(paths[ends])] for ends in zip(source, target, strict=True)]
    return offsets([len(route) for route in routes]), np.array([link for route in routes for link in route], int)


def _routes_from_ports(text: str, links: pd.DataFrame, nodes: int, source: Ints, target: Ints) -> tuple[Ints, Ints]:
    """2022: a matrix of output ports, by node and destination. All flows are walked at once, hop by hop."""
    ports = np.loadtxt([line.rstrip(",") for line in text.split()], int, delimiter=",", ndmin=2)
    link_of = pd.MultiIndex.from_arrays([links["source"].astype(int), links["port"]])
    next_link = link_of.get_indexer(pd.MultiIndex.from_arrays([np.repeat(np.arange(nodes), nodes), ports.ravel()]))
    head = links["target"].astype(int).to_numpy()
    flow, at = np.arange(len(source)), source
    flows, hops = [flow[:0]], [flow[:0]]
    while len(flow):
        link = next_link[at * nodes + target[flow]]
        if (link < 0).any() or len(hops) > nodes:
            raise ValueError("a route has a gap or a loop")
        flows.append(flow)
        hops.append(link)
        onward = head[link] != target[flow]
        flow, at = flow[onward], head[link][onward]
    hop_flow = np.concatenate(flows)
    first_hop = offsets(np.bincount(hop_flow, minlength=len(source)))
    return first_hop, np.concatenate(hops)[np.argsort(hop_flow, kind="stable")]

"""Networks with measured delays, from our simulator or from OMNeT++ archives, in one form."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from routenet_core.arrays import Floats, ratio, sum_by
from routenet_core.errors import ScenarioError
from routenet_core.formats.files import is_visible
from routenet_core.formats.omnet import Archive, find_archives
from routenet_core.models.simulator.run import Counts, measured_flows
from routenet_core.routing import Forwarding, route
from routenet_core.training.generate import MANIFEST, Dataset

VALIDATION_EVERY = 10


@dataclass(frozen=True)
class Labelled:
    group: str
    forwarding: Forwarding
    flows: pd.DataFrame  # delay_s, jitter_s, p90_s and loss; the simulator adds more
    link_packets: Floats  # mean packets that an arrival finds at each FIFO port, itself included
    simulated_s: float | None  # how long the run was that made the labels


Reader = Callable[[], Labelled]


def is_held_out(position: int) -> bool:
    return position % VALIDATION_EVERY == VALIDATION_EVERY - 1


def labelled_networks(folder: Path) -> list[Reader]:
    """Each is read when called, because a large set does not fit in memory."""
    if (folder / MANIFEST).exists():
        dataset = Dataset.open(folder)
        readers: list[Reader] = [partial(_read_simulated, dataset, number) for number in dataset.numbers()]
    else:
        readers = list(_archive_readers(folder))
    if not readers:
        raise ScenarioError(f"{folder} holds no labelled networks. Give OMNeT++ archives, or run `routenet generate`.")
    return readers


def zipped_networks(upload: zipfile.ZipFile, name: str) -> list[Reader]:
    """The OMNeT++ archives in a zip, which must stay open while they are read."""
    members = [PurePosixPath(member) for member in sorted(upload.namelist()) if member.endswith(".tar.gz")]
    readers = [
        read
        for member in members
        if is_visible(member.name)
        for read in _sample_readers("/".join(member.parts[:-1]) or name, zipfile.Path(upload, str(member)))
    ]
    if not readers:
        raise ScenarioError(f"{name} holds no OMNeT++ samples. Zip the .tar.gz files with their graphs and routings.")
    return readers


def from_counts(group: str, forwarding: Forwarding, counts: Counts) -> Labelled:
    def by_link(values: Floats) -> Floats:
        return sum_by(forwarding.turns.link, values, len(forwarding.ports.up))

    turns = counts.turns
    sending_s = by_link(turns["arrived_bits"] - turns["dropped_bits"]) / forwarding.ports.capacity_bps
    found = ratio(by_link(turns["wait_s"]), sending_s, np.nan)
    return Labelled(group, forwarding, pd.DataFrame(measured_flows(counts)), 1 + found, counts.duration_s)


def _read_simulated(dataset: Dataset, number: int) -> Labelled:
    return from_counts(dataset.folder.name, *dataset.read(number))


def _archive_readers(folder: Path) -> Iterator[Reader]:
    for path in find_archives(folder):
        group = path.parent.name if folder in (path, path.parent) else path.parent.relative_to(folder).as_posix()
        yield from _sample_readers(group, path)


def _sample_readers(group: str, path: Path | zipfile.Path) -> list[Reader]:
    archive = _open_archive(path)
    return [partial(_read_archived, group, path, sample) for sample in filter(archive.is_stable, range(len(archive)))]


_open_archive = lru_cache(maxsize=1)(Archive)


def _read_archived(group: str, path: Path | zipfile.Path, sample: int) -> Labelled:
    archive = _open_archive(path)
    scenario = archive.scenario(sample)
    queues = scenario.links.merge(archive.queue_labels(sample).query("queue == 0"), "left", ["source", "target"])
    labels = archive.flow_labels(sample)
    return Labelled(group, route(scenario), labels, queues["occupancy"].to_numpy(), archive.simulated_s(sample))

"""Labelled training data: a folder with one file of simulator counts per network.

A network is not stored. It is drawn again from the folder's seed and its own number.
"""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count

from routenet_core.arrays import Floats, Progress, no_progress, part_of
from routenet_core.errors import CheckpointError
from routenet_core.files import write_atomically
from routenet_core.models.simulator.run import Batches, Counts, count_packets, events_per_simulated_second
from routenet_core.parallel import in_parallel
from routenet_core.routing import Forwarding, route
from routenet_core.routing.passes import link_loads
from routenet_core.training.recipes import RECIPES

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    recipe: str
    seed: int
    effort: float  # a multiple of the recipe's number of events


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        try:
            return cls(folder, Manifest(**json.loads((folder / MANIFEST).read_bytes())))
        except (OSError, ValueError, TypeError) as error:
            raise CheckpointError(f"{folder} holds no training data ({error}). Run `routenet generate`.") from error

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("[0-9]*.npz"))

    def read(self, number: int) -> tuple[Forwarding, Counts]:
        forwarding, _, _ = self._draw(number)
        path = self.path(number)
        try:
            with np.load(path) as file:
                saved = dict(file)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise CheckpointError(f"{path} is damaged ({error}). Delete it and run `routenet generate`.") from error
        if not np.allclose(saved["fingerprint"], _fingerprint(forwarding), rtol=1e-9, atol=0):
            raise CheckpointError(f"{path} was made by another version. Run `routenet generate` into a new folder.")
        waits, delays = (Batches(*saved[name].astype(float)) for name in ("batch_waits", "batch_delays"))
        return forwarding, Counts(
            saved["turns"], saved["flows"], saved["percentiles_s"], waits, delays, *saved["run"].tolist()
        )

    def simulate(self, number: int) -> bytes:
        """The content of its file. A worker on another machine could not write it."""
        forwarding, events, seed = self._draw(number)
        counts = count_packets(forwarding, events / events_per_simulated_second(forwarding), seed)
        content = io.BytesIO()
        np.savez(
            content,
            fingerprint=_fingerprint(forwarding),
            turns=counts.turns,
            flows=counts.flows,
            percentiles_s=counts.percentiles_s,
            batch_waits=np.array([counts.batch_waits.total, counts.batch_waits.packets], np.float32),
            batch_delays=np.array([counts.batch_delays.total, counts.batch_delays.packets], np.float32),
            run=[counts.duration_s, counts.events],
        )
        return content.getvalue()

    def path(self, number: int) -> Path:
        return self.folder / f"{number:06}.npz"

    def _draw(self, number: int) -> tuple[Forwarding, float, int]:
        rng = np.random.default_rng([self.manifest.seed, number])
        draw = RECIPES[self.manifest.recipe](rng)
        return route(draw.scenario), draw.events * self.manifest.effort, int(rng.integers(2**63))


def _fingerprint(forwarding: Forwarding) -> Floats:
    utilization = link_loads(forwarding) / forwarding.ports.capacity_bps
    return np.array(
        [forwarding.dag.turns, utilization.sum(), forwarding.queues.buffer.sum(), forwarding.traffic.off_s.sum()]
    )


def generate(
    folder: Path,
    manifest: Manifest,
    count: int,
    jobs: int | None = None,
    progress: Progress = no_progress,
    scheduler: str | None = None,
) -> Dataset:
    """Simulate networks 0 to `count` - 1, except those that the folder already has."""
    if not (folder / MANIFEST).exists():
        write_atomically(folder / MANIFEST, json.dumps(asdict(manifest)).encode())
    dataset = Dataset.open(folder)
    if dataset.manifest != manifest:
        raise CheckpointError(f"{folder} was started with {asdict(dataset.manifest)}. Use those or another folder.")
    missing = sorted(set(range(count)) - set(dataset.numbers()))
    rest = part_of(progress, 1 - len(missing) / count, 1)
    contents = in_parallel(dataset.simulate, missing, rest, scheduler, jobs or cpu_count())
    for number, content in zip(missing, contents, strict=True):
        write_atomically(dataset.path(number), content)
    return dataset

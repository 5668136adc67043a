"""Training an ensemble member by member, and what goes on each member's card."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from routenet_core.arrays import Progress
from routenet_core.errors import RouteNetError
from routenet_core.models.checkpoints import save_network
from routenet_core.training.generate import MANIFEST, Dataset
from routenet_core.training.loop import Schedule, fit

ProgressBar = Callable[[str], AbstractContextManager[Progress]]

SIMULATED = (
    "Simulated by this project's packet simulator, on random networks of at most 50 nodes. No OMNeT++ label was "
    "trained on, but the simulator's behaviour and the recipe's ranges were chosen after a study of some."
)


@dataclass(frozen=True)
class Job:
    data: Sequence[Path]
    out: Path
    steps: int
    seed: int
    device: str | None
    bfloat16: bool
    command: str
    batch: int = 16  # networks a step, for QueueNet

    def path(self, member: str) -> Path:
        return self.out / f"{member}.safetensors"

    def member_seed(self, member: str) -> int:
        return zlib.crc32(f"{self.seed}/{member}".encode())

    def card(self, member: str) -> dict[str, Any]:
        return {"model": self.out.name, "member": member, "command": self.command, "data": list(map(_about, self.data))}


def _about(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).exists():
        return {"labels": f"OMNeT++ archives in {folder.name}"}
    dataset = Dataset.open(folder)
    return {"labels": SIMULATED, **asdict(dataset.manifest), "networks": len(dataset.numbers())}


def train_and_save(
    network: torch.nn.Module,
    step_loss: Callable[[np.random.Generator], torch.Tensor],
    score: Callable[[], dict[str, float]],
    schedule: Schedule,
    job: Job,
    member: str,
    progress: Progress,
) -> None:
    path, card = job.path(member), job.card(member)
    resume_file = path.with_suffix(".resume")
    spent_s = fit(network, step_loss, schedule, resume_file, json.dumps(card["data"]), progress)
    with torch.no_grad():
        scores = {name: round(value, 4) for name, value in score().items()}
    training = asdict(schedule) | {"processor_minutes": round(spent_s / 60, 1)}
    save_network(path, network, card | {"training": training, "scores": scores})
    resume_file.unlink(missing_ok=True)


def train_ensemble(model: str, job: Job, members: Sequence[str] | None, progress_bar: ProgressBar) -> Iterator[str]:
    """Yields a line of report for each member."""
    trainer = import_module(f"routenet_core.training.{model}")
    if unknown := set(members or ()) - set(trainer.MEMBERS):
        raise RouteNetError(f"{model} has no member {', '.join(unknown)}. Choose from {', '.join(trainer.MEMBERS)}.")
    examples = None
    for member in (name for name in trainer.MEMBERS if not members or name in members):
        path = job.path(member)
        if path.exists():
            yield f"{path} exists and is kept. Delete it to train it again."
            continue
        if examples is None:
            with progress_bar("Reading networks") as progress:
                examples = trainer.read_examples(job.data, progress)
        with progress_bar(f"Training {member}") as progress:
            trainer.train_member(member, examples, job, progress)
        yield f"{path}: {json.loads(path.with_suffix('.json').read_bytes())['scores']}"

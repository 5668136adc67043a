"""The training loop that all networks share: seeded, and resumable to the same weights."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch

from routenet_core.arrays import Progress
from routenet_core.errors import CheckpointError
from routenet_core.files import write_atomically

SAVE_EVERY_S = 60.0
WARM_UP_SHARE = 0.02


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int
    learning_rate: float
    weight_decay: float = 0.0

    def rate_at(self, step: int) -> float:
        """A short linear warm-up, then a cosine down to zero."""
        warm_up = min(1.0, (step + 1) / (WARM_UP_SHARE * self.steps))
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def fit(
    network: torch.nn.Module,
    step_loss: Callable[[np.random.Generator], torch.Tensor],
    schedule: Schedule,
    resume_file: Path,
    data_label: str,
    progress: Progress,
) -> float:
    """Minimise `step_loss`, which draws its batch from the generator given. Returns the processor seconds spent."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    run = json.dumps(asdict(schedule) | {"data": data_label})
    first_step, spent_s = _resume(resume_file, network, optimizer, run) if resume_file.exists() else (0, 0.0)
    started_s, saved_at = time.process_time() - spent_s, time.monotonic()
    network.train()
    for step in range(first_step, schedule.steps):
        optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
        optimizer.zero_grad()
        step_loss(np.random.default_rng([schedule.seed, step])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        optimizer.step()
        if time.monotonic() - saved_at >= SAVE_EVERY_S:
            _save(resume_file, network, optimizer, run, step + 1, time.process_time() - started_s)
            saved_at = time.monotonic()
        progress((step + 1) / schedule.steps)
    network.eval()
    return time.process_time() - started_s


def _save(
    path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer, run: str, step: int, spent_s: float
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for parameter, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{parameter}/{name}": tensor for name, tensor in state.items()}
    write_atomically(path, safetensors.torch.save(tensors, {"run": run, "step": str(step), "spent_s": str(spent_s)}))


def _resume(path: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer, run: str) -> tuple[int, float]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            saved = file.metadata()
        if saved["run"] != run:
            raise CheckpointError(f"{path} belongs to a run with {saved['run']}. Use those settings, or delete it.")
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in safetensors.torch.load_file(path).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        network.load_state_dict(groups.pop("network"))
    except (safetensors.SafetensorError, RuntimeError, KeyError) as error:
        raise CheckpointError(f"{path} is damaged ({error}). Delete it to start this member again.") from error
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(key): state for key, state in groups.items()}})
    return int(saved["step"]), float(saved["spent_s"])

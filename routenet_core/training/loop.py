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
from torch.optim import Optimizer

from routenet_core.arrays import Progress
from routenet_core.errors import CheckpointError
from routenet_core.files import write_atomically

SAVE_EVERY_S = 60.0
WARM_UP_SHARE = 0.02
HIDDEN_WIDTH = 16  # a narrower layer is an output


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int
    learning_rate: float
    weight_decay: float = 0.0
    muon: bool = False  # for the hidden matrices, in place of Adam
    batch: int = 1  # examples a step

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
    optimizers = _optimizers(network, schedule)
    run = json.dumps(asdict(schedule) | {"data": data_label})
    first_step, spent_s = _resume(resume_file, network, optimizers, run) if resume_file.exists() else (0, 0.0)
    started_s, saved_at = time.process_time() - spent_s, time.monotonic()
    torch.set_flush_denormal(True)  # tiny gradients would otherwise halve the speed of a step
    network.train()
    for step in range(first_step, schedule.steps):
        network.zero_grad()
        step_loss(np.random.default_rng([schedule.seed, step])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
            optimizer.step()
        if time.monotonic() - saved_at >= SAVE_EVERY_S:
            _save(resume_file, network, optimizers, run, step + 1, time.process_time() - started_s)
            saved_at = time.monotonic()
        progress((step + 1) / schedule.steps)
    network.eval()
    torch.set_flush_denormal(False)
    return time.process_time() - started_s


def _optimizers(network: torch.nn.Module, schedule: Schedule) -> list[Optimizer]:
    hidden: list[torch.Tensor] = []
    rest: list[torch.Tensor] = []
    for parameter in network.parameters():
        (hidden if schedule.muon and parameter.ndim == 2 and len(parameter) >= HIDDEN_WIDTH else rest).append(parameter)
    adam = torch.optim.AdamW(rest, weight_decay=schedule.weight_decay, fused=True)
    if not hidden:
        return [adam]
    return [adam, torch.optim.Muon(hidden, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw")]


def _save(
    path: Path, network: torch.nn.Module, optimizers: list[Optimizer], run: str, step: int, spent_s: float
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}:{parameter}/{name}": tensor for name, tensor in state.items()}
    write_atomically(path, safetensors.torch.save(tensors, {"run": run, "step": str(step), "spent_s": str(spent_s)}))


def _resume(path: Path, network: torch.nn.Module, optimizers: list[Optimizer], run: str) -> tuple[int, float]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            saved = file.metadata()
        if not json.loads(saved["run"]).items() <= json.loads(run).items():  # a newer release may have more settings
            raise CheckpointError(f"{path} belongs to a run with {saved['run']}. Use those settings, or delete it.")
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in safetensors.torch.load_file(path).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        network.load_state_dict(groups.pop("network"))
    except (safetensors.SafetensorError, RuntimeError, KeyError) as error:
        raise CheckpointError(f"{path} is damaged ({error}). Delete it to start this member again.") from error
    for number, optimizer in enumerate(optimizers):
        state = {int(key.partition(":")[2]): group for key, group in groups.items() if key.startswith(f"{number}:")}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return int(saved["step"]), float(saved["spent_s"])

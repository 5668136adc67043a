"""Weights on disk: safetensors, with the network's shape in the metadata and a card beside each file."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
import torch

from routenet_core.errors import CheckpointError, RouteNetError
from routenet_core.files import write_atomically

Network = TypeVar("Network", bound=torch.nn.Module)


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RouteNetError(
            f"The device '{name}' is not available here. Use 'cpu', or leave the device out."
        ) from error


def save_network(path: Path, network: torch.nn.Module, card: dict[str, Any]) -> None:
    shape: Any = network.shape
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_atomically(path.with_suffix(".json"), (json.dumps(card | {"shape": asdict(shape)}, indent=2) + "\n").encode())
    write_atomically(path, safetensors.torch.save(tensors, {"shape": json.dumps(asdict(shape))}))


def load_network(path: Path, build: Callable[..., Network], device: torch.device) -> Network:
    """`build` takes the saved shape as keywords."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            network = build(**json.loads(file.metadata()["shape"]))
        network.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, safetensors.SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"The checkpoint {path} is missing or damaged ({str(error).splitlines()[0]}). "
            "Restore it from the repository, or train it again with `routenet train`."
        ) from error
    return network.to(device).eval().requires_grad_(False)

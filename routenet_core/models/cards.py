"""Where the shipped weights lie, and the card beside each."""

import json
from pathlib import Path
from typing import Any

from routenet_core.errors import CheckpointError
from routenet_core.files import shipped
from routenet_core.model_names import Model

SHIPPED = shipped("checkpoints")


def shipped_cards() -> dict[Model, list[dict[str, Any]]]:
    return {model: _cards(SHIPPED / model) for model in (Model.queuenet, Model.paper)}


def _cards(folder: Path) -> list[dict[str, Any]]:
    if not (paths := sorted(folder.glob("*.json"))):
        raise CheckpointError(f"{folder} holds no model cards. Restore it from the repository.")
    return [json.loads(path.read_bytes()) for path in paths]

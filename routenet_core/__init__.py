"""What-if analysis for packet networks: load a network, edit it, and predict its queues and delays.

Names are imported on first use, so that the command line starts without pandas, numba or torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from routenet_core.errors import CheckpointError, RouteNetError, ScenarioError

if TYPE_CHECKING:
    from routenet_core.catalogue import sample, samples
    from routenet_core.formats.load import load
    from routenet_core.models.predict import predict
    from routenet_core.models.result import Prediction
    from routenet_core.scenario import Burstiness, Edit, Scenario

_HOMES = {
    "Burstiness": "scenario",
    "Edit": "scenario",
    "Prediction": "models.result",
    "Scenario": "scenario",
    "load": "formats.load",
    "predict": "models.predict",
    "sample": "catalogue",
    "samples": "catalogue",
}
__all__ = [
    "Burstiness",
    "CheckpointError",
    "Edit",
    "Prediction",
    "RouteNetError",
    "Scenario",
    "ScenarioError",
    "load",
    "predict",
    "sample",
    "samples",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

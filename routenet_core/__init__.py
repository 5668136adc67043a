"""What-if analysis for packet networks: load a network, edit it, and predict its queues and delays.

Names are imported on first use, so that the command line starts without pandas, numba or torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from routenet_core.errors import CheckpointError, RouteNetError, ScenarioError

if TYPE_CHECKING:
    from routenet_core.catalogue import sample, samples
    from routenet_core.formats.load import from_networkx, load
    from routenet_core.formats.save import save, save_results, save_template
    from routenet_core.models.predict import predict, predict_many
    from routenet_core.models.result import Prediction
    from routenet_core.planning.compare import Comparison, compare
    from routenet_core.planning.failures import sweep_failures
    from routenet_core.planning.growth import growth
    from routenet_core.planning.optimise import optimize
    from routenet_core.planning.suggestions import suggest_routes
    from routenet_core.planning.upgrades import upgrade
    from routenet_core.scenario import Burstiness, Edit, Scenario
    from routenet_core.traffic import with_traffic

_HOMES = {
    "Burstiness": "scenario",
    "Comparison": "planning.compare",
    "Edit": "scenario",
    "Prediction": "models.result",
    "Scenario": "scenario",
    "from_networkx": "formats.load",
    "load": "formats.load",
    "save": "formats.save",
    "save_results": "formats.save",
    "save_template": "formats.save",
    "with_traffic": "traffic",
    "compare": "planning.compare",
    "growth": "planning.growth",
    "optimize": "planning.optimise",
    "suggest_routes": "planning.suggestions",
    "sweep_failures": "planning.failures",
    "upgrade": "planning.upgrades",
    "predict": "models.predict",
    "predict_many": "models.predict",
    "sample": "catalogue",
    "samples": "catalogue",
}
__all__ = [
    "Burstiness",
    "CheckpointError",
    "Comparison",
    "Edit",
    "Prediction",
    "RouteNetError",
    "Scenario",
    "ScenarioError",
    "compare",
    "from_networkx",
    "growth",
    "load",
    "optimize",
    "predict",
    "predict_many",
    "sample",
    "samples",
    "save",
    "save_results",
    "save_template",
    "suggest_routes",
    "sweep_failures",
    "upgrade",
    "with_traffic",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

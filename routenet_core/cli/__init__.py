"""The `routenet` command. Each subcommand imports what it needs, so that `--help` loads neither torch nor numba."""

import sys

import typer

from routenet_core.cli import networks, planning, training
from routenet_core.cli.common import messages
from routenet_core.errors import RouteNetError

app = typer.Typer(
    help="Predict queues and delays in a network, plan changes to it, and train the models that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS = {
    "Networks": (networks.app, networks.predict, networks.batch, networks.check, networks.template, networks.samples),
    "Planning": (
        planning.compare,
        planning.report,
        planning.sweep,
        planning.growth,
        planning.upgrade,
        planning.optimize,
        planning.routes,
    ),
    "Models": (training.generate, training.train, training.evaluate),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def main() -> None:
    try:
        app()
    except (RouteNetError, OSError) as error:
        messages.print(f"Error: {error}")
        sys.exit(1)

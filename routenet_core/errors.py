"""The errors that users are meant to read."""

from collections.abc import Sequence

MAX_PROBLEMS_SHOWN = 20


class RouteNetError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


class ScenarioError(RouteNetError, ValueError):
    """Input that cannot be used."""


class MissingUnit(ScenarioError):
    """Bare numbers that could be in any unit. `choices` has the likely ones for each column."""

    def __init__(self, message: str, choices: dict[str, tuple[str, ...]]) -> None:
        super().__init__(message)
        self.choices = choices


class MissingCapacity(ScenarioError):
    """A links table with no capacity column."""


class CheckpointError(RouteNetError):
    """Weights or training data that are missing, damaged or made for something else."""


def raise_problems(problems: Sequence[str], missing_units: dict[str, tuple[str, ...]] | None = None) -> None:
    """Report every problem at once, so that a file is mended in one go."""
    if not problems:
        return
    lines = list(problems[:MAX_PROBLEMS_SHOWN])
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append("More problems follow; mend these first.")
    raise MissingUnit("\n".join(lines), missing_units) if missing_units else ScenarioError("\n".join(lines))

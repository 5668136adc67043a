"""Plan files: a base scenario, the edits made to it, and named what-ifs, as JSON."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from routenet_core.arrays import to_arrow
from routenet_core.errors import ScenarioError
from routenet_core.formats.files import reading
from routenet_core.scenario import Burstiness, Edit, Scenario
from routenet_core.scenario.schema import SCHEMA

FORMAT = "routenet-plan"
VERSION = 1


def plan_header(scenario: Scenario) -> dict[str, Any]:
    """All but the tables of the base."""
    base = scenario.base
    return {
        "format": FORMAT,
        "version": VERSION,
        "name": base.name,
        "notes": [note for note in base.notes if note not in base.assumptions],
        "assumptions": base.assumptions,
        "edits": [asdict(edit) for edit in scenario.edits],
        "what_ifs": {name: [asdict(edit) for edit in edits] for name, edits in scenario.what_ifs.items()},
        "burstiness": asdict(base.burstiness),
    }


def plan_bytes(scenario: Scenario) -> bytes:
    # Every column is written, defaults included, so that a later change of default cannot change a saved plan.
    plan = plan_header(scenario) | {table: _columns(getattr(scenario.base, table)) for table in SCHEMA}
    return (
        "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in plan.items()) + "\n}\n"
    ).encode()


def _columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: to_arrow(column).to_pylist() for name, column in table.items()}


def read_plan(name: str, plan: Mapping[str, Any]) -> Scenario:
    with reading(name, "as a plan"):
        if plan["version"] > VERSION:
            raise ScenarioError(
                f"{name} is a plan of version {plan['version']}, and this release reads up to version {VERSION}. "
                "Upgrade to open it."
            )
        try:
            base = Scenario(
                *(dict(plan[table]) for table in SCHEMA),
                name=str(plan["name"]),
                notes=[str(note) for note in plan["notes"]],
                assumptions=[str(note) for note in plan["assumptions"]],
                burstiness=Burstiness(**plan["burstiness"]),
            )
            what_ifs = {title: [Edit(**edit) for edit in edits] for title, edits in plan["what_ifs"].items()}
            for edits in what_ifs.values():
                base.apply(*edits)  # so that a damaged one is found now, and not when it is chosen
            return base.with_what_ifs(what_ifs).apply(*(Edit(**edit) for edit in plan["edits"]))
        except ScenarioError as error:
            raise ScenarioError(f"{name}: {error}") from error

"""Choosing and changing many rows at once. An edit records the filter, so it stays small at any number of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from routenet_core.arrays import Bools, positions, ragged
from routenet_core.errors import ScenarioError
from routenet_core.scenario.schema import NAMES, NUMBERS, REQUIRED, SCHEMA, conform
from routenet_core.scenario.tables import with_values

Where = Mapping[str, Any]
"""All must hold. A column gives a value or a list of them; `contains` is text in a name or an end, in any letter case;
`pinned` is whether a flow has a path."""

IDENTITY = ("name", "source", "target")


def matching(table: str, frame: pd.DataFrame, where: Where) -> Bools:
    rows = np.ones(len(frame), bool)
    for key, wanted in where.items():
        if key == "contains":
            columns = (frame[name] for name in IDENTITY if name in frame)
            rows &= np.any([column.str.contains(str(wanted), case=False, regex=False) for column in columns], axis=0)
        elif key == "pinned" and table == "flows":
            rows &= (np.diff(ragged(frame["path"])[0]) > 0) == wanted
        elif key in frame and frame[key].dtype not in (NAMES, NUMBERS):
            rows &= frame[key].isin(wanted if isinstance(wanted, list | tuple) else [wanted]).to_numpy()
        else:
            raise ScenarioError(f"The {table} cannot be filtered by '{key}'. Use a column of single values.")
    return rows


def updated(table: str, frame: pd.DataFrame, rows: Bools, values: Mapping[str, Any]) -> pd.DataFrame:
    """None stands for the column's default."""
    _check_changeable(table, *values)
    defaults = {name: SCHEMA[table][name].default for name, value in values.items() if value is None}
    if required := [name for name, default in defaults.items() if default is REQUIRED]:
        raise ScenarioError(f"{required[0]} has no default. Give a value.")
    return with_values(table, frame, rows, {**values, **defaults})


def scaled(table: str, frame: pd.DataFrame, rows: Bools, column: str, factor: float) -> pd.DataFrame:
    _check_changeable(table, column)
    if frame[column].dtype != float or not 0 <= factor < np.inf:
        raise ScenarioError(
            f"{column} cannot be scaled by {factor}. Give a column of amounts, and a factor of 0 or more."
        )
    return frame.assign(**{column: np.where(rows, frame[column] * factor, frame[column])})


def moved(nodes: pd.DataFrame, places: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    if any(set(place) not in ({"x", "y"}, {"latitude", "longitude"}) for place in places.values()):
        raise ScenarioError("A node's place is x and y, or latitude and longitude. Give one pair.")
    given = conform("nodes", pd.DataFrame(list(places.values())).assign(name=list(places)))
    return nodes.assign(
        **{
            column: given[column].reindex(positions(nodes["name"], given["name"])).set_axis(nodes.index).fillna(values)
            for column, values in nodes[["latitude", "longitude", "x", "y"]].items()
        }
    )


def _check_changeable(table: str, *columns: str) -> None:
    fixed = (*IDENTITY, "up") if table == "links" else IDENTITY
    allowed = [name for name in SCHEMA[table] if name not in fixed]
    if wrong := [name for name in columns if name not in allowed]:
        raise ScenarioError(f"The column {wrong[0]} of {table} cannot be changed. Choose from {', '.join(allowed)}.")

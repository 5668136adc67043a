"""Operations on a scenario's tables that readers, generators and edits share."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from routenet_core.arrays import Bools, Floats, positions, to_arrow
from routenet_core.errors import ScenarioError, raise_problems
from routenet_core.scenario import checks
from routenet_core.scenario.checks import Origin, Rows
from routenet_core.scenario.names import unique_names
from routenet_core.scenario.schema import conform
from routenet_core.threads import side_by_side

Table = Any  # a DataFrame, or what its constructor takes
EARTH_RADIUS_M = 6_371_000.0
FIBRE_SPEED_M_PER_S = 2e8


def checked_tables(
    nodes: Table, links: Table, flows: Table, origins: Mapping[str, Origin]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """In the schema's columns and types, or else an error with every problem. A DataFrame of flows needs no names."""
    unnamed = isinstance(flows, pd.DataFrame) and "name" not in flows and {"source", "target"} <= set(flows)

    def rows(table: str, data: Table, blank: Container[str] = ()) -> Rows:
        frame = conform(table, data, blank)
        checks.check_size(**{table: len(frame)})
        return Rows(table, frame, origins.get(table), set(data) if isinstance(data, pd.DataFrame) else None)

    def checked() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        node_rows, link_rows = rows("nodes", nodes), rows("links", links)
        flow_rows = rows("flows", flows, ["name"] * isinstance(flows, pd.DataFrame))
        raise_problems(
            checks.node_problems(node_rows)
            + checks.link_problems(link_rows, node_rows.frame)
            + checks.flow_problems(flow_rows, node_rows.frame, link_rows.frame)
        )
        return node_rows.frame, link_rows.frame, flow_rows.frame

    if not unnamed:
        return checked()
    checks.check_size(flows=len(flows))
    tables, names = side_by_side(checked, lambda: default_names(flows, ">"), len(flows))
    return tables[0], tables[1], tables[2].assign(name=names.array)


def default_names(frame: pd.DataFrame, joint: str, taken: Iterable[str] = ()) -> pd.Series:
    source, target = (to_arrow(frame[end].astype("str")) for end in ("source", "target"))
    joined = pc.binary_join_element_wise(source, target, pa.scalar(joint, source.type), null_handling="replace")
    return unique_names(pd.Series(pd.array(joined, "str"), frame.index), taken)


def circuit_numbers(directions: pd.DataFrame) -> pd.Series:
    """Pairs the k-th row from A to B with the k-th from B to A, and numbers the pairs in order of appearance."""
    ends, nodes = pd.concat([directions["source"], directions["target"]]).factorize()
    source, target = ends.reshape(2, -1)
    repeat = pd.Series(source).groupby(source * len(nodes) + target).cumcount().to_numpy()
    key = (repeat * len(nodes) + np.minimum(source, target)) * len(nodes) + np.maximum(source, target)
    return pd.Series(pd.factorize(key)[0], directions.index)


def circuit_names(directions: pd.DataFrame, taken: Iterable[str] = (), circuit: pd.Series | None = None) -> pd.Series:
    """One name for both rows of each circuit: that of its first row if it has one, or else one from its ends."""
    circuit = circuit_numbers(directions) if circuit is None else circuit
    first = directions[~circuit.duplicated().to_numpy()]
    names = default_names(first, "-", taken)
    if "name" in first and (own := first["name"].fillna("")).is_unique and (own != "").all():
        names = own.astype("str")
    return pd.Series(names.array.take(circuit.to_numpy(int)), directions.index)


def with_reverse(circuits: pd.DataFrame, two_way: Bools | bool = True) -> pd.DataFrame:
    """One row per direction, each reverse right after its twin."""
    rows = np.repeat(np.arange(len(circuits)), 1 + np.broadcast_to(two_way, len(circuits)))
    links = circuits.iloc[rows]
    forward = np.diff(rows, prepend=-1) > 0
    return links.assign(
        source=links["source"].where(forward, links["target"].array),
        target=links["target"].where(forward, links["source"].array),
    )


def fibre_delay_s(nodes: pd.DataFrame, links: pd.DataFrame) -> Floats:
    """Light in glass along the great circle (haversine formula); NaN where an end has no coordinates."""
    places = np.radians(np.vstack([nodes[["latitude", "longitude"]].to_numpy(float), [np.nan, np.nan]]).clip(-360, 360))
    (lat_a, lon_a), (lat_b, lon_b) = (places[positions(links[end], nodes["name"])].T for end in ("source", "target"))
    haversine = np.sin((lat_b - lat_a) / 2) ** 2 + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_b - lon_a) / 2) ** 2
    return 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(haversine.clip(0, 1))) / FIBRE_SPEED_M_PER_S


def one_row(table: str, values: Mapping[str, Any]) -> pd.DataFrame:
    return conform(table, {column: [value] for column, value in values.items()})


def with_values(table: str, frame: pd.DataFrame, rows: Bools, values: Mapping[str, Any]) -> pd.DataFrame:
    """`frame` with the given columns set, each to one value, on the chosen rows."""
    if not rows.any():
        return frame
    if any(value is None for value in values.values()):
        raise ScenarioError(f"None is not a value for {', '.join(values)}. Give a number.")
    new = conform(table, frame[rows].head(1).assign(**{column: [value] for column, value in values.items()}))
    pick = np.where(rows, len(frame), np.arange(len(frame)))
    return frame.assign(**{column: pd.concat([frame[column], new[column]]).array.take(pick) for column in values})

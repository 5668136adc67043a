"""A network as a reader found it, and the last step of every load: filling the gaps, in the open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from routenet_core.errors import ScenarioError
from routenet_core.scenario import Burstiness, Scenario
from routenet_core.scenario.checks import Origin, check_size
from routenet_core.scenario.numeric import DEFAULT_BUFFER_PACKETS, DEFAULT_BUFFER_S
from routenet_core.scenario.tables import default_names, fibre_delay_s
from routenet_core.units import format_time, plural

NAMES_LISTED = 5


def _no_flows() -> pd.DataFrame:
    return pd.DataFrame(columns=["source", "target", "rate_bps"])


@dataclass
class Draft:
    """Tables with the schema's columns, any of which may be missing or have gaps. Links are named directions."""

    nodes: pd.DataFrame
    links: pd.DataFrame
    flows: pd.DataFrame = field(default_factory=_no_flows)
    notes: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    burstiness: Burstiness = field(default_factory=Burstiness)


def listed(names: pd.Series) -> str:
    distinct = names.drop_duplicates()
    return ", ".join(map(str, distinct.head(NAMES_LISTED))) + (", ..." if len(distinct) > NAMES_LISTED else "")


def gaps(frame: pd.DataFrame, column: str) -> np.ndarray:
    return frame[column].isna().to_numpy() if column in frame else np.ones(len(frame), bool)


def with_names(frame: pd.DataFrame, make_names: Callable[..., pd.Series], taken: Iterable[str] = ()) -> pd.DataFrame:
    """`make_names` takes the rows that have no name, and the names that are taken."""
    unnamed = gaps(frame, "name")
    if unnamed.all():
        return frame.assign(name=make_names(frame, taken=taken).array)
    if not unnamed.any():
        return frame
    names = frame["name"].astype("str")
    names[unnamed] = make_names(frame[unnamed], taken=[*taken, *names[~unnamed]]).array
    return frame.assign(name=names)


def finish(draft: Draft, name: str) -> Scenario:
    check_size(len(draft.nodes), len(draft.flows))
    notes = list(draft.notes)
    links = _without_loops(draft.links, draft.nodes, "link", notes)
    flows = with_names(_without_loops(draft.flows, draft.nodes, "flow", notes), partial(default_names, joint=">"))

    by_distance = fibre_delay_s(draft.nodes.reindex(columns=["name", "latitude", "longitude"]), links)
    no_delay = gaps(links, "delay_s")
    links = links.assign(delay_s=np.where(no_delay, np.nan_to_num(by_distance), links.get("delay_s", 0.0)))
    buffer = f"a buffer of {format_time(DEFAULT_BUFFER_S)} at line rate, and at least {DEFAULT_BUFFER_PACKETS} packets"
    defaults = (
        ("directed link", gaps(links, "metric"), "metric 1"),
        ("directed link", no_delay & ~np.isnan(by_distance), "a delay from the great-circle distance at 200,000 km/s"),
        ("directed link", no_delay & np.isnan(by_distance), "no propagation delay"),
        ("directed link", gaps(links, "scheduler"), "FIFO"),
        ("directed link", gaps(links, "buffers"), buffer),
        ("flow", gaps(flows, "traffic"), f"the scenario's burstiness setting, now {draft.burstiness}"),
        ("flow", gaps(flows, "packet_size"), "simple IMIX packets (40, 576 and 1,500 B at 7:4:1)"),
    )
    notes += [f"Default for {plural(rows.sum(), noun)}: {value}." for noun, rows, value in defaults if rows.any()]
    counts = f"{plural(len(draft.nodes), 'node')}, {plural(len(links), 'directed link')} and {plural(len(flows), 'flow')}"
    if draft.nodes.empty:
        raise ScenarioError(f"{name} holds no nodes or links. Add at least one link.")
    return Scenario(
        draft.nodes,
        links,
        flows,
        name=name,
        notes=[f"Read {counts}.", *notes],
        assumptions=draft.assumptions,
        burstiness=draft.burstiness,
        origins=draft.origins,
    )


def _without_loops(frame: pd.DataFrame, nodes: pd.DataFrame, noun: str, notes: list[str]) -> pd.DataFrame:
    loops = (frame["source"] == frame["target"]).to_numpy(bool, copy=True)
    loops[loops] = frame["source"][loops].isin(nodes["name"])  # an unknown node is still an error
    if not loops.any():
        return frame
    count = frame["name"][loops].nunique() if noun == "link" else loops.sum()
    notes.append(f"Left out: {plural(count, noun)} from a node to itself ({listed(frame['source'][loops])}).")
    return frame[~loops]

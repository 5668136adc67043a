"""A network as a reader found it, and the last step of every load: filling the gaps, in the open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from routenet_core.arrays import to_arrow
from routenet_core.errors import MissingCapacity, ScenarioError, raise_problems
from routenet_core.routing import route
from routenet_core.routing.passes import link_loads
from routenet_core.scenario import Burstiness, Scenario
from routenet_core.scenario.checks import Origin, check_size
from routenet_core.scenario.numeric import DEFAULT_BUFFER_PACKETS, DEFAULT_BUFFER_S
from routenet_core.scenario.synthetic import next_speed
from routenet_core.scenario.tables import default_names, fibre_delay_s
from routenet_core.units import format_rate, format_time, plural

NAMES_LISTED = 5
INVENTED_CAPACITY = "Invented capacity"
USUAL_SPEED_BPS = 1e10
STANDARD_SPEEDS_BPS = np.outer(10.0 ** np.arange(6, 16), [1, 2.5, 4]).ravel()
PLANNING_LIMIT = 0.8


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
    problems: list[str] = field(default_factory=list)  # cells that could not be read
    missing_units: dict[str, tuple[str, ...]] = field(default_factory=dict)
    requires_capacity: bool = False  # in a table, an empty capacity is a slip; in a topology map it is usual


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


def finish(draft: Draft, name: str, capacity_bps: float | None = None) -> Scenario:
    """`capacity_bps` is for links that have none. By default they get one that suits the rest of the network."""
    try:
        scenario = _filled(draft, name, capacity_bps)
    except ScenarioError as error:
        if not draft.problems:
            raise
        # One message has everything to mend, and a cell that could not be read is not also reported as empty.
        places = {problem.partition(": ")[0] for problem in draft.problems}
        more = [line for line in str(error).splitlines() if ", row " in line and line.partition(": ")[0] not in places]
        raise_problems(draft.problems + more, draft.missing_units)
    raise_problems(draft.problems, draft.missing_units)
    return scenario


def _filled(draft: Draft, name: str, capacity_bps: float | None) -> Scenario:
    check_size(nodes=len(draft.nodes), links=len(draft.links), flows=len(draft.flows))
    notes = list(draft.notes)
    links = _without_loops(draft.links, draft.nodes, "link", notes)
    flows = _without_loops(draft.flows, draft.nodes, "flow", notes)
    flows = with_names(flows, partial(default_names, joint=">")) if "name" in flows else flows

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
    if (unplaced := gaps(draft.nodes, "latitude") & gaps(draft.nodes, "x")).any() and not unplaced.all():
        notes.append(f"Drawn near their neighbours: {plural(unplaced.sum(), 'node')} without coordinates.")
    counts = (
        f"{plural(len(draft.nodes), 'node')}, {plural(len(links), 'directed link')} and {plural(len(flows), 'flow')}"
    )
    if draft.nodes.empty:
        raise ScenarioError(f"{name} holds no nodes or links. Add at least one link.")
    build = partial(Scenario, draft.nodes, name=name, burstiness=draft.burstiness, origins=draft.origins)
    assumptions, no_capacity = list(draft.assumptions), gaps(links, "capacity_bps")
    if draft.requires_capacity and not capacity_bps and "capacity_bps" not in links and len(links):
        raise MissingCapacity(
            f"{draft.origins['links'].file} has no column capacity. Add one, or set the capacity option."
        )
    if no_capacity.any() and (capacity_bps or not draft.requires_capacity):
        known = links.get("capacity_bps", pd.Series(np.nan, links.index)).to_numpy(float)
        capacity_bps = capacity_bps or _fitting_capacity(build(links.assign(capacity_bps=1.0), flows), known)
        links = links.assign(capacity_bps=np.where(no_capacity, capacity_bps, known))
        circuits = plural(links["name"][no_capacity].nunique(), "link")
        assumptions.append(f"{INVENTED_CAPACITY}: {format_rate(capacity_bps)} for {circuits} that had none.")
    return build(links, flows, notes=[f"Read {counts}.", *notes], assumptions=assumptions)


def _fitting_capacity(scenario: Scenario, known_bps: np.ndarray) -> float:
    """The usual speed of the other links, or the next standard one that carries the traffic."""
    missing = np.isnan(known_bps)
    needed_bps = link_loads(route(scenario))[missing].max() / PLANNING_LIMIT
    if missing.all():
        usual_bps = 0.0 if needed_bps else USUAL_SPEED_BPS
    else:
        usual_bps = float(np.quantile(known_bps[~missing], 0.5, method="lower"))
    return usual_bps if usual_bps >= needed_bps else float(next_speed(np.array(needed_bps), STANDARD_SPEEDS_BPS))


def _without_loops(frame: pd.DataFrame, nodes: pd.DataFrame, noun: str, notes: list[str]) -> pd.DataFrame:
    source, target = (to_arrow(frame[end].astype("str")) for end in ("source", "target"))
    loops = pc.equal(source, target).fill_null(False).to_numpy(zero_copy_only=False, writable=True)
    if loops.any():
        loops[loops] = frame["source"][loops].isin(nodes["name"])  # an unknown node is still an error
    if not loops.any():
        return frame
    count = frame["name"][loops].nunique() if noun == "link" else loops.sum()
    notes.append(f"Left out: {plural(count, noun)} from a node to itself ({listed(frame['source'][loops])}).")
    return frame[~loops]

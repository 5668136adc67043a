"""Opening a network: which reader each file belongs to, and how a topology gets its traffic."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import networkx as nx

from routenet_core.errors import ScenarioError
from routenet_core.formats import graphs, plan, pyntm, repetita, sndlib
from routenet_core.formats.cells import Units
from routenet_core.formats.draft import Draft, finish
from routenet_core.formats.files import File, check_bytes, is_visible, parse_json, parse_xml, unzip
from routenet_core.formats.headers import table_named
from routenet_core.formats.omnet import Archive
from routenet_core.formats.sheets import Sheet, read_csv
from routenet_core.formats.tables import read_flows, read_tables
from routenet_core.formats.workbook import read_workbook
from routenet_core.scenario import Scenario
from routenet_core.units import read_rate

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".zip", ".json", ".gml", ".graphml", ".xml", ".graph", ".demands")


def load(
    source: str | Path,
    *,
    flows: str | Path | None = None,
    sample: int = 0,
    units: Units = None,
    capacity: str | float | None = None,
) -> Scenario:
    """Open a folder or a file in any format of docs/formats.md. `scenario.notes` says what was assumed.

    `flows` takes the traffic from another file. `sample` picks from an OMNeT++ archive. `units` is the unit of bare
    numbers, such as "Mbit/s" or {"rate": "Mbit/s", "delay": "ms"}. `capacity` is for links that have none.
    """
    path, flow_files = Path(source), _files_at(Path(flows)) if flows is not None else []
    if path.name.endswith(".tar.gz"):
        return _complete(Archive(path).scenario(sample), path.name, flow_files, units, capacity)
    files = _files_at(path)
    if path.suffix == ".graph" and not flow_files:
        beside = [
            *path.parent.glob(f"{glob.escape(path.stem)}.demands"),
            *sorted(path.parent.glob(f"{glob.escape(path.stem)}.*.demands")),
        ]
        flow_files = [File.read(demands) for demands in beside[:1]]
    name = path.resolve().name if path.is_dir() else path.stem
    return load_files(files, name, flow_files=flow_files, units=units, capacity=capacity)


def load_files(
    files: Sequence[File],
    name: str,
    *,
    flow_files: Sequence[File] = (),
    units: Units = None,
    capacity: str | float | None = None,
) -> Scenario:
    """As `load`, for files that are already in memory."""
    found = _sort(files, "links", units)
    if not found.networks and "links" not in found.sheets:
        raise ScenarioError(
            f"{name} holds no network. Give a links.csv, a workbook with a links sheet, or a topology file."
        )
    if "links" in found.sheets:
        network: Draft | Scenario = replace(read_tables(found.sheets, units), requires_capacity=True)
        found.sheets, found.unread = {}, found.unread + list(found.networks)
    else:
        network = _the_topology(found, name)
    if isinstance(network, Draft):
        _add_traffic(network, found, units)
        if found.unread:
            network.notes.append(f"Files that are not read: {', '.join(found.unread)}.")
    elif found.sheets or found.demands or found.networks:
        raise ScenarioError(f"{name} holds a plan and other files. Open the plan alone, or give the others as flows.")
    return _complete(network, name, flow_files, units, capacity)


def from_networkx(graph: nx.Graph, *, units: Units = None, capacity: str | float | None = None) -> Scenario:
    """Attributes are named as the columns of the tables are: `capacity_bps=1e9` or `capacity="1G"`, `metric`, ..."""
    name = str(graph.name or "graph")
    return _complete(graphs.read_graph(graph, name, units), name, (), units, capacity)


def _complete(
    network: Draft | Scenario, name: str, flow_files: Sequence[File], units: Units, capacity: str | float | None
) -> Scenario:
    if flow_files:
        if isinstance(network, Scenario):
            network = Draft(
                network.nodes,
                network.links,
                network.flows,
                notes=["The plan's what-ifs are left out, since they may name its own flows."] * bool(network.what_ifs),
                assumptions=list(network.assumptions),
                burstiness=network.burstiness,
            )
        if not _add_traffic(network, _sort(flow_files, "flows", units), units):
            raise ScenarioError(f"{flow_files[0].name} holds no traffic. Give a flows table, a matrix or demands.")
    if isinstance(network, Scenario):
        return network
    capacity_bps = read_rate(capacity) if isinstance(capacity, str) else capacity
    if capacity_bps is not None and not capacity_bps > 0:
        raise ScenarioError(f"A capacity of {capacity} is not valid. Give one above 0, such as 10G.")
    return finish(network, name, capacity_bps)


def _files_at(path: Path) -> list[File]:
    if not path.is_dir():
        return [File.read(path)]
    paths = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in SUFFIXES and is_visible(file.name) and file.is_file()
    ]
    # Beside links.csv, only other tables count: a folder often also holds exports and older copies.
    if any(file.name.lower() == "links.csv" for file in paths):
        paths = [file for file in paths if file.suffix.lower() in TEXT_SUFFIXES or table_named(file.stem)]
    check_bytes(path.name, sum(file.stat().st_size for file in paths))
    return [File.read(file) for file in paths]


@dataclass
class _Found:
    sheets: dict[str, Sheet] = field(default_factory=dict)
    networks: dict[str, Draft | Scenario] = field(default_factory=dict)
    demands: list[File] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def _sort(given: Sequence[File], lone_table: str, units: Units) -> _Found:
    """Read each file. A single table whose name says nothing is taken to be `lone_table`."""
    files: list[File] = []
    for file in given:
        files += unzip(file) if file.suffix == ".zip" else [file]
        check_bytes(file.name, sum(len(inner.content) for inner in files))
    found, alone = _Found(), len(files) == 1
    exact = {file.stem.lower() for file in files}
    for file in files:
        sheets = {}
        if file.suffix == ".demands":
            found.demands.append(file)
        elif file.suffix == ".xlsx":
            sheets = read_workbook(file, lone_table if alone else table_named(file.stem) or lone_table)
        elif (network := _read_network(file, units)) is not None:
            found.networks[file.name] = network
        elif (
            file.suffix in TEXT_SUFFIXES
            and (table := lone_table if alone else table_named(file.stem))
            and (alone or table == file.stem.lower() or table not in exact)
        ):
            sheets = {table: read_csv(file, table)}
        elif alone:
            raise ScenarioError(f"{file.name} is not in a known format. Give one of {', '.join(SUFFIXES)}.")
        else:
            found.unread.append(file.name)
        for table, sheet in sheets.items():
            if table in found.sheets:
                raise ScenarioError(f"{sheet.name} and {found.sheets[table].name} both hold {table}. Keep one.")
            found.sheets[table] = sheet
    return found


def _read_network(file: File, units: Units) -> Draft | Scenario | None:
    if file.suffix == ".json":
        data = parse_json(file)
        if isinstance(data, dict) and data.get("format") == plan.FORMAT:
            return plan.read_plan(file.name, data)
        return graphs.read_graph(graphs.parse_node_link(file, data), file.name, units)
    if file.suffix == ".gml":
        return graphs.read_graph(graphs.parse_gml(file), file.name, units)
    if file.suffix in (".graphml", ".xml"):
        root = parse_xml(file)
        if root.tag.endswith("network"):
            return sndlib.read_xml(file, root, units)
        return graphs.read_graph(graphs.parse_graphml(file, root), file.name, units)
    if file.suffix == ".graph":
        return repetita.read_graph(file)
    if sndlib.SIGNATURE.encode() in file.content[:1000]:
        return sndlib.read_native(file, units)
    if pyntm.SIGNATURE.encode() in file.content[:1000]:
        return pyntm.read_model(file, units)
    return None


def _the_topology(found: _Found, name: str) -> Draft | Scenario:
    """Takes it out of `found`. What remains has no links, so it can only be traffic."""
    with_links = [file for file, network in found.networks.items() if len(network.links)] or list(found.networks)
    if len(with_links) > 1:
        raise ScenarioError(f"{name} holds several networks ({', '.join(with_links[:5])}). Choose one.")
    return found.networks.pop(with_links[0])


def _add_traffic(draft: Draft, found: _Found, units: Units) -> bool:
    others = {file: network for file, network in found.networks.items() if file not in found.unread}
    sheets = [repetita.read_demands(file, draft.nodes["name"]) for file in found.demands]
    sheets += [found.sheets["flows"]] if "flows" in found.sheets else []
    found.unread += [sheet.name for table, sheet in found.sheets.items() if table != "flows"]
    sources = [*others, *(sheet.name for sheet in sheets)]
    if len(sources) > 1:
        raise ScenarioError(f"Several files hold traffic ({', '.join(sources[:5])}). Choose one.")
    if not sources:
        return False
    replaced = f", in place of the topology's own {len(draft.flows):,}" if len(draft.flows) else ""
    draft.notes.append(f"The flows are from {sources[0]}{replaced}.")
    draft.assumptions = [note for note in draft.assumptions if not note.startswith("Invented traffic")]
    if sheets:
        read_flows(sheets[0], units, draft)
        return True
    other = others[sources[0]]
    draft.flows = other.flows
    draft.assumptions += [note for note in other.assumptions if note not in draft.assumptions]
    draft.origins.pop("flows", None)
    if isinstance(other, Draft):
        draft.problems += other.problems
        draft.missing_units |= other.missing_units
        draft.origins |= {table: origin for table, origin in other.origins.items() if table == "flows"}
    return True

"""networkx graphs, and their files: GML and GraphML (the Topology Zoo's too) and node-link JSON.

Attributes are read as the columns of the links and nodes tables are, with the same names and units.
"""

import re
import warnings
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import pandas as pd

from routenet_core.errors import ScenarioError
from routenet_core.formats import writers
from routenet_core.formats.cells import Units
from routenet_core.formats.draft import Draft, listed
from routenet_core.formats.files import File, reading
from routenet_core.formats.sheets import Sheet, read_csv, with_headers
from routenet_core.formats.tables import read_tables
from routenet_core.scenario import Scenario
from routenet_core.scenario.checks import check_size
from routenet_core.scenario.names import unique_names
from routenet_core.units import plural

_GRAPH_TABLES = {"flows": writers.flow_table, "settings": writers.settings_table}
_NOT_COLUMNS = ("id", "key", "label", "source", "target", "from", "to")


def parse_gml(file: File) -> nx.Graph:
    text = file.text()
    check_size(nodes=len(re.findall(r"\bnode\s*\[", text)), links=len(re.findall(r"\bedge\s*\[", text)))
    # The Zoo's files have parallel edges without saying so, and repeat labels.
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"\bgraph\s*\[(\s*multigraph\s+0)?", "graph [ multigraph 1 ", text, count=1)
    with reading(file.name, "GML", nx.NetworkXError):
        return nx.parse_gml(text.splitlines(), label=None)


def parse_graphml(file: File, root: ElementTree.Element) -> nx.Graph:
    # networkx keeps only the last of several edges with one id.
    for number, edge in enumerate(root.findall(".//{*}edge")):
        edge.set("id", str(number))
    with reading(file.name, "GraphML", nx.NetworkXError), warnings.catch_warnings(action="ignore"):
        graph = nx.parse_graphml(ElementTree.tostring(root, "unicode"), force_multigraph=True)
    for _, _, edge in graph.edges(data=True):
        edge.update(graph.graph.get("edge_default", {}) | edge)
    for _, node in graph.nodes(data=True):
        node.update(graph.graph.get("node_default", {}) | node)
    return graph


def parse_node_link(file: File, data: Mapping[str, Any]) -> nx.Graph:
    with reading(file.name, "node-link JSON", nx.NetworkXError):
        edges = "edges" if "edges" in data else "links"  # networkx wrote `links` until version 3.6
        check_size(nodes=len(data["nodes"]), links=len(data[edges]))
        keyless = [{name: value for name, value in edge.items() if name != "key"} for edge in data[edges]]
        return nx.node_link_graph({**data, "multigraph": True, edges: keyless}, edges=edges)


def read_graph(graph: nx.Graph, name: str, units: Units) -> Draft:
    check_size(nodes=len(graph), links=graph.number_of_edges())
    labels = pd.Series([_label(node, data) for node, data in graph.nodes(data=True)], dtype="str")
    names = unique_names(labels)
    name_of = dict(zip(graph, names, strict=True))
    nodes = [_node_cells(data) | {"name": name_of[node]} for node, data in graph.nodes(data=True)]
    direction = "one-way" if graph.is_directed() else "both"
    edges = sorted(graph.edges(data=True), key=lambda edge: row if isinstance(row := edge[2].get("row"), int) else 0)
    links = [
        _link_cells(data) | {"source": name_of[tail], "target": name_of[head], "direction": direction}
        for tail, head, data in edges
    ]
    sheets = {
        "nodes": _sheet(f"{name}, nodes", "nodes", pd.DataFrame(nodes or {"name": []}, dtype=object)),
        "links": _sheet(f"{name}, edges", "links", pd.DataFrame(links or {"source": [], "target": []}, dtype=object)),
    }
    for table in _GRAPH_TABLES:
        if isinstance(text := graph.graph.get(f"routenet_{table}"), str):
            sheets[table] = read_csv(File(f"{name}, {table}", text.encode()), table)
    draft = read_tables(sheets, units)
    if (renamed := names != labels).any():
        draft.notes.append(
            f"Renamed, because their labels repeat: {plural(renamed.sum(), 'node')} ({listed(names[renamed])})."
        )
    if junctions := sum(1 for _, flag in graph.nodes(data="hyperedge") if flag == 1):
        draft.notes.append(f"Kept as nodes: {plural(junctions, 'junction')} where several links meet.")
    if isinstance(assumptions := graph.graph.get("routenet_assumptions"), str):
        draft.assumptions += assumptions.splitlines()
    return draft


def _label(node: Any, data: Mapping[str, Any]) -> str:
    return next(
        text
        for label in (data.get("label"), data.get("name"), node, "unnamed")
        if label is not None and (text := str(label).strip())
    )


def _node_cells(data: Mapping[str, Any]) -> dict[str, Any]:
    cells = {key: value for key, value in data.items() if key not in _NOT_COLUMNS}
    position = cells.pop("pos", None) or ()
    return dict(zip("xy", position if isinstance(position, list | tuple) else (), strict=False)) | cells


def _link_cells(data: Mapping[str, Any]) -> dict[str, Any]:
    cells = {key: value for key, value in data.items() if key not in (*_NOT_COLUMNS, "row")}
    if "LinkSpeedRaw" in cells:  # the Zoo's speed in bit/s; LinkSpeed is the same without its unit
        cells["capacity_bps"] = cells.pop("LinkSpeedRaw")
    if "LinkSpeedUnits" in cells:
        cells = {key: value for key, value in cells.items() if key not in ("LinkSpeed", "LinkSpeedUnits")}
    return cells


def _sheet(name: str, table: str, attributes: pd.DataFrame) -> Sheet:
    def text(value: Any) -> str:
        return ";".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()

    cells = attributes.map(text, na_action="ignore").astype("str").fillna("")
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)).set_axis(range(cells.shape[1]), axis=1)
    return with_headers(name, table, [str(column) for column in attributes], cells, "point")


def to_networkx(scenario: Scenario) -> nx.MultiDiGraph:
    """Attributes are numbers and text only, so that networkx can write the graph in any of its formats."""

    def records(table: pd.DataFrame) -> list[dict[str, Any]]:
        rows = table.to_dict("records")
        return [{key: value for key, value in row.items() if not pd.isna(value) and value != ""} for row in rows]

    tables = {
        f"routenet_{table}": writers.table_csv(write(scenario)).decode("utf-8-sig")
        for table, write in _GRAPH_TABLES.items()
    }
    graph = nx.MultiDiGraph(name=scenario.name, routenet_assumptions="\n".join(scenario.assumptions), **tables)
    graph.add_nodes_from((node.pop("name"), node) for node in records(writers.node_table(scenario)))
    # networkx lists edges by node, so `row` keeps the order of the table.
    for row, link in enumerate(records(writers.link_table(scenario))):
        graph.add_edge(link.pop("source"), link.pop("target"), link["name"], row=row, **link)
    return graph


def graphml_bytes(scenario: Scenario) -> bytes:
    graph = to_networkx(scenario)
    # An edge's id must be unique in a GraphML file, and the two directions of a circuit share a name.
    text = "\n".join(nx.generate_graphml(graph, named_key_ids=False, edge_id_from_attribute="row"))
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text):
        raise ScenarioError("A name holds a control character, which GraphML cannot. Save a plan instead.")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()

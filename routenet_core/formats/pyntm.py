"""pyNTM model files: tab-separated tables of interfaces, nodes, demands and RSVP LSPs."""

import re

import pandas as pd

from routenet_core.errors import ScenarioError, raise_problems
from routenet_core.formats.cells import Units
from routenet_core.formats.draft import Draft
from routenet_core.formats.files import File
from routenet_core.formats.sheets import text_sheet
from routenet_core.formats.tables import place_nodes, rate_units, read_tables
from routenet_core.scenario.names import unique_names
from routenet_core.scenario.tables import circuit_names
from routenet_core.units import plural

SIGNATURE = "INTERFACES_TABLE"
# As pyNTM reads them: by position. With the number of columns that a row must have.
_TABLES = {
    SIGNATURE: ("source target name metric capacity circuit", 5),
    "NODES_TABLE": ("name x y", 1),
    "DEMANDS_TABLE": ("source target rate name", 3),
    "RSVP_LSP_TABLE": ("source target", 2),
}


def read_model(file: File, units: Units) -> Draft:
    tables, headers = _tables(file)
    links, nodes, flows, lsps = tables.values()
    rate, assumptions = rate_units(file.name, units, None)
    has_ids = "circuit_id" in headers[SIGNATURE] and (links["circuit"] != "").all()
    circuit = pd.Series(links["circuit"].factorize()[0], links.index) if has_ids else None
    links = links.assign(name=circuit_names(links, circuit=circuit), direction="one-way").drop(columns="circuit")
    ends = pd.concat([links["source"], links["target"]]).drop_duplicates()
    nodes = pd.concat([nodes, ends[~ends.isin(nodes["name"])].to_frame("name")])
    # A demand's name need only be unique between its two nodes, and '' stands for none.
    named = ~flows["name"].isin(["", "''"])
    flows["name"] = unique_names(flows["name"][named]).reindex(flows.index)
    sheets = {"nodes": nodes, "links": links, "flows": flows}
    draft = read_tables({table: text_sheet(file.name, cells, rate) for table, cells in sheets.items()}, None)
    draft.nodes = place_nodes(draft.nodes)
    draft.notes.append("pyNTM: the two interfaces of a circuit share one name, that of the first where those differ.")
    draft.assumptions += assumptions
    if len(lsps):
        draft.assumptions.append(
            f"Not modelled: {plural(len(lsps), 'RSVP LSP')}. All demands follow the IGP's shortest paths, so loads "
            "differ from pyNTM's. Pin a flow to give it an LSP's path."
        )
    return draft


def _tables(file: File) -> tuple[dict[str, pd.DataFrame], dict[str, list[str]]]:
    rows: dict[str, dict[int, list[str]]] = {table: {} for table in _TABLES}
    headers: dict[str, list[str]] = {}
    table, problems = None, []
    text = file.text()
    # A spreadsheet may have saved the tabs as commas or semicolons.
    separator = found[1] if (found := re.search(r"node_object_name *([\t,;])", text)) else None
    for number, line in enumerate(text.splitlines(), 1):
        fields = [
            field.strip().strip('"') for field in line.split(separator if separator and separator in line else None)
        ]
        if not any(fields):
            continue
        if fields[0].endswith("_TABLE"):
            table = fields[0]
            if table not in _TABLES:
                raise ScenarioError(
                    f"{file.name}, row {number}: {table} is not one of {', '.join(_TABLES)}. Correct it."
                )
        elif table and table not in headers:
            headers[table] = fields
        elif table:
            columns, required = _TABLES[table][0].split(), _TABLES[table][1]
            if len(fields) < required or not all(fields[:required]):
                problems.append(f"{file.name}, row {number}: give {', '.join(columns[:required])}, separated by tabs.")
            rows[table][number] = (fields + [""] * len(columns))[: len(columns)]
    if SIGNATURE not in headers:
        problems.append(f"{file.name} has no interfaces. Start it with {SIGNATURE} and a row of column names.")
    raise_problems(problems)
    frames = {
        name: pd.DataFrame(list(found.values()), list(found), _TABLES[name][0].split(), dtype="str")
        for name, found in rows.items()
    }
    return frames, headers

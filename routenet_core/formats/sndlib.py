"""SNDlib networks and demand matrices, in the native format and in XML."""

import re
from xml.etree.ElementTree import Element

import pandas as pd

from routenet_core.errors import ScenarioError, raise_problems
from routenet_core.formats.cells import Units
from routenet_core.formats.draft import Draft
from routenet_core.formats.files import File
from routenet_core.formats.sheets import text_sheet
from routenet_core.formats.tables import place_nodes, rate_units, read_tables
from routenet_core.scenario.tables import circuit_names, circuit_numbers

SIGNATURE = "?SNDlib native format"
_UNITS = {"BITPERSEC": "bit/s", "KBITPERSEC": "kbit/s", "MBITPERSEC": "Mbit/s", "GBITPERSEC": "Gbit/s"}
_WORD = r"([^\s()]+)"
_ENDS = rf"{_WORD}\s*\(\s*{_WORD}\s+{_WORD}\s*\)"
_SECTIONS = {
    "NODES": (rf"{_WORD}(?:\s*\(\s*{_WORD}\s+{_WORD}\s*\))?", "name ( x y )"),
    "LINKS": (rf"{_ENDS}\s*{_WORD}\s.*", "name ( source target ) capacity costs... ( modules )"),
    "DEMANDS": (rf"{_ENDS}\s*\S+\s+{_WORD}\s+\S+", "name ( source target ) unit value longest-path"),
}
Rows = dict[int, tuple[str | None, ...]]


def read_native(file: File, units: Units) -> Draft:
    rows: dict[str, Rows] = {section: {} for section in _SECTIONS}
    section, unit, problems = None, None, []
    for number, raw in enumerate(file.text().splitlines(), 1):
        line = raw.partition("#")[0].strip()
        if opening := re.fullmatch(r"(META|NODES|LINKS|DEMANDS|ADMISSIBLE_PATHS)\s*\(\s*\)?", line):
            section = None if line.endswith(")") else opening[1]
        elif not line or line.startswith("?") or section == "ADMISSIBLE_PATHS":
            continue
        elif line == ")":
            section = None
        elif section == "META":
            unit = found[1] if (found := re.fullmatch(r"unit\s*=\s*(\S+)", line)) else unit
        elif section and (fields := re.fullmatch(_SECTIONS[section][0], line)):
            rows[section][number] = fields.groups()
        else:
            wanted = _SECTIONS[section][1] if section else "a section such as NODES ("
            problems.append(f"{file.name}, row {number}: this line cannot be read. Write it as {wanted}.")
    if section in _SECTIONS:
        problems.append(f"{file.name} ends inside its {section} section, so it may be cut short. Close it with ).")
    raise_problems(problems)
    return _draft(file.name, rows["NODES"], rows["LINKS"], rows["DEMANDS"], unit, None, units)


def read_xml(file: File, root: Element, units: Units) -> Draft:
    def rows(tag: str, *fields: str) -> Rows:
        paths = ["/".join(f"{{*}}{step}" for step in field.split("/")) for field in fields]
        return {
            number: (element.get("id"), *((element.findtext(path) or "").strip() for path in paths))
            for number, element in enumerate(root.iterfind(f".//{{*}}{tag}s/{{*}}{tag}"), 1)
        }

    nodes = rows("node", "coordinates/x", "coordinates/y")
    links = rows("link", "source", "target", "preInstalledModule/capacity")
    demands = rows("demand", "source", "target", "demandValue")
    pixels = root.find(".//{*}nodes[@coordinatesType='pixel']") is not None
    return _draft(file.name, nodes, links, demands, root.findtext("{*}meta/{*}unit"), pixels, units)


def _draft(
    name: str, nodes: Rows, links: Rows, demands: Rows, unit: str | None, pixels: bool | None, units: Units
) -> Draft:
    if unit and unit.strip() not in _UNITS:
        raise ScenarioError(f"{name}: the unit {unit} is not known. Use one of {', '.join(_UNITS)}.")
    rate, assumptions = rate_units(name, units, _UNITS[unit.strip()] if unit else None)

    def table(rows: Rows, columns: str) -> pd.DataFrame:
        return pd.DataFrame(list(rows.values()), list(rows), columns.split(), dtype="str").fillna("")

    link_table = table(links, "name source target capacity")
    link_table["capacity"] = link_table["capacity"].mask(link_table["capacity"].str.fullmatch(r"0*\.?0*"), "")
    # Links are two-way, except in the networks that list every one in both directions.
    circuit = circuit_numbers(link_table)
    directed = len(circuit) > 0 and 2 * circuit.nunique() == len(circuit)
    if directed:
        link_table["name"] = circuit_names(link_table)
    sheets = {
        "nodes": text_sheet(name, table(nodes, "name x y")),
        "links": text_sheet(name, link_table.assign(direction="one-way" if directed else "both"), rate),
        "flows": text_sheet(name, table(demands, "name source target rate"), rate),
    }
    draft = read_tables(sheets, None)
    draft.nodes = draft.nodes if pixels else place_nodes(draft.nodes)
    draft.assumptions += assumptions
    draft.notes.append("SNDlib: each demand is one direction. Costs, modules and admissible paths are not used.")
    if directed:
        draft.notes.append("Every link is listed in both directions; each pair is one circuit, named as its first.")
    return draft

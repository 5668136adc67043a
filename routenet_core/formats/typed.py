"""One cell typed into an editor, read just as it would be from a file."""

from typing import Any

import pandas as pd

from routenet_core.errors import ScenarioError
from routenet_core.formats.cells import EMPTY_WORDS, Cells
from routenet_core.formats.columns import FILE_COLUMNS
from routenet_core.formats.draft import Draft
from routenet_core.formats.flow_rows import read_flow_rows
from routenet_core.formats.link_rows import read_link_rows
from routenet_core.formats.sheets import text_sheet
from routenet_core.formats.tables import read_node_rows
from routenet_core.scenario import Scenario


def read_typed(scenario: Scenario, table: str, column: str, text: str, row: int = 0) -> dict[str, Any]:
    """The values for `update_rows`. An empty cell gives None, the default. A path is read for the flow in `row`."""
    if text.strip().casefold() in EMPTY_WORDS:
        return {column: None}
    ends = dict(scenario.flows[["source", "target"]].iloc[row]) if column == "path" else {"source": "a", "target": "b"}
    sheet = text_sheet(table, pd.DataFrame([{**ends, "name": "-", FILE_COLUMNS.get(column, column): text.strip()}]))
    cells = Cells(sheet, None)
    if table == "flows":
        read = read_flow_rows(cells, Draft(scenario.nodes, scenario.links))
    else:
        read = read_link_rows(cells, []) if table == "links" else read_node_rows(cells)
    if cells.missing_units:
        example = next(iter(cells.missing_units.values()))[0]
        raise ScenarioError(f"{text.strip()} has no unit. Write it like {text.strip()} {example}.")
    if cells.problems:
        raise ScenarioError(cells.problems[0].partition(": ")[2])
    return {name: read[name].tolist()[0] for name in [column, *["buffer_unit"] * (column == "buffers")]}

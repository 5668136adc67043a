"""A CSV file or a worksheet as cells of text under a header, numbered by the rows that the user sees."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from routenet_core.arrays import Ints, text_bytes, to_arrow
from routenet_core.errors import ScenarioError
from routenet_core.formats.files import File
from routenet_core.formats.headers import REQUIRED, Header, read_headers
from routenet_core.scenario.checks import Origin, check_size
from routenet_core.scenario.schema import MAX_FLOWS, MAX_NODES
from routenet_core.threads import map_columns
from routenet_core.units import parse_unit

# What 1.250 is: a decimal unless the table has decimal commas; whatever its other numbers show; or ambiguous.
Decimals = Literal["point", "per table", "per cell"]
DELIMITERS = ",;\t|"
TITLE_ROWS = 30
TOP_BYTES = 500_000
SPARE_COLUMNS = 2
MAX_CELLS = 120_000_000
_FORMULA_START = r"'*[=+\-@\t\r]"


def guard_text(cells: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running a name such as =1+1. `Sheet` takes it off again."""
    return cells.where(~cells.str.match(_FORMULA_START), "'" + cells)


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pd.DataFrame  # by our column names; "" where empty
    headers: dict[str, Header]
    decimals: Decimals
    notes: list[str] = field(default_factory=list)

    @property
    def origin(self) -> Origin:
        return Origin(self.name, {column: header.text for column, header in self.headers.items()})


def check_extent(name: str, rows: int, columns: int) -> None:
    if rows > MAX_FLOWS + TITLE_ROWS or columns > MAX_NODES or rows * columns > MAX_CELLS:
        raise ScenarioError(
            f"{name} has {rows:,} rows of {columns:,} cells. The limit is {MAX_FLOWS:,} rows, {MAX_NODES:,} columns "
            f"and {MAX_CELLS:,} cells. Aggregate the flows, or drop unused columns."
        )


def text_sheet(name: str, cells: pd.DataFrame, units: Mapping[str, str] | None = None) -> Sheet:
    """For other formats, whose fields are read as a table's cells are. `cells` has our column names."""
    headers = {column: Header(column, column, (units or {}).get(column, "")) for column in cells}
    return Sheet(name, cells.astype("str").fillna(""), headers, "point")


def read_csv(file: File, table: str) -> Sheet:
    lines = list(islice(io.StringIO(file.top(TOP_BYTES), newline=""), 4 * TITLE_ROWS))
    delimiters = [delimiter for delimiter in DELIMITERS if any(delimiter in line for line in lines)] or [","]
    tops = {delimiter: _top_rows(file, lines, delimiter) for delimiter in delimiters}
    found = {delimiter: row for delimiter, rows in tops.items() if (row := _header_row(table, rows)) is not None}
    if not found:
        raise _no_header(file.name, table, (row for rows in tops.values() for row in rows))
    delimiter = max(found, key=lambda candidate: len(tops[candidate][found[candidate]]))
    width = max(len(row) for row in tops[delimiter][: found[delimiter] + 1]) + SPARE_COLUMNS
    line_end = "\r" if lines[0].endswith("\r") else "\n"
    parts = np.array_split(np.frombuffer(file.content, np.uint8), 1 + len(file.content) // TOP_BYTES)  # stay in cache
    check_extent(file.name, sum(int(np.count_nonzero(part == ord(line_end))) for part in parts), width)
    try:
        cells = pd.read_csv(
            file.path or io.BytesIO(file.content),  # pandas reads a path on all cores
            compression=None,
            sep=delimiter,
            names=range(width),
            dtype=pd.ArrowDtype(pa.large_string()),  # eight times faster than "str"
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=b'"' in file.content,  # slow, and only matters before a quote: cells are stripped below
        )
    except (pd.errors.ParserError, csv.Error) as error:
        reason = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise ScenarioError(f"{file.name}: {reason}. Check that row's quotes and separators.") from error
    sheet = from_cells(file.name, table, cells.astype("str"), "point" if delimiter == "," else "per table")
    if b"'" in file.content:
        for column in sheet.cells:
            guarded = sheet.cells[column].str.match("'" + _FORMULA_START)
            sheet.cells[column] = sheet.cells[column].where(~guarded, sheet.cells[column].str[1:])
    return sheet


def _top_rows(file: File, lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return list(islice(rows, TITLE_ROWS))
    except csv.Error as error:
        raise ScenarioError(f"{file.name}: {error}. Check the file for a quote that is never closed.") from error


def _has_required(table: str, row: list[str]) -> bool:
    return {header.column for header in read_headers(table, row)} >= set(REQUIRED[table])


def _header_row(table: str, rows: list[list[str]]) -> int | None:
    named = (number for number, row in enumerate(rows) if _has_required(table, row))
    matrix = (number for number in range(len(rows)) if table == "flows" and _starts_matrix(rows[number:]))
    return next(chain(named, matrix), None)


def _starts_matrix(rows: list[list[str]]) -> bool:
    """The names across the top come again down the left."""
    filled = [row for row in ([cell.strip() for cell in row] for row in rows) if any(row)]
    if not any(cell.strip() for cell in rows[0]) or len(filled) < 3:
        return False
    left = min(next(place for place, cell in enumerate(row) if cell) for row in filled)
    across, down = set(filled[0][left + 1 :]) - {""}, {row[left] for row in filled[1:] if len(row) > left} - {""}
    return len(across) >= 2 and len(down) >= 2 and 2 * len(across & down) > len(down)


def _no_header(name: str, table: str, rows: Iterable[list[str]]) -> ScenarioError:
    seen: list[set[str | None]] = [{header.column for header in read_headers(table, row)} for row in rows]
    missing = min(([column for column in REQUIRED[table] if column not in row] for row in seen or [set()]), key=len)
    return ScenarioError(
        f"{name} has no column {', '.join(missing)}. Start it with a header row that has {', '.join(REQUIRED[table])}."
    )


def from_cells(name: str, table: str, cells: pd.DataFrame, decimals: Decimals) -> Sheet:
    """`cells` is the whole sheet as text, from its first row."""
    check_size(**{table: len(cells) - TITLE_ROWS} if table != "settings" else {})
    top = [[unicodedata.normalize("NFC", cell) for cell in row] for row in cells.head(TITLE_ROWS).to_numpy()]
    start = _header_row(table, top)
    if start is None:
        raise _no_header(name, table, top)
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)).iloc[start + 1 :]
    filled = {place: column for place, column in cells.items() if top[start][place] or _holds_text(column)}
    tidied = map_columns(_tidy, list(filled.values()), len(cells))
    cells = pd.DataFrame(dict(zip(filled, tidied, strict=True)), cells.index, copy=False)
    empty = np.ones(len(cells), bool)
    for _, column in cells.items():
        if empty.any():
            first = text_bytes(column)[0]
            empty &= first[1:] == first[:-1]
    cells = cells[~empty] if empty.any() else cells
    if not _has_required(table, top[start]):
        return _from_matrix(name, [" ".join(row) for row in top[:start]], top[start], cells, decimals)

    return with_headers(name, table, top[start], cells, decimals)


def _holds_text(cells: pd.Series) -> bool:
    return any(len(text_bytes(chunk)[1]) for chunk in pa.chunked_array(pa.array(cells.array)).chunks)


def _tidy(cells: pd.Series) -> pd.Series:
    """macOS writes an accent as a character of its own, and the name should still match."""
    cells = pd.Series(pd.array(to_arrow(cells), "str"), cells.index)
    first, text = text_bytes(cells)
    if text.max(initial=0) > 127:
        return cells.str.strip().str.normalize("NFC")
    return cells.str.strip() if text.min(initial=127) <= ord(" ") and _is_padded(first, text) else cells


def _is_padded(first: Ints, text: Ints) -> bool:
    """Whether any cell starts or ends with a space. An empty cell shows a neighbour's byte, which does no harm."""
    return min(text.take(first, mode="clip").min(), text.take(first - 1, mode="clip").min()) <= ord(" ")


def with_headers(name: str, table: str, texts: list[str], cells: pd.DataFrame, decimals: Decimals) -> Sheet:
    """`cells` has its columns numbered as `texts` are."""
    headers: dict[str, Header] = {}
    columns, unused = {}, []
    for place, header in enumerate(read_headers(table, texts)):
        if header.column in headers:
            raise ScenarioError(
                f"{name}: the columns '{headers[header.column].text}' and '{header.text}' both give the "
                f"{header.column}. Keep one."
            )
        if header.column:
            headers[header.column], columns[header.column] = header, cells[place]
        elif header.text:
            unused.append(header.text)
        elif place in cells and columns and (stray := cells[place][cells[place] != ""]).size:
            raise ScenarioError(
                f"{name}, row {stray.index[0]}: '{stray.iloc[0]}' is in a column with no header. "
                "Name the column, or put quotes around a cell that holds a comma."
            )
    notes = [f"{name}: columns that are not used: {', '.join(unused)}."] if unused else []
    return Sheet(name, pd.DataFrame(columns, cells.index, copy=False), headers, decimals, notes)


def _from_matrix(name: str, titles: list[str], top: list[str], cells: pd.DataFrame, decimals: Decimals) -> Sheet:
    """Rows are sources and columns are targets. The unit may stand in the corner or in a title, in brackets."""
    left, *places = cells.columns
    check_size(flows=len(cells) * (len(places) - 1))
    corner = top[left].strip()
    units = [unit for text in (corner, *titles) for unit in re.findall(r"[(\[]([^)\]]*)[)\]]", text)] + [corner]
    unit = next((unit for unit in units if (parsed := parse_unit(unit)) and parsed.dimension == "rate"), "")
    rates = cells[places].to_numpy().ravel()
    flows = pd.DataFrame(
        {
            "source": np.repeat(cells[left].to_numpy(), len(places)),
            "target": np.tile([top[place].strip() for place in places], len(cells)),
            "rate": rates,
        },
        np.repeat(cells.index, len(places)),
        dtype="str",
    )
    headers = {
        "source": Header("1", "source"),
        "target": Header("headers", "target"),
        "rate": Header("rate", "rate", unit),
    }
    note = f"{name} is read as a matrix from rows to columns. Empty cells and zeros are not flows."
    return Sheet(name, flows[~flows["rate"].str.fullmatch(r"|-|0+([.,]0*)?")], headers, decimals, [note])

"""Excel workbooks, with a sheet for each table."""

import io
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell

from routenet_core.errors import ScenarioError
from routenet_core.formats.files import File, open_zip
from routenet_core.formats.headers import table_named
from routenet_core.formats.sheets import Sheet, check_extent, from_cells
from routenet_core.units import write_number

MAX_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767


def read_workbook(file: File, only_sheet: str) -> dict[str, Sheet]:
    """A workbook of one sheet, whatever its name, holds the table `only_sheet`."""
    sheets: dict[str, Sheet] = {}
    with open_zip(file), warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        worksheets = openpyxl.load_workbook(io.BytesIO(file.content), read_only=True, data_only=True).worksheets
        unused = []
        for worksheet in worksheets:
            table = table_named(worksheet.title) or (only_sheet if len(worksheets) == 1 else None)
            name = f"{file.name}, sheet {worksheet.title}"
            if table in sheets:
                raise ScenarioError(f"{name} and {sheets[table].name} both hold {table}. Keep one.")
            if table is None:
                unused.append(worksheet.title)
                continue
            worksheet.reset_dimensions()  # the declared size is often wrong
            cells = _cells(name, worksheet.iter_rows(values_only=True))
            if table == "links" or (cells != "").any(axis=None):
                sheets[table] = from_cells(name, table, cells, "per cell")
    if unused and sheets:
        next(iter(sheets.values())).notes.append(f"{file.name}: sheets that are not read: {', '.join(unused)}.")
    return sheets


def _cells(name: str, rows: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    cells: list[list[str]] = []
    width = 0
    for row in rows:
        texts = [_text(value) for value in row]
        while texts and not texts[-1]:
            texts.pop()
        cells.append(texts)
        width = max(width, len(texts))
        check_extent(name, len(cells), width)
    return pd.DataFrame(cells, dtype="str").fillna("")


def _text(value: Any) -> str:
    if value is None:
        return ""
    return write_number(value) if isinstance(value, float) else str(value)


def workbook_bytes(tables: Mapping[str, pd.DataFrame]) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    for name, table in tables.items():
        texts = table.select_dtypes("str")
        if len(table) > MAX_ROWS or any((column.str.len() > MAX_CELL_CHARACTERS).any() for _, column in texts.items()):
            raise ScenarioError(f"The {name} table is too large for a worksheet. Save it as CSV.")
        if any(column.str.contains(r"[\x00-\x08\x0b\x0c\x0e-\x1f]").any() for _, column in texts.items()):
            raise ScenarioError(f"A name in {name} holds a control character, which a workbook cannot. Save a plan.")
    for name, table in tables.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        sheet.append(list(table.columns))
        for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
            sheet.append(
                [
                    _as_text(sheet, value) if isinstance(value, str) and value[:1] in ("=", "#") else value
                    for value in row
                ]
            )
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _as_text(sheet: Any, text: str) -> Any:
    """openpyxl would store it as a formula or an error value."""
    cell = WriteOnlyCell(sheet, text)
    cell.data_type, cell.quotePrefix = "s", True
    return cell

"""Reading a sheet's text as numbers, quantities and words. Every problem is collected, with its row and column."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from routenet_core.arrays import Floats, to_arrow
from routenet_core.errors import ScenarioError
from routenet_core.formats.sheets import Sheet
from routenet_core.scenario.checks import Rows
from routenet_core.units import parse_unit

Units = str | Mapping[str, str] | None
"""The unit of bare numbers: one for every column that it fits, or one per column."""

LIKELY_UNITS = {
    "rate": ("Gbit/s", "Mbit/s", "kbit/s", "bit/s"),
    "seconds": ("ms", "us", "s"),
    "bits": ("B", "kB", "MB", "bit"),
    "packets": ("packets",),
    "share": ("%",),
}
EMPTY_WORDS = ("", "-", "n/a", "na", "nan", "none", "null")
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_UNIT_CHARACTERS = string.ascii_letters + "/%\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}" + _SPACES
_GROUP_MARKS = _SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMERIC_COLUMNS = ("capacity", "rate", "metric", "delay", "latitude", "longitude", "x", "y", "on", "off", "burst")


def _written_with(decimal: str) -> str:
    group = f"[{_GROUP_MARKS}{',' if decimal == '.' else '.'}]"
    return rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


class Cells:
    def __init__(self, sheet: Sheet, units: Units) -> None:
        self.sheet, self._units = sheet, units
        self.problems: list[str] = []
        self.missing_units: dict[str, tuple[str, ...]] = {}

    def __contains__(self, column: str) -> bool:
        return column in self.sheet.cells

    def text(self, column: str) -> pd.Series:
        cells = self.sheet.cells
        return cells[column] if column in cells else pd.Series("", cells.index, "str")

    def complain(self, cells: pd.Series, bad: ArrayLike, column: str, message: Callable[[str], str]) -> None:
        rows = Rows("", cells.to_frame("cell"), self.sheet.origin)
        self.problems += rows.report(bad, column, lambda row: message(row["cell"]))

    def each(self, column: str, read: Callable[[str], Any], cells: pd.Series | None = None) -> pd.Series:
        """`read` is called once for each different text. It raises ScenarioError for one that it cannot read."""
        cells = self.text(column) if cells is None else cells
        codes, texts = cells.factorize()
        values, errors = np.full(len(texts), None), {}
        for code, text in enumerate(texts):
            try:
                values[code] = read(text) if text else None
            except ScenarioError as error:
                errors[text] = str(error)
        self.complain(cells, cells.isin(list(errors)), column, errors.__getitem__)
        return pd.Series(values[codes], cells.index)

    def word(self, column: str, meanings: Mapping[str, Any], allowed: Sequence[str]) -> pd.Series:
        def read(text: str) -> Any:
            if (word := re.sub(r"[\W_]+", "", text.casefold())) in meanings:
                return meanings[word]
            if text.casefold() in EMPTY_WORDS:
                return None
            raise ScenarioError(f"'{text}' is not valid. Give one of {', '.join(allowed)}.")

        return self.each(column, read)

    def number(self, column: str, cells: pd.Series | None = None) -> Floats:
        cells = self.text(column) if cells is None else cells
        return self._numbers(column, cells, to_arrow(cells))

    def quantity(self, column: str, *dimensions: str, cells: pd.Series | None = None) -> tuple[Floats, Any]:
        """In SI units, NaN where empty; and which of `dimensions` each cell has."""
        cells = self.text(column) if cells is None else cells
        text = to_arrow(cells)
        units = pc.utf8_ltrim(text, string.digits + ".,+-eE" + _GROUP_MARKS).dictionary_encode()
        values = self._numbers(column, cells, pc.utf8_rtrim(text, _UNIT_CHARACTERS))
        codes = units.indices.to_numpy()
        factors, found = np.ones(len(units.dictionary)), np.zeros(len(units.dictionary), int)
        for code, written in enumerate(units.dictionary.to_pylist()[:1000]):
            unit = parse_unit(name := written or self._unit_of_bare_numbers(column, dimensions))
            if unit and unit.dimension in dimensions:
                factors[code], found[code] = unit.factor, dimensions.index(unit.dimension)
            elif name or dimensions != ("share",):
                # Zero is zero in any unit.
                self._reject_unit(column, cells, (codes == code) & (np.abs(values) > 0), name, dimensions)
        return values * factors[codes], np.array(dimensions)[found][codes]

    def _unit_of_bare_numbers(self, column: str, dimensions: tuple[str, ...]) -> str:
        header, given = self.sheet.headers.get(column), self._units or ""
        if header and header.unit:
            return header.unit
        if not isinstance(given, str):
            if column in given:
                return given[column]
            given = given.get("", "")
        unit = parse_unit(given)
        return given if unit and unit.dimension == dimensions[0] else ""

    def _reject_unit(self, column: str, cells: pd.Series, bad: Any, unit: str, dimensions: tuple[str, ...]) -> None:
        likely = tuple(name for dimension in dimensions for name in LIKELY_UNITS[dimension])
        if unit:
            self.complain(cells, bad, column, lambda _: f"'{unit}' is not a unit for it. Use {', '.join(likely)}.")
        elif bad.any():
            self.missing_units[column] = likely
            self.complain(
                cells,
                np.arange(len(bad)) == bad.argmax(),
                column,
                lambda cell: (
                    f"{cell} has no unit. Write it in the cells ({cell} {likely[0]}) or in the header "
                    f"({column} ({likely[0]})), or set the unit option."
                ),
            )

    def _numbers(self, column: str, cells: pd.Series, digits: pa.Array) -> Floats:
        if self.sheet.decimal_mark == ".":
            try:
                values = pc.if_else(pc.equal(to_arrow(cells), ""), None, digits).cast(pa.float64())
                if pc.all(pc.is_finite(values), min_count=0).as_py():
                    return values.to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                pass  # the slow way says which cells are at fault
        written = pd.Series(pd.array(digits, "str"), cells.index)
        marks = self._decimal_marks
        comma = written.str.fullmatch(_written_with(",")) & (
            marks == {","} or ~written.str.fullmatch(_written_with("."))
        )
        valid = comma | written.str.fullmatch(_written_with("."))
        unsure = written.str.fullmatch(_AMBIGUOUS) & (len(marks) != 1)
        if self.sheet.decimal_mark == "." and not marks:
            unsure &= written.str.contains(",")
        empty = cells.str.lower().isin(EMPTY_WORDS)
        self.complain(cells, ~valid & ~empty, column, lambda cell: f"'{cell}' is not a number. Correct it.")
        self.complain(
            cells,
            unsure,
            column,
            lambda cell: f"'{cell}' may be thousands or a decimal. Drop the separator, or add a decimal digit.",
        )
        plain = written.str.replace(f"[{_GROUP_MARKS}]", "", regex=True)
        plain = plain.str.replace(",", "").where(~comma, plain.str.replace(".", "").str.replace(",", "."))
        return to_arrow(plain.where(valid).str.removeprefix("+")).cast(pa.float64()).to_numpy(zero_copy_only=False)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some number of the sheet can only have as its decimal mark."""
        marks = set()
        for column in filter(self.__contains__, _NUMERIC_COLUMNS):
            digits = pc.utf8_rtrim(to_arrow(self.text(column)), _UNIT_CHARACTERS)
            point, comma = (pc.match_substring_regex(digits, f"^{_written_with(mark)}$") for mark in ".,")
            marks |= {
                mark
                for mark, only in zip(".,", ((point, comma), (comma, point)), strict=True)
                if pc.any(pc.and_not(*only)).as_py()
            }
        return marks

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

from routenet_core.arrays import Floats, Ints, text_bytes, to_arrow
from routenet_core.errors import ScenarioError
from routenet_core.formats.sheets import Sheet
from routenet_core.scenario.checks import Rows
from routenet_core.threads import by_halves, side_by_side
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
MAX_DIFFERENT_UNITS = 200  # a column with more is not one of quantities
EMPTY_WORDS = ("", "-", "n/a", "na", "nan", "none", "null")
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_UNIT_CHARACTERS = string.ascii_letters + "/%\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}" + _SPACES
_GROUP_MARKS = _SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBER_CHARACTERS = string.digits + ".,+-eE\N{MINUS SIGN}" + _GROUP_MARKS
_AMBIGUOUS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NUMERIC_COLUMNS = (
    *("capacity", "metric", "delay", "buffer", "quantum", "latitude", "longitude", "x", "y", "peak_to_mean", "burst"),
    *("rate", "packet_size", "on", "off", "delay_target", "p99_target", "loss_target"),
)


def _written_with(decimal: str) -> str:
    group = f"[{_GROUP_MARKS}{',' if decimal == '.' else '.'}]"
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[0-9]+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _common_ending(text: pa.Array) -> bytes:
    """The unit of the first cell, with any space before it, if every cell ends in just that."""
    found = re.fullmatch(r"[-+.,0-9]+( ?[A-Za-z/%]+)", text[0].as_py()) if len(text) else None
    return found[1].encode() if found and pc.all(pc.ends_with(text, found[1])).as_py() else b""


def _filled_rows(cells: pd.Series) -> Ints | slice:
    """One empty cell would keep a whole column from the quick ways of reading it."""
    first = text_bytes(cells)[0]
    filled = first[1:] > first[:-1]
    return slice(None) if filled.all() else np.flatnonzero(filled)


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
        if cells is None and column not in self:
            return pd.Series(np.full(len(self.sheet.cells), None), self.sheet.cells.index)
        cells = self.text(column) if cells is None else cells
        codes, texts = cells.factorize()
        values, errors = np.full(len(texts), None), {}
        for code, text in enumerate(texts):
            try:
                values[code] = read(text) if text else None
            except ScenarioError as error:
                errors[text] = str(error)
        if errors:
            self.complain(cells, cells.isin(list(errors)), column, errors.__getitem__)
        return pd.Series(values).take(codes).set_axis(cells.index)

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
        rows, values = _filled_rows(cells), np.full(len(cells), np.nan)
        values[rows] = self._numbers(column, filled := cells.iloc[rows], to_arrow(filled))
        return values

    def quantity(self, column: str, *dimensions: str, cells: pd.Series | None = None) -> tuple[Floats, Ints]:
        """In SI units, NaN where empty; and which of `dimensions` each cell has."""
        cells = self.text(column) if cells is None else cells
        if isinstance(rows := _filled_rows(cells), np.ndarray):
            amounts, kinds = np.full(len(cells), np.nan), np.zeros(len(cells), np.int8)
            amounts[rows], kinds[rows] = self.quantity(column, *dimensions, cells=cells.iloc[rows])
            return amounts, kinds
        values, codes, units = self._split_units(column, cells)
        factors, found = np.ones(len(units)), np.zeros(len(units), np.int8)
        for code, written in enumerate(units[: MAX_DIFFERENT_UNITS + 1]):
            name = written or self._unit_of_bare_numbers(column, dimensions)
            unit = parse_unit(name) if code < MAX_DIFFERENT_UNITS else None
            if unit and unit.dimension in dimensions:
                factors[code], found[code] = unit.factor, dimensions.index(unit.dimension)
            elif name or dimensions != ("share",):
                # Zero is zero in any unit.
                self._reject_unit(column, cells, (codes == code) & (np.abs(values) > 0), name, dimensions)
        if len(units) == 1:
            return values * factors[0], np.full(len(values), found[0])
        return values * factors[codes], found[codes]

    def _split_units(self, column: str, cells: pd.Series) -> tuple[Floats, Ints, list[str]]:
        """The numbers, and for each its unit as a position in the list of units."""
        text = to_arrow(cells)
        if (values := self._plain_numbers(text)) is not None:
            return values, np.zeros(len(cells), np.int8), [""]
        if unit := _common_ending(text):
            digits = by_halves(lambda half: pc.binary_slice(half.cast(pa.large_binary()), 0, -len(unit)), text)
            if (values := self._plain_numbers(digits.view(pa.large_string()))) is not None:
                return values, np.zeros(len(cells), np.int8), [unit.decode().strip()]
        values, units = side_by_side(
            lambda: self._numbers(column, cells, pc.utf8_rtrim(text, _UNIT_CHARACTERS)),
            lambda: pc.utf8_ltrim(text, _NUMBER_CHARACTERS).dictionary_encode(),
            len(text),
        )
        return values, units.indices.to_numpy(), units.dictionary.to_pylist()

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

    def _plain_numbers(self, digits: pa.Array) -> Floats | None:
        """The quick way, for a column of finite numbers in a sheet whose one mark is known to be the decimal one."""
        marks = self._marks_present
        usual = not marks or (marks == {"."} and self.sheet.decimals == "point")
        if not usual and (len(marks) > 1 or marks != self._decimal_marks_at_top):
            return None
        first, text = text_bytes(digits)
        if len(text) and text[-1] > ord("9"):
            return None  # it ends in a unit, and the cast would try every cell before it said so
        if "," in marks:
            text = text + (text == ord(",")) * np.uint8(ord(".") - ord(","))
        digits = pa.LargeStringArray.from_buffers(len(digits), pa.py_buffer(first), pa.py_buffer(text))
        try:
            values = by_halves(lambda half: half.cast(pa.float64()), digits)
        except pa.ArrowInvalid:
            return None
        return values.to_numpy() if np.isfinite(values.to_numpy()).all() else None

    def _numbers(self, column: str, cells: pd.Series, digits: pa.Array) -> Floats:
        if (values := self._plain_numbers(digits)) is not None:
            return values
        written = pd.Series(pd.array(digits, "str"), cells.index).str.replace("\N{MINUS SIGN}", "-")
        marks = self._decimal_marks
        comma = written.str.fullmatch(_written_with(",")) & (
            marks == {","} or ~written.str.fullmatch(_written_with("."))
        )
        valid = comma | written.str.fullmatch(_written_with("."))
        unsure = written.str.fullmatch(_AMBIGUOUS) & (len(marks) != 1)
        if self.sheet.decimals == "point" and not marks:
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

    @property
    def _numeric_columns(self) -> list[pd.Series]:
        return [self.text(column) for column in _NUMERIC_COLUMNS if column in self]

    @cached_property
    def _marks_present(self) -> set[str]:
        return {mark for cells in self._numeric_columns for mark in ".," if (text_bytes(cells)[1] == ord(mark)).any()}

    @cached_property
    def _decimal_marks_at_top(self) -> set[str]:
        return self._decimal_marks_in(slice(1000))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return self._decimal_marks_in(slice(None))

    def _decimal_marks_in(self, rows: slice) -> set[str]:
        """The marks that some number in these rows can only have as its decimal mark."""
        marks = set()
        for cells in self._numeric_columns if self.sheet.decimals != "per cell" else ():
            digits = pc.utf8_rtrim(to_arrow(cells.iloc[rows]), _UNIT_CHARACTERS)
            point, comma = (pc.match_substring_regex(digits, f"^{_written_with(mark)}$") for mark in ".,")
            marks |= {"."} if pc.any(pc.and_not(point, comma)).as_py() else set()
            marks |= {","} if pc.any(pc.and_not(comma, point)).as_py() else set()
        return marks

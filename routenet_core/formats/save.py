"""Saving scenarios, results and templates. The path's ending picks the format."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import pandas as pd

from routenet_core.errors import ScenarioError
from routenet_core.files import write_atomically
from routenet_core.formats.graphs import graphml_bytes
from routenet_core.formats.plan import plan_bytes
from routenet_core.formats.workbook import workbook_bytes
from routenet_core.formats.writers import scenario_tables, table_csv, template_tables
from routenet_core.scenario import Scenario

Tables = Mapping[str, pd.DataFrame]
TABLE_SUFFIXES = (".xlsx", ".zip")
_RESULT_COLUMNS = re.compile(rb",(queue_packets|reachable|worst_failure|newly_over_limit|rerouted)\b")


class Result(Protocol):
    @property
    def notes(self) -> tuple[str, ...]: ...

    def tables(self) -> dict[str, pd.DataFrame]: ...


def save(scenario: Scenario, path: str | Path) -> None:
    """As a plan (.json), which alone keeps edits and what-ifs; .xlsx; .graphml; or CSV in a .zip or folder."""
    path = Path(path)
    if path.suffix.lower() in (".json", ".graphml"):
        write_atomically(path, scenario_bytes(scenario, path.suffix.lower()))
    else:
        _save_tables(scenario_tables(scenario), path, ".json, .graphml, ")


def save_results(result: Result, path: str | Path) -> None:
    """A prediction or a planning result: as a workbook (.xlsx), or as CSV tables in a .zip or folder."""
    path, tables = Path(path), result_tables(result)
    for name, table in tables.items():
        if (existing := path / f"{name}.csv").is_file():
            with existing.open("rb") as file:
                header = file.readline()
            if header != table_csv(table.head(0)) and not _RESULT_COLUMNS.search(header):
                raise ScenarioError(f"{existing} is not an earlier result, so it is kept. Choose another folder.")
    _save_tables(tables, path)


def save_template(path: str | Path) -> None:
    """Empty tables to fill in."""
    path = Path(path)
    if path.is_file() or any((path / f"{table}.csv").exists() for table in template_tables()):
        raise ScenarioError(f"{path} exists, and is kept. Choose a new name for the template.")
    _save_tables(template_tables(), path)


def result_tables(result: Result) -> Tables:
    return {**result.tables(), "notes": pd.DataFrame({"note": pd.array(result.notes, "str")})}


def scenario_bytes(scenario: Scenario, suffix: str) -> bytes:
    if suffix in TABLE_SUFFIXES:
        return tables_bytes(scenario_tables(scenario), suffix)
    return plan_bytes(scenario) if suffix == ".json" else graphml_bytes(scenario)


def tables_bytes(tables: Tables, suffix: str) -> bytes:
    if suffix == ".xlsx":
        return workbook_bytes(tables)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, table in tables.items():
            archive.writestr(f"{name}.csv", table_csv(table))
    return content.getvalue()


def _save_tables(tables: Tables, path: Path, other_suffixes: str = "") -> None:
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        write_atomically(path, tables_bytes(tables, suffix))
    elif suffix[1:].isalpha() and not path.is_dir():
        raise ScenarioError(
            f"Cannot save as {suffix}. End the name in {other_suffixes}.xlsx or .zip, or name a folder."
        )
    else:
        for name, content in [(name, table_csv(table)) for name, table in tables.items()]:
            write_atomically(path / f"{name}.csv", content)

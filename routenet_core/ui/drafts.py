"""Each browser's work on disk, so that it survives a reload and a restart.

A draft is a plan whose tables lie beside it as Parquet, written once, so that an edit rewrites only a small file.
"""

import hashlib
import io
import json
import os
import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq

from routenet_core.arrays import to_arrow
from routenet_core.catalogue import is_sample
from routenet_core.files import write_atomically
from routenet_core.formats.files import reading
from routenet_core.formats.plan import plan_header, read_plan
from routenet_core.scenario import Scenario
from routenet_core.scenario.schema import SCHEMA


def new_id() -> str:
    return secrets.token_hex(16)


def is_id(text: object) -> bool:
    """Ids come from the browser and become file names."""
    return isinstance(text, str) and re.fullmatch("[0-9a-f]{32}", text) is not None


@dataclass
class Draft:
    id: str = field(default_factory=new_id)
    tables: dict[str, str] = field(default_factory=dict)  # their files, once written
    version: str = ""  # of the file, as this tab last saw it


class Listing(NamedTuple):
    id: str
    name: str
    edits: int
    what_ifs: int
    saved: datetime


class Shelf:
    """The drafts of one browser."""

    def __init__(self, browser: str) -> None:
        self.browser = browser
        root = os.environ.get("ROUTENET_DRAFTS") or platformdirs.user_data_path("routenet") / "drafts"
        self._folder = Path(root) / browser

    def save(self, draft: Draft, scenario: Scenario, view: dict[str, Any]) -> None:
        """If another tab has changed the draft meanwhile, this one's work goes on under a new id."""
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        if self.has(draft.id) and self._read(draft.id).get("saved_as") != draft.version:
            draft.id = new_id()
        for table in SCHEMA:
            if table not in draft.tables or not (self._folder / draft.tables[table]).exists():
                draft.tables[table] = self._write_table(getattr(scenario.base, table))
        version = new_id()
        content = plan_header(scenario) | {"tables": draft.tables, "view": view, "saved_as": version}
        write_atomically(self._path(draft.id), json.dumps(content).encode())
        draft.version = version

    def load(self, draft_id: str) -> tuple[Draft, Scenario, dict[str, Any]]:
        with reading("The work saved on this server", "as a draft", OSError):
            saved = json.loads(self._path(draft_id).read_bytes())
            tables = {table: self._read_table(file) for table, file in saved["tables"].items()}
            scenario = read_plan("The work saved on this server", saved | tables)
            return Draft(draft_id, saved["tables"], saved["saved_as"]), scenario, saved["view"]

    def has(self, draft_id: object) -> bool:
        return is_id(draft_id) and self._path(str(draft_id)).exists()

    def newest_first(self) -> list[str]:
        return [path.stem for path in sorted(self._folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)]

    def listings(self) -> list[Listing]:
        """A sample that was only looked at is no work."""
        saved = {draft_id: content for draft_id in self.newest_first() if (content := self._read(draft_id))}
        return [
            Listing(key, plan["name"], len(plan["edits"]), len(plan["what_ifs"]), self._saved_at(key))
            for key, plan in saved.items()
            if plan["edits"] or plan["what_ifs"] or not is_sample(plan["name"])
        ]

    def delete(self, draft_id: str) -> None:
        tables = set(self._read(draft_id).get("tables", {}).values())
        self._path(draft_id).unlink(missing_ok=True)
        in_use = {file for other in self.newest_first() for file in self._read(other).get("tables", {}).values()}
        for file in tables - in_use:
            (self._folder / file).unlink(missing_ok=True)

    def _path(self, draft_id: str) -> Path:
        return self._folder / f"{draft_id}.json"

    def _saved_at(self, draft_id: str) -> datetime:
        return datetime.fromtimestamp(self._path(draft_id).stat().st_mtime)

    def _read(self, draft_id: str) -> dict[str, Any]:
        """Nothing, for a draft that is damaged or gone. `load` says why."""
        try:
            return json.loads(self._path(draft_id).read_bytes())
        except (OSError, ValueError):
            return {}

    def _write_table(self, table: pd.DataFrame) -> str:
        """Named by its content, so that drafts of the same network share it."""
        pq.write_table(pa.table({name: to_arrow(column) for name, column in table.items()}), content := io.BytesIO())
        path = self._folder / f"{hashlib.sha256(content.getbuffer()).hexdigest()[:32]}.parquet"
        if not path.exists():
            write_atomically(path, content.getvalue())
        return path.name

    def _read_table(self, file: str) -> pd.DataFrame:
        table = pq.read_table(self._folder / file)
        return table.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_list(kind) else None)

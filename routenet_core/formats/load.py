"""Opening a network: which reader a file belongs to."""

from collections.abc import Sequence
from pathlib import Path

from routenet_core.errors import ScenarioError
from routenet_core.formats.cells import Units
from routenet_core.formats.draft import finish
from routenet_core.formats.files import File, is_visible, unzip
from routenet_core.formats.headers import TABLES
from routenet_core.formats.omnet import Archive
from routenet_core.formats.sheets import read_csv
from routenet_core.formats.tables import read_tables
from routenet_core.scenario import Scenario


def load(source: str | Path, *, sample: int = 0, units: Units = None) -> Scenario:
    path = Path(source)
    if path.name.endswith(".tar.gz"):
        return Archive(path).scenario(sample)
    paths = [p for p in sorted(path.iterdir()) if p.stem.lower() in TABLES and is_visible(p.name)] if path.is_dir() else [path]
    return load_files([File.read(file) for file in paths], path.resolve().stem, units=units)


def load_files(files: Sequence[File], name: str, *, units: Units = None) -> Scenario:
    files = [inner for file in files for inner in (unzip(file) if file.suffix == ".zip" else [file])]
    tables = {file.stem.lower(): file for file in files if file.stem.lower() in TABLES}
    if "links" not in tables:
        raise ScenarioError(f"{name} has no links.csv. Give a folder or zip that has one.")
    return finish(read_tables({table: read_csv(file, table) for table, file in tables.items()}, units), name)

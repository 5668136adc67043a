import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ROUTENET_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the outside data is not in {folder}; set ROUTENET_DATA")
    return folder


@pytest.fixture
def tables(tmp_path):
    """Writes the given tables as CSV files, and returns their folder."""

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write

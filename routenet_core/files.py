"""Finding the files that ship with the package, and writing files safely."""

import os
import re
import uuid
from pathlib import Path

LONGEST_STEM = 60  # letters of up to four bytes, in a name of at most 255


def shipped(name: str) -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return (package / "shipped" if (package / "shipped").exists() else package.parent) / name


def file_name(stem: str, suffix: str) -> str:
    """From a name that a user gave."""
    return re.sub(r"[^\w. -]+", "_", stem)[:LONGEST_STEM] + suffix


def write_atomically(path: Path, content: bytes) -> None:
    """A crash leaves the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

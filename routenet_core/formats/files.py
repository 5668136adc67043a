"""Input files as bytes in memory. Nothing is extracted, so a name inside an upload never reaches the disk."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree
import numpy as np
import pyarrow as pa

from routenet_core.errors import ScenarioError
from routenet_core.scenario.checks import check_size

MAX_INPUT_BYTES = 2**30
_MALFORMED: tuple[type[Exception], ...] = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    path: Path | None = None  # where it lies, unless it came from an upload or a zip

    @classmethod
    def read(cls, path: Path) -> "File":
        try:
            check_bytes(path.name, path.stat().st_size)
            return cls(path.name, path.read_bytes(), path)
        except OSError as error:
            raise ScenarioError(f"Cannot read {path}: {error.strerror}. Check the path.") from error

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    def top(self, size: int) -> str:
        """The start of the text. The whole is checked in place, since a copy would take longer than parsing it."""
        bounds = pa.py_buffer(np.array([0, len(self.content)], np.int64))
        with suppress(pa.ArrowInvalid):
            pa.LargeStringArray.from_buffers(1, bounds, pa.py_buffer(self.content)).validate(full=True)
            if b"\0" not in self.content:
                return self.content[:size].decode("utf-8-sig", "ignore")  # the cut may split a character
        return self.text()  # raises, with the row

    def text(self) -> str:
        try:
            text = self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise ScenarioError(f"{self.name}, row {line}: the text is not UTF-8. Save the file as UTF-8.") from error
        if "\0" in text:
            raise ScenarioError(f"{self.name} is not UTF-8 text. Save the file as UTF-8.")
        return text


def check_bytes(name: str, size: int) -> None:
    if size > MAX_INPUT_BYTES:
        raise ScenarioError(f"{name} holds more than the limit of 1 GiB. Split it, or aggregate the flows.")


@contextmanager
def open_zip(file: File) -> Iterator[zipfile.ZipFile]:
    """zipfile reads no more than a member declares, so the declared sizes bound the memory."""
    damaged = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, SyntaxError)
    with reading(file.name, f"as a {file.suffix} file", *damaged), zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        check_bytes(file.name, sum(member.file_size for member in archive.infolist()))
        yield archive


def parse_xml(file: File) -> Element:
    """A file that declares entities is refused, so none is ever expanded."""
    check_size(nodes=len(re.findall(rb"<node\s", file.content)))
    try:
        return defusedxml.ElementTree.fromstring(file.content)
    except defusedxml.DefusedXmlException as error:
        raise ScenarioError(f"{file.name} declares XML entities, which are not read. Export it without.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise ScenarioError(f"{file.name} is not valid XML ({error}). Export it again.") from error


def parse_json(file: File) -> Any:
    with reading(file.name, "JSON"):
        return json.loads(file.text())


@contextmanager
def reading(name: str, kind: str, *library_errors: type[Exception]) -> Iterator[None]:
    """A library that meets a malformed file raises whatever its code happens to run into."""
    try:
        yield
    except ScenarioError:
        raise
    except _MALFORMED + library_errors as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ScenarioError(f"{name} is not valid {kind} ({reason}). Correct it, or save it again.") from error


def unzip(file: File) -> list[File]:
    with open_zip(file) as archive:
        return [
            File(name, archive.read(member))
            for member in archive.infolist()
            if not member.is_dir() and is_visible(name := PurePosixPath(member.filename.replace("\\", "/")).name)
        ]


def is_visible(name: str) -> bool:
    """Not what macOS and Office leave beside a file."""
    return not name.startswith((".", "~$"))

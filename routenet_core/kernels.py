"""How numba kernels are compiled."""

import hashlib
import inspect
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: bool) -> Function:
    # No `parallel=True`: numba's fallback threading layer aborts when two browser tabs enter it at once.
    settings = vars(numba.config)
    usual = settings["CACHE_DIR"]
    settings["CACHE_DIR"] = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        settings["CACHE_DIR"] = usual


def hot_kernel(function: Function) -> Function:
    """For per-packet code that allocates nothing. Reference counting on its arrays would cost more than its work."""
    return kernel(function, _nrt=False, forceinline=True)


@cache
def _cache_folder(package: Path) -> str:
    """numba notices a change to a kernel's own file only, and would run stale code after a change to one that it calls.

    Kernels call only those of their own package and of routing, so the cache is keyed by the kernel files of both.
    """
    paths = [*sorted(package.glob("*.py")), *sorted(Path(__file__).parent.glob("routing/*.py"))]
    sources = [source for path in paths if b"kernel\ndef" in (source := path.read_bytes())]
    root = os.environ.get("NUMBA_CACHE_DIR") or package / "__pycache__"
    return str(Path(root) / hashlib.sha256(b"".join(sources)).hexdigest()[:12])

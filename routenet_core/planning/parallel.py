"""Running many predictions on all cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

from routenet_core.arrays import Progress

BATCH = 8 * cpu_count()  # outcomes held at once
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def on_all_cores(job: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress) -> Iterator[Outcome]:
    """In order, and only a few ahead of the consumer. Threads do, since kernels and torch release the GIL."""
    if not items:
        return
    yield job(items[0])  # alone, so that it loads and compiles what the others need
    # Every core already has a job, and torch's own threads would only fight them.
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 1
    if torch:
        torch.set_num_threads(1)
    try:
        with Parallel(-1, prefer="threads", batch_size=1) as parallel:
            for start in range(1, len(items), BATCH):
                progress(start / len(items))
                yield from parallel(map(delayed(job), items[start : start + BATCH]))
        progress(1.0)
    finally:
        if torch:
            torch.set_num_threads(threads)

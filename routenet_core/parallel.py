"""Running many jobs at once: on this machine's cores, or on a Dask cluster."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import call
from typing import Any, TypeVar

from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor

from routenet_core.arrays import Progress
from routenet_core.errors import RouteNetError

AHEAD_PER_WORKER = 4  # jobs, so that no worker idles and memory stays flat
CONNECT_TIMEOUT_S = 10
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Workers = tuple[Callable[[Any], Future], int]  # what starts the job on an item, and how many run at once


def in_parallel(
    job: Callable[[Item], Outcome],
    items: Sequence[Item],
    progress: Progress,
    scheduler: str | None = None,
    processes: int | None = None,
) -> Iterator[Outcome]:
    """In order. Locally threads do, since kernels and torch release the GIL; a job that holds it needs `processes`.

    For processes or a cluster, `job` must be a module's own function, or a `partial` of one.
    """
    if not items:
        return
    place = _cluster(job, scheduler) if scheduler else _local(job, processes)
    started: deque[Future] = deque()
    with place as (start, workers):
        try:
            for done in range(len(items)):
                started.extend(map(start, items[done + len(started) : done + AHEAD_PER_WORKER * workers]))
                yield started.popleft().result()
                progress((done + 1) / len(items))
        finally:
            for future in started:
                future.cancel()


@contextmanager
def _local(job: Callable[[Any], Any], processes: int | None) -> Iterator[Workers]:
    with ExitStack() as stack:
        pool: Executor
        if processes and processes > 1:
            pool = get_reusable_executor(processes)
        else:
            stack.enter_context(_SINGLE_THREADED_TORCH)
            pool = stack.enter_context(ThreadPoolExecutor(processes or cpu_count()))
        yield lambda item: pool.submit(job, item), processes or cpu_count()


@contextmanager
def _cluster(job: Callable[[Any], Any], scheduler: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError as error:
        raise RouteNetError("A scheduler needs Dask. Install this package with its `cluster` extra.") from error
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RouteNetError(f"No Dask scheduler answers at {scheduler}. Start one, or check the address.") from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise RouteNetError(f"The Dask scheduler at {scheduler} has no workers. Start some with `dask worker`.")
        # The job and its data travel once. As a task, and not scattered, they outlive the worker that holds them.
        shared = client.submit(partial, job, pure=False)
        yield partial(client.get_executor(pure=False).submit, call, shared), threads


class _SingleThreadedTorch:
    """While every core has a job, torch's own threads would only fight them. Several jobs may be in here at once."""

    def __init__(self) -> None:
        self._lock, self._users, self._usual = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if (torch := sys.modules.get("torch")) and not self._usual:
                self._usual = torch.get_num_threads()
                torch.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._usual and not self._users:
                sys.modules["torch"].set_num_threads(self._usual)
                self._usual = 0


_SINGLE_THREADED_TORCH = _SingleThreadedTorch()

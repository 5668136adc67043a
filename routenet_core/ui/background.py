"""A long job on a thread of its own, which its progress reports can stop."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from routenet_core.arrays import Progress
from routenet_core.errors import RouteNetError

UNEXPECTED = "That failed for an unexpected reason, which the server has logged. Your work is unchanged."


class _Cancelled(Exception):
    pass


class Job:
    def __init__(self, run: Callable[[Progress], Any], inputs: object) -> None:
        self.inputs = inputs  # all that the outcome depends on
        self.share = 0.0
        self.outcome: Any = None
        self.problem = ""
        self.cancelled = False
        self._thread = threading.Thread(target=self._run, args=(run,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive() and not self.cancelled

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def cancel(self) -> None:
        self.cancelled = self._thread.is_alive() or self.cancelled

    def _report(self, share: float) -> None:
        if self.cancelled:
            raise _Cancelled
        self.share = min(float(share), 1.0)

    def _run(self, run: Callable[[Progress], Any]) -> None:
        try:
            self.outcome = run(self._report)
        except _Cancelled:
            pass
        except RouteNetError as error:
            self.problem = str(error)
        except Exception:
            logging.getLogger(__name__).exception("A job failed")
            self.problem = UNEXPECTED

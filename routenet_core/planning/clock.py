"""A time limit that also reports progress."""

import time

import numpy as np

from routenet_core.arrays import Progress
from routenet_core.errors import ScenarioError


class Clock:
    def __init__(self, limit_s: float, progress: Progress) -> None:
        if not 0 < limit_s < np.inf:
            raise ScenarioError(f"A time limit of {limit_s} is not valid. Give a number of seconds above 0.")
        self._started, self._limit_s, self._progress = time.monotonic(), limit_s, progress

    def spent(self) -> float:
        """The share of the time limit."""
        share = min((time.monotonic() - self._started) / self._limit_s, 1.0)
        self._progress(share)
        return share

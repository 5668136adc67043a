"""Which queues a run was too short for."""

import numpy as np

from routenet_core.arrays import Bools, Floats, ratio, sum_by
from routenet_core.models.simulator.run import WARM_UP_SHARE, Counts
from routenet_core.routing import Forwarding

LONG_QUEUE_PACKETS = 30
DRIFT = 1.3


def unsettled_queues(forwarding: Forwarding, counts: Counts, standing_s: Floats | float = 0.0) -> Bools:
    """Long queues that were still growing, or that took much longer than the warm-up to build up."""
    queue, queues = forwarding.turns.queue, len(forwarding.queues.link)
    waits = np.array([sum_by(queue, batch, queues) for batch in counts.batch_waits.total])
    served = np.array([sum_by(queue, batch, queues) for batch in counts.batch_waits.packets])
    waits -= served * standing_s
    early, late = (
        ratio(w.sum(axis=0), s.sum(axis=0)) for w, s in zip(np.split(waits, 2), np.split(served, 2), strict=True)
    )
    waiting = waits.sum(axis=0) / counts.duration_s
    # A random walk needs about n^2 packets to reach a length of n, unless overload pushes it there sooner.
    dropped, arrived = (sum_by(queue, counts.turns[name], queues) for name in ("dropped", "arrived"))
    build_up = np.minimum(waiting**2, ratio(waiting * arrived, dropped, np.inf))
    first_is_lowest = waits[0] * served[1:].sum(axis=0) < 0.8 * waits[1:].sum(axis=0) * served[0]
    slow = (build_up > WARM_UP_SHARE * arrived) & first_is_lowest & (ratio(waits, served).argmin(axis=0) == 0)
    return (waiting > LONG_QUEUE_PACKETS) & ((late > DRIFT * early) & (build_up > 0.01 * arrived) | slow)

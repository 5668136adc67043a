"""The lowest peak utilisation that any routing could reach, if every flow could be split at will."""

import numpy as np
from scipy import optimize, sparse

from routenet_core.routing import Forwarding

MAX_VARIABLES = 500_000


def lowest_peak(forwarding: Forwarding, time_limit_s: float) -> float | None:
    """A multi-commodity flow with one commodity per destination, solved by HiGHS. None if that takes too long."""
    ports, traffic, sent = (
        forwarding.ports,
        forwarding.traffic,
        forwarding.reachable & (forwarding.traffic.rate_bps > 0),
    )
    up, nodes = np.flatnonzero(ports.up), len(forwarding.scenario.nodes)
    destinations, commodity = np.unique(traffic.target[sent], return_inverse=True)
    if not len(destinations):
        return 0.0
    if len(destinations) * len(up) > MAX_VARIABLES:
        return None
    unit_bps = np.median(ports.capacity_bps[up])
    supply = np.zeros((len(destinations), nodes))
    np.add.at(supply, (commodity, traffic.source[sent]), traffic.rate_bps[sent] / unit_bps)
    supply[np.arange(len(destinations)), destinations] = -supply.sum(axis=1)

    ends, signs = np.concatenate([ports.source[up], ports.target[up]]), np.repeat([1.0, -1.0], len(up))
    leaving = sparse.coo_array((signs, (ends, np.tile(np.arange(len(up)), 2))), (nodes, len(up)))
    conserved = sparse.hstack(
        [sparse.kron(sparse.eye_array(len(destinations)), leaving), sparse.coo_array((supply.size, 1))]
    )
    within = sparse.hstack([*[sparse.eye_array(len(up))] * len(destinations), -ports.capacity_bps[up, None] / unit_bps])
    objective = np.append(np.zeros(len(destinations) * len(up)), 1.0)
    solution = optimize.linprog(
        objective,
        within,
        np.zeros(len(up)),
        conserved,
        supply.ravel(),
        method="highs",
        options={"time_limit": time_limit_s},
    )
    return float(solution.fun) if solution.success else None

"""What a load on a link costs. The searches for better routing minimise the sum over links."""

import math
from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, ratio
from routenet_core.kernels import hot_kernel
from routenet_core.models.result import Prediction
from routenet_core.scenario.numeric import MTU_BITS

KNEE = 0.97  # beyond it the wait grows along its tangent, so that overload costs much but not infinitely much


class LinkCosts(NamedTuple):
    capacity_bps: Floats
    steepness: float  # above 0: the cost is exp(steepness x (utilisation / peak - 1)), a soft maximum
    peak: float
    fixed_s: Floats  # otherwise the cost is the delay that all traffic spends on the link
    wait_scale_s: Floats
    allowed: Floats  # the utilisation beyond which no saving of delay pays
    barrier_s: float


def peak_costs(capacity_bps: Floats, peak: float, steepness: float) -> LinkCosts:
    unused = np.zeros(0)
    return LinkCosts(capacity_bps, float(steepness), float(peak), unused, unused, unused, 0.0)


def delay_costs(result: Prediction, allowed: Floats, weight: Floats | float = 1.0) -> LinkCosts:
    """A queue's wait as load / (1 - load), scaled link by link to what the model predicts for it now."""
    ports, links = result.forwarding.ports, result.links
    packet_s = ratio(result.turns.arriving_bps.sum(), result.turns.arriving_pps.sum(), MTU_BITS) / ports.capacity_bps
    shape = np.array([_wait_shape(load) for load in links["utilization"]])
    wait_scale_s = np.maximum(ratio(links["queue_delay_s"], shape), packet_s / 2)
    fixed_s = ports.delay_s + packet_s
    barrier_s = 1e3 * float((weight * (fixed_s + wait_scale_s * _wait_shape(1.0))).max())
    return LinkCosts(ports.capacity_bps, 0.0, 1.0, fixed_s * weight, wait_scale_s * weight, allowed, barrier_s)


@hot_kernel
def _wait_shape(load: float) -> float:
    return load / (1 - load) if load < KNEE else KNEE / (1 - KNEE) + (load - KNEE) / (1 - KNEE) ** 2


@hot_kernel
def link_cost(costs: LinkCosts, link: int, load_bps: float) -> float:
    load = load_bps / costs.capacity_bps[link]
    if costs.steepness > 0:
        return math.exp(min(costs.steepness * (load / costs.peak - 1), 200.0))
    beyond_bps = max(load - costs.allowed[link], 0.0) * costs.capacity_bps[link]
    return (
        load_bps * (costs.fixed_s[link] + costs.wait_scale_s[link] * _wait_shape(load)) + costs.barrier_s * beyond_bps
    )


@hot_kernel
def total_cost(costs: LinkCosts, loads_bps: Floats) -> float:
    total = 0.0
    for link in range(len(loads_bps)):
        total += link_cost(costs, link, loads_bps[link])
    return total


@hot_kernel
def costly_link(costs: LinkCosts, loads_bps: Floats, draw: float) -> int:
    """A link, with odds in proportion to its cost; `draw` is uniform on [0, 1)."""
    left = draw * total_cost(costs, loads_bps)
    for link in range(len(loads_bps)):
        left -= link_cost(costs, link, loads_bps[link])
        if left < 0:
            return link
    return len(loads_bps) - 1

"""What QueueNet is told about the links that traffic has already crossed."""

import numpy as np
import pytest
from networks import network, varied

from routenet_core.models.formula import solve
from routenet_core.models.queuenet.graph import queue_graph
from routenet_core.models.queuenet.history import history_effects, history_totals, mean_history
from routenet_core.models.shaping import shaping_of
from routenet_core.routing import route
from routenet_core.training.recipes import queuenet_network

BURSTS = {"traffic": "on-off", "on_s": 0.1, "off_s": 0.3, "packet_size": "1000 bit"}


def solved(circuits, flows):
    return solve(route(network(circuits, flows, buffers=[10**6])))


def into(solution, source, target):
    """Marks the turns into a link."""
    links = solution.forwarding.scenario.links
    return ((links["source"] == source) & (links["target"] == target)).to_numpy()[solution.forwarding.turns.link]


def test_history_fades_by_the_share_of_the_traffic_that_came_along():
    solution = solved(["AB", "BC", "CD"], [("AD", 1e5), ("BD", 3e5)])
    last = into(solution, "C", "D")
    assert history_effects(solution, last * 1e6) == pytest.approx([1 + 1 / 4, 1])
    assert mean_history(solution)[last] * 1e6 == pytest.approx([1 + 1 / 16])


def test_history_is_the_mean_over_ecmp_paths():
    solution = solved(["AB", "AC", "BD", "CD", "DE"], [("AE", 1e5)])
    assert history_effects(solution, into(solution, "D", "E") * 1e6) == pytest.approx([2])


@pytest.mark.parametrize("seed", range(10))
def test_history_adds_up_alike_by_flow_and_by_turn(seed):
    solution, rng = solve(route(varied(seed))), np.random.default_rng(seed)
    weights, slopes = rng.random(len(solution.forwarding.flow_route)), rng.random(len(solution.wait_s))
    assert weights @ history_effects(solution, slopes) == pytest.approx(slopes @ history_totals(solution, weights))


def on_off_cumulants(peak, on):
    variance = on * (1 - on)
    return [variance * peak**2, variance * (1 - 2 * on) * peak**3, variance * (1 - 6 * variance) * peak**4]


@pytest.mark.parametrize(
    ("load", "peak", "on"),
    [
        pytest.param(0.2, 0.8, 0.25, id="a burst below the capacity passes unchanged"),
        pytest.param(0.6, 1, 0.6, id="a deep buffer stretches a faster one"),
        pytest.param(1.5, 1, 1, id="overload leaves a constant rate"),
    ],
)
def test_a_lone_source_leaves_a_link_as_another_on_off_source(load, peak, on):
    solution = solved(["AB", "BC"], [("AC", load * 1e6, BURSTS)])
    (pair,) = solution.streams.pair[into(solution, "B", "C")]
    assert shaping_of(solution).shaped[pair] == pytest.approx(on_off_cumulants(peak, on), abs=2e-3)


def test_a_full_link_passes_the_surges_of_others_on_to_a_steady_stream():
    steady = [("AC", 6e5), ("AB", 8e5)]
    bursty = [("AC", 6e5), ("AB", 8e5, BURSTS)]
    variances = [
        shaping_of(solution).shaped[solution.streams.pair[into(solution, "B", "C")], 0].item()
        for solution in (solved(["AB", "BC"], flows) for flows in (steady, bursty))
    ]
    assert variances[0] == 0 and 0.01 < variances[1] < 0.25


@pytest.mark.parametrize("number", [2058, 4267])
def test_a_stream_that_is_nearly_all_of_its_link_has_finite_inputs(number):
    """In these two, what is left of the link's cumulants for the other streams is mere rounding."""
    graph = queue_graph(solve(route(queuenet_network(np.random.default_rng([0, number])).scenario)))
    assert graph.turn_x.isfinite().all() and graph.x.isfinite().all()

"""Lowering the cost of the links by changing few metrics: simulated annealing.

A metric matters only where it makes or breaks a tie between next hops, so every move goes to such a value. Only the
destinations that a move touches are routed again.
"""

import math
from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints
from routenet_core.kernels import kernel
from routenet_core.planning.failure_loads import demands_of
from routenet_core.planning.link_costs import LinkCosts, costly_link, total_cost
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import link_loads
from routenet_core.routing.shortest import TIE, Graph, add_loads, distances_to, graph_of, is_next_hop
from routenet_core.scenario import Edit

LARGEST_METRIC = 65_535  # OSPF's, unless the network already has larger ones


class Routes(NamedTuple):
    distance: Floats  # [destinations, nodes]
    loads_bps: Floats  # [destinations, links]


class Annealing(NamedTuple):
    graph: Graph  # with the metrics being tried
    original: Floats
    step: float  # the smallest difference between two metrics
    largest: float
    max_changes: int
    demand_bps: Floats  # [destinations, sources]
    routes: Routes
    trial: Routes
    loads_bps: Floats  # with those of pinned flows


class MetricSearch:
    PRICE, HEAT = 2e-3, 4e-3  # at the start of a search for a low peak, as shares of that peak

    def __init__(self, forwarding: Forwarding, max_changes: int, rng: np.random.Generator) -> None:
        self._scenario, self._rng = forwarding.scenario, rng
        original, nodes = forwarding.ports.metric, len(forwarding.scenario.nodes)
        routes, trial = (Routes(np.zeros((nodes, nodes)), np.zeros((nodes, len(original)))) for _ in range(2))
        self._state = Annealing(
            graph_of(forwarding.ports, nodes)._replace(metric=original.copy()),
            original,
            1.0 if (original % 1 == 0).all() else float(original.min()),
            float(max(original.max(), LARGEST_METRIC)),
            max_changes,
            demands_of(forwarding).free_bps,
            routes,
            trial,
            link_loads(forwarding),
        )
        self._first_loads_bps = self.loads_bps.copy()
        self.restart()

    def restart(self) -> None:
        state = self._state
        state.graph.metric[:], state.loads_bps[:] = state.original, self._first_loads_bps
        for destination in range(len(state.demand_bps)):
            _route(state, destination, state.routes)
        self.keep()

    @property
    def loads_bps(self) -> Floats:
        return self._state.loads_bps

    @property
    def changes(self) -> int:
        return int((self._state.graph.metric != self._state.original).sum())

    def advance(self, costs: LinkCosts, price: float, heat: float) -> None:
        """A few milliseconds of search. A change must save the share `price` of the cost; `heat` is the temperature."""
        if self._state.max_changes:
            _anneal(self._state, costs, price, heat, 20, self._rng)

    def keep(self) -> None:
        self._best = self._state.graph.metric.copy()

    def edits(self) -> tuple[Edit, ...]:
        """Those of the state that was last kept."""
        changed = self._scenario.links.assign(metric=self._best)[self._best != self._state.original]
        return tuple(
            Edit("set_metric", {"link": row.name, "metric": row.metric, "source": row.source})
            for row in changed.itertuples()
        )


@kernel
def _route(state: Annealing, destination: int, routes: Routes) -> None:
    distance, nearest = routes.distance[destination], np.empty(len(routes.distance), np.int64)
    reached = distances_to(state.graph, destination, distance, nearest)
    routes.loads_bps[destination] = 0.0
    add_loads(
        state.graph, distance, nearest[:reached], state.demand_bps[destination].copy(), routes.loads_bps[destination]
    )


@kernel
def _anneal(
    state: Annealing, costs: LinkCosts, price: float, heat: float, moves: int, rng: np.random.Generator
) -> None:
    metric, routes, trial = state.graph.metric, state.routes, state.trial
    cost = math.log(total_cost(costs, state.loads_bps))
    for _ in range(moves):
        before, changed = metric.copy(), np.flatnonzero(metric != state.original)
        if len(changed) and rng.random() < 0.12:
            link = changed[rng.integers(0, len(changed))]
            metric[link] = state.original[link]
        else:
            link, value = _proposal(state, costs, rng)
            if not state.step <= value <= state.largest:
                continue
            if len(changed) >= state.max_changes and metric[link] == state.original[link]:
                undone = changed[rng.integers(0, len(changed))]
                metric[undone] = state.original[undone]
            metric[link] = value

        touched, loads = _touched(state, before), state.loads_bps.copy()
        for destination in touched:
            _route(state, destination, trial)
            loads += trial.loads_bps[destination] - routes.loads_bps[destination]
        new_cost = math.log(total_cost(costs, loads))
        fee = price * ((metric != state.original).sum() - len(changed))
        if new_cost + fee - cost < heat * rng.standard_exponential():
            cost, state.loads_bps[:] = new_cost, loads
            for destination in touched:
                routes.distance[destination], routes.loads_bps[destination] = (
                    trial.distance[destination],
                    trial.loads_bps[destination],
                )
        else:
            metric[:] = before


@kernel
def _touched(state: Annealing, before: Floats) -> Ints:
    """The destinations for which a changed link was on a shortest path, or now is."""
    graph, distance = state.graph, state.routes.distance
    touched = np.zeros(len(distance), np.bool_)
    for link in np.flatnonzero(graph.metric != before):
        via = distance[:, graph.target[link]] + min(graph.metric[link], before[link])
        touched |= (via <= distance[:, graph.source[link]] * (1 + TIE)) & (via < np.inf)
    return np.flatnonzero(touched)


@kernel
def _proposal(state: Annealing, costs: LinkCosts, rng: np.random.Generator) -> tuple[int, float]:
    """Take one destination's traffic off a costly link: at its tail, or at a node before that. 0 if there is no way."""
    graph, link = state.graph, costly_link(costs, state.loads_bps, rng.random())
    if rng.random() < 0.15:
        link = graph.out_link[rng.integers(0, len(graph.out_link))]
    carried = np.cumsum(np.sqrt(state.routes.loads_bps[:, link]))
    if carried[-1] == 0:
        return link, 0.0
    destination = np.searchsorted(carried, rng.random() * carried[-1], "right")
    distance = state.routes.distance[destination]
    while rng.random() < 0.4:
        node = graph.source[link]
        earlier = graph.in_link[graph.first_in[node] : graph.first_in[node + 1]]
        earlier = earlier[state.routes.loads_bps[destination][earlier] > 0]
        link = earlier[rng.integers(0, len(earlier))] if len(earlier) else link

    node = graph.source[link]
    others = graph.out_link[graph.first_out[node] : graph.first_out[node + 1]]
    other = others[rng.integers(0, len(others))]
    gap = graph.metric[other] + distance[graph.target[other]] - distance[node]
    beyond = state.step * (rng.random() < 0.5 or is_next_hop(graph, distance, other))
    if other == link:  # a detour that no single next hop shows
        return link, graph.metric[link] + state.step * math.ceil(
            rng.standard_exponential() * graph.metric[link] / state.step
        )
    if rng.random() < 0.5:
        return link, graph.metric[link] + gap + beyond
    return other, graph.metric[other] - gap - beyond

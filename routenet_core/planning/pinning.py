"""Lowering the cost of the links by pinning few flows: a greedy search that also moves and undoes its pins."""

import copy
from typing import NamedTuple

import numpy as np

from routenet_core.arrays import Floats, Ints
from routenet_core.kernels import kernel
from routenet_core.planning.link_costs import LinkCosts, costly_link, link_cost, total_cost
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import flow_shares, link_loads
from routenet_core.routing.shortest import Graph, distances_to, graph_of, group_by, is_next_hop
from routenet_core.scenario import Edit

MAX_HOPS = 64
FLOWS_TRIED = 12
UNPINNED = -1


class Flows(NamedTuple):
    """The routes that flows have without the search, by flow and by link."""

    source: Ints
    target: Ints
    rate_bps: Floats
    first_link: Ints
    link: Ints
    share: Floats
    first_flow: Ints
    flow: Ints  # on each link, the largest first


class Pins(NamedTuple):
    loads_bps: Floats
    slot_of: Ints  # [flows]
    flow: Ints  # [slots], or UNPINNED
    hops: Ints  # [slots]
    path: Ints  # [slots, MAX_HOPS]


class PinSearch:
    PRICE, HEAT = 3e-4, 2e-3  # at the start of a search for a low peak, as shares of that peak

    def __init__(self, forwarding: Forwarding, max_changes: int, rng: np.random.Generator) -> None:
        traffic, links = forwarding.traffic, len(forwarding.ports.up)
        shares = flow_shares(forwarding.dag, forwarding.turns.link, links)
        flow = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
        largest_first = np.argsort(-shares.data * traffic.rate_bps[flow])
        first_flow, order = group_by(shares.indices[largest_first], links)
        routes = shares.indptr.astype(np.int64), shares.indices.astype(np.int64), shares.data
        self._flows = Flows(
            traffic.source, traffic.target, traffic.rate_bps, *routes, first_flow, flow[largest_first[order]]
        )
        self._graph, self._scenario, self._rng = (
            graph_of(forwarding.ports, len(forwarding.scenario.nodes)),
            forwarding.scenario,
            rng,
        )
        slots = min(max_changes, len(traffic.rate_bps))
        self._pins = Pins(
            link_loads(forwarding),
            np.full(len(traffic.rate_bps), UNPINNED),
            np.full(slots, UNPINNED),
            np.zeros(slots, int),
            np.zeros((slots, MAX_HOPS), np.int32),
        )
        self._unpinned = self._pins
        self.restart()

    def restart(self) -> None:
        self._pins = copy.deepcopy(self._unpinned)
        self.keep()

    @property
    def loads_bps(self) -> Floats:
        return self._pins.loads_bps

    @property
    def changes(self) -> int:
        return int((self._pins.flow != UNPINNED).sum())

    def advance(self, costs: LinkCosts, price: float, heat: float) -> None:
        """A few milliseconds of search. A change must save the share `price` of the cost; `heat` shakes pins loose."""
        _search(
            self._graph._replace(metric=self._graph.metric.copy()),
            self._flows,
            self._pins,
            costs,
            price,
            heat,
            20,
            self._rng,
        )

    def keep(self) -> None:
        self._best = copy.deepcopy(self._pins)

    def edits(self) -> tuple[Edit, ...]:
        """Those of the state that was last kept, the largest flow first."""
        best, links = self._best, self._scenario.links["name"].to_numpy()
        slots = np.flatnonzero(best.flow != UNPINNED)
        slots = slots[np.argsort(-self._flows.rate_bps[best.flow[slots]], kind="stable")]
        names = self._scenario.flows["name"].iloc[best.flow[slots]]
        paths = {
            name: links[best.path[slot, : best.hops[slot]]].tolist() for name, slot in zip(names, slots, strict=True)
        }
        return (Edit("pin_flows", {"paths": paths}),) if paths else ()


@kernel
def _search(
    graph: Graph,
    flows: Flows,
    pins: Pins,
    costs: LinkCosts,
    price: float,
    heat: float,
    rounds: int,
    rng: np.random.Generator,
) -> None:
    path, best_path = np.empty(MAX_HOPS, np.int32), np.empty(MAX_HOPS, np.int32)
    for _ in range(rounds if len(pins.flow) else 0):
        fee = price * total_cost(costs, pins.loads_bps)
        link = costly_link(costs, pins.loads_bps, rng.random())
        _review(graph, flows, pins, costs, int(rng.integers(0, len(pins.flow))), fee, path)
        for slot in range(len(pins.flow)):
            if link in pins.path[slot, : pins.hops[slot]] and rng.random() < 0.2:
                _review(graph, flows, pins, costs, slot, fee, path)
        slot = int(pins.flow.argmin())
        if pins.flow[slot] != UNPINNED:
            if rng.random() >= heat:
                continue
            slot = int(rng.integers(0, len(pins.flow)))
            _unpin(flows, pins, slot)

        crossing = flows.flow[flows.first_flow[link] : flows.first_flow[link + 1]]
        best, best_saving, best_hops = UNPINNED, fee, 0
        for _ in range(min(FLOWS_TRIED, 2 * len(crossing))):
            flow = crossing[
                int(len(crossing) ** rng.random() * (1 + 1 / len(crossing))) - 1 if len(crossing) > 1 else 0
            ]
            if pins.slot_of[flow] != UNPINNED:
                continue
            saving = -_shift_own_route(flows, pins, costs, flow, -1.0)
            cost, hops = _cheapest_path(graph, flows, pins, costs, flow, fee, path)
            _shift_own_route(flows, pins, costs, flow, 1.0)
            if saving - cost > best_saving:
                best, best_saving, best_hops = flow, saving - cost, hops
                best_path[:] = path
        if best != UNPINNED:
            _shift_own_route(flows, pins, costs, best, -1.0)
            _pin(flows, pins, slot, best, best_path[:best_hops])


@kernel
def _review(graph: Graph, flows: Flows, pins: Pins, costs: LinkCosts, slot: int, fee: float, path: Ints) -> None:
    """Move a pin to what is now its best path, or undo it if it no longer earns its fee."""
    flow = pins.flow[slot]
    if flow == UNPINNED:
        return
    _unpin(flows, pins, slot)
    saving = -_shift_own_route(flows, pins, costs, flow, -1.0)
    cost, hops = _cheapest_path(graph, flows, pins, costs, flow, fee, path)
    if saving - cost > fee / 2:
        _pin(flows, pins, slot, flow, path[:hops])
    else:
        _shift_own_route(flows, pins, costs, flow, 1.0)


@kernel
def _shift_own_route(flows: Flows, pins: Pins, costs: LinkCosts, flow: int, sign: float) -> float:
    """Add a flow to its own route, or take it off. Returns the change in cost."""
    change = 0.0
    for entry in range(flows.first_link[flow], flows.first_link[flow + 1]):
        link = flows.link[entry]
        change -= link_cost(costs, link, pins.loads_bps[link])
        pins.loads_bps[link] += sign * flows.rate_bps[flow] * flows.share[entry]
        change += link_cost(costs, link, pins.loads_bps[link])
    return change


@kernel
def _pin(flows: Flows, pins: Pins, slot: int, flow: int, path: Ints) -> None:
    pins.flow[slot], pins.slot_of[flow], pins.hops[slot] = flow, slot, len(path)
    pins.path[slot, : len(path)] = path
    pins.loads_bps[path] += flows.rate_bps[flow]


@kernel
def _unpin(flows: Flows, pins: Pins, slot: int) -> None:
    flow, entries = pins.flow[slot], slice(flows.first_link[pins.flow[slot]], flows.first_link[pins.flow[slot] + 1])
    pins.loads_bps[pins.path[slot, : pins.hops[slot]]] -= flows.rate_bps[flow]
    pins.loads_bps[flows.link[entries]] += flows.rate_bps[flow] * flows.share[entries]
    pins.flow[slot], pins.slot_of[flow], pins.hops[slot] = UNPINNED, UNPINNED, 0


@kernel
def _cheapest_path(
    graph: Graph, flows: Flows, pins: Pins, costs: LinkCosts, flow: int, fee: float, path: Ints
) -> tuple[float, int]:
    """What adding the flow costs on its best path, which is written to `path`, and that path's hops."""
    for link in graph.out_link:
        load = pins.loads_bps[link]
        added = link_cost(costs, link, load + flows.rate_bps[flow]) - link_cost(costs, link, load)
        graph.metric[link] = max(added, 0.0) + fee / 50  # so that no path is longer than it need be
    nodes = len(graph.first_out) - 1
    distance = np.empty(nodes)
    distances_to(graph, flows.target[flow], distance, np.empty(nodes, np.int64))
    node, hops = flows.source[flow], 0
    while node != flows.target[flow]:
        onward = -1
        for link in graph.out_link[graph.first_out[node] : graph.first_out[node + 1]]:
            onward = link if is_next_hop(graph, distance, link) else onward
        if onward < 0 or hops == MAX_HOPS:
            return np.inf, 0
        path[hops], hops, node = onward, hops + 1, graph.target[onward]
    return distance[flows.source[flow]], hops

"""Traffic for a topology that came without any."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from routenet_core.arrays import positions, sum_by
from routenet_core.errors import ScenarioError
from routenet_core.inspection import offered_utilization
from routenet_core.scenario import Scenario, synthetic
from routenet_core.units import format_share

PATTERNS = ("gravity", "uniform", "hot-spot")
MAX_GENERATED_FLOWS = 1_000_000
HOT_NODE_SHARE = 0.05
HOT_TRAFFIC_SHARE = 0.7


def with_traffic(
    scenario: Scenario, pattern: str = "gravity", peak_utilization: float = 0.7, seed: int = 0
) -> Scenario:
    """A new base scenario with a flow between all nodes that can reach each other, scaled to the peak utilisation.

    Gravity traffic follows the capacity attached to each end. Hot-spot traffic mostly leaves the best-connected nodes.
    """
    if pattern not in PATTERNS:
        raise ScenarioError(f"There is no traffic pattern '{pattern}'. Choose one of {', '.join(PATTERNS)}.")
    if not 0 < peak_utilization <= 10:
        raise ScenarioError(
            f"A peak utilisation of {peak_utilization} is not valid. Give a share, such as 0.7 for 70%."
        )
    if len(scenario.flows):
        raise ScenarioError(f"{scenario.name} has flows, which generated traffic would replace. Scale them instead.")
    nodes, links, rng = scenario.nodes, scenario.links, np.random.default_rng(seed)
    up = links[links["up"]]
    source, target = (positions(up[end], nodes["name"]) for end in ("source", "target"))
    part = csgraph.connected_components(
        coo_array((np.ones(len(up)), (source, target)), (len(nodes),) * 2), connection="strong"
    )[1]
    pairs = np.argwhere((part[:, None] == part) & ~np.eye(len(nodes), dtype=bool))
    if not len(pairs):
        raise ScenarioError(f"No two nodes of {scenario.name} are connected both ways. Add links first.")
    pairs = pairs[np.sort(rng.permutation(len(pairs))[:MAX_GENERATED_FLOWS])]

    attached_bps = sum_by(source, up["capacity_bps"], len(nodes))
    rate = (
        synthetic.gravity(attached_bps / attached_bps.max(), pairs, rng)
        if pattern == "gravity"
        else np.ones(len(pairs))
    )
    if pattern == "hot-spot":
        hot = np.isin(
            pairs[:, 0], np.argsort(-attached_bps, kind="stable")[: max(1, round(HOT_NODE_SHARE * len(nodes)))]
        )
        rate = np.where(hot, HOT_TRAFFIC_SHARE / max(hot.sum(), 1), (1 - HOT_TRAFFIC_SHARE) / max((~hot).sum(), 1))
    flows = synthetic.node_pairs(nodes["name"], pairs, ">").assign(rate_bps=rate)
    peak = offered_utilization(Scenario(nodes, links, flows)).max()
    return Scenario(
        nodes,
        links,
        flows.assign(rate_bps=rate * peak_utilization / peak),
        name=scenario.name,
        notes=[note for note in scenario.notes if note not in scenario.assumptions],
        assumptions=[
            *(note for note in scenario.assumptions if not note.startswith("Invented traffic")),
            f"Invented traffic: {len(flows):,} {pattern} flows of IMIX, "
            f"scaled to a peak utilisation of {format_share(peak_utilization)}.",
        ],
        burstiness=scenario.burstiness,
    )

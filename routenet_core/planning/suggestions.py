"""Paths for one flow, each with its predicted delay and what it does to the others."""

from dataclasses import dataclass, field

import pandas as pd

from routenet_core.arrays import Progress, no_progress, ratio
from routenet_core.errors import ScenarioError
from routenet_core.inspection import flow_hops
from routenet_core.models.predict import predict, predictions_in_parallel
from routenet_core.planning.targets import target_ratios
from routenet_core.routing.candidates import shortest_paths
from routenet_core.scenario import Scenario
from routenet_core.scenario.numeric import MTU_BITS
from routenet_core.units import format_share, format_time

COLUMNS = ["path", "delay_s", "p99_s", "loss", "peak_utilization", "others_delay_change_s", "others_newly_missed"]


@dataclass(frozen=True)
class Suggestions:
    """`routes` has the fastest first, and those that drop over 1% last. Each `path` is link names, for `pin_flow`.

    `peak_utilization` is of the path's own links. `others_delay_change_s` is weighted by the others' traffic.
    """

    routes: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]

    def lines(self) -> list[str]:
        return [
            f"{format_time(row.delay_s)}, up to {format_share(row.peak_utilization)} used, "
            f"{format_time(row.others_delay_change_s)} more for the others: {' > '.join(row.path)}"
            for row in self.routes.itertuples()
        ] or ["No path leads there"]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"routes": self.routes.assign(path=self.routes["path"].map(" > ".join).astype("str"))}


def suggest_routes(
    scenario: Scenario, flow: str, count: int = 5, *, model: str = "queuenet", progress: Progress = no_progress
) -> Suggestions:
    if not 1 <= count <= 100:
        raise ScenarioError("Ask for 1 to 100 routes.")
    without = predict(scenario.set_rate(flow, 0), model).links
    now = predict(scenario, model)
    others = (now.flows["name"] != flow).to_numpy()
    source, target = now.flows[~others].iloc[0][["source", "target"]]
    hop_s = scenario.links["delay_s"] + without["queue_delay_s"] + MTU_BITS / without["capacity_bps"]
    # The flow's own load may spoil the path that is fastest without it, so the shortest by metric are tried too.
    paths = [
        *shortest_paths(scenario, source, target, 2 * count, hop_s),
        *shortest_paths(scenario, source, target, count),
    ]
    weight = now.flows["rate_bps"] * (others & now.forwarding.reachable)
    was_met = others & (target_ratios(now) <= 1)

    def outcome(path: tuple[str, ...]) -> list:
        result = predict(scenario.pin_flow(flow, path), model)
        used = flow_hops(result, int(others.argmin()))["utilization"].max()
        change_s = ratio((weight * (result.flows["delay_s"] - now.flows["delay_s"])).sum(), weight.sum())
        own = result.flows[~others].iloc[0][COLUMNS[1:4]]
        return [list(path), *own, used, float(change_s), int((was_met & (target_ratios(result) > 1)).sum())]

    distinct = list(dict.fromkeys(map(tuple, paths)))
    table = pd.DataFrame(predictions_in_parallel(outcome, distinct, model, progress), columns=COLUMNS)
    order = table.assign(lossy=table["loss"] > 0.01).sort_values(["lossy", "delay_s"]).index
    return Suggestions(table.loc[order[:count]].reset_index(drop=True), scenario.standing_notes)

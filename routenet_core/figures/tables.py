"""Results as short tables of readable text. Each keeps the index of the rows that it shows."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from routenet_core.inspection import Summary
from routenet_core.planning.compare import Comparison
from routenet_core.units import format_count, format_share, format_time

ROWS_SHOWN = 100
HEADLINES: dict[str, tuple[str, Callable[[float], str]]] = {
    "Mean delay": ("mean_delay_s", format_time),
    "Of it queueing": ("mean_queueing_s", format_time),
    "Slowest flow": ("worst_delay_s", format_time),
    "Peak utilisation": ("peak_utilization", format_share),
    "Traffic lost": ("traffic_lost", format_share),
    "Unreachable flows": ("unreachable_flows", format_count),
}


def summary_table(summaries: Mapping[str, Summary]) -> pd.DataFrame:
    rows = [
        {"What-if": name} | {label: write(getattr(summary, figure)) for label, (figure, write) in HEADLINES.items()}
        for name, summary in summaries.items()
    ]
    return pd.DataFrame(rows)


def directions(links: pd.DataFrame) -> pd.Series:
    return links["source"] + " → " + links["target"]


def slowest(flows: pd.DataFrame, rows: int = ROWS_SHOWN) -> pd.DataFrame:
    """Those with no route come first."""
    return flows.loc[flows["delay_s"].fillna(np.inf).nlargest(rows).index]


def delay_text(delays_s: pd.Series) -> pd.Series:
    return delays_s.map(format_time).where(delays_s.notna(), "No route")


def flow_changes(comparison: Comparison, worse: bool = True, rows: int = ROWS_SHOWN) -> pd.DataFrame:
    flows = comparison.flows
    before, after = flows["delay_s_before"], flows["delay_s_after"]
    growth = (after / before - 1).mask(flows["newly_unreachable"], np.inf) * (1 if worse else -1)
    top = growth[growth > 1e-3].nlargest(rows).index
    return pd.DataFrame(
        {"Flow": flows["name"][top], "Before": delay_text(before[top]), "After": delay_text(after[top])}
    )


def link_changes(comparison: Comparison, rows: int = ROWS_SHOWN) -> pd.DataFrame:
    change = comparison.links["utilization_change"].abs()
    links = comparison.links.loc[change[change > 1e-4].nlargest(rows).index]
    used = {side.capitalize(): links[f"utilization_{side}"].map(format_share) for side in ("before", "after")}
    return pd.DataFrame({"Link": directions(links)} | used)

"""Charts of how fast and how right the models are."""

import numpy as np
import pandas as pd

from routenet_core.figures.style import AFTER, BEFORE, MUTED, SERIES, Figure, axis, figure, log_time_axis, plain
from routenet_core.model_names import LABELS, MAX_TRAINING_NODES, Model
from routenet_core.units import format_time

MAX_POINTS = 1500
_COLOURS = dict(zip(Model, SERIES, strict=False))


def time_by_size(timings: pd.DataFrame, height: int) -> Figure:
    traces = [
        {
            "name": LABELS[Model(str(model))],
            "x": rows["nodes"].tolist(),
            "y": np.log10(rows["seconds"]).tolist(),
            "mode": "lines+markers",
            "line": {"color": _COLOURS[Model(str(model))]},
            "hovertext": [f"{row.flows:,} flows in {format_time(row.seconds)}" for row in rows.itertuples()],
            "hoverinfo": "text",
        }
        for model, rows in timings.groupby("model", sort=False)
    ]
    return figure(
        traces,
        height,
        xaxis=axis("Nodes", type="log", tickvals=timings["nodes"].unique().tolist()),
        yaxis=log_time_axis("Time for one what-if", timings["seconds"].min() / 2, timings["seconds"].max() * 2),
        showlegend=True,
    )


def error_by_size(errors: pd.DataFrame, height: int) -> Figure:
    """Boxes are quartiles over flows, and whiskers the 5th and 95th percentiles."""
    sizes = sorted(errors["nodes"].unique().tolist())
    parts = {"lowerfence": "p5", "q1": "p25", "median": "p50", "q3": "p75", "upperfence": "p95", "mean": "mean"}
    traces = [
        {"type": "box", "name": LABELS[Model(str(model))], "x": [sizes.index(nodes) for nodes in rows["nodes"]]}
        | {part: rows[column].tolist() for part, column in parts.items()}
        | {"marker": {"color": _COLOURS[Model(str(model))]}, "line": {"width": 1.5}, "hoverinfo": "y"}
        for model, rows in errors.groupby("model", sort=False)
    ]
    trained = {"type": "rect", "x0": -0.5, "x1": sum(size <= MAX_TRAINING_NODES for size in sizes) - 0.5}
    trained |= {"yref": "paper", "y0": 0, "y1": 1, "fillcolor": MUTED, "opacity": 0.6, "line": {"width": 0}}
    trained |= {"layer": "below", "label": {"text": "Training<br>range", "textposition": "top center"}}
    return figure(
        traces,
        height,
        boxmode="group",
        shapes=[trained],
        xaxis=axis("Nodes", tickvals=list(range(len(sizes))), ticktext=[f"{n:,}" for n in sizes], showgrid=False),
        yaxis=axis("Error in a flow's mean delay", ticksuffix="%", rangemode="tozero", hoverformat=".2f"),
        showlegend=True,
    )


def predicted_against_simulated(flows: pd.DataFrame, height: int) -> Figure:
    """An even sample of the flows, from the fastest to the slowest."""
    flows = flows.sort_values("simulated_s")
    flows = flows.iloc[np.linspace(0, len(flows) - 1, min(len(flows), MAX_POINTS)).round().astype(int)]
    both = flows[["simulated_s", "predicted_s"]].to_numpy()
    low, high = both.min() / 1.2, both.max() * 1.2
    ends = np.log10([low, high]).tolist()
    equal = {"x": ends, "y": ends, "mode": "lines", "line": {"color": BEFORE, "width": 1}, "hoverinfo": "skip"}
    points = {
        "x": np.log10(both[:, 0]).tolist(),
        "y": np.log10(both[:, 1]).tolist(),
        "mode": "markers",
        "marker": {"color": AFTER, "size": 5, "opacity": 0.55},
        "hovertext": [
            f"{plain(name)}<br>Predicted {format_time(predicted)}, simulated {format_time(simulated)}"
            for name, (simulated, predicted) in zip(flows["name"], both, strict=True)
        ],
        "hoverinfo": "text",
    }
    return figure(
        [equal, points],
        height,
        xaxis=log_time_axis("Simulated queueing and transmission delay", low, high),
        yaxis=log_time_axis("Predicted", low, high),
        showlegend=False,
    )

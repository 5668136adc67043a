"""The figures of docs/accuracy.md that `routenet evaluate` does not give.

python benchmarks/accuracy.py real [--seed N] | sizes | omnet FOLDER
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from labels import TestNetwork, by_size, real_topologies

import routenet_core as rn
from routenet_core.evidence import RECORDED_ERRORS
from routenet_core.models.simulator.run import count_packets, events_per_simulated_second
from routenet_core.routing import Forwarding
from routenet_core.training.labelled import labelled_networks
from routenet_core.training.scoring import MAX_SCORED_LOSS, flow_errors

LARGE_FLOW_PACKETS = 10_000
SIZES = {50: 4, 100: 4, 200: 2, 300: 2, 500: 1, 1000: 1, 2000: 1}
NOISE_GROUPS = 10
app = typer.Typer(add_completion=False)


def intervals(flows: pd.DataFrame, label_s: pd.Series, noise: pd.Series) -> dict[str, float]:
    """How often the 90% interval holds the label, once widened in quadrature by the label's own 90% noise.

    Two runs give one sample of noise per flow, so flows that should be about as noisy share theirs.
    """
    delay = flows["delay_s"]
    expected = (flows["jitter_s"] / delay / np.sqrt(flows["rate_bps"])).where(
        flows["direct"], flows["delay_high_s"] / delay + 1e9
    )
    alike = pd.qcut(expected.rank(method="first"), min(NOISE_GROUPS, 1 + len(delay) // 50), labels=False)
    noise_s = noise.groupby(alike).transform("quantile", 0.9) * delay
    edge = flows["delay_high_s"].where(label_s > delay, flows["delay_low_s"])
    return {
        "covered %": 100 * ((label_s - delay).abs() <= np.hypot(edge - delay, noise_s)).mean(),
        "half-width %": 50 * ((flows["delay_high_s"] - flows["delay_low_s"]) / delay).mean(),
    }


def delay_scores(network: TestNetwork) -> tuple[dict[str, float | str], rn.Prediction, rn.Prediction, pd.DataFrame]:
    labels, noise = network.labels()
    result, formula = (rn.predict(network.forwarding, model) for model in ("queuenet", "formula"))
    reachable = result.flows["reachable"]
    scored = reachable & (labels["unsettled"] == 0) & (labels["loss"] < MAX_SCORED_LOSS)
    flows = result.flows.assign(direct=(labels["packets"] >= 500) & (not network.per_turn))[scored]
    labels = labels[scored]
    scores: dict[str, float | str] = {
        "group": network.group,
        "queuenet %": flow_errors(flows, labels).mean(),
        "formula %": flow_errors(formula.flows[scored], labels).mean(),
        "label noise %": 100 * noise[scored].mean(),
        "settled %": 100 * scored.sum() / reachable.sum(),
    }
    return scores | intervals(flows, labels["delay_s"], noise[scored]), result, formula, labels


def show(rows: list[dict]) -> None:
    table = pd.DataFrame(rows).set_index("group")
    groups = table.groupby("group", sort=False)
    summary = groups.mean().assign(networks=groups.size())
    summary.loc["all"] = [*table.mean(), len(table)]
    print(summary.to_string(float_format="{:.2f}".format))


@app.command()
def real(seed: int = 0) -> None:
    """Real topologies at real speeds. Propagation is left out. Another seed draws other networks and traffic."""
    rows, queue_errors = [], []
    for network in real_topologies(seed):
        scores, result, formula, labels = delay_scores(network)
        large = labels[labels["packets"] >= LARGE_FLOW_PACKETS]
        rows.append(scores | {"p99 %": 100 * (result.flows["p99_s"] / large["p99_s"] - 1).abs().mean()})
        if not network.group.startswith("Poisson"):
            queues, link = sum(network.runs("queues")) / 2, network.forwarding.queues.link
            packet_s = 2700 / network.forwarding.ports.capacity_bps[link]
            busy = result.links["utilization"].between(0.5, 1).to_numpy()[link] & (queues["unsettled"] == 0)
            errors = {
                prediction.model: (prediction.queues["queue_delay_s"] - queues["queue_delay_s"]).abs()
                / (queues["queue_delay_s"] + packet_s)
                for prediction in (result, formula)
            }
            queue_errors.append(pd.DataFrame(errors)[busy])
    show(rows)
    errors = 100 * pd.concat(queue_errors)
    print(f"\nWait plus one packet time, at {len(errors)} bursty or multi-class queues at loads of 0.5-1 (MAPE %):")
    print(errors.mean().round(2).to_string())


def errors_by_size(models: list[str], largest: int = max(SIZES)) -> pd.DataFrame:
    """Percentiles of the error in %, over all flows of all networks of a size."""
    rows = []
    for model, nodes in product(models, (nodes for nodes in SIZES if nodes <= largest)):
        errors = pd.concat(
            flow_errors(rn.predict(test.forwarding, model).flows, test.labels()[0])
            for test in by_size(nodes, SIZES[nodes])
        )
        percentiles = {f"p{level}": errors.quantile(level / 100) for level in (5, 25, 50, 75, 95)}
        rows.append({"model": model, "nodes": nodes, "flows": len(errors), "mean": errors.mean()} | percentiles)
    return pd.DataFrame(rows)


@app.command()
def sizes() -> None:
    """Error against the number of nodes. It also rewrites the recorded figures of the Scalability page."""
    show([delay_scores(network)[0] for nodes, count in SIZES.items() for network in by_size(nodes, count)])
    errors = errors_by_size(["queuenet", "paper"]).round(3)
    errors.to_csv(str(RECORDED_ERRORS), index=False)
    print(errors.to_string(index=False))


@app.command()
def omnet(folder: Path, events: float = 5e6, packets_per_flow: float = 200) -> None:
    """Intervals on OMNeT++ labels. Their noise is that of two shorter runs of our simulator, scaled to their length."""
    rows = []
    for read in labelled_networks(folder):
        network = read()
        forwarding, packet_rate = (
            network.forwarding,
            (network.forwarding.traffic.rate_bps / network.forwarding.traffic.size_moment(1)),
        )
        duration_s = max(events / events_per_simulated_second(forwarding), packets_per_flow / packet_rate.mean())
        first, second = (_direct_delays(forwarding, duration_s, seed) for seed in (1, 2))
        noise = pd.Series(np.abs(first - second) / (first + second) * np.sqrt(2 * duration_s / network.simulated_s))
        flows = rn.predict(forwarding).flows.assign(direct=True)
        scored = flow_errors(flows, network.flows).index
        scores = intervals(flows.loc[scored], network.flows["delay_s"][scored], noise[scored])
        rows.append({"group": network.group, "label noise %": 100 * noise[scored].mean()} | scores)
    show(rows)


def _direct_delays(forwarding: Forwarding, duration_s: float, seed: int) -> np.ndarray:
    return count_packets(forwarding, duration_s, seed, tails=False).batch_delays.mean


if __name__ == "__main__":
    app()

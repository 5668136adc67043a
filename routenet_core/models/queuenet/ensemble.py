"""Predicting with the ensemble: the formula, the members' mean correction, and the limits that physics sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from scipy import special

from routenet_core.arrays import Bools, Floats, ratio, sum_by
from routenet_core.models.checkpoints import load_network
from routenet_core.models.formula import Solution, solve
from routenet_core.models.queuenet.graph import RARE_LOSS, queue_graph
from routenet_core.models.queuenet.history import history_effects
from routenet_core.models.queuenet.network import MEMBERS, QueueNet
from routenet_core.models.queuenet.spread import PERCENTILES, SPREAD, SpreadNet, spread_features
from routenet_core.models.result import Prediction, TurnFigures, assemble
from routenet_core.models.routes import sum_along_routes, turn_figures
from routenet_core.routing import Forwarding
from routenet_core.routing.passes import branch_spread

LEARNED_PACKETS, LEARNED_BURSTS = 150, 30  # the longest backlogs that training runs settle at
NEVER_EMPTY = 0.9995  # the share of the time that a port sends


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[QueueNet]
    spread: SpreadNet


def load_members(folder: Path, device: torch.device) -> list[QueueNet]:
    return [load_network(folder / f"{name}.safetensors", QueueNet, device) for name in MEMBERS]


@lru_cache(maxsize=4)
def load_ensemble(folder: Path, device: torch.device) -> Ensemble:
    return Ensemble(load_members(folder, device), load_network(folder / f"{SPREAD}.safetensors", SpreadNet, device))


def predict_queuenet(forwarding: Forwarding, ensemble: Ensemble, tails: bool = True) -> Prediction:
    solution = solve(forwarding)
    turns, sums = corrected_sums(solution, ensemble.members, tails)
    if not tails:
        return assemble("queuenet", forwarding, turns, sums, _outside_training(solution))
    blocks, deviation = spread_features(forwarding.traffic, sums)
    with torch.inference_mode():
        device = next(ensemble.spread.parameters()).device
        outputs = [torch.stack(ensemble.spread(features.to(device))) for features in blocks]
    *deviations, width = torch.cat(outputs, dim=1).cpu().numpy()

    delay, propagation = sums["delay_s"], sums["propagation_s"]
    path_variance, slowest_path = _between_paths(solution, turns)
    figures = dict(sums, jitter_s=np.sqrt(deviation**2 + path_variance))
    for (column, (_, normal)), above in zip(PERCENTILES.items(), deviations, strict=True):
        # ECMP paths add their own spread, but no path is slower than the slowest.
        within = above * deviation
        between = np.minimum(np.sqrt(within**2 + normal**2 * path_variance) - np.abs(within), slowest_path)
        figures[column] = np.maximum(delay + within + between, propagation)
    figures["p99_s"] = np.maximum(figures["p99_s"], figures["p90_s"])
    figures["delay_low_s"] = np.maximum(propagation + (delay - propagation) / (1 + width), delay - sums["queueing_s"])
    figures["delay_high_s"] = delay + (delay - propagation) * width
    return assemble("queuenet", forwarding, turns, figures, _outside_training(solution))


def corrected_sums(
    solution: Solution, members: Sequence[QueueNet], tails: bool = True
) -> tuple[TurnFigures, dict[str, Floats]]:
    forwarding, streams = solution.forwarding, solution.streams
    graph = queue_graph(solution).to(next(members[0].parameters()).device)
    with torch.inference_mode():
        outputs = [member(graph) for member in members]
    votes = {name: np.array([output[name].cpu().numpy() for output in outputs]) for name in outputs[0]}
    terms = {name: values.mean(axis=0) for name, values in votes.items()}

    unlearned = _too_slow_to_learn(solution)
    terms |= {name: values * (1 - unlearned) for name, values in terms.items() if name.startswith("wait")}
    terms["wait"] += unlearned * solution.wait_s
    longest_s, learned_s = solution.longest_wait_s, terms.pop("wait")
    losses = _losses(solution, terms.pop("loss_logit"), terms.pop("bit_loss_logit"))
    turns = turn_figures(forwarding, streams, np.minimum(learned_s, longest_s), *losses)
    wait_s = turns.wait_s
    terms |= {name: values * ratio(wait_s, learned_s) for name, values in terms.items() if name.startswith("wait")}
    hazard_scale = -np.log1p(-turns.loss) / np.maximum(terms.pop("hazard"), 1e-30)
    terms |= {name: values * hazard_scale for name, values in terms.items() if name.startswith("hazard")}

    variance, error = terms.pop("variance"), terms.pop("error")
    if tails:
        terms |= _spread_terms(solution, wait_s, variance) | {
            "error": error,
            "error2": error**2,
            "disagreement2": votes["wait"].var(axis=0),
        }
    by_history_s = history_effects(solution, terms.pop("wait_per_history"))
    sums = sum_along_routes(forwarding, streams, turns, terms | {"longest_wait": longest_s}, by_history_s)
    over = (sums["queueing_s"] - sums["longest_wait"]).clip(0)
    sums["queueing_s"], sums["delay_s"] = sums["queueing_s"] - over, sums["delay_s"] - over
    return turns, sums


def _too_slow_to_learn(solution: Solution) -> Floats:
    """Per turn, from 0 to 1: a backlog so long that no training run could build it up. There the formula's wait stands.

    Such a queue is at or past full load, where the formula is at its best; unless its traffic is spaced out already,
    or only other queues' bursts fill it.
    """
    queues, layout, turns = solution.queues, solution.forwarding.queues, solution.forwarding.turns
    learned_bits = np.maximum(LEARNED_PACKETS * solution.queue_packet_bits, LEARNED_BURSTS * solution.port_memory_bits)
    trust = np.minimum(10 * queues["roughness"], 1) * ((layout.on_port == 1) | (queues["load"] > queues["left"]))
    backlog = (queues["steady_wait"] * queues["left"] / learned_bits - 1).clip(0, 1)
    return (trust * backlog)[turns.queue]


def _spread_terms(solution: Solution, wait_s: Floats, variance: Floats) -> dict[str, Floats]:
    """Per turn, what adds up along a route to the shape of a flow's delays."""
    queues, turns = solution.queues, solution.forwarding.turns
    full_s = queues["longest_wait"][turns.queue] / solution.forwarding.ports.capacity_bps[turns.link]
    headroom = (full_s - wait_s).clip(0)
    return {
        "variance": variance,
        "variance2": variance**2,
        # The third moment of a beta distribution on [0, full buffer], roughly: negative once the buffer is mostly full.
        "skew": 2 * variance**2 * ratio(headroom - wait_s, wait_s * headroom + variance),
        "headroom": variance * np.minimum(headroom, 20 * np.sqrt(variance)),
        "busy": -np.log1p(-np.minimum(queues["load"] + queues["ahead_load"], 0.99))[turns.queue],
        "hops": np.ones(len(wait_s)),
    }


def _losses(solution: Solution, loss_logit: Floats, bit_loss_logit: Floats) -> tuple[Floats, Floats]:
    """Where a loss is too rare for the networks to have learned it, the formula's stands."""
    loss, bit_loss = (
        np.where((learned := special.expit(logit)) < RARE_LOSS, np.minimum(formula, RARE_LOSS), learned)
        for logit, formula in ((loss_logit, solution.packet_loss), (bit_loss_logit, solution.bit_loss))
    )
    forwarding, streams = solution.forwarding, solution.streams
    bit_loss = np.where(forwarding.ports.counts_bits[forwarding.turns.link], np.maximum(bit_loss, loss), loss)
    # A lone queue that never empties drops exactly what exceeds the capacity, as the formula has it.
    queue, queues = forwarding.turns.queue, solution.queues
    exact, learned = (
        sum_by(queue, solution.arriving_bps * share, len(queues)) for share in (solution.bit_loss, bit_loss)
    )
    alone = forwarding.queues.on_port == 1
    scale = np.where(alone & (queues["carried"] > NEVER_EMPTY), np.minimum(ratio(exact, learned, 1.0), 1), 1)[queue]
    loss, bit_loss = loss * scale, bit_loss * scale
    # The two can differ only as far as packet sizes do.
    return np.maximum(loss, bit_loss / np.maximum(streams.packets_per_bit * streams.size_bits, 1) ** 2), bit_loss


def _between_paths(solution: Solution, turns: TurnFigures) -> tuple[Floats, Floats]:
    forwarding = solution.forwarding
    if not forwarding.has_ecmp:
        return np.zeros(1), np.zeros(1)
    link, ports = forwarding.turns.link, forwarding.ports
    hop_s = ports.delay_s[link] + turns.wait_s + 1 / (solution.streams.packets_per_bit * ports.capacity_bps[link])
    return branch_spread(forwarding.dag, hop_s, 1 - turns.loss)


def _outside_training(solution: Solution) -> dict[str, Bools]:
    forwarding, queues = solution.forwarding, solution.queues
    turn_queue = forwarding.turns.queue
    room, local_load = queues["room"] / solution.queue_packet_bits, queues["load"] / queues["left"]
    far_speed = np.abs(np.log10(solution.inflow.speed_ratio)) > 2
    burst_packets = ratio(queues["burst_memory"], queues["burst_variance"]) / solution.queue_packet_bits
    return {
        "a deep buffer at a load of 97-103% takes very long to settle": (room > 1000) & (np.abs(local_load - 1) < 0.03),
        "the load is above the 300% seen in training": queues["load"] > 3,
        "the queue is starved by others": queues["left"] < 0.01,
        "the buffer is below the 4 packets seen in training": room < 2.5,
        "link speeds differ by more than the 100 times seen in training": sum_by(
            turn_queue, solution.queue_share * far_speed, len(queues)
        )
        > 0.25,
        "bursts last longer than the 3,000 packet times seen in training": (burst_packets > 3000)
        & (queues["surge_share"] > 1e-3),
    }

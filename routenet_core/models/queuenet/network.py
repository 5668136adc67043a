"""One member of the ensemble."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import MessagePassing

from routenet_core.models.queuenet.graph import QueueGraph
from routenet_core.models.queuenet.linear import Linear

MEMBERS = ("member1", "member2", "member3")
WAIT_OUTPUTS = 6
OTHER_OUTPUTS = 8


@dataclass(frozen=True)
class QueueNetShape:
    queue_features: int
    turn_features: int
    port_features: int
    buffer_features: int
    width: int = 96
    message_width: int = 48
    rounds: int = 4


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """The layers are named as in saved weights."""
    return nn.Sequential(OrderedDict({"0": Linear(inputs, width, then_silu=True), "2": Linear(width, outputs)}))


class WeightedMean(MessagePassing):
    """m_q = sum over edges e from p to q of weight_e * silu(edge_e + gate_e * A h_p + B h_q)

    The weights are shares of traffic, so the result does not grow with the number of flows or of neighbours.
    A and B are applied once per queue, not once per edge.
    """

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__(aggr="sum")
        self.ends = Linear(width, 2 * message_width)

    def forward(self, state: Tensor, index: Tensor, edge: Tensor, gate: Tensor, weight: Tensor) -> Tensor:
        if not len(edge):
            return edge.new_zeros(len(state), edge.shape[1])
        sender, receiver = self.ends(state).chunk(2, dim=1)
        return self.propagate(index, sender=sender, receiver=receiver, edge=edge, gate=gate, weight=weight)

    def message(self, sender_j: Tensor, receiver_i: Tensor, edge: Tensor, gate: Tensor, weight: Tensor) -> Tensor:
        return functional.silu(receiver_i.add_(edge).addcmul_(gate, sender_j)).mul_(weight)


class Round(nn.Module):
    """h_q <- h_q + MLP(h_q, message from upstream queues, message from the other queues of the port)"""

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.upstream = WeightedMean(width, message_width)
        self.port = WeightedMean(width, message_width)
        self.change = _mlp(width + 2 * message_width, width, width)

    def forward(self, state: Tensor, graph: QueueGraph, turn: Tensor, pair: Tensor) -> Tensor:
        upstream = self.upstream(state, graph.turn_index, turn, graph.turn_onward[:, None], graph.turn_weight[:, None])
        port = self.port(state, graph.port_index, pair, state.new_ones(1, 1), graph.port_weight[:, None])
        return state + self.change(torch.cat([state, upstream, port], dim=1))


class QueueNet(nn.Module):
    """Messages follow the traffic only, because a queue is not affected by what happens after it."""

    def __init__(self, **shape: Any) -> None:
        super().__init__()
        self.shape = QueueNetShape(**shape)
        width, message_width = self.shape.width, self.shape.message_width
        self.queue_encoder = _mlp(self.shape.queue_features, 2 * width, width)
        self.turn_encoder = _mlp(self.shape.turn_features, 64, 64 + message_width)
        self.port_encoder = _mlp(self.shape.port_features, message_width, message_width)
        self.rounds = nn.ModuleList(Round(width, message_width) for _ in range(self.shape.rounds))
        self.readout_ends = Linear(width, 2 * 64)
        self.readout = Linear(64, 64)
        self.buffer_encoder = _mlp(self.shape.buffer_features, 32, 64)
        self.wait_outputs, self.other_outputs = Linear(64, WAIT_OUTPUTS), Linear(64, OTHER_OUTPUTS)
        for parameter in (*self.wait_outputs.parameters(), *self.other_outputs.parameters()):
            nn.init.zeros_(parameter)  # an untrained member is the formula
        self.register_load_state_dict_pre_hook(_add_newer_outputs)

    def forward(self, graph: QueueGraph) -> dict[str, Tensor]:
        """Per turn, the terms that `routes.sum_along_routes` adds up."""
        state, pair = self.queue_encoder(graph.x[:, : self.shape.queue_features]), self.port_encoder(graph.port_x)
        encoded = self.turn_encoder(graph.turn_x[:, : self.shape.turn_features])
        own, turn = encoded.split([64, self.shape.message_width], dim=1)
        for round_ in self.rounds:
            state = round_(state, graph, turn, pair)
        previous, queue = (
            end.index_select(0, index)
            for end, index in zip(self.readout_ends(state).chunk(2, dim=1), graph.turn_index, strict=True)
        )
        hidden = self.readout(functional.silu(queue.add_(own).addcmul_(graph.turn_onward[:, None], previous)))
        waits = self.wait_outputs(functional.silu(hidden)) * graph.turn_gate[:, None]
        buffer = self.buffer_encoder(graph.buffer_x).index_select(0, graph.turn_index[1])
        outputs = torch.cat([waits, self.other_outputs(functional.silu(buffer.add_(hidden)))], dim=1)
        return _corrected(outputs.to(graph.turn_base.dtype).T.contiguous(), graph.turn_base.T.contiguous())


def _add_newer_outputs(network: QueueNet, saved: dict[str, Tensor], *_: Any) -> None:
    """Weights that were saved before an output existed leave it at 0, which corrects nothing."""
    for name, wanted in network.state_dict().items():
        if "_outputs." in name and name in saved:
            saved[name] = torch.cat(
                [saved[name], torch.zeros_like(wanted[len(saved[name]) :], device=saved[name].device)]
            )


def _corrected(outputs: Tensor, base: Tensor) -> dict[str, Tensor]:
    wait_s, variance_s2, packet_s, loss_logit, bit_loss_logit, *averages = base
    peak_bps, root_peak, on_s, size_bits, bursty, history, seconds_per_bit = averages
    log_wait, by_peak, by_on, by_size, by_root_peak, by_history = outputs[:WAIT_OUTPUTS]
    log_variance, log_error, more_loss, more_bit_loss, *hazard_slopes = outputs[WAIT_OUTPUTS:]
    wait_factor, variance_factor, error_factor = (
        (8 * torch.tanh(x / 8)).exp() for x in (log_wait, log_variance, log_error)
    )
    wait = wait_s * wait_factor
    loss_logit, bit_loss_logit = loss_logit + 2 * more_loss, bit_loss_logit + 2 * more_loss + more_bit_loss
    hazard = functional.softplus(loss_logit)

    def slopes(name: str, per_peak: Tensor, per_on: Tensor, per_size: Tensor, per_root: Tensor) -> dict[str, Tensor]:
        """Each argument is the change for a flow with twice the turn's average of that trait."""
        return {
            f"{name}_per_peak": per_peak / peak_bps,
            f"{name}_per_root_peak": per_root / root_peak,
            f"{name}_per_on": per_on * bursty / on_s,
            f"{name}_per_size": per_size / size_bits,
            f"{name}_offset": per_peak + per_on * bursty + per_size + per_root * root_peak.isfinite(),
        }

    hazard_by_peak, hazard_by_on, hazard_by_size, hazard_by_root = (hazard * slope.tanh() for slope in hazard_slopes)
    # A packet's own size, or whom it follows, moves its wait by a few packet times at most, however long the queue.
    few_packets_s = wait * 4 * packet_s / (wait + 4 * packet_s)
    per_history = by_history * few_packets_s / (history + seconds_per_bit)
    wait_slopes = slopes(
        "wait", wait * by_peak.tanh(), wait * by_on.tanh(), by_size * few_packets_s, wait * by_root_peak.tanh()
    )
    wait_slopes["wait_offset"] = wait_slopes["wait_offset"] + per_history * history
    return {
        "wait": wait,
        "variance": variance_s2 * wait_factor * variance_factor,
        "error": 0.03 * wait.detach() * error_factor,
        "loss_logit": loss_logit,
        "bit_loss_logit": bit_loss_logit,
        "hazard": hazard,
        "wait_per_history": per_history,
        **wait_slopes,
        **slopes("hazard", hazard_by_peak, hazard_by_on, 1.5 * hazard_by_size, hazard_by_root),
    }

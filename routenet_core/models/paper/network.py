"""The paper's GNN."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import HeteroData

from routenet_core.arrays import Progress, no_progress
from routenet_core.models.paper.graph import CROSSES

IDLE_OCCUPANCY = 0.04
CPU_CHUNK_FLOWS = 1024  # their gates stay in cache
GPU_CHUNK_FLOWS = 262_144


@dataclass(frozen=True)
class PaperShape:
    width: int
    readout_width: int
    load_powers: int  # the link inputs are load, load^2, ...; with 0, the capacity instead (an ablation)
    predicts_delay: bool = False  # read delays off flows, not occupancies off links (an ablation)
    rounds: int = 4


MEMBERS = {"gnn1": PaperShape(256, 256, 2), "gnn2": PaperShape(128, 128, 3)}


def _encoder(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.SELU())


class PaperNet(nn.Module):
    """Each round, with weights shared between rounds:

        h_f <- GRU(h_l1, ..., h_ln; h_f)    along the path l1, ..., ln of each flow f
        h_l <- GRU(sum of h_f; h_l)         over the flows f that cross link l

    and then occupancy_l = MLP(h_l).
    """

    def __init__(self, **shape: Any) -> None:
        super().__init__()
        self.shape = PaperShape(**shape)
        width, readout = self.shape.width, self.shape.readout_width
        self.flow_encoder = _encoder(3, width)
        self.link_encoder = _encoder(max(self.shape.load_powers, 1), width)
        self.path_gru = nn.GRUCell(width, width)
        self.link_gru = nn.GRUCell(width, width)
        output = nn.Linear(readout, 1)
        self.readout = nn.Sequential(
            nn.Linear(width, readout), nn.ReLU(), nn.Linear(readout, readout), nn.ReLU(), output
        )
        # Occupancies are a few hundredths, and a sum of states is dozens of times one state: start gently on both.
        with torch.no_grad():
            output.bias.fill_(IDLE_OCCUPANCY)
            output.weight.mul_(0.1)
            self.link_gru.weight_ih.mul_(0.05)

    def forward(self, graph: HeteroData, progress: Progress = no_progress, *, bfloat16: bool = False) -> Tensor:
        """One value per link node; `bfloat16` halves the precision of the path GRU, for faster training."""
        links, flow_inputs = graph["link"], graph["flow"].x
        powers = [links.load**power for power in range(1, self.shape.load_powers + 1)]
        link_state = self.link_encoder(torch.stack(powers or [links.capacity], dim=1))
        chunks = _chunks(graph, GPU_CHUNK_FLOWS if flow_inputs.is_cuda or self.training else CPU_CHUNK_FLOWS)
        lower_precision = torch.autocast("cuda" if flow_inputs.is_cuda else "cpu", torch.bfloat16, bfloat16)
        with lower_precision:
            flow_states = [self.flow_encoder(flow_inputs[rows]) for rows, _ in chunks]
        for round_ in range(self.shape.rounds):
            # A link's part of the path GRU's gates is the same for every flow that crosses it.
            link_gates = functional.linear(link_state, self.path_gru.weight_ih, self.path_gru.bias_ih)
            arriving = torch.zeros_like(link_state)
            for chunk, (_, hops) in enumerate(chunks):
                with lower_precision:
                    flow_states[chunk] = self._along_paths(flow_states[chunk], link_gates, hops)
                final = flow_states[chunk].float()
                for link in hops:
                    arriving.index_add_(0, link, final[: len(link)])
                progress((round_ + (chunk + 1) / len(chunks)) / self.shape.rounds)
            link_state = self.link_gru(arriving, link_state)
        return self.readout(torch.cat(flow_states).float() if self.shape.predicts_delay else link_state).squeeze(1)

    def _along_paths(self, state: Tensor, link_gates: Tensor, hops: list[Tensor]) -> Tensor:
        """The equations of `nn.GRUCell`, on the flows that still have a hop to go."""
        split = [2 * self.shape.width, self.shape.width]
        link_gate, link_new = (part.to(state.dtype).contiguous() for part in link_gates.split(split, dim=1))
        gate_weight, new_weight = self.path_gru.weight_hh.to(state.dtype).split(split)
        gate_bias, new_bias = self.path_gru.bias_hh.to(state.dtype).split(split)
        link_gate = link_gate + gate_bias
        finished = []
        for link in hops:
            state, done = state.split([len(link), len(state) - len(link)])
            finished.append(done)
            reset, update = link_gate.index_select(0, link).addmm_(state, gate_weight.T).sigmoid_().chunk(2, dim=1)
            new = link_new.index_select(0, link).addcmul_(reset, functional.linear(state, new_weight, new_bias)).tanh_()
            state = torch.lerp(new, state, update)
        return torch.cat([state, *reversed(finished)])


def _chunks(graph: HeteroData, size: int) -> list[tuple[slice, list[Tensor]]]:
    """Runs of flows, each with its links hop by hop."""
    counts, link = graph.flows_at_hop, graph[CROSSES].edge_index[1]
    hops = list(zip(accumulate(counts, initial=0), counts, strict=False))
    return [
        (
            slice(start, start + size),
            [link[first + start : first + min(start + size, count)] for first, count in hops if count > start],
        )
        for start in range(0, len(graph["flow"].x), size)
    ]

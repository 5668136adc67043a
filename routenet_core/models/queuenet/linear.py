"""The linear layer of QueueNet's networks."""

import torch
from torch import Tensor, nn

FEWEST_ROWS = 512  # for fewer, preparing a kernel for the shape costs more than it saves


class Linear(nn.Linear):
    """Predicts through oneDNN, as `torch.compile` would. On AMD processors that is twice as fast as the default."""

    def __init__(self, inputs: int, outputs: int, *, then_silu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.then_silu = then_silu

    def forward(self, input: Tensor) -> Tensor:
        predicting = input.is_cpu and torch.is_inference_mode_enabled()
        if predicting and len(input) >= FEWEST_ROWS and torch.backends.mkldnn.is_available():
            after = "swish" if self.then_silu else "none"
            return torch.ops.mkldnn._linear_pointwise(input.contiguous(), self.weight, self.bias, after, [], "")
        return nn.functional.silu(super().forward(input)) if self.then_silu else super().forward(input)

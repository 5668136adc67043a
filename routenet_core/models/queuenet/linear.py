"""The linear layer of QueueNet's networks."""

import torch
from torch import Tensor, nn

FEWEST_ROWS = 512  # for fewer, preparing a kernel for the shape costs more than it saves


class Linear(nn.Linear):
    """Predicts through oneDNN, as `torch.compile` would. On AMD processors that is twice as fast as the default."""

    def forward(self, input: Tensor) -> Tensor:
        predicting = input.is_cpu and torch.is_inference_mode_enabled()
        if predicting and len(input) >= FEWEST_ROWS and torch.backends.mkldnn.is_available():
            return torch.ops.mkldnn._linear_pointwise(input.contiguous(), self.weight, self.bias, "none", [], "")
        return super().forward(input)

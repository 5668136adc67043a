"""How a flow's packet delays spread, and how far its mean may be off. One small network reads both off route sums."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from routenet_core.arrays import Bools, Floats, ratio
from routenet_core.models.queuenet.linear import Linear
from routenet_core.models.routes import delay_variance, traits_of
from routenet_core.scenario.numeric import ON_OFF, Traffic

SPREAD = "spread"
PERCENTILES = {"p90_s": (0.9, 1.2816), "p99_s": (0.99, 2.3263)}  # each with that point of a normal distribution
BLOCK_FLOWS = 8192  # their features and activations stay in cache
_SUMS = (
    *("transmission_s", "queueing_s", "wait", "wait_per_size", "seconds_per_bit", "loss", "variance", "variance2"),
    *("skew", "headroom", "busy", "hops", "error", "error2", "disagreement2"),
)


@dataclass(frozen=True)
class SpreadShape:
    features: int
    width: int = 32


class SpreadNet(nn.Module):
    """Per flow: p90 and p99 in standard deviations above the mean, and the 90% interval as a share of the delay."""

    def __init__(self, **shape: Any) -> None:
        super().__init__()
        self.shape = SpreadShape(**shape)
        width = self.shape.width
        self.layers = nn.Sequential(
            Linear(self.shape.features, width), nn.ReLU(), Linear(width, width), nn.ReLU(), Linear(width, 3)
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        p90, gap, width = self.layers(features).T.contiguous()
        return p90 + 1, p90 + 1 + nn.functional.softplus(gap + 1), 0.02 * width.clamp(-5, 5).exp()


def spread_features(traffic: Traffic, sums: Mapping[str, Floats]) -> tuple[Iterator[Tensor], Floats]:
    """Ratios that describe each flow's delay distribution along one path, in blocks; and its standard deviation."""
    variance, bursty = delay_variance(sums, traits_of(traffic)), traffic.kind == ON_OFF
    # A mix of sizes enters by where its own percentiles lie, in standard deviations.
    size_shapes = np.array([_size_shape(*mix) for mix in traffic.mixes], np.float32).reshape(-1, 4)
    blocks = (slice(start, start + BLOCK_FLOWS) for start in range(0, len(variance) or 1, BLOCK_FLOWS))
    return (
        _features(
            {name: sums[name][rows] for name in _SUMS}, variance[rows], bursty[rows], size_shapes[traffic.mix[rows]]
        )
        for rows in blocks
    ), np.sqrt(variance)


def _features(sums: Mapping[str, Floats], variance: Floats, bursty: Bools, size_shape: Floats) -> Tensor:
    delay, queueing, spread, waiting = (
        np.maximum(values, 1e-30)
        for values in (sums["transmission_s"] + sums["queueing_s"], sums["queueing_s"], variance, sums["variance"])
    )
    per_delay, per_waiting = 1 / delay, 1 / waiting
    plain = [sums["variance"] / spread, queueing * per_delay, sums["loss"], bursty, *size_shape.T]
    signed = [sums["skew"] * per_waiting / np.sqrt(waiting), sums["wait_per_size"] / sums["seconds_per_bit"]]
    positive = [
        queueing**2 * per_waiting,
        spread * per_delay**2,
        np.sqrt(sums["variance2"]) * per_waiting,
        ratio(sums["headroom"], waiting) / np.sqrt(waiting),
        sums["busy"],
        sums["hops"],
        30 * sums["error"] * per_delay,
        30 * np.sqrt(sums["error2"]) * per_delay,
        100 * np.sqrt(sums["disagreement2"]) * per_delay,
        queueing / np.maximum(sums["wait"], 1e-30),
    ]
    logarithms = np.log(np.array(positive, np.float32).clip(0.01, 100)) / 2
    columns = np.vstack(
        [np.array(plain, np.float32), np.arcsinh(np.array(signed, np.float32).clip(-30, 30)), logarithms]
    )
    return torch.from_numpy(columns).nan_to_num_().T


def _size_shape(bits: tuple[float, ...], shares: tuple[float, ...]) -> list[float]:
    order = np.argsort(bits)
    size, share = np.array(bits)[order], np.array(shares)[order]
    centred = size - share @ size
    standard = ratio(centred, np.sqrt(share @ centred**2) * (np.ptp(size) > 0))
    upper = standard[np.searchsorted(np.cumsum(share), [0.8, 0.9, 0.99]).clip(max=len(size) - 1)]
    return [np.arcsinh(share @ standard**3), *np.arcsinh(upper)]

"""Packet-size distributions, and the text that stands for one in the `packet_size` column."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from routenet_core.units import NUMBER, parse_quantity

MAX_PACKET_BITS = 8 * 2**20


class SizeMix(NamedTuple):
    bits: tuple[float, ...]
    shares: tuple[float, ...]  # of packets; they sum to 1

    def moment(self, power: int) -> float:
        return sum(share * bits**power for bits, share in zip(self.bits, self.shares, strict=True))


def size_text(bits: Iterable[float], weights: Iterable[float]) -> str:
    return "; ".join(f"{size:.10g} bit:{weight:.10g}" for size, weight in zip(bits, weights, strict=True))


@lru_cache(maxsize=65536)
def parse_sizes(text: str) -> SizeMix | None:
    """Read `imix`, `1500 B` or `64 B:3; 1500 B:1`. None where the text is none of these."""
    if text.strip().casefold() == "imix":
        text = "40 B:7; 576 B:4; 1500 B:1"
    bits, weights = [], []
    for part in text.split(";"):
        size, _, weight = part.partition(":")
        quantity = parse_quantity(size)
        if not quantity or quantity[1] != "bits" or not 1 <= quantity[0] <= MAX_PACKET_BITS:
            return None
        if weight and not re.fullmatch(NUMBER, weight.strip()):
            return None
        bits.append(quantity[0])
        weights.append(float(weight or 1))
    total = sum(weights)
    if min(weights) < 0 or not 0 < total < math.inf:
        return None
    kept = [(size, weight / total) for size, weight in zip(bits, weights, strict=True) if weight > 0]
    return SizeMix(tuple(size for size, _ in kept), tuple(share for _, share in kept))

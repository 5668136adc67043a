"""Quantities with units: reading what people write, and writing what people read."""

import math
import re
from dataclasses import dataclass

from routenet_core.errors import ScenarioError

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_BINARY_PREFIXES = {"ki": 2.0**10, "mi": 2.0**20, "gi": 2.0**30}
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_QUANTITY = re.compile(rf"({NUMBER})\s*(.*)")


@dataclass(frozen=True)
class Unit:
    dimension: str  # "rate", "seconds", "bits", "packets" or "share"
    factor: float


def _known_units() -> dict[str, Unit]:
    units = {name: Unit("packets", 1) for name in ("packets", "packet", "pkts", "pkt", "p")}
    units |= {name: Unit("seconds", 1) for name in ("s", "sec", "seconds")}
    units |= {name: Unit("seconds", 1e-3) for name in ("ms", "msec")}
    units |= {name: Unit("seconds", 1e-6) for name in ("us", "usec", "\N{GREEK SMALL LETTER MU}s")}
    units |= {"ns": Unit("seconds", 1e-9), "%": Unit("share", 0.01)}
    for prefix, factor in (_PREFIXES | _BINARY_PREFIXES).items():
        for word, bits in (("b", 1), ("bit", 1), ("bits", 1), ("byte", 8), ("bytes", 8)):
            units[prefix + word] = Unit("bits", factor * bits)
            units[f"{prefix}{word}/s"] = units[f"{prefix}{word}ps"] = Unit("rate", factor * bits)
    units |= {"ge": Unit("rate", 1e9), "gbe": Unit("rate", 1e9)}
    return units | {prefix: Unit("rate", factor) for prefix, factor in _PREFIXES.items() if prefix}


_UNITS = _known_units()


def parse_unit(text: str) -> Unit | None:
    """Case matters in one place: `B` is a byte and `b` a bit. All-capital `MBPS` is only a shouted `Mbps`.

    Spellings that a change of case could have made from either, such as `mb` and `Bps`, are not units.
    """
    text = "".join(text.split())
    unit = None if re.fullmatch(r"[kmgt]?i?b|Bps|[KMGT]?B/S", text) else _UNITS.get(text.casefold())
    if unit and re.fullmatch(r"(?i:[kmgt]i?)?B(/s|ps)?", text):
        return Unit(unit.dimension, unit.factor * 8)
    return unit


def parse_quantity(text: str) -> tuple[float, str] | None:
    """The value in SI units and its dimension, or None where `text` is not a number with a unit."""
    match = _QUANTITY.fullmatch(text.strip())
    unit = parse_unit(match[2]) if match else None
    return (float(match[1]) * unit.factor, unit.dimension) if match and unit else None


def read_rate(text: str) -> float:
    quantity = parse_quantity(text)
    if not quantity or quantity[1] != "rate":
        raise ScenarioError(f"'{text}' is not a rate. Write it like 10G or 2.5 Mbit/s.")
    return quantity[0]


def write_number(value: float) -> str:
    """Exact, and never of the form 1.250, which reads as thousands in much of the world."""
    text = repr(float(value)).removesuffix(".0")
    return text + "0" * bool(re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", text))


def _with_scale(value: float, scales: list[tuple[float, str]]) -> str:
    if math.isnan(value):
        return "n/a"
    rounded = abs(float(f"{value:.3g}"))
    factor, name = next((scale for scale in scales if rounded >= scale[0]), scales[-1])
    return f"{float(f'{value / factor:.3g}'):g} {name}"


def format_rate(bps: float) -> str:
    return _with_scale(bps, [(1e12, "Tbit/s"), (1e9, "Gbit/s"), (1e6, "Mbit/s"), (1e3, "kbit/s"), (1, "bit/s")])


def format_time(seconds: float) -> str:
    if seconds == 0:
        return "0 s"
    return _with_scale(seconds, [(1, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s"), (1e-9, "ns")])


def format_count(count: float) -> str:
    if math.isnan(count):
        return "n/a"
    return f"{count:,.0f}" if abs(count) >= 100 else f"{round(count, 4):.3g}"


def format_share(share: float) -> str:
    return "n/a" if math.isnan(share) else f"{format_count(100 * share)}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

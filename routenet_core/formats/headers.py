"""The column names that people write, and the column that each one means."""

import re
from typing import NamedTuple

from routenet_core.units import parse_unit

_ENDS = {
    "source": "src from origin a nodea sourcenode fromnode srcnode aend ingress",
    "target": "dst dest destination to b z nodeb nodez targetnode tonode dstnode destinationnode zend egress",
}
_SYNONYMS = {
    "links": _ENDS
    | {
        "capacity": "bandwidth bw speed linkspeed rate",
        "name": "link id linkid linkname circuit circuitid label",
        "metric": "cost igpmetric igpcost ospfcost weight",
        "delay": "latency propagation propagationdelay",
        "buffer": "buffers buffersize queuesize",
        "scheduler": "scheduling",
        "weights": "queueweights",
        "srlg": "srlgs",
        "direction": "",
        "class_queues": "",
        "quantum": "",
        "status": "state up",
    },
    "flows": _ENDS
    | {
        "rate": "demand bandwidth bw volume load bitrate",
        "name": "flow id flowid flowname demandname label",
        "class": "trafficclass",
        "packet_size": "size packet",
        "traffic": "kind trafficmodel",
        "on": "ontime",
        "off": "offtime",
        "path": "route",
        "path_removed": "",
        "delay_target": "",
        "p99_target": "",
        "loss_target": "",
    },
    "nodes": {
        "name": "node id nodename nodeid router site label",
        "latitude": "lat",
        "longitude": "lon lng long",
        "x": "",
        "y": "",
        "status": "state up",
    },
    "settings": {"peak_to_mean": "", "burst": ""},
}
REQUIRED = {
    "links": ("source", "target"),
    "flows": ("source", "target", "rate"),
    "nodes": ("name",),
    "settings": ("peak_to_mean",),
}
_TABLE_NAMES = {
    "links": "links link edges circuits",
    "flows": "flows flow demands traffic matrix",
    "nodes": "nodes routers sites",
    "settings": "settings",
}
_MEANINGS = {
    table: {word: column for column, others in columns.items() for word in [column.replace("_", ""), *others.split()]}
    for table, columns in _SYNONYMS.items()
}
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([^)\]]*)[)\]]|(.+?)(?:[\s_-]+in)?[\s_-]+([^\s_-]+)", re.IGNORECASE)


class Header(NamedTuple):
    text: str
    column: str | None  # None where it is not one of ours
    unit: str = ""
    exact: bool = False  # the column's own name, not a synonym


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def read_headers(table: str, cells: list[str]) -> list[Header]:
    """A column's own name wins over a synonym, so `id` beside `name` is only an extra column."""
    headers = [_read_header(table, cell.strip()) for cell in cells]
    exact = {header.column for header in headers if header.exact}
    headers = [h if h.exact or h.column not in exact else Header(h.text, None) for h in headers]
    if table == "flows" and all(header.column != "rate" for header in headers):
        return [h._replace(column="rate") if h.column == "traffic" else h for h in headers]
    return headers


def _read_header(table: str, text: str) -> Header:
    name, unit = text, ""
    if match := _WITH_UNIT.fullmatch(text[:200]):
        if match[1]:
            name, unit = match[1], match[2].strip()
        # A unit that is ambiguous must still mark the column, so that it is refused and not passed over.
        elif _plain(text) not in _MEANINGS[table] and any(
            map(parse_unit, (match[4], match[4].lower(), match[4].upper()))
        ):
            name, unit = match[3], match[4]
    column = _MEANINGS[table].get(_plain(name))
    return Header(text, column, unit, column is not None and _plain(name) == column.replace("_", ""))


def table_named(title: str) -> str | None:
    """Which table a file or sheet holds, going by the words of its name, as in `Links` or `2027 demands`."""
    words = set(re.split(r"[\W_\d]+", title.casefold()))
    tables = [table for table, names in _TABLE_NAMES.items() if words & set(names.split())]
    return tables[0] if len(tables) == 1 else None

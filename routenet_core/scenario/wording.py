"""Edits and values in a planner's words."""

from typing import Any

from routenet_core.scenario.scenario import Burstiness, Edit
from routenet_core.units import format_rate, format_share, format_time, plural

_LABELS = {"traffic_class": "class", "buffers": "buffer", "srlg": "risk groups", "on_s": "on time", "off_s": "off time"}


def label_of(column: str) -> str:
    return _LABELS.get(column) or column.removesuffix("_bps").removesuffix("_s").replace("_", " ")


def write(column: str, value: Any) -> str:
    """A value of a scenario's column, with its unit."""
    if value is None:
        return "the default"
    if isinstance(value, list):
        return (" > " if column == "path" else "; ").join(write("", item) for item in value)
    if column.endswith(("_bps", "_s")):
        return format_rate(value) if column.endswith("_bps") else format_time(value)
    return (
        format_share(value) if column == "loss_target" else f"{value:.10g}" if isinstance(value, float) else str(value)
    )


def _rows(given: dict[str, Any]) -> str:
    table, where = given["table"], dict(given["where"])
    if isinstance(where.get("name"), str):
        return f"{table[:-1].capitalize()} {where['name']}" + (f" from {where['source']}" if "source" in where else "")
    if list(where) == ["name"]:
        return plural(len(where["name"]), table[:-1])
    filters = [
        f"'{wanted}'" if key == "contains" else f"{label_of(key)} {write(key, wanted)}" for key, wanted in where.items()
    ]
    return f"{table.capitalize()} with {' and '.join(filters)}" if filters else f"All {table}"


def describe(edit: Edit) -> str:
    given = edit.arguments
    link = f"{given.get('link')}" + (f" from {given['source']}" if given.get("source") else "")
    match edit.action.split("_", 1):
        case ["update", "rows"]:
            values = dict(given["values"])
            unit = {"buffers": f" {values.pop('buffer_unit')}" if "buffer_unit" in values else ""}
            changes = (
                f"{label_of(name)} to {write(name, value)}{unit.get(name, '')}" for name, value in values.items()
            )
            return f"{_rows(given)}: set {', '.join(changes)}"
        case ["scale", "rows"]:
            return f"{_rows(given)}: scale {label_of(given['column'])} to {100 * given['factor']:.4g}%"
        case ["remove", "rows"]:
            return f"{_rows(given)}: remove"
        case ["move", _]:
            return f"Move node {next(iter(given['places']))}" if len(given["places"]) == 1 else "Fix the layout"
        case ["rename", _]:
            return f"Rename node {given['node']} to {given['name']}"
        case ["fail" | "restore" | "remove" as verb, "link"]:
            return f"{verb.capitalize()} link {link}"
        case ["fail" | "restore" | "remove" | "unpin" as verb, noun]:
            return f"{verb.capitalize()} {noun} {given[noun]}"
        case ["add", "node"]:
            return f"Add node {given['name']}"
        case ["add", noun]:
            rate = format_rate(given["capacity_bps" if noun == "link" else "rate_bps"])
            return f"Add a {rate} {noun} from {given['source']} to {given['target']}"
        case ["set", "capacity"]:
            return f"Set {link} to {format_rate(given['capacity_bps'])}"
        case ["set", "metric"]:
            return f"Set the metric of {link} to {given['metric']:g}"
        case ["set", "buffer"]:
            return f"Set the buffer of {link} to {given['size']} {given.get('unit', 'packets')}"
        case ["set", "rate"]:
            return f"Set flow {given['flow']} to {format_rate(given['rate_bps'])}"
        case ["set", "burstiness"]:
            return f"Default traffic: {Burstiness(**given)}"
        case ["set", "targets"]:
            whose = given.get("flow") or (
                "all flows" if given.get("traffic_class") is None else f"class {given['traffic_class']}"
            )
            return f"Set targets for {whose}"
        case ["pin", "flows"]:
            return f"Pin {plural(len(given['paths']), 'flow')}"
        case ["scale", _]:
            return f"Scale traffic to {100 * given['factor']:.4g}%"
        case _:
            return f"Pin {given['flow']} to {', '.join(given['path'])}"

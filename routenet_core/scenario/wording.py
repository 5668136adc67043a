"""Edits in a planner's words."""

from routenet_core.scenario.scenario import Burstiness, Edit
from routenet_core.units import format_rate, plural


def describe(edit: Edit) -> str:
    given = edit.arguments
    link = f"{given.get('link')}" + (f" from {given['source']}" if given.get("source") else "")
    match edit.action.split("_", 1):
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

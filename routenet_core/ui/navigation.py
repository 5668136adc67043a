"""The pages, in the order of the sidebar."""

from typing import NamedTuple


class Page(NamedTuple):
    script: str
    icon: str


_ICONS = {
    "Network": "hub",
    "Edit": "edit",
    "Flows": "ssid_chart",
    "Tables": "table",
    "Compare": "compare",
    "Failures": "link_off",
    "Plan": "route",
    "Scalability": "speed",
    "Accuracy": "target",
}
PAGES = {
    name: Page("app.py" if name == "Network" else f"pages/{name}.py", f":material/{icon}:")
    for name, icon in _ICONS.items()
}

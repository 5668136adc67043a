"""The JavaScript that draws figures. plotly.js comes from the Python package, so no page needs the internet."""

from functools import cache
from importlib import resources


@cache
def plotly_js() -> str:
    return resources.files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")


@cache
def chart_js() -> str:
    return resources.files(__package__).joinpath("chart.js").read_text(encoding="utf-8")

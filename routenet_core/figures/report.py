"""One HTML file that compares what-ifs. It holds all that it needs, and may load nothing."""

import json
from collections.abc import Iterable
from html import escape

import pandas as pd

from routenet_core.arrays import Progress, no_progress
from routenet_core.figures.colouring import by_change, by_measure, link_scale
from routenet_core.figures.delays import delay_histogram
from routenet_core.figures.layout import Layout
from routenet_core.figures.network_map import network_map
from routenet_core.figures.scripts import chart_js, plotly_js
from routenet_core.figures.style import Figure
from routenet_core.figures.tables import HEADLINES, flow_changes, link_changes, summary_table
from routenet_core.glossary import TERMS
from routenet_core.inspection import meaningful_delays, summarise
from routenet_core.models.predict import predict
from routenet_core.planning.compare import BASELINE, compare, plan_cases
from routenet_core.scenario import Scenario
from routenet_core.scenario.wording import describe

ROWS = 8
MEASURE = "utilization"
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2a36; max-width: 1150px; margin: 2rem auto; padding: 0 1rem; }
h1, h2, li, td { overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; padding-top: 1rem; border-top: 1px solid #d5dbe1; }
h3 { font-size: 1rem; margin: 1.2rem 0 0.2rem; }
table { border-collapse: collapse; width: 100%; font-size: 0.9rem; }
th, td { text-align: right; padding: 0.2rem 0.5rem; border-bottom: 1px solid #e4e8ec; }
th:first-child, td:first-child { text-align: left; }
section { display: grid; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); gap: 2rem; break-inside: avoid; }
.notes { color: #566573; font-size: 0.85rem; }
.violations { color: #b3141f; }
"""


def html_report(plan: Scenario, model: str = "queuenet", *, progress: Progress = no_progress) -> str:
    """The baseline, and against it each named what-if and any changes that have no name yet."""
    base, layout, cases = predict(plan.base, model), Layout.of(plan.base), plan_cases(plan)
    scale, figures = link_scale(MEASURE, base), []

    def chart(figure: Figure) -> str:
        figures.append(figure)
        return '<div class="chart"></div>'

    summaries = {BASELINE: summarise(base)}
    base_map = chart(network_map(plan.base, layout, by_measure(base, MEASURE, scale), height=520))
    spread = chart(delay_histogram(meaningful_delays(base), None, 220))
    sections = [f"<h2>{BASELINE}</h2><section>{base_map}<div>{spread}{_list(base.notes, 'notes')}</div></section>"]
    for name, edits in list(cases.items())[1:]:
        result = predict(plan.base.apply(*edits), model)
        comparison = compare(base, result)
        summaries[name] = comparison.after
        left = chart(network_map(result.scenario, layout, by_change(base, result, MEASURE, scale), height=520))
        right = (
            chart(delay_histogram(meaningful_delays(result), meaningful_delays(base), names=("What-if", BASELINE)))
            + _table("Flows that slow down most", flow_changes(comparison, rows=ROWS))
            + _table("Links whose utilisation changes most", link_changes(comparison, ROWS))
        )
        sections.append(
            f"<h2>{escape(name)}</h2>{_list(map(describe, edits))}{_list(comparison.violations, 'violations')}"
            f"<section><div>{left}{_list(result.notes, 'notes')}</div><div>{right}</div></section>"
        )
        progress(len(summaries) / len(cases))
    terms = _list((f"{term}: {TERMS[term]}" for term in HEADLINES), "notes")
    data = json.dumps(figures).replace("<", "\\u003c")  # so that no name can end the script
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(plan.name)}: what-ifs</title><style>{_STYLE}</style></head><body>
<h1>{escape(plan.name)}: what-ifs</h1>
<p class="notes">Predicted by the {escape(model)} model of RouteNet planner. Figures are steady-state averages for
open-loop traffic, with no TCP back-off.</p>
{_table("", summary_table(summaries))}{"".join(sections)}<h2>Terms</h2>{terms}
<script>{plotly_js()}</script>
<script type="module">{chart_js()}
const figures = {data};
const places = document.querySelectorAll(".chart");
figures.forEach((figure, k) => draw({{ parentElement: places[k], data: {{ figure }} }}));
</script></body></html>
"""


def _list(lines: Iterable[str], kind: str = "") -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return f'<ul class="{kind}">{items}</ul>' if items else ""


def _table(title: str, table: pd.DataFrame) -> str:
    return f"<h3>{title}</h3>{table.to_html(index=False, border=0, escape=True)}" if len(table) else ""

import json

import numpy as np
import pytest
from networks import EXAMPLE, awkward, network

import routenet_core as rn
from routenet_core.figures.colouring import MEASURES, by_change, by_measure, link_scale
from routenet_core.figures.delays import delay_cdf, delay_histogram, delay_matrix, hop_bars
from routenet_core.figures.layout import Layout
from routenet_core.figures.network_map import Focus, network_map
from routenet_core.figures.report import html_report
from routenet_core.inspection import delays_from, flow_hops


@pytest.fixture(scope="module")
def line():
    return rn.predict(network(["AB", "BC"], [("AC", 5e5), ("BC", 7e5), ("CA", 1e5)]))


@pytest.mark.parametrize("measure", MEASURES)
def test_the_map_colours_each_direction_by_its_own_port(line, measure):
    layout = Layout.of(line.scenario)
    figure = network_map(line.scenario, layout, by_measure(line, measure, link_scale(measure, line)))
    lines = [trace for trace in figure["data"] if trace.get("line", {}).get("color", "").startswith("rgb")]
    assert sum(len(trace["x"]) for trace in lines) == 4 * 4
    assert lines[-1]["x"][::4] == [pytest.approx(layout.base_points[1, 0], abs=1e-6)]  # only B to C, drawn from B


def test_the_difference_shows_what_got_better_and_worse(line):
    after = rn.predict(line.scenario.set_rate("B>C", 1e5).set_rate("C>A", 6e5))
    place = by_change(line, after, "utilization", link_scale("utilization", line)).place
    ends = (after.links["source"] + after.links["target"]).tolist()
    assert dict(zip(ends, np.sign(place - 0.5), strict=True)) == {"AB": 0, "BC": -1, "BA": 1, "CB": 1}


def test_names_stay_text_and_figures_are_strict_json():
    result = rn.predict(network(["AB"]).add_node("<i>x").add_link("A", "<i>x", 1e6).add_flow("B", "<i>x", 1e3))
    for shown in (result, rn.predict(awkward(0).scale_traffic(0), "formula")):
        scenario, delays_s = shown.scenario, shown.flows["delay_s"]
        focus = Focus(node_rows=(0,), node_delays_s=delays_from(shown, scenario.nodes["name"][0]))
        colouring = by_measure(shown, "queue_packets", link_scale("queue_packets", shown))
        figures = [
            network_map(scenario, Layout.of(scenario), colouring, focus),
            hop_bars(flow_hops(shown, 0)),
            delay_histogram(delays_s, result.flows["delay_s"], 200),
            delay_cdf({"<i>x": delays_s}, {}, 200),
            delay_matrix(shown.flows, 200),
        ]
        figures[0]["layout"].pop("meta")  # which Plotly does not draw, and the browser tests cover
        assert "<i>x" not in json.dumps(figures, allow_nan=False)


@pytest.mark.parametrize("sample", ["geant", "synthetic-30"])
def test_the_picture_stays_still_through_edits(sample):
    base = rn.sample(sample)
    layout, names = Layout.of(base), base.nodes["name"]
    edited = base.remove_link(base.links["name"][0]).add_node("new").add_link("new", names[0], 1e9)
    assert layout.points(edited)[:-1] == pytest.approx(layout.points(base))
    x, y = layout.base_points.mean(axis=0)
    moved = layout.fixed(base).move_nodes({names[0]: layout.place(x, y)})
    assert layout.points(moved) == pytest.approx(np.vstack([[x, y], layout.base_points[1:]]), abs=1e-5)


def test_the_report_has_each_what_if_and_keeps_names_as_text():
    name = "</script><img src=x>"
    plan = rn.load(EXAMPLE).rename_node("PAR", name).fail_link("PAR-LON").keep_as(name).base.scale_traffic(1.2)
    report = html_report(plan)
    assert name not in report and "&lt;/script&gt;&lt;img src=x&gt;</h2>" in report
    assert report.count("<section>") == 3 and "Fail link PAR-LON" in report

import json

import numpy as np
import pytest
from networks import EXAMPLE, awkward, network

import routenet_core as rn
from routenet_core.figures.delays import delay_histogram, hop_bars
from routenet_core.figures.layout import node_positions
from routenet_core.figures.network_map import MEASURES, SHADES, Focus, link_scale, network_map
from routenet_core.inspection import delays_from, flow_hops, flows_on_link, packet_delay_curve, summarise
from routenet_core.units import format_rate, format_time


@pytest.fixture(scope="module")
def diamond():
    flows = [("AD", 1.2e6), ("BD", 7e5), ("DA", 1e5), ("AE", 1e5)]
    return rn.predict(network(["CD", "AB", "BD", "AC", "DE"], flows, delay_s=0.002).fail_link("D-E"))


def test_hops_are_in_order_and_add_up(diamond):
    hops = flow_hops(diamond, 0)
    assert hops["source"].tolist()[:2] == ["A", "A"] and hops["target"].tolist()[2:] == ["D", "D"]
    assert hops["share"] @ hops["delay_s"] == pytest.approx(diamond.flows["delay_s"][0])
    assert flow_hops(diamond, 3).empty


def test_a_links_flows_make_up_its_load(diamond):
    flows = flows_on_link(diamond, 4)
    assert flows[["name", "link_bps"]].to_numpy().tolist() == [["B>D", 7e5], ["A>D", 6e5]]


def test_delays_from_a_node(diamond):
    a, b, _, d, e = delays_from(diamond, "A")
    assert np.isnan([a, e]).all() and d == pytest.approx(diamond.flows["delay_s"][0]) and 0.002 < b < d


def test_the_summary_counts_drops_and_flows_without_a_route(diamond):
    summary = summarise(diamond)
    assert (summary.unreachable_flows, summary.overloaded_links, summary.peak_utilization) == (1, 1, 1.3)
    assert summary.traffic_lost == pytest.approx((3e5 + 1e5) / 2.1e6, rel=0.05)


def test_the_packet_curve_passes_through_the_percentiles():
    for _, flow in rn.predict(rn.load(EXAMPLE)).flows.iterrows():
        delay_s, share = packet_delay_curve(flow)
        assert np.interp([0.9, 0.99], share, delay_s) == pytest.approx([flow["p90_s"], flow["p99_s"]], rel=1e-6)


@pytest.mark.parametrize("measure", MEASURES)
def test_the_map_colours_each_direction_by_its_own_port(diamond, measure):
    points = node_positions(diamond.scenario.nodes, diamond.scenario.links)
    figure = network_map(diamond, points, measure, link_scale(measure, diamond), Focus())
    lines = [trace for trace in figure["data"] if trace.get("line", {}).get("color") in SHADES]
    assert sum(len(trace["x"]) for trace in lines) == 4 * 8
    assert lines[-1]["x"][::4] == [pytest.approx(points[1, 0], abs=1e-6)]  # only B to D, drawn from B


def test_names_stay_text_and_figures_are_strict_json():
    result = rn.predict(network(["AB"]).add_node("<i>x").add_link("A", "<i>x", 1e6).add_flow("B", "<i>x", 1e3))
    empty = rn.predict(awkward(0).scale_traffic(0), "formula")
    for shown in (result, empty):
        points = node_positions(shown.scenario.nodes, shown.scenario.links)
        focus = Focus(node_rows=(0,), node_delays_s=delays_from(shown, shown.scenario.nodes["name"][0]))
        figures = [
            network_map(shown, points, "queue_packets", link_scale("queue_packets", shown), focus),
            hop_bars(flow_hops(shown, 0)),
            delay_histogram(shown.flows["delay_s"], result.flows["delay_s"], "Delay"),
        ]
        assert "<i>x" not in json.dumps(figures, allow_nan=False)


def test_readable_units():
    assert [format_time(value) for value in (0.01244, 0.9996e-3, 0, np.nan)] == ["12.4 ms", "1 ms", "0 s", "n/a"]
    assert [format_rate(value) for value in (4e10, 622e6, 12)] == ["40 Gbit/s", "622 Mbit/s", "12 bit/s"]

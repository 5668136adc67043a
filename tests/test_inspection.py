import numpy as np
import pytest
from networks import EXAMPLE, network

import routenet_core as rn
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


def test_readable_units():
    assert [format_time(value) for value in (0.01244, 0.9996e-3, 0, np.nan)] == ["12.4 ms", "1 ms", "0 s", "n/a"]
    assert [format_rate(value) for value in (4e10, 622e6, 12)] == ["40 Gbit/s", "622 Mbit/s", "12 bit/s"]

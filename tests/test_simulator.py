"""The simulator against closed forms and against OMNeT++."""

import numpy as np
import pandas as pd
import pytest
from networks import network, one_link

import routenet_core as rn
from routenet_core.formats.omnet import Archive, find_archives
from routenet_core.routing import route
from routenet_core.scenario.sizes import size_text
from routenet_core.training.scoring import flow_errors

FIXED = {"packet_size": "1000 bit"}


def simulate(scenario, duration_s=1500, **options):
    return rn.predict(scenario, "simulator", duration_s=duration_s, **options)


def classes(loads, **port):
    flows = [("AB", load * 1e6, FIXED | {"traffic_class": number}) for number, load in enumerate(loads)]
    return network(["AB"], flows, **{"buffers": [10_000]} | port)


@pytest.mark.parametrize(("sizes", "second_moment"), [("1000 bit", 1e6), ("300 bit; 1700 bit", 1.49e6)])
def test_pollaczek_khinchine(sizes, second_moment):
    result = simulate(one_link(0.7, sizes))
    wait_s = 700 * second_moment / 1e12 / (2 * 0.3)
    assert result.flows["queueing_s"][0] == pytest.approx(wait_s, rel=0.02)
    assert result.links["queue_packets"][0] == pytest.approx(700 * wait_s, rel=0.02)
    assert result.links["occupancy"][0] == pytest.approx((1 + wait_s / 1e-3) / 10_000, rel=0.02)


def test_md1_jitter_and_percentiles():
    flow = simulate(one_link(0.5)).flows.iloc[0]
    assert flow["jitter_s"] == pytest.approx(1e-3 * np.sqrt(0.5**2 + 0.5 / (3 * 0.5)), rel=0.02)  # Takacs
    waits = np.linspace(0, 6, 6001)  # Erlang's distribution of the wait, in packet times
    terms = [
        np.where(k <= waits, (0.5 * (k - waits)) ** k * np.exp(0.5 * (waits - k)) / np.prod(range(1, k + 1)), 0)
        for k in range(7)
    ]
    expected = 1e-3 * (1 + np.interp([0.9, 0.99], 0.5 * sum(terms), waits))
    assert [flow["p90_s"], flow["p99_s"]] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("load", [0.8, 1.3])
def test_mm1k_counts_the_packet_in_service(load):
    bits = -np.log((np.arange(400) + 0.5) / 400)
    flow = simulate(one_link(load, size_text(1000 * bits / bits.mean(), [1] * 400), buffer=5)).flows.iloc[0]
    state = load ** np.arange(6) / (load ** np.arange(6)).sum()
    assert flow["loss"] == pytest.approx(state[5], rel=0.03)
    assert flow["delay_s"] == pytest.approx(state @ np.arange(6) / (1000 * load * (1 - state[5])), rel=0.02)


def test_a_buffer_in_bits_drops_large_packets_more():
    link = simulate(one_link(1.2, "imix").set_buffer("A-B", 400_000, "bits")).links.iloc[0]
    assert link["bit_loss"] == pytest.approx(1 / 6, abs=0.005)
    assert link["loss"] == pytest.approx(0.06, abs=0.01)


def test_strict_priority_follows_cobham():
    ahead = np.array([0, 0.2, 0.5, 0.8])
    expected = 0.8 * 0.5e-3 / ((1 - ahead[:-1]) * (1 - ahead[1:]))
    result = simulate(classes([0.2, 0.3, 0.3], scheduler="priority"), 3000)
    assert result.flows["queueing_s"].tolist() == pytest.approx(expected, rel=0.025)


@pytest.mark.parametrize("scheduler", ["wfq", "drr", "virtual-clock"])
def test_weighted_schedulers_share_by_weight_and_conserve_work(scheduler):
    port = {"scheduler": scheduler, "weights": [5, 3, 1]}
    saturated = simulate(classes([0.2, 1, 1], buffers=[50], **port), 300).flows
    assert (saturated["rate_bps"] * (1 - saturated["loss"])).tolist() == pytest.approx([2e5, 6e5, 2e5], rel=0.01)
    light = simulate(classes([0.25, 0.25, 0.25], **port)).flows
    assert light["queueing_s"].mean() == pytest.approx(0.75 * 0.5e-3 / 0.25, rel=0.025)
    # DRR's quanta are dozens of packets, so at this load each turn empties its queue whatever the weight.
    assert light["queueing_s"].is_monotonic_increasing or scheduler == "drr"


def test_constant_traffic_does_not_wait_for_itself():
    result = simulate(one_link(0.95, traffic="constant"), 20)
    assert result.flows["delay_s"][0] == pytest.approx(1e-3)
    assert result.turns.arriving_bps[0] == pytest.approx(0.95e6, rel=1e-3)


def test_on_off_traffic_has_its_mean_rate_and_the_fluid_backlog():
    result = simulate(one_link(0.5, buffer=10**6, traffic="on-off", on_s=0.1, off_s=0.3), 20_000)
    assert result.turns.arriving_bps[0] == pytest.approx(0.5e6, rel=0.015)
    # Anick, Mitra and Sondhi: while the source is on, the backlog is exponential with this rate.
    decay = 1 / ((2 - 1) * 0.1) - 1 / 0.3
    assert result.flows["queueing_s"][0] == pytest.approx(1 / decay, rel=0.05)


@pytest.mark.parametrize("traffic", [{}, {"traffic": "constant"}, {"traffic": "on-off", "on_s": 0.01, "off_s": 0.01}])
def test_ecmp_splits_independently_at_each_hop(traffic):
    scenario = network(["SA", "SB", "AC", "AD", "BE", "CT", "DT", "ET"], [("ST", 4e5, FIXED | traffic)], delay_s=0.01)
    result = simulate(scenario, 600)
    assert result.turns.arriving_bps == pytest.approx(result.turns.offered_bps, rel=0.03)
    assert result.flows["propagation_s"][0] == pytest.approx(0.03)


def test_it_is_seeded_and_its_interval_covers_the_truth():
    runs = pd.concat([simulate(one_link(0.6), 30, seed=seed).flows for seed in [0, *range(60)]], ignore_index=True)
    assert runs["delay_s"][0] == runs["delay_s"][1] != runs["delay_s"][2]
    truth_s = 1e-3 + 0.6 * 0.5e-3 / 0.4
    assert 0.8 <= ((runs["delay_low_s"] < truth_s) & (truth_s < runs["delay_high_s"])).mean() < 1


def test_a_deep_overloaded_buffer_at_100g_is_full():
    result = simulate(network(["AB"], [("AB", 1.2e11)], capacity_bps=1e11), 0.01)
    assert result.flows["queueing_s"][0] == pytest.approx(0.01, rel=1e-3)
    assert result.links["bit_loss"][0] == pytest.approx(1 / 6, abs=0.01)
    assert result.links["caution"][0] == ""


def test_it_says_which_queues_have_not_settled():
    flows = [("AB", 1.005e6, FIXED), ("BA", 5e5, FIXED)]
    result = simulate(network(["AB"], flows, buffers=[10**6]), 300)
    assert result.links["caution"].tolist() == ["not settled, so simulate for longer", ""]


def test_a_mouse_gets_the_waits_of_its_route():
    shares = []
    result = rn.predict(
        one_link(0.5).add_flow("A", "B", 1e-3, **FIXED), "simulator", time_limit_s=0.3, progress=shares.append
    )
    assert result.flows["delay_s"].tolist() == pytest.approx([1.5e-3] * 2, rel=0.05)
    assert shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize(("folder", "archive", "limit"), [("2021/small/30", 0, 1.1), ("2022/50", 3, 1.1)])
def test_it_agrees_with_omnet(data, folder, archive, limit):
    archive = Archive(find_archives(data / "omnet" / folder)[archive])
    result = simulate(route(archive.scenario(0)), archive.simulated_s(0))
    assert flow_errors(result.flows, archive.flow_labels(0)).mean() < limit

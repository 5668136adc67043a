"""What must hold for any network, whatever the weights have learned."""

import numpy as np
import pandas as pd
import pytest
from networks import network, one_link, rebuilt, varied

import routenet_core as rn

pytestmark = pytest.mark.parametrize("model", ["queuenet", "formula"])
SEEDS = range(12)
FIXED = {"packet_size": "1000 bit"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_million_times_faster_is_a_million_times_shorter(model, seed):
    slow = varied(seed)
    flows = slow.flows
    fast = rebuilt(
        slow,
        links=slow.links.assign(capacity_bps=slow.links["capacity_bps"] * 1e6),
        flows=flows.assign(rate_bps=flows["rate_bps"] * 1e6, on_s=flows["on_s"] / 1e6, off_s=flows["off_s"] / 1e6),
    )
    before, after = rn.predict(slow, model).flows, rn.predict(fast, model).flows
    assert (after["queueing_s"] * 1e6).to_numpy() == pytest.approx(before["queueing_s"].to_numpy(), rel=1e-4)
    assert after["loss"].to_numpy() == pytest.approx(before["loss"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_names_and_row_order_change_nothing(model, seed):
    scenario = varied(seed)
    tables = {name: getattr(scenario, name).sample(frac=1, random_state=seed) for name in ("nodes", "links", "flows")}
    order = tables["flows"].index
    tables["nodes"]["name"] = "n" + tables["nodes"]["name"].str[::-1]
    for table in ("links", "flows"):
        for end in ("source", "target"):
            tables[table][end] = "n" + tables[table][end].str[::-1]
    figures = ["delay_s", "loss", "jitter_s", "p99_s", "delay_high_s"]
    expected = rn.predict(scenario, model).flows[figures].iloc[order].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        rn.predict(rn.Scenario(**tables), model).flows[figures], expected, rtol=1e-4, atol=1e-7
    )


@pytest.mark.parametrize("seed", range(30))
def test_figures_stay_within_what_is_possible(model, seed):
    scenario = varied(seed).scale_traffic([1, 1, 3, 30, 1e-6][seed % 5])
    result = rn.predict(scenario, model)
    flows, links = result.flows, result.links
    predicted = flows.select_dtypes(float) if model == "queuenet" else flows[["delay_s", "queueing_s", "loss"]]
    for table in (predicted, links.select_dtypes(float)):
        assert (np.isfinite(table) & (table >= 0)).all(axis=None)
    assert (flows["delay_s"] >= flows["propagation_s"] + flows["transmission_s"]).all()
    assert flows["delay_s"].to_numpy() == pytest.approx(
        flows[["propagation_s", "transmission_s", "queueing_s"]].sum(axis=1)
    )
    assert (links[["loss", "bit_loss", "occupancy", "buffer_share"]] <= 1).all(axis=None) and (flows["loss"] <= 1).all()
    if model == "queuenet":
        assert (flows["delay_low_s"] <= flows["delay_s"]).all() and (flows["delay_s"] <= flows["delay_high_s"]).all()
        assert (flows["p90_s"] <= flows["p99_s"]).all()

    turns = result.turns
    sent_bps = np.bincount(result.forwarding.turns.link, turns.arriving_bps * (1 - turns.bit_loss), len(links))
    assert (sent_bps <= links["capacity_bps"] * (1 + 1e-6)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fifo_wait_never_exceeds_a_full_buffer(model, seed):
    scenario = varied(seed).scale_traffic(1 + seed)
    fifo = scenario.links.assign(
        scheduler="fifo", buffer_unit="bits", buffers=[[30_000 * 3**seed]] * len(scenario.links)
    )
    result = rn.predict(rebuilt(scenario, links=fifo), model)
    assert (
        result.turns.wait_s * fifo["capacity_bps"].to_numpy()[result.forwarding.turns.link]
        <= 30_000 * 3**seed * (1 + 1e-9)
    ).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_doubling_buffers_that_lose_nothing_changes_little(model, seed):
    scenario = varied(seed)

    def predict(packets):
        links = scenario.links.assign(buffer_unit="packets", buffers=[[packets]] * len(scenario.links))
        return rn.predict(rebuilt(scenario, links=links), model)

    scenario = scenario.scale_traffic(min(1, 0.8 / predict(32).links["utilization"].max()))
    packets = next(size for size in 2 ** np.arange(5, 24) if predict(size).queues["loss"].max() < 1e-5)
    before, after = predict(packets).flows["delay_s"], predict(2 * packets).flows["delay_s"]
    assert (after / before - 1).abs().max() < 0.01


@pytest.mark.parametrize("buffer", [4, 32, 500, 10**6])
@pytest.mark.parametrize("sizes", ["1000 bit", "imix"])
def test_delay_on_one_link_never_falls_as_load_rises(model, buffer, sizes):
    loads = np.concatenate([np.linspace(0, 0.9, 19), np.linspace(0.91, 1.1, 20), np.linspace(1.2, 4, 15)])
    scenario = one_link(1, sizes, buffer)
    delays = [rn.predict(scenario.scale_traffic(load), model).flows["delay_s"][0] for load in loads]
    assert (np.diff(delays) >= 0).all()


@pytest.mark.parametrize("load", [0.05, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95])
def test_one_link_is_md1(model, load):
    delay_s = rn.predict(one_link(load), model).flows["delay_s"][0]
    assert delay_s == pytest.approx(1e-3 * (1 + load / (2 * (1 - load))), rel=0.02)


@pytest.mark.parametrize("load", [1.2, 2, 3, 10])
@pytest.mark.parametrize("buffer", [300, 10**6])
def test_one_overloaded_link_is_full_and_drops_the_excess(model, load, buffer):
    flow = rn.predict(one_link(load, buffer=buffer), model).flows.iloc[0]
    assert [flow["delay_s"], flow["loss"]] == pytest.approx([buffer * 1e-3, 1 - 1 / load], rel=0.02)


@pytest.mark.parametrize("load", [1.02, 1.25, 2])
@pytest.mark.parametrize("traffic", [{}, {"traffic": "on-off", "on_s": 1e-6, "off_s": 3e-6}])
def test_overload_fills_a_deep_buffer_inside_the_network(model, load, traffic):
    flows = [(f"{source}E", load * 1e11 / 3, traffic) for source in "ABC"]
    scenario = network(["AD", "BD", "CD", "DE"], flows, capacity_bps=1e11)
    assert rn.predict(scenario, model).links["queue_delay_s"].max() == pytest.approx(0.01, rel=0.02)


def test_a_deep_buffer_is_half_full_at_a_load_of_one(model):
    """Its backlog is then a random walk. A lower wait would lure the optimiser into filling links to the brim."""
    flows = [(f"{source}E", 1e11 / 3, {"traffic": "on-off", "on_s": 1e-5, "off_s": 1e-5}) for source in "ABC"]
    scenario = network(["AD", "BD", "CD", "DE"], flows, capacity_bps=1e11)
    assert rn.predict(scenario, model).links["queue_delay_s"].max() == pytest.approx(0.005, rel=0.1)


def test_a_link_behind_an_equal_overloaded_one_has_no_standing_queue(model):
    links = rn.predict(network(["AB", "BC"], [("AC", 1.5e10)], capacity_bps=1e10), model).links
    assert links["queue_delay_s"][0] == pytest.approx(0.01, rel=0.02)
    assert links["queue_packets"][2] < 20


def test_a_starved_class_loses_all_and_the_first_keeps_the_link(model):
    flows = [("AB", rate, FIXED | {"traffic_class": number}) for number, rate in enumerate([1.3e6, 2e5])]
    result = rn.predict(network(["AB"], flows, scheduler="priority", buffers=[200]), model)
    assert result.flows["loss"].tolist() == pytest.approx([1 - 1 / 1.3, 1], abs=0.02)
    assert result.flows["delay_s"][0] == pytest.approx(0.2, rel=0.05)
    assert result.flows["delay_s"][1] > 100


@pytest.mark.parametrize("measure", ["queue_packets", "buffer_share", "utilization", "queue_delay_s", "loss"])
def test_an_idle_link_is_never_hotter_than_a_loaded_one(model, measure):
    scenario = network(["AB"], [("AB", 0.95e11)], capacity_bps=1e11).add_node("C").add_link("B", "C", 1e6, buffers=[4])
    for idle in (scenario, scenario.add_flow("B", "C", 0.0)):
        heat = rn.predict(idle, model).links[measure]
        assert heat[2] == 0 <= heat[0]


def test_nothing_to_predict_is_not_an_error(model):
    assert rn.predict(rn.Scenario(), model).links.empty
    assert rn.predict(network(["AB"]), model).links["utilization"].tolist() == [0, 0]
    assert rn.predict(one_link(0), model).flows["delay_s"][0] == pytest.approx(1e-3)
    assert not rn.predict(one_link(0.5).fail_link("A-B"), model).flows["reachable"][0]


def test_a_buffer_smaller_than_a_packet_is_refused(model):
    with pytest.raises(rn.ScenarioError, match=r"Flow 'A>B' sends packets of 1500 B .* link 'A-B'"):
        rn.predict(one_link(0.5, "imix").set_buffer("A-B", 64, "bits"), model)

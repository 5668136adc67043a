"""Planning answers, against doing the same the slow way."""

from itertools import product

import numpy as np
import pytest
from networks import EXAMPLE, loads, network, one_link, rebuilt, varied

import routenet_core as rn
from routenet_core.planning.failures import Worst, failures_of
from routenet_core.planning.targets import target_ratios

FIXED = {"packet_size": "1000 bit"}


@pytest.fixture(scope="module")
def europe():
    return rn.load(EXAMPLE)


def peak(scenario):
    return (loads(scenario).to_numpy() / scenario.links["capacity_bps"]).max()


def test_compare_finds_what_changed(europe):
    base = europe.set_targets(0.0025, flow="video").set_targets(0.0001, flow="backup")
    changed = base.fail_link("PAR-LON").fail_link("MAD-LON").set_targets(1.0, flow="backup").remove_flow("office")
    result = rn.compare(base, changed.add_node("OSL").add_flow("OSL", "LON", 1e6))
    flagged = {flag: result.flows.query(flag)["name"].tolist() for flag in result.flows.select_dtypes(bool)}
    assert flagged == {
        "rerouted": ["replication", "video", "web", "trading", "voice"],
        "newly_unreachable": ["OSL>LON"],
        "newly_missed": ["video"],
        "newly_met": ["backup"],
    }
    removed = result.flows.iloc[-1]
    assert removed["name"] == "office" and np.isnan(removed["delay_s_after"]) and removed["delay_s_before"] > 0
    assert result.links.query("newly_over_limit")[["name", "utilization_after"]].to_numpy().tolist() == [
        ["AMS-FRA", pytest.approx(0.965)]
    ]
    assert len(result.violations) == 3
    same = rn.compare(base, rebuilt(base, links=base.links[::-1], flows=base.flows[::-1]))
    assert not same.violations and not same.flows["rerouted"].any()


def test_a_model_without_percentiles_cannot_judge_a_p99_target(europe):
    with pytest.raises(rn.ScenarioError, match="gives no p99_s"):
        rn.compare(europe.set_targets(p99_s=1), europe, "formula")


def tangled(seed):
    """ECMP, parallel and one-way links, pins, shared risks, targets, and a link that is already down."""
    rng = np.random.default_rng(seed)
    scenario = rn.sample("synthetic-7", seed).set_targets(0.5)
    names, circuits = scenario.nodes["name"].tolist(), scenario.links["name"].unique().tolist()
    for circuit in rng.choice(circuits, 8, replace=False):
        scenario = scenario.remove_link(circuit)
    scenario = scenario.add_link(names[0], names[1], 1e4, one_way=True).add_link(names[0], names[1], 2e4, metric=2)
    for link in scenario.links.sample(4, random_state=seed).itertuples():
        back = [link.name] if (scenario.links["name"] == link.name).sum() == 2 else None
        scenario = scenario.add_flow(link.source, link.target, 900, path=[link.name] + 2 * (back or []))
    groups = [[str(group) for group in rng.choice(4, rng.integers(3), replace=False)] for _ in scenario.links.index]
    return rebuilt(scenario, links=scenario.links.assign(srlg=groups)).fail_link(scenario.links["name"][0])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("over", ["circuits", "nodes", "srlgs"])
def test_the_sweep_equals_failing_each_and_predicting(seed, over):
    scenario = tangled(seed)
    sweep = rn.sweep_failures(scenario, over)

    def failed(name):
        if over == "srlgs":
            links = scenario.links.query("up")
            members = links["name"][[name in groups for groups in links["srlg"].tolist()]]
            return scenario.apply(*(rn.Edit("fail_link", {"link": link}) for link in members))
        return scenario.fail_node(name) if over == "nodes" else scenario.fail_link(name)

    names = sweep.failures["name"].tolist()
    results = [rn.predict(case) for case in [scenario, *map(failed, names[1:])]]
    assert len(names) - 1 == {"circuits": scenario.links.query("up")["name"].nunique(), "nodes": 7, "srlgs": 4}[over]
    for table, figure in (("links", "utilization"), ("flows", "delay_s")):
        values, swept = np.array([getattr(result, table)[figure] for result in results]), getattr(sweep, table)
        assert swept[f"worst_{figure}"].tolist() == pytest.approx(np.fmax.reduce(values).tolist(), nan_ok=True)
        blamed = values[[names.index(name) for name in swept["worst_failure"]], swept.index]
        assert blamed.tolist() == pytest.approx(swept[f"worst_{figure}"].tolist(), nan_ok=True)
    cut = [result.flows.query("not reachable")["rate_bps"] for result in results]
    assert sweep.failures["cut_off_bps"].tolist() == pytest.approx([rates.sum() for rates in cut])
    assert sweep.failures["cut_off_flows"].tolist() == [len(rates) for rates in cut]
    assert sweep.failures["targets_missed"].tolist() == [
        (~(r.flows["delay_s"] <= r.scenario.flows["delay_target_s"]) & r.scenario.flows["delay_target_s"].notna()).sum()
        for r in results
    ]
    assert sweep.flows["cut_off_by"].sum() == sum(map(len, cut[1:]))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("make", [varied, tangled])
def test_loads_under_every_failure_on_any_network(make, seed, monkeypatch):
    monkeypatch.setattr("routenet_core.planning.failures.CELLS_PER_BATCH", 1)
    scenario, over = make(seed), ("circuits", "nodes")[seed % 2]
    swept = []
    monkeypatch.setattr(Worst, "add", lambda _, __, utilization: swept.append(utilization))
    peaks = rn.sweep_failures(scenario, over, delays=False).failures["peak_utilization"]
    assert peaks.tolist() == [utilization.max() for utilization in swept]
    for failure, utilization in list(zip(failures_of(scenario, over), swept, strict=True))[::2]:
        expected = loads(scenario.apply(*failure.edits))
        np.testing.assert_allclose(utilization * scenario.links["capacity_bps"], expected, rtol=1e-7)


def test_growth_to_the_limit_and_to_a_target():
    result = rn.growth(one_link(0.25).set_targets(0.0015), yearly_growth=1.0)
    assert result.breaks["kind"].tolist() == ["flow", "link"]
    assert result.breaks["factor"].tolist() == pytest.approx([2, 3.2], rel=1e-3)  # M/D/1 waits half a packet at 50%
    assert result.breaks["month"][0] == pytest.approx(12, rel=0.01)
    assert rn.growth(one_link(0.1)).factor == np.inf


def test_growth_under_failures():
    scenario = network(["AB", "BC", "AC"], [("AB", 2e5), ("AC", 3e5)])
    assert rn.growth(scenario).factor == pytest.approx(0.8 / 0.3)
    first = rn.growth(scenario, failures="circuits").breaks.iloc[0]
    assert (first["factor"], first["failure"] != first["name"]) == (pytest.approx(0.8 / 0.5), True)


def upgrade_case(seed, failures):
    """A ring of five circuits, with targets that today's speeds miss and the fastest meet."""
    rng = np.random.default_rng(seed)
    flows = [(rng.choice(list("ABCDE"), 2, replace=False), rng.uniform(5e4, 2.5e5), FIXED) for _ in range(7)]
    scenario = network(["AB", "BC", "CD", "DE", "EA"], flows, buffers=[200])
    for name, hops in zip(
        scenario.flows["name"], rn.predict(scenario, "formula").flows["transmission_s"] * 1e3, strict=True
    ):
        scenario = scenario.set_targets((5 - hops if failures else hops) * rng.uniform(0.55e-3, 1.6e-3), flow=name)
    return scenario, {2e6: rng.uniform(3, 6), 4e6: rng.uniform(7, 13)}


def cheapest_by_exhaustion(scenario, prices, failures):
    circuits = scenario.links["name"].unique()

    def works(speeds):
        upgraded = rebuilt(scenario, links=scenario.links.assign(capacity_bps=np.repeat(speeds, 2)))
        results = (
            rn.predict(case, "formula") for case in [upgraded, *map(upgraded.fail_link, circuits if failures else ())]
        )
        return all(result.links["utilization"].max() <= 0.8 and target_ratios(result).max() <= 1 for result in results)

    def price(speeds):
        return sum(prices.get(speed, 0) for speed in speeds)

    return price(next(filter(works, sorted(product([1e6, *prices], repeat=len(circuits)), key=price))))


@pytest.mark.parametrize(
    ("seed", "failures"), [(0, None), (1, None), (2, None), (3, None), (4, "circuits"), (5, "circuits")]
)
def test_upgrades_are_within_5_percent_of_exhaustive_search(seed, failures):
    scenario, prices = upgrade_case(seed, failures)
    result = rn.upgrade(scenario, prices, failures=failures, model="formula")
    cheapest = cheapest_by_exhaustion(scenario, prices, failures)
    assert 0 < cheapest * (1 - 1e-9) <= result.price <= 1.05 * cheapest
    checked = rn.sweep_failures(result.scenario, failures, model="formula").failures
    assert checked["targets_missed"].max() == 0 and checked["peak_utilization"].max() <= 0.8 and result.unmet.empty


def test_upgrades_meet_the_targets_even_with_no_time():
    scenario, prices = upgrade_case(4, "circuits")
    result = rn.upgrade(scenario, prices, failures="circuits", model="formula", time_limit=1e-9)
    assert rn.sweep_failures(result.scenario, model="formula").failures["targets_missed"].max() == 0
    assert result.price < 5 * max(prices.values())


def test_what_no_upgrade_mends_is_reported():
    scenario = network(["AB", "BC"], [("AB", 9e6), ("BC", 9e5, {"delay_target_s": 1e-9})]).set_capacity("B-C", 8e6, "C")
    result = rn.upgrade(scenario, {"2M": 1, "5M": 2})
    assert result.unmet.to_numpy().tolist() == [["link", "A-B"], ["flow", "B>C"]]
    assert result.scenario.links["capacity_bps"].tolist() == [5e6, 5e6, 2e6, 8e6]


@pytest.fixture(scope="module")
def crowded():
    """Four equal flows on one of two equally wide routes, so that the best peak is half."""
    return network(["AB", "BD", "AC", "CE", "ED"], [("AD", 2.2e5, FIXED)] * 4)


@pytest.mark.parametrize(("using", "changes"), [("paths", 2), ("metrics", 1)])
def test_the_optimiser_reaches_the_lower_bound(crowded, using, changes):
    result = rn.optimize(crowded, using, time_limit=20)
    assert [result.before, result.after, result.lower_bound] == pytest.approx([0.88, 0.44, 0.44])
    assert len(result.changes) == changes and crowded.apply(*result.edits) == result.scenario


@pytest.mark.parametrize("using", ["paths", "metrics"])
@pytest.mark.parametrize("seed", range(5))
def test_it_keeps_to_the_cap_and_is_never_worse(using, seed):
    scenario = tangled(seed)
    result = rn.optimize(scenario, using, max_changes=seed, time_limit=0.15)
    assert len(result.changes) <= seed
    assert result.lower_bound - 1e-6 <= peak(result.scenario) == result.after <= peak(scenario) == result.before
    assert not rn.compare(scenario, result.scenario, "formula").flows["newly_unreachable"].any()


@pytest.mark.parametrize("using", ["paths", "metrics"])
def test_delay_falls_as_the_simulator_confirms(crowded, using):
    result = rn.optimize(crowded, using, "delay", time_limit=1)
    before, after = (
        rn.predict(case, "simulator", duration_s=3000).flows["delay_s"].mean() for case in (crowded, result.scenario)
    )
    assert before - after == pytest.approx(result.before - result.after, rel=0.1) and after < 0.7 * before


def test_delay_is_never_bought_by_passing_the_limit():
    scenario = network(["AB", "AC", "CB"], [("AB", 7e10), ("AB", 2e10, {"path": ["A", "C", "B"]})], 1e11, delay_s=0.01)
    assert rn.optimize(scenario, goal="delay", time_limit=0.3).edits == ()
    assert peak(rn.optimize(scenario, goal="delay", limit=0.95, time_limit=0.5).scenario) == pytest.approx(0.9)


def test_a_missed_target_is_mended(crowded):
    scenario = crowded.add_flow("B", "D", 1e4, delay_target_s=0.002, **FIXED).add_flow("B", "D", 5e4, **FIXED)
    result = rn.optimize(scenario, goal="targets", time_limit=20)
    assert (result.before, result.after) == (1, 0) and target_ratios(rn.predict(result.scenario)).max() <= 1


def test_suggested_routes_are_what_pinning_gives(crowded):
    routes = rn.suggest_routes(crowded, "A>D", 5).routes
    assert routes["path"].tolist() == [["A-C", "C-E", "E-D"], ["A-B", "B-D"]]
    pinned = rn.compare(crowded, crowded.pin_flow("A>D", routes["path"][0])).flows
    assert routes["delay_s"][0] == pytest.approx(pinned["delay_s_after"][0])
    assert routes["others_delay_change_s"].tolist() == pytest.approx([pinned["delay_s_change"][1], 0], abs=1e-9)
    assert rn.suggest_routes(crowded.fail_node("D"), "A>D").lines() == ["No path leads there"]


def test_very_many_upgrades_are_few_edits_with_the_same_effect():
    base = rn.sample("synthetic-30")
    found = rn.upgrade(base, {1e5: 1, 4e5: 2, 4e6: 3}, limit=0.3)
    one_by_one = base
    for link in found.links.itertuples():
        one_by_one = one_by_one.set_capacity(link.name, link.new_capacity_bps)
    assert len(found.links) > 30 and len(found.edits) <= 3 and found.scenario == one_by_one

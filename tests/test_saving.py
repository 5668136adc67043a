import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from networks import EXAMPLE, awkward, varied

import routenet_core as rn

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["plan.json", "folder", "tables.zip", "net.graphml", "book.xlsx"])
def test_round_trip(tmp_path, name, seed):
    scenario = awkward(seed)
    rn.save(scenario, tmp_path / name)
    again = rn.load(tmp_path / name)
    assert again.burstiness == scenario.burstiness
    for table in ("nodes", "links", "flows"):  # a workbook keeps 16 digits
        pd.testing.assert_frame_equal(
            getattr(again, table), getattr(scenario, table), check_exact=name != "book.xlsx", rtol=1e-14
        )


@pytest.mark.parametrize("seed", range(4))
def test_round_trip_through_networkx(seed):
    assert rn.from_networkx(awkward(seed).to_networkx()) == awkward(seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_keeps_edits_what_ifs_and_predictions(tmp_path, seed):
    base = varied(seed)
    scenario = base.fail_link(base.links["name"][0]).keep_as("cut").scale_traffic(1.2)
    rn.save(scenario, path := tmp_path / "plan.json")
    rn.save(rn.load(path).base, path)
    assert rn.load(path) == base and rn.load(path).what_if("cut").scale_traffic(1.2) == scenario
    rn.save(scenario, path)
    assert rn.load(path).edits == scenario.edits
    pd.testing.assert_frame_equal(rn.predict(rn.load(path)).flows, rn.predict(scenario).flows, check_exact=True)


def test_a_version_1_plan_opens_whole():
    plan = rn.load(FIXTURES / "plan-v1.json")
    assert plan.base == rn.load(EXAMPLE)
    assert plan == plan.base.scale_traffic(1.2).set_burstiness(3)
    assert plan.what_if("Channel cut") == plan.base.fail_link("PAR-LON").pin_flow("web", ["AMS-FRA", "FRA-PAR"])


def test_a_newer_plan_is_refused(tmp_path):
    plan = json.loads((FIXTURES / "plan-v1.json").read_bytes())
    (path := tmp_path / "plan.json").write_text(json.dumps(plan | {"version": 2}))
    with pytest.raises(rn.ScenarioError, match=r"version 2.*Upgrade"):
        rn.load(path)


def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    rn.save(awkward(0), path := tmp_path / "plan.json")

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        rn.save(awkward(1), path)
    assert rn.load(path) == awkward(0)
    assert list(tmp_path.iterdir()) == [path]


def test_a_formula_stays_text_in_results(tmp_path):
    scenario = rn.Scenario({"name": ["=1+1", "B"]}).add_link("=1+1", "B", 1e6).add_flow("=1+1", "B", 1e3)
    result = rn.predict(scenario, "formula")
    rn.save_results(result, tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx")["flows"]["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    rn.save_results(result, tmp_path / "out")
    flows = pd.read_csv(tmp_path / "out/flows.csv")
    assert flows["source"][0] == "'=1+1"
    assert flows["delay_s"][0] == pytest.approx(result.flows["delay_s"][0])


def test_results_and_templates_never_replace_a_network(tmp_path):
    rn.save(scenario := rn.load(EXAMPLE), tmp_path)
    with pytest.raises(rn.ScenarioError, match="not an earlier result"):
        rn.save_results(rn.predict(scenario, "formula"), tmp_path)
    with pytest.raises(rn.ScenarioError, match="exists"):
        rn.save_template(tmp_path)
    assert rn.load(tmp_path) == scenario


def test_a_template_loads_once_filled_in(tmp_path):
    rn.save_template(tmp_path)
    for table, row in (("links", "A,B,1G"), ("flows", "A,B,5M")):
        with (tmp_path / f"{table}.csv").open("a") as file:
            file.write(row)
    assert rn.predict(rn.load(tmp_path), "formula").links["utilization"].tolist() == [0.005, 0]

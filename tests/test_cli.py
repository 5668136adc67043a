import subprocess
import sys

import pandas as pd
import pytest
from networks import EXAMPLE

import routenet_core as rn
from routenet_core import cli


@pytest.fixture
def routenet(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["routenet", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run


def test_predict_writes_what_the_library_returns(routenet, tmp_path):
    for _ in range(2):  # its own results may be replaced
        code, printed = routenet("predict", EXAMPLE, "--out", tmp_path)
    assert code == 0 and "Peak utilisation 76%" in printed
    result = rn.predict(rn.load(EXAMPLE))
    assert pd.read_csv(tmp_path / "flows.csv")["delay_s"].tolist() == pytest.approx(result.flows["delay_s"].tolist())
    assert pd.read_csv(tmp_path / "links.csv")["name"].tolist() == result.links["name"].tolist()


def test_bad_input_is_one_message_without_a_traceback(routenet, tables):
    folder = tables(links="source,target,capacity\n[b]A,B,0\n")
    code, printed = routenet("predict", folder)
    assert code == 1 and printed.startswith("Error: links.csv, row 2, column capacity") and printed.count("\n") == 1
    assert routenet("predict", folder / "nothing")[1].startswith("Error: Cannot read")


def test_check_reports_and_converts(routenet, tables, tmp_path):
    folder = tables(links="source,target,capacity,delay\nA,B,100,3\n")
    options = ["--unit", "Mbit/s", "--unit", "delay=ms", "--traffic", "uniform", "--save", book := tmp_path / "n.xlsx"]
    code, printed = routenet("check", folder, *options)
    assert code == 0 and "Invented traffic: 2 uniform flows" in printed
    assert rn.load(book).flows["rate_bps"].tolist() == pytest.approx([7e7, 7e7])
    assert "is an input" in routenet("predict", book, "--out", book)[1]


def test_generate_train_and_evaluate(routenet, tmp_path):
    data = tmp_path / "data"
    assert "holds 2" in routenet("generate", "paper", "--out", data, "--count", 2, "--effort", 0.05, "--jobs", 1)[1]
    assert routenet("train", "paper", data, "--out", tmp_path, "--steps", 1)[0] == 0
    code, printed = routenet("evaluate", data, "--model", "paper", "--checkpoints", tmp_path)
    assert code == 0 and "delay MAPE" in printed


def test_help_loads_no_heavy_library():
    script = "import sys, routenet_core.cli; print({'torch', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_compare_gates_a_change(routenet, tmp_path):
    rn.save(
        rn.load(EXAMPLE).fail_link("PAR-LON").keep_as("cut").base.scale_traffic(1.01), plan := tmp_path / "plan.json"
    )
    assert routenet("compare", plan, "--fail-on-violation")[0] == 0
    code, printed = routenet("compare", plan, "--what-if", "cut", "--target", "0:delay=5ms", "--fail-on-violation")
    assert code == 3 and "Newly missing a target: 1 flow" in printed
    assert routenet("compare", EXAMPLE, plan, "--target", "delay=5")[0] == 1


@pytest.mark.parametrize(
    ("command", "table", "said"),
    [
        (["sweep", "--outage", "MAD-LON"], "failures", "Most traffic cut off: 2.68 Gbit/s, when PAR-MAD fails"),
        (["growth", "--yearly", 0.3], "breaks", "At 1.05 times the traffic (month 2.3): link PAR-MAD"),
        (
            ["upgrade", "--price", "10G=4", "--price", "100G=9", "--limit", 0.75],
            "upgrades",
            "PAR-MAD: 2.5 Gbit/s to 10",
        ),
        (["optimize", "--time-limit", 0.3], "changes", "Peak utilisation from 76%"),
        (["routes", "video"], "routes", "PAR-LON"),
    ],
)
def test_planning_commands(routenet, tmp_path, command, table, said):
    for _ in range(2):
        code, printed = routenet(command[0], EXAMPLE, *command[1:], "--out", tmp_path)
        assert code == 0 and said in printed
    assert len(pd.read_csv(tmp_path / f"{table}.csv").columns)


def test_batch_and_report_cover_every_what_if(routenet, tmp_path):
    cut = rn.load(EXAMPLE).fail_link("PAR-LON").keep_as("../cut")
    rn.save(cut, plan := tmp_path / "plan.json")
    code, printed = routenet("batch", plan, "abilene", "--out", tmp_path / "out")
    folders = sorted((tmp_path / "out").iterdir())
    assert code == 0 and "2 europe - ../cut" in printed and [folder.name[0] for folder in folders] == ["1", "2", "3"]
    delays_s = pd.read_csv(folders[1] / "flows.csv")["delay_s"]
    assert delays_s.tolist() == pytest.approx(rn.predict(cut).flows["delay_s"].tolist())
    assert routenet("report", plan, "--out", tmp_path / "report.html")[0] == 0
    assert "<h2>../cut</h2>" in (tmp_path / "report.html").read_text("utf-8")

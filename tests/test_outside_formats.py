"""Real files, against counts and loads that other tools gave."""

import io
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
from networks import loads

import routenet_core as rn
from routenet_core.formats.omnet import Archive, find_archives


def test_every_file_loads_with_its_counts(data):
    for expected in pd.read_csv(data / "formats/expected.csv").fillna({"self_loops": 0, "demands": 0}).itertuples():
        scenario = rn.load(data / "formats" / expected.file)
        links, report, file = scenario.links, "\n".join(scenario.notes), expected.file
        listed_twice = "listed in both directions" in report
        rows = len(links) if expected.edge_kind == "directed" or listed_twice else links["name"].nunique()
        assert (len(scenario.nodes), rows, len(scenario.flows)) == (
            expected.nodes,
            expected.edges - expected.self_loops,
            expected.demands,
        ), file
        assert (f"Left out: {expected.self_loops:.0f} links from a node to itself" in report) == (
            expected.self_loops > 0
        ), file
        if expected.demands:
            unit_bps = 1e3 if file.startswith("repetita") else 1e6
            assert scenario.flows["rate_bps"].sum() == pytest.approx(expected.total_demand * unit_bps), file
        if expected.edges_without_speed > 0:
            count = (expected.edges_without_speed - expected.self_loops) / (1 + listed_twice)
            assert f"for {count:.0f} links that had none" in report, file
        if file.startswith("zoo"):
            assert scenario.nodes["latitude"].isna().sum() == expected.nodes_without_coords, file
            assert ("Renamed" in report) == (expected.duplicate_labels > 0), file
        if file.startswith("pyntm"):
            assert ("RSVP LSP" in report) != expected.note.startswith("0 LSPs"), file


@pytest.mark.parametrize(
    "name", ["igp_routing_topology", "parallel_link_model_test_topology_igp_only", "sample_network_model_file"]
)
def test_loads_equal_pyntms_intact_and_under_each_failure(data, name):
    scenario = rn.load(data / f"formats/pyntm/{name}.csv")
    intact, failures = (
        pd.read_csv(data / f"formats/pyntm/{name}.{kind}.csv") for kind in ("oracle", "oracle_failures")
    )
    text = (data / f"formats/pyntm/{name}.csv").read_text().splitlines()[2 : 2 + len(scenario.links)]
    row_of = {f"{node}:{interface}": row for row, (node, _, interface, *_) in enumerate(map(str.split, text))}
    for failed, oracle in [(None, intact), *failures.groupby("failed_interface")]:
        changed = scenario.fail_link(scenario.links["name"][row_of[failed]]) if failed else scenario
        rows = [
            row_of[f"{node}:{interface}"] for node, interface in zip(oracle["node"], oracle["interface"], strict=True)
        ]
        traffic = pd.to_numeric(oracle["traffic"], errors="coerce")
        assert len(rows) == len(scenario.links)
        assert changed.links["up"][rows].tolist() == traffic.notna().tolist()
        assert loads(changed).to_numpy()[rows] / 1e6 == pytest.approx(traffic.fillna(0).to_numpy(), abs=1e-6), failed
        assert (~rn.predict(changed, "formula").flows["reachable"]).sum() == oracle["unrouted_demands"].iloc[0]


def test_peak_utilisation_equals_repetitas(data):
    for name, expected, _ in pd.read_csv(data / "formats/repetita/mlu.csv").itertuples(index=False):
        scenario = rn.load(data / f"formats/repetita/{name}.graph")
        assert (loads(scenario).to_numpy() / scenario.links["capacity_bps"]).max() == pytest.approx(expected, abs=1e-6)


def test_a_separate_demand_matrix(data):
    matrix = data / "formats/sndlib_demands/demandMatrix-abilene-zhang-5min-20040301-0000.xml"
    scenario = rn.load(data / "formats/sndlib_native/abilene.txt", flows=matrix)
    assert scenario.flows["rate_bps"].sum() == pytest.approx(2541.720094e6)
    assert rn.predict(scenario).flows["reachable"].all()
    with pytest.raises(rn.ScenarioError, match=r"demandMatrix.*row 1, column source: unknown node"):
        rn.load(data / "formats/sndlib_native/polska.txt", flows=matrix)


@pytest.mark.parametrize("folder", ["2021/setting-1/50", "2022/50"])
def test_an_archive_without_labels_is_the_same_scenario(data, tmp_path, folder):
    path = find_archives(data / "omnet" / folder)[0]
    for beside in ("graphs", "routings"):
        shutil.copytree(path.parent / beside, tmp_path / beside, copy_function=shutil.copyfile)
        (tmp_path / beside).chmod(0o755)
    with tarfile.open(path) as full, tarfile.open(tmp_path / "bare.tar.gz", "w:gz") as bare:
        for member in full:
            if member.isfile() and not member.name.endswith(("simulationResults.txt", "linkUsage.txt")):
                bare.addfile(member, io.BytesIO(full.extractfile(member).read()))
    scenario = rn.load(tmp_path / "bare.tar.gz")
    assert scenario == rn.load(path, sample=0)
    with pytest.raises(rn.ScenarioError, match="has no sample 99"):
        rn.load(path, sample=99)

    queues = Archive(path).queue_labels(0).groupby(["source", "target"])["carried"].sum()
    links = rn.predict(scenario, "formula").links.join(queues, ["source", "target"])
    assert np.median((links["utilization"] * (1 - links["bit_loss"]) - links["carried"]).abs()) < 0.02

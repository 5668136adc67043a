"""Generating, training and scoring, at toy size."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from networks import varied, write_archive

import routenet_core as rn
from routenet_core.models.cards import SHIPPED
from routenet_core.models.checkpoints import load_network
from routenet_core.models.formula import solve
from routenet_core.models.queuenet.ensemble import corrected_sums, load_ensemble
from routenet_core.models.queuenet.network import QueueNet
from routenet_core.routing import route
from routenet_core.training import queuenet
from routenet_core.training.evaluate import by_group, evaluate
from routenet_core.training.examples import Pool, read_example
from routenet_core.training.generate import Dataset, Manifest, generate
from routenet_core.training.members import Job, train_ensemble
from routenet_core.training.recipes import RECIPES

TOY = Manifest("queuenet", 5, 0.05)
CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module")
def toy_data(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("data"), TOY, 20, jobs=1).folder


def train(model, data, out, members=None, steps=12, device="cpu", progress=lambda _: None):
    job = Job([data], out / model, steps, 0, device, False, "a command")
    return list(train_ensemble(model, job, members, lambda label: nullcontext(progress if "Train" in label else float)))


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipes_stay_within_50_nodes(recipe):
    sizes = [len(RECIPES[recipe](np.random.default_rng(seed)).scenario.nodes) for seed in range(15)]
    assert max(sizes) <= 50 and len(set(sizes)) > 3


def test_generation_is_seeded_and_resumes(toy_data, tmp_path):
    generate(tmp_path, TOY, 1, jobs=1)
    written_at = (tmp_path / "000000.npz").stat().st_mtime_ns
    dataset = generate(tmp_path, TOY, 3, jobs=1)
    assert (tmp_path / "000000.npz").stat().st_mtime_ns == written_at
    assert np.array_equal(dataset.read(2)[1].turns, Dataset.open(toy_data).read(2)[1].turns)
    with pytest.raises(rn.CheckpointError, match="was started with"):
        generate(tmp_path, Manifest("queuenet", 6, 0.05), 3)
    shutil.copy(tmp_path / "000000.npz", tmp_path / "000001.npz")
    with pytest.raises(rn.CheckpointError, match="another version"):
        dataset.read(1)


def test_interrupted_training_resumes_to_the_same_weights(toy_data, tmp_path, monkeypatch):
    monkeypatch.setattr("routenet_core.training.loop.SAVE_EVERY_S", 0)

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("queuenet", toy_data, tmp_path / "broken", ["member1"], progress=interrupt)
    with pytest.raises(rn.CheckpointError, match="belongs to a run"):
        train("queuenet", toy_data, tmp_path / "broken", ["member1"], steps=13)
    shares = []
    train("queuenet", toy_data, tmp_path / "broken", ["member1"], progress=shares.append)
    train("queuenet", toy_data, tmp_path / "whole", ["member1"])
    assert shares[0] > 0.5
    torch.testing.assert_close(
        *(safetensors.torch.load_file(tmp_path / run / "queuenet/member1.safetensors") for run in ("broken", "whole"))
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_trained_ensemble_beats_the_formula_on_its_data(toy_data, tmp_path, device):
    train("queuenet", toy_data, tmp_path, steps=40, device=device)
    card = json.loads((tmp_path / "queuenet/member2.json").read_bytes())
    assert (card["command"], card["data"][0]["seed"], card["training"]["steps"]) == ("a command", 5, 40)
    learned, formula = (evaluate(toy_data, model, checkpoints=tmp_path) for model in ("queuenet", "formula"))
    assert learned["delay_mape"].median() < formula["delay_mape"].median()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_papers_model_trains_from_archives(tmp_path, device):
    """An archive of two links, written here: the outside data is never trained on."""
    nodes = "node [ id 0 queueSizes 32 ] node [ id 1 queueSizes 32 ]"
    edges = "".join(f"edge [ source {a} target {1 - a} port 0 bandwidth 10000 ] " for a in (0, 1))
    files = {
        "graphs/g.txt": f"graph [ directed 1 {nodes} {edges}]",
        "routings/r.txt": "0;1\n",
        "input_files.txt": "0;g.txt;r.txt",
        "traffic.txt": "1|-1,0;0,2000,2,10,2,1000,300,1700,0;-1,0;-1,0;",
        "simulationResults.txt": "1|0;2,2,0,0.2,0,0,0,0,0,0.3,0.01;0;0;",
        "linkUsage.txt": "-1;0.2,0,1000,0.2,0,2,9,1000;0,0,0,0,0,1,0,0;-1;",
    }
    write_archive(tmp_path, {name: text.encode() for name, text in files.items()})
    train("paper", tmp_path, tmp_path, steps=60, device=device)
    assert evaluate(tmp_path, "paper", checkpoints=tmp_path)["delay_mape"][0] < 5  # an untrained one is 36% off


def test_evaluation_resumes(toy_data, tmp_path):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(toy_data, "formula", out=(out := tmp_path / "scores.csv"), progress=interrupt)
    shares = []
    resumed = evaluate(toy_data, "formula", out=out, progress=shares.append)
    assert shares[0] > 0.5
    assert resumed["delay_mape"].tolist() == pytest.approx(
        evaluate(toy_data, "formula")["delay_mape"].tolist(), nan_ok=True
    )
    with pytest.raises(rn.RouteNetError, match="not from this evaluation"):
        evaluate(toy_data, "queuenet", out=out)


def test_no_queuenet_tensor_is_left_on_the_processor(toy_data):
    """The meta device stands in for a GPU: mixing it with CPU tensors fails in the same way."""
    batch = Pool([read_example((Dataset.open(toy_data), 0))], torch.device("meta")).batch(np.array([0, 0]))
    ensemble = load_ensemble(SHIPPED / "queuenet", torch.device("meta"))
    assert all(value.is_meta for value in queuenet.objectives(ensemble.members[0], batch).values())


def test_a_batch_scores_as_its_networks_do_alone(toy_data):
    pool = Pool([read_example((Dataset.open(toy_data), number)) for number in range(6)], CPU)
    member, chosen = load_ensemble(SHIPPED / "queuenet", CPU).members[0], np.array([4, 1, 1, 5, 0])
    alone = [queuenet.objectives(member, pool.batch(part)) for part in np.split(chosen, len(chosen))]
    for name, value in queuenet.objectives(member, pool.batch(chosen)).items():
        assert value.item() == pytest.approx(sum(scores[name].item() for scores in alone), rel=1e-3)


def test_processes_read_the_same_examples(toy_data, monkeypatch):
    here = queuenet.read_examples([toy_data], float)
    monkeypatch.setattr(queuenet, "FEWEST_FOR_PROCESSES", 1)
    monkeypatch.setattr(queuenet, "cpu_count", lambda: 2)
    elsewhere = queuenet.read_examples([toy_data], float)
    assert (len(here.training), len(here.validation)) == (18, 2)
    np.testing.assert_equal(elsewhere.training + elsewhere.validation, here.training + here.validation)


def test_weights_that_release_0_2_saved_predict_as_they_did():
    """The figures are those that it gave for this small, random member."""
    member = load_network(Path(__file__).parent / "fixtures/weights-v1/member.safetensors", QueueNet, CPU)
    sums = corrected_sums(solve(route(rn.sample("surfnet").scale_traffic(1.5))), [member])[1]
    means = [sums[name].mean() for name in ("queueing_s", "variance", "error", "loss", "hazard_per_size")]
    assert means == pytest.approx([6.38192e-3, 1.52256e-6, 1.47264e-4, 2.32405e-2, -1.29978e-6], rel=1e-4)


@needs_cuda
@pytest.mark.parametrize("model", ["queuenet", "paper"])
def test_cuda_agrees_with_the_processor(model):
    on_cpu, on_gpu = (rn.predict(rn.sample("synthetic-100"), model, device=device).flows for device in ("cpu", "cuda"))
    assert on_gpu["delay_s"].to_numpy() == pytest.approx(on_cpu["delay_s"].to_numpy(), rel=1e-3)


def test_a_missing_device_or_checkpoint_is_an_error(tmp_path):
    with pytest.raises(rn.RouteNetError, match="device 'cuda:77' is not available"):
        rn.predict(varied(0), device="cuda:77")
    shutil.copytree(SHIPPED / "queuenet", tmp_path / "queuenet")
    (tmp_path / "queuenet/member2.safetensors").write_bytes(b"damaged")
    for model in ("queuenet", "paper"):
        with pytest.raises(rn.CheckpointError, match="missing or damaged"):
            rn.predict(varied(0), model, checkpoints=tmp_path)


def test_shipped_weights_are_small_and_have_cards():
    weights = list(SHIPPED.rglob("*.safetensors"))
    assert len(weights) == 6 and sum(path.stat().st_size for path in weights) < 15e6
    for path in weights:
        card = json.loads(path.with_suffix(".json").read_bytes())
        assert card["command"].startswith("routenet train") and card["scores"] and card["data"][0]["recipe"]


def test_the_shipped_ensemble_meets_its_targets_on_omnet(data):
    scores = by_group(evaluate(data / "omnet/2021", "queuenet"))
    assert scores["delay_mape"]["all"] <= 0.8 and scores["delay_mape"].max() <= 1.3
    assert scores["variance_mape"]["all"] <= 4 and scores["p90_mape"]["all"] <= 3
    scores = by_group(evaluate(data / "omnet/2022", "queuenet"))
    assert scores["delay_mape"]["all"] <= 1.8 and scores["delay_mape"].max() <= 2.5
    assert scores["variance_mape"]["all"] <= 7 and scores["p90_mape"]["all"] <= 3 and scores["loss_mae"]["all"] <= 0.01


def test_large_networks_get_the_figures_of_plain_linear_layers(monkeypatch):
    scenario, columns = rn.sample("synthetic-100"), ["delay_s", "p99_s", "jitter_s"]
    fast = rn.predict(scenario).flows[columns]
    monkeypatch.setattr("routenet_core.models.queuenet.linear.FEWEST_ROWS", np.inf)
    np.testing.assert_allclose(fast, rn.predict(scenario).flows[columns], rtol=1e-4)

"""Killing the process loses no finished work."""

import subprocess
import sys
import time

import pytest

import routenet_core as rn
from routenet_core.training.generate import Dataset

SAVING = """
import itertools, sys, routenet_core as rn
for factor in itertools.count(1):
    rn.save(rn.sample("synthetic-100").scale_traffic(factor), sys.argv[1])
"""
COMMAND = "from routenet_core.training import loop; loop.SAVE_EVERY_S = 0; from routenet_core.cli import main; main()"


def kill_when(ready, code, *arguments):
    with subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)]) as process:
        while not ready():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()


def finish(*arguments):
    subprocess.run([sys.executable, "-c", COMMAND, *map(str, arguments)], check=True)


def test_a_save_that_is_killed_leaves_a_whole_plan(tmp_path):
    plan = tmp_path / "plan.json"
    kill_when(lambda: plan.exists() and any(tmp_path.glob(".*.partial")), SAVING, plan)
    assert rn.load(plan).base == rn.sample("synthetic-100")


@pytest.fixture(scope="module")
def resumed_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    command = ["generate", "queuenet", "--out", folder, "--count", 12, "--effort", 0.05, "--jobs", 1]
    kill_when((folder / "000002.npz").exists, COMMAND, *command)
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("*.npz")}
    finish(*command)
    return folder, finished


def test_generation_resumes_and_keeps_what_was_finished(resumed_data):
    folder, finished = resumed_data
    assert 3 <= len(finished) < 12 and finished == {path: path.stat().st_mtime_ns for path in finished}
    dataset = Dataset.open(folder)
    assert all(dataset.read(number)[1].events for number in range(12))


def test_training_resumes_to_the_same_weights(resumed_data, tmp_path):
    command = ["train", "queuenet", resumed_data[0], "--member", "member1", "--steps", 20, "--device", "cpu", "--out"]
    killed, whole = (tmp_path / name / "queuenet" / "member1.safetensors" for name in ("killed", "whole"))
    kill_when(killed.with_suffix(".resume").exists, COMMAND, *command, tmp_path / "killed")
    assert not killed.exists()
    for name in ("killed", "whole"):
        finish(*command, tmp_path / name)
    assert killed.read_bytes() == whole.read_bytes()

"""The same results on one core, on all, and on a Dask cluster on loopback that loses a worker midway."""

import os
import signal
import threading

import numpy as np
import pytest
import torch
from dashboard import free_port
from distributed import Client, LocalCluster
from networks import EXAMPLE
from pandas.testing import assert_frame_equal

import routenet_core as rn
from routenet_core import parallel
from routenet_core.arrays import no_progress
from routenet_core.parallel import in_parallel
from routenet_core.training.generate import Manifest, generate


@pytest.fixture(scope="module")
def scheduler():
    quiet = {"dashboard_address": None, "silence_logs": 50, "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def killing_a_worker(scheduler):
    """A progress callback that kills one at its first report."""
    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2)
        victims = [next(iter(client.run(os.getpid).values()))]
    yield lambda _: victims and os.kill(victims.pop(), signal.SIGKILL)
    assert not victims


def test_a_sweep_survives_a_killed_worker(scheduler, killing_a_worker):
    scenario = rn.sample("geant")
    remote = rn.sweep_failures(scenario, scheduler=scheduler, progress=killing_a_worker)
    for name, table in rn.sweep_failures(scenario).tables().items():
        assert_frame_equal(remote.tables()[name], table, rtol=1e-5)


def test_generation_survives_a_killed_worker(scheduler, killing_a_worker, tmp_path):
    manifest = Manifest("queuenet", 5, 0.02)
    remote = generate(tmp_path / "remote", manifest, 12, progress=killing_a_worker, scheduler=scheduler)
    local = generate(tmp_path / "local", manifest, 12, jobs=2)
    for number in range(12):
        assert np.array_equal(remote.read(number)[1].turns, local.read(number)[1].turns)


def test_a_batch_is_in_order_and_its_simulations_are_independent(scheduler):
    base = rn.sample("synthetic-10")
    scenarios = [base, base.scale_traffic(0.5), base]
    for place in (None, scheduler):
        results = list(rn.predict_many(scenarios, "simulator", scheduler=place, seed=4, duration_s=50))
        for seed, (scenario, result) in enumerate(zip(scenarios, results, strict=True), 4):
            assert_frame_equal(result.flows, rn.predict(scenario, "simulator", seed=seed, duration_s=50).flows)
        assert not results[0].flows.equals(results[2].flows)


def test_errors_reach_the_caller_in_words(scheduler, monkeypatch):
    with pytest.raises(rn.ScenarioError, match="default model"):
        list(rn.predict_many([rn.load(EXAMPLE)], "paper", scheduler=scheduler))
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.3)
    with pytest.raises(rn.RouteNetError, match="No Dask scheduler answers"):
        rn.sweep_failures(rn.load(EXAMPLE), scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_jobs_run_at_once_and_only_a_few_ahead(monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    together, started = threading.Barrier(2, timeout=30), []
    outcomes = in_parallel(lambda item: (started.append(item), item < 2 and together.wait()), range(1000), no_progress)
    next(outcomes)
    outcomes.close()
    assert 2 <= len(started) <= 2 * parallel.AHEAD_PER_WORKER


def test_overlapping_jobs_give_torch_its_threads_back():
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    first, second = (in_parallel(abs, [1, 2], no_progress) for _ in range(2))
    next(first), next(second), list(first)
    during = torch.get_num_threads()
    list(second)
    after = torch.get_num_threads()
    torch.set_num_threads(usual)
    assert (during, after) == (1, 3)

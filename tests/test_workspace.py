import threading
from pathlib import Path

import pytest
from networks import EXAMPLE, awkward

import routenet_core as rn
from routenet_core.ui.background import UNEXPECTED, Job
from routenet_core.ui.drafts import Shelf, new_id
from routenet_core.ui.fields import with_typed
from routenet_core.ui.workspace import Workspace


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTENET_DRAFTS", str(tmp_path))
    work = Workspace(Shelf(new_id()))
    work.open(rn.load(EXAMPLE))
    return work


def test_undo_brings_back_what_a_reset_or_another_network_replaced(work):
    work.attempt(lambda current: current.fail_link("PAR-LON"))
    edited = work.current
    work.reset()
    work.undo()
    assert work.current is edited

    work.open(plan := rn.sample("abilene").scale_traffic(2))
    assert work.predict(plan).scenario is plan
    work.undo()
    assert work.current == plan.base
    work.undo()
    assert work.current is edited and work.known_result(plan) is None
    work.redo()
    work.redo()
    assert work.current is plan and not work.can_redo


def test_the_traffic_slider_is_one_edit_and_a_bad_edit_changes_nothing(work):
    for factor in (1.5, 2):
        work.set_traffic_factor(factor)
    work.attempt(lambda current: current.fail_link("nowhere"))
    assert "no link named" in work.problem
    assert work.current == work.base.scale_traffic(2) and len(work.current.edits) == 1


def test_a_recommendation_replaces_no_what_if(work):
    for link in ("PAR-LON", "LON-AMS"):
        work.try_as_what_if("Fix", lambda current, link=link: current.base.fail_link(link))
    assert list(work.current.what_ifs) == ["Fix", "Fix (2)"]


@pytest.mark.parametrize("seed", range(3))
def test_work_comes_back_whole_to_its_own_browser_only(work, seed):
    edited = awkward(seed)
    work.open(rn.Scenario(edited.nodes, edited.links, edited.flows, burstiness=edited.burstiness))
    work.attempt(lambda current: current.scale_traffic(2).keep_as("Double").base.scale_traffic(3))
    work.set_model("formula")
    again = Workspace(Shelf(work.shelf.browser))
    assert again.current == work.current and again.base == edited and again.model == "formula"
    assert again.current.what_ifs == work.current.what_ifs
    assert Workspace(Shelf(new_id()), work.network.draft.id).current == rn.sample("surfnet")


def test_two_tabs_on_one_draft_both_keep_their_work(work):
    other = Workspace(work.shelf, work.network.draft.id)
    work.attempt(lambda current: current.fail_link("PAR-LON"))
    other.attempt(lambda current: current.fail_link("LON-AMS"))
    for tab in (work, other):
        assert Workspace(work.shelf, tab.network.draft.id).current == tab.current
    work.shelf.delete(work.network.draft.id)
    assert Workspace(work.shelf).current == other.current


def test_a_damaged_draft_is_reported_and_kept(work, tmp_path):
    (path := next(tmp_path.glob("*/*.json"))).write_text("{")
    again = Workspace(work.shelf)
    again.attempt(lambda current: current.scale_traffic(2))
    assert "The work saved on this server" in again.problem and path.read_text() == "{"


@pytest.mark.parametrize(("typed", "rate_bps"), [("+20%", 3.6e9), ("x2", 6e9), ("-50%", 1.5e9), ("40 Mbit/s", 4e7)])
def test_typed_values(work, typed, rate_bps):
    rates = with_typed(work.current, "flows", {"name": "web"}, "rate_bps", typed).flows["rate_bps"]
    assert rates[2] == pytest.approx(rate_bps) and rates.drop(2).equals(work.current.flows["rate_bps"].drop(2))


def test_a_job_stops_at_its_next_report_and_hides_tracebacks():
    go_on, reached = threading.Event(), []
    job = Job(lambda progress: (go_on.wait(), progress(0.5), reached.append(1)), None)
    job.cancel()
    go_on.set()
    job.wait(30)
    assert not reached and job.outcome is None and not job.problem
    (broken := Job(lambda _: 1 / 0, None)).wait(30)
    assert broken.problem == UNEXPECTED


def test_a_draft_of_the_first_format_opens_whole(monkeypatch):
    fixtures = Path(__file__).parent / "fixtures"
    monkeypatch.setenv("ROUTENET_DRAFTS", str(fixtures))
    work = Workspace(Shelf("draft-1"))
    expected = rn.load(EXAMPLE).fail_link("PAR-LON").keep_as("Cut").scale_rows("flows", {}, "rate_bps", 1.5)
    assert work.current == expected and work.model == "formula" and work.current.what_ifs == expected.what_ifs

from networks import EXAMPLE

import routenet_core as rn
from routenet_core.ui.workspace import Workspace


def test_undo_brings_back_what_a_reset_or_another_network_replaced():
    work = Workspace(rn.load(EXAMPLE))
    work.attempt(lambda current: current.fail_link("PAR-LON"))
    edited = work.current
    work.reset()
    work.undo()
    assert work.current is edited

    work.open(plan := rn.sample("abilene").scale_traffic(2))
    assert work.predict(plan, float).scenario is plan
    work.undo()
    assert work.current == plan.base
    work.undo()
    assert work.current is edited and work.known_result(plan) is None


def test_the_traffic_slider_is_one_edit_and_a_bad_edit_changes_nothing():
    work = Workspace(base := rn.load(EXAMPLE))
    for factor in (1.5, 2):
        work.set_traffic_factor(factor)
    work.attempt(lambda current: current.fail_link("nowhere"))
    assert "no link named" in work.problem
    assert work.current == base.scale_traffic(2) and len(work.current.edits) == 1

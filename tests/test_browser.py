"""Whole journeys through the dashboard in Chromium, against a server on this machine."""

import http.client
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from dashboard import SCREEN, Dashboard, browser, chromium, free_port, serve
from networks import EXAMPLE
from playwright.sync_api import expect

import routenet_core as rn

pytestmark = pytest.mark.skipif(not chromium(), reason="Chromium is not on PATH; set CHROMIUM")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chrome():
    with browser() as chrome:
        yield chrome


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("drafts")) as (url, _):
        yield url


@contextmanager
def visit(chrome, url):
    with chrome.new_context(viewport=SCREEN) as context:
        dashboard = Dashboard(context.new_page(), url)
        yield dashboard
        expect(dashboard.page.get_by_test_id("stException")).to_have_count(0)
        assert dashboard.errors == []
        assert [request for request in dashboard.requests if not request.startswith((url, "blob:", "data:"))] == []


@pytest.fixture
def app(chrome, url):
    with visit(chrome, url) as dashboard:
        yield dashboard


@pytest.fixture
def europe(app):
    app.upload(*EXAMPLE.iterdir())
    expect(app.text("Read 6 nodes, 16 directed links and 8 flows.")).to_be_visible()
    app.open_upload()
    expect(app.figure("Peak utilisation")).to_have_text("76%")
    return app


def test_upload_fail_a_link_see_the_difference_and_undo(europe):
    app = europe
    delay, colours = app.figure("Mean delay").inner_text(), app.map_lines()
    app.zoom_in()
    zoom = app.zoom()
    app.click_on_map("link", "PAR → FRA")
    app.press("Fail link")
    expect(app.text(f"was {delay}")).to_be_visible()
    expect(app.figure("Mean delay")).not_to_have_text(delay)
    expect(app.map.get_by_text("Failed")).to_be_visible()
    expect(app.text("Link FRA-PAR: down")).to_be_visible()
    assert app.map_lines() != colours and app.zoom() == zoom
    app.press("Overview")
    app.press("Difference")
    expect(app.map.get_by_text("Worse")).to_be_visible()
    expect(app.page.get_by_role("tab", name="Slower flows")).to_be_visible()
    app.press("Undo")
    expect(app.figure("Mean delay")).to_have_text(delay)
    app.press("Redo")
    expect(app.edits).to_have_text(["1. Fail link FRA-PAR"])


def test_draw_a_network_from_nothing(app):
    app.go_to("Edit")
    app.press("Start an empty network")
    expect(app.text("Choose the Node tool")).to_be_visible()
    app.press("Node")
    for place in ((0.2, 0.7), (0.5, 0.2), (0.8, 0.7)):
        app.click_at(app.spot(*place))
    app.press("Link")
    app.drag(app.point("node", "N1"), app.point("node", "N2"))
    app.click_on_map("node", "N2")
    app.click_on_map("node", "N3")
    app.press("Flow")
    app.drag(app.point("node", "N1"), app.point("node", "N3"))
    expect(app.figure("Peak utilisation")).to_have_text("10%")
    expect(app.figure("Mean delay")).to_have_text(re.compile(r"\d+ (ns|µs)"))

    app.press("Move")
    app.drag(app.point("node", "N2"), target := app.spot(0.5, 0.5))
    assert app.point("node", "N2") == pytest.approx(target, abs=3)
    app.press("Delete")
    app.click_on_map("link", "N2 → N3")
    expect(app.figure("Unreachable flows")).to_have_text("1")
    expect(app.edits).to_have_count(8)


def test_reroute_a_flow_by_its_hops_and_by_a_suggestion(europe):
    app = europe
    app.enter("Find", "office-return")
    app.pick_first_row()
    expect(app.page.locator(".rn-title", has_text="office-return")).to_be_visible()
    app.tab("Reroute")
    for hop in ("LON", "PAR"):
        app.click_on_map("node", hop)
    expect(app.edits).to_have_text(["1. Pin office-return to MAD-LON, PAR-LON"])
    app.press("Suggest paths")
    app.choose("Path", "1 hop: PAR")
    app.press("Pin to this path")
    expect(app.edits.last).to_have_text("2. Pin office-return to PAR-MAD")


def test_sweep_failures_and_open_the_worst(europe):
    app, failures = europe, rn.sweep_failures(rn.load(EXAMPLE), delays=False).failures
    worst = failures.loc[failures["peak_utilization"].idxmax()]
    app.go_to("Failures")
    app.press("Sweep failures")
    expect(app.text("Swept 8 failures")).to_be_visible()
    app.press("Open the worst")
    expect(app.edits).to_have_text([f"1. Fail link {worst['name']}"])
    expect(app.figure("Peak utilisation")).to_have_text(f"{worst['peak_utilization']:.0%}")
    app.go_to("Failures")
    expect(app.text("have changed since the last run")).to_be_visible()
    expect(app.text("Swept 8 failures")).to_be_hidden()


def test_optimise_apply_compare_and_report(app, tmp_path):
    app.choose("Network", "abilene")
    app.go_to("Plan")
    app.tab("Optimise routing")
    app.enter("Seconds", "2")
    app.press("Optimise")
    app.press("Apply as a what-if")
    expect(app.text("was 85%")).to_be_visible()
    assert float(app.figure("Peak utilisation").inner_text()[:-1]) < 85
    app.go_to("Compare")
    report = app.page.context.new_page()
    report.on("request", lambda request: request.url.startswith("file:") or app.requests.append(request.url))
    report.on("pageerror", lambda error: app.errors.append(str(error)))
    report.goto(app.download("Report", tmp_path).as_uri())
    expect(report.get_by_role("heading", name="Optimised paths")).to_be_visible()
    expect(report.locator(".js-plotly-plot")).to_have_count(4)


def test_a_long_job_leaves_the_page_usable_and_can_be_cancelled(app):
    app.go_to("Accuracy")
    app.enter("Seconds of simulation", "3000")
    app.press("Simulate and compare")
    app.tab("Assumptions")
    expect(app.text("there is no TCP back-off")).to_be_visible()
    app.tab("This network")
    expect(app.page.get_by_role("progressbar")).to_be_visible()
    app.press("Cancel")
    expect(app.text("Cancelled.")).to_be_visible()
    app.choose("Network", "synthetic-50")
    app.enter("Seconds of simulation", "2")
    app.press("Simulate and compare")
    expect(app.figure("Mean error")).to_have_text(re.compile(r"\d%"))


def test_bulk_edit_export_and_load_again(europe, tmp_path):
    app = europe
    app.go_to("Edit")
    app.tab("Flows")
    app.enter("Name contains", "office")
    app.enter("To", "x2")
    app.press("Change 2 rows")
    app.tab("Download")
    plan, workbook = app.download("Plan", tmp_path), app.download("Workbook", tmp_path)
    doubled = rn.load(EXAMPLE).set_rate("office", 3.8e9).set_rate("office-return", 1.4e9)
    assert rn.load(plan) == doubled and rn.load(workbook).flows.equals(doubled.flows)
    app.press("Reset")
    app.upload(plan)
    app.open_upload()
    expect(app.figure("Peak utilisation")).to_have_text("152%")
    expect(app.edits).to_have_count(1)
    app.go_to("Tables")
    expect(app.text("16 of 16 rows")).to_be_visible()


def test_work_survives_a_reload_and_a_restart_and_other_browsers_never_see_it(chrome, tmp_path):
    port, page = free_port(), chrome.new_page(viewport=SCREEN)
    with serve(tmp_path, port) as (url, _):
        app = Dashboard(page, url)
        app.page.get_by_role("slider").press("ArrowRight")
        expect(app.figure("Peak utilisation")).to_have_text("92.4%")
        page.reload()
        expect(app.figure("Peak utilisation")).to_have_text("92.4%")
        with visit(chrome, url) as other:
            other.page.goto(page.url)
            expect(other.figure("Peak utilisation")).to_have_text("88%")
    with serve(tmp_path, port):
        page.goto(url)
        expect(app.figure("Peak utilisation")).to_have_text("92.4%")
        expect(app.edits).to_have_count(1)
    page.close()


def test_bad_files_leave_the_network_alone_and_names_stay_text(app, tmp_path):
    name = "![x](pixel.png)<b>R1</b>"
    (links := tmp_path / "links.csv").write_text(f"source,target,capacity\n{name},B,100\n")
    (flows := tmp_path / "flows.csv").write_text(f"source,target,rate\n{name}?,B,1M\n")
    delay = app.figure("Mean delay").inner_text()
    app.upload(links, flows)
    expect(app.page.get_by_role("alert")).to_contain_text(f"flows.csv, row 2, column source: unknown node '{name}?'")
    app.go_to("Network")
    expect(app.figure("Mean delay")).to_have_text(delay)

    app.upload(links)
    app.choose("Unit of capacity", "Mbit/s")
    app.open_upload()
    expect(app.figure("Peak utilisation")).to_have_text("70%")
    expect(app.text("Invented traffic: 2 gravity flows")).to_be_visible()
    expect(app.map.get_by_text(name).first).to_be_visible()
    app.click_on_map("link", f"{name} → B")
    expect(app.page.locator(".rn-title", has_text=name)).to_be_visible()
    app.enter("Capacity", "quick")
    expect(app.page.get_by_role("alert")).to_contain_text("'quick' is not a number")
    app.press("Fail link")
    for page in ("Flows", "Compare", "Failures", "Plan"):
        app.go_to(page)
    assert not any("pixel.png" in request for request in app.requests)


def test_models_flows_and_scalability(app):
    app.choose("Model", "The paper's ensemble")
    expect(app.page.get_by_role("alert")).to_contain_text("has several queues")
    app.choose("Network", "abilene")
    expect(app.figure("Peak utilisation")).to_have_text("85%")
    app.go_to("Flows")
    app.press("Set targets")
    app.enter("Delay target", "1 ns")
    app.page.keyboard.press("Escape")
    app.tab("Missed targets")
    expect(app.text("110 of the 110 flows that have a target miss it.")).to_be_visible()
    app.go_to("Scalability")
    for size in ("200", "300"):
        app.press(size)
    app.press("Run")
    expect(app.text("9,900 flows in")).to_be_visible()
    expect(app.text("Recorded: error against size")).to_be_visible()


def test_the_server_answers_only_to_its_own_name(url):
    def status(host):
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        connection.request(
            "GET", "/_stcore/stream", None, upgrade | {"Sec-WebSocket-Key": "A" * 22 + "==", "Host": host}
        )
        return connection.getresponse().status

    assert status("localhost") == 101 and status("planner.example") in (400, 403)

"""The dashboard in Chromium, against a server on this machine."""

import re

import pytest
from dashboard import Dashboard, browser, chromium, serve
from networks import EXAMPLE
from playwright.sync_api import expect

pytestmark = pytest.mark.skipif(not chromium(), reason="Chromium is not on PATH; set CHROMIUM")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def running():
    with serve() as url, browser() as chrome:
        yield url, chrome


@pytest.fixture
def app(running):
    url, chrome = running
    with chrome.new_context(viewport={"width": 1440, "height": 900}) as context:
        dashboard = Dashboard(context.new_page(), url)
        yield dashboard
        expect(dashboard.page.get_by_test_id("stException")).to_have_count(0)
        assert dashboard.errors == []
        assert [request for request in dashboard.requests if not request.startswith((url, "blob:", "data:"))] == []


def test_click_a_link_fail_it_and_undo(app):
    delay, lost, colours = (
        app.figure("Mean delay").inner_text(),
        app.figure("Traffic lost").inner_text(),
        app.map_lines(),
    )
    app.zoom_in()
    zoom = app.zoom()
    app.click_on_map("link", app.hottest_visible_link())
    expect(app.page.locator(".rn-note", has_text=re.compile(r"Link .* \d+ flows"))).to_be_visible()
    app.press("Fail link")
    expect(app.figure("Mean delay")).not_to_have_text(delay)
    expect(app.page.get_by_text(f"was {delay}")).to_be_visible()
    expect(app.figure("Traffic lost")).not_to_have_text(lost)
    expect(app.map.get_by_text("Failed")).to_be_visible()
    assert app.map_lines() != colours and app.zoom() == zoom
    app.press("Undo")
    expect(app.figure("Mean delay")).to_have_text(delay)


def test_upload_change_reroute_save_and_open_again(app, tmp_path):
    app.upload(*EXAMPLE.iterdir())
    expect(app.page.get_by_text("Read 6 nodes, 16 directed links and 8 flows.")).to_be_visible()
    app.press("Open")
    expect(app.figure("Peak utilisation")).to_have_text("76%")
    app.click_on_map("node", "MAD")
    expect(app.map.get_by_text("Delay from the node")).to_be_visible()

    app.click_on_map("link", "PAR → MAD")
    app.enter("Capacity", "quick")
    expect(app.page.get_by_role("alert")).to_contain_text("'quick' is not a rate")
    app.enter("Capacity", "1G")
    expect(app.figure("Peak utilisation")).to_have_text("190%")
    expect(app.map.get_by_text("Overloaded")).to_be_visible()

    app.pick_first_row()
    expect(app.page.locator(".rn-title", has_text="office")).to_be_visible()
    app.page.get_by_role("tab", name="Reroute or change").click()
    app.choose("Path", "2 hops: LON > MAD")
    app.press("Pin to this path")
    expect(app.page.get_by_text("2. Pin office to PAR-LON, MAD-LON")).to_be_visible()
    expect(app.map.locator(".annotation")).to_have_count(2)

    app.go_to("Open and save")
    with app.page.expect_download() as download:
        app.press("Plan")
    download.value.save_as(plan := tmp_path / "plan.json")
    app.press("Reset")
    app.upload(plan)
    app.press("Open")
    expect(app.figure("Peak utilisation")).to_have_text("190%")
    app.go_to("Tables")
    expect(app.page.get_by_text("16 of 16 rows")).to_be_visible()


def test_bad_files_leave_the_network_alone_and_gaps_are_asked_for(app, tmp_path):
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
    expect(app.page.get_by_text("Invented traffic: 2 gravity flows")).to_be_visible()
    app.press("Open")
    expect(app.figure("Peak utilisation")).to_have_text("70%")
    expect(app.page.get_by_text("Invented traffic")).to_be_visible()
    expect(app.map.get_by_text(name)).to_be_visible()
    app.click_on_map("node", "R1")
    expect(app.page.locator(".rn-title", has_text=name)).to_be_visible()
    assert not any("pixel.png" in request for request in app.requests)


def test_traffic_and_models(app):
    app.page.get_by_role("slider").press("ArrowRight")
    expect(app.figure("Peak utilisation")).to_have_text("92.4%")
    app.choose("Model", "The paper's ensemble")
    expect(app.page.get_by_role("alert")).to_contain_text("has several queues")
    app.choose("Sample network", "abilene")
    expect(app.figure("Peak utilisation")).to_have_text("85%")

"""The dashboard in Chromium. Use a quiet machine.

python benchmarks/browser.py click | pages [NETWORK ...] | crowd | memory
"""

import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import psutil
import typer
from playwright.sync_api import expect
from shapes import SIZES, network
from speed import timed

import routenet_core as rn
from routenet_core.figures.colouring import by_measure, link_scale
from routenet_core.figures.layout import Layout
from routenet_core.figures.network_map import network_map
from routenet_core.figures.tables import HEADLINES
from routenet_core.inspection import summarise
from routenet_core.ui.navigation import PAGES

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from dashboard import MAP, SCREEN, STREAMLIT, Dashboard, browser, serve

app = typer.Typer(add_completion=False)
# Plotly makes a new _fullData as it draws. Streamlit's own chart also replaces the element, so no event will do.
CLICK = """async (label) => {
  const drawn = () => document.querySelector(".js-plotly-plot")?._fullData;
  const frame = () => new Promise(requestAnimationFrame), before = drawn(), start = performance.now();
  [...document.querySelectorAll("button")].find((button) => button.innerText.trim() === label).click();
  while (!drawn() || drawn() === before) {
    if (performance.now() - start > 60000) throw new Error(`No repaint after ${label}`);
    await frame();
  }
  await frame();
  return (performance.now() - start) / 1000;
}"""
BARE_APP = """
import json, pathlib, streamlit as st
figures = st.cache_resource(lambda: json.loads(pathlib.Path("figures.json").read_text()))()
st.session_state["clicks"] = st.session_state.get("clicks", 0) + st.button("Recolour")
st.plotly_chart(figures[st.session_state["clicks"] % 2], key="map")
"""
TOGGLES = ("Fail link", "Restore link")


@contextmanager
def running() -> Iterator[tuple[Any, str, psutil.Process]]:
    with tempfile.TemporaryDirectory() as drafts, browser() as chrome, serve(drafts) as (url, server):
        yield chrome, url, psutil.Process(server.pid)


def opened(chrome: Any, url: str, sample: str) -> Dashboard:
    dashboard = Dashboard(chrome.new_page(viewport=SCREEN), url)
    dashboard.choose("Network", sample)
    dashboard.wait_for_results()
    return dashboard


def click_seconds(page: Any, labels: tuple[str, ...]) -> float:
    seconds = []
    for label in labels:
        page.wait_for_timeout(700)
        seconds.append(page.evaluate(CLICK, label))
    return statistics.median(seconds[1:])


def bare_rerun_seconds(chrome: Any, results: list[rn.Prediction]) -> float:
    """Streamlit's own chart, changing between two ready-made maps."""
    layout, scale = Layout.of(results[0].scenario), link_scale("queue_packets", results[0])
    figures = [network_map(r.scenario, layout, by_measure(r, "queue_packets", scale)) for r in results]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "figures.json").write_text(json.dumps(figures))
        Path(folder, "app.py").write_text(BARE_APP)
        command = (*STREAMLIT, "--server.address=localhost", "--browser.gatherUsageStats=false")
        with serve(folder, command=command, cwd=folder) as (url, _):
            page = chrome.new_page(viewport=SCREEN)
            page.goto(url)
            page.locator(".scatterlayer .trace").first.wait_for(state="attached")
            return click_seconds(page, ("Recolour",) * 9)


@app.command()
def click(sample: str = "synthetic-300") -> None:
    """From launch to the first map; and from the click that fails or restores a link to the repainted map."""
    base = rn.sample(sample)
    failed = base.fail_link(base.links["name"][0])
    prediction_s = timed(lambda: rn.predict(failed), repeats=3)[0]
    with tempfile.TemporaryDirectory() as drafts, browser() as chrome:
        bare_s = bare_rerun_seconds(chrome, [rn.predict(base), rn.predict(failed)])
        page, started = chrome.new_page(viewport=SCREEN), time.perf_counter()
        with serve(drafts) as (url, _):
            page.goto(url)
            page.locator(f"{MAP} .scatterlayer .trace").first.wait_for(state="attached")
            print(f"Launch to the first map: {time.perf_counter() - started:.1f} s")
            page.get_by_text("baseline").first.wait_for()
            page.get_by_text("Longest queues").wait_for()
            print(f"Launch to the first prediction: {time.perf_counter() - started:.1f} s")
            page.close()
            dashboard = opened(chrome, url, sample)
            dashboard.pick_first_row()
            ours_s = click_seconds(dashboard.page, TOGGLES * 5)
    print(
        f"{sample}: click to repainted map {ours_s:.2f} s; prediction {prediction_s:.2f} s, bare rerun {bare_s:.2f} s"
    )
    print(f"That is {ours_s / (prediction_s + 2 * bare_s):.2f} of the prediction plus two bare reruns")


@app.command()
def pages(networks: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Seconds until each page has settled. The driver's own pauses add 0.4 s to all but the failure of a link."""
    table: dict[str, dict[str, float]] = {}
    with running() as (chrome, url, _), tempfile.TemporaryDirectory() as folder:
        for name in networks or SIZES:
            rn.save(network(name), file := Path(folder, f"{name}.zip"))
            dashboard = Dashboard(chrome.new_page(viewport=SCREEN), url)
            started = time.perf_counter()
            dashboard.upload(file)
            dashboard.open_upload()
            column = table[name] = {"upload and open": time.perf_counter() - started}
            dashboard.pick_first_row()
            column["fail a link"] = dashboard.page.evaluate(CLICK, TOGGLES[0])
            for page in [*list(PAGES)[1:], "Network"]:
                started = time.perf_counter()
                dashboard.go_to(page)
                column[page] = time.perf_counter() - started
            dashboard.page.close()
    print(pd.DataFrame(table).round(1).to_string())


@app.command()
def crowd(browsers: int = 8, rounds: int = 3, sample: str = "synthetic-300") -> None:
    """All edit at once. Each must end with the figures of its own edits, as Python works them out."""
    with running() as (chrome, url, server):
        users = [opened(chrome, url, sample) for _ in range(browsers)]
        scenarios = [rn.sample(sample)] * browsers
        for user in users:
            user.pick_first_row()
        link = users[0].page.locator(".rn-note", has_text=re.compile("^Link ")).inner_text().split()[1].rstrip(":")
        for round_ in range(rounds):
            started = time.perf_counter()
            for number, user in enumerate(users):
                capacity_bps = 1000 * (1 + number + browsers * round_)
                scenarios[number] = scenarios[number].set_capacity(link, capacity_bps)
                (box := user.page.get_by_role("textbox", name="Capacity")).fill(f"{capacity_bps} bit/s")
                box.press("Enter")
            for user in users:
                expect(user.edits).to_have_count(round_ + 1, timeout=120_000)
                user.page.locator('[data-test-script-state="notRunning"]').wait_for()
            print(f"{browsers} edits at once took {time.perf_counter() - started:.1f} s")
        for user, scenario in zip(users, scenarios, strict=True):
            summary = summarise(rn.predict(scenario))
            for label, (figure, write) in HEADLINES.items():
                expect(user.figure(label)).to_have_text(write(getattr(summary, figure)))
            assert not user.errors, user.errors
        print(f"No error and no mixed state; the server holds {server.memory_info().rss / 2**30:.2f} GB")


@app.command()
def memory(edits: int = 500, sample: str = "synthetic-300") -> None:
    with running() as (chrome, url, server):
        dashboard = opened(chrome, url, sample)
        dashboard.pick_first_row()
        for done in range(1, edits + 1):
            dashboard.page.get_by_text(TOGGLES[1 - done % 2], exact=True).wait_for()
            dashboard.page.evaluate(CLICK, TOGGLES[1 - done % 2])
            if done % (edits // 10) == 0:
                print(f"After {done} edits: {server.memory_info().rss / 2**30:.2f} GB", flush=True)


if __name__ == "__main__":
    app()

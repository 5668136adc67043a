"""Driving the dashboard in a browser, for tests and benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent
STREAMLIT = (sys.executable, "-m", "streamlit", "run", "app.py")
SCREEN = {"width": 1440, "height": 900}
MAP = ".st-key-map .routenet-chart"
# Where on the screen each node, or each direction of a link, is; with its hover text.
POINTS = """(plot, kind) => {
  const { nodes, links } = plot.things, { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
  const along = (row) => links.middle[row].map((middle, k) => 0.35 * nodes.at[links.source[row]][k] + 0.65 * middle);
  const ends = (row) => `${nodes.name[links.source[row]]} → ${nodes.name[links.target[row]]}`;
  return (kind === "node" ? nodes : links).note.map((note, row) => {
    const [at, name] = kind === "node" ? [nodes.at[row], nodes.name[row]] : [along(row), ends(row)];
    const x = xaxis.l2p(at[0]), y = yaxis.l2p(at[1]);
    const visible = x > 0 && x < xaxis._length && y > 0 && y < yaxis._length;
    return { name, note, visible, x: box.left + xaxis._offset + x, y: box.top + yaxis._offset + y };
  });
}"""


def chromium():
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serve(drafts, port=None, command=STREAMLIT, cwd=ROOT):
    """Yields the address and the process."""
    port = port or free_port()
    command = [*command, f"--server.port={port}", "--server.headless=true"]
    env = os.environ | {"ROUTENET_DRAFTS": str(drafts)}
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(1200):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://localhost:{port}", server
        finally:
            server.kill()


@contextmanager
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium(), args=flags) as chrome:
        yield chrome


class Dashboard:
    def __init__(self, page, url):
        self.page, self.errors, self.requests = page, [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("request", lambda request: self.requests.append(request.url))
        self.map = page.locator(MAP)
        page.goto(url)
        self.wait_for_results()

    def wait_for_results(self):
        self.figure("Unreachable flows").filter(has_text=re.compile(r"\d")).wait_for(timeout=240_000)
        self.map.locator(".scatterlayer .trace").first.wait_for(state="attached")
        self.settle()

    def settle(self):
        self.page.wait_for_timeout(250)
        self.page.locator('[data-test-script-state="notRunning"]').wait_for()
        self.page.wait_for_timeout(150)

    def figure(self, label):
        return self.page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")

    def text(self, text):
        return self.page.get_by_text(text).first

    @property
    def edits(self):
        return self.page.locator(".rn-edits .rn-note")

    def points(self, kind):
        return self.map.evaluate(POINTS, kind)

    def point(self, kind, name):
        return next((point["x"], point["y"]) for point in self.points(kind) if point["name"] == name)

    def spot(self, across, down):
        box = self.map.bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def click_on_map(self, kind, name):
        self.settle()
        self.click_at(self.point(kind, name))

    def click_at(self, point):
        self.page.mouse.click(*point)
        self.settle()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()
        self.settle()

    def map_lines(self):
        return self.map.evaluate("plot => plot.data.filter(t => t.line).map(t => [t.line.color, t.x.length])")

    def zoom_in(self):
        self.map.locator('[data-title="Zoom in"]').click()
        self.settle()

    def zoom(self):
        return self.map.evaluate("plot => plot._fullLayout.xaxis.range.map(x => x.toFixed(3))")

    def press(self, label):
        self.page.locator("button").filter(has=self.page.get_by_text(label, exact=True)).locator("visible=true").click()
        self.settle()

    def tab(self, label):
        self.page.get_by_role("tab", name=label, exact=True).click()
        self.settle()

    def enter(self, label, text):
        box = self.page.get_by_role("textbox", name=label, exact=True).or_(
            self.page.get_by_role("spinbutton", name=label, exact=True)
        )
        box.fill(text)
        box.press("Enter")
        self.settle()

    def choose(self, label, option):
        box = self.page.get_by_test_id("stSelectbox").filter(has=self.page.get_by_text(label, exact=True))
        box.get_by_role("combobox").click()
        box.get_by_role("combobox").fill(option)
        self.page.get_by_role("option", name=option).first.click()
        self.settle()

    def cell(self, across=0.1, row=0):
        box = self.page.get_by_test_id("stDataFrame").locator("visible=true").first.bounding_box()
        return box["x"] + across * box["width"], box["y"] + 48 + 28 * row

    def pick_first_row(self):
        self.page.mouse.move(*self.cell(), steps=2)
        self.page.wait_for_timeout(400)  # the grid is a canvas, and finds the cell while the pointer rests
        self.page.mouse.click(*self.cell(), delay=80)
        self.settle()

    def go_to(self, label):
        self.page.get_by_test_id("stPageLink-NavLink").filter(has=self.page.get_by_text(label, exact=True)).click()
        self.page.wait_for_function("name => document.title.startsWith(name)", arg=label)
        self.settle()

    def upload(self, *paths):
        self.go_to("Edit")
        self.tab("Open")
        self.page.locator("input[type=file]").first.set_input_files(paths)
        self.settle()

    def open_upload(self):
        self.press("Open")
        self.wait_for_results()

    def download(self, label, folder):
        with self.page.expect_download() as download:
            self.page.get_by_test_id("stDownloadButton").filter(has_text=label).first.click()
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path

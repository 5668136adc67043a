"""Driving the dashboard in a browser, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent
MAP = ".st-key-map .routenet-chart"
# Where on the screen each clickable point of one kind is, with its hover text.
POINTS = """(plot, kind) => {
  const trace = plot.data.find((trace) => trace.meta === kind), box = plot.getBoundingClientRect();
  const { xaxis, yaxis } = plot._fullLayout;
  return trace.hovertext.map((text, row) => {
    const x = xaxis.d2p(trace.x[row]), y = yaxis.d2p(trace.y[row]);
    const visible = x > 0 && x < xaxis._length && y > 0 && y < yaxis._length;
    return { text, visible, x: box.left + xaxis._offset + x, y: box.top + yaxis._offset + y };
  });
}"""


def chromium():
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def serve():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", "app.py", f"--server.port={port}", "--server.headless=true"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://localhost:{port}"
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
        page.goto(url)
        self.map = page.locator(MAP)
        self.map.locator(".scatterlayer .trace").first.wait_for(state="attached", timeout=240_000)
        self.settle()

    def settle(self):
        self.page.wait_for_timeout(400)
        self.page.locator('[data-test-script-state="notRunning"]').wait_for()
        self.page.wait_for_timeout(200)

    def figure(self, label):
        return self.page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")

    def points(self, kind):
        return self.map.evaluate(POINTS, kind)

    def hottest_visible_link(self):
        points = [point for point in self.points("link") if point["visible"] and "% used" in point["text"]]
        return max(points, key=lambda point: float(point["text"].split("<br>")[2].split("%")[0]))["text"]

    def click_on_map(self, kind, text):
        self.settle()
        point = next(point for point in self.points(kind) if text in point["text"])
        self.page.mouse.move(point["x"], point["y"])
        self.page.wait_for_timeout(200)
        self.page.mouse.click(point["x"], point["y"])
        self.settle()

    def map_lines(self):
        return self.map.evaluate("plot => plot.data.filter(t => t.line).map(t => [t.line.color, t.x.length])")

    def zoom_in(self):
        self.map.locator('[data-title="Zoom in"]').click()
        self.settle()

    def zoom(self):
        return self.map.evaluate("plot => plot._fullLayout.xaxis.range.map(x => x.toFixed(3))")

    def press(self, label):
        self.page.get_by_role("button").filter(has=self.page.get_by_text(label, exact=True)).click()
        self.settle()

    def enter(self, label, text):
        box = self.page.get_by_label(label, exact=True)
        box.fill(text)
        box.press("Enter")
        self.settle()

    def choose(self, label, option):
        box = self.page.get_by_test_id("stSelectbox").filter(has=self.page.get_by_text(label, exact=True))
        box.get_by_role("combobox").click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.settle()

    def pick_first_row(self):
        box = self.page.get_by_test_id("stDataFrame").first.bounding_box()
        self.page.mouse.click(box["x"] + 40, box["y"] + 48, delay=50)
        self.settle()

    def go_to(self, label):
        self.page.get_by_role("link", name=label).click()
        self.settle()

    def upload(self, *paths):
        self.go_to("Open and save")
        self.page.locator("input[type=file]").first.set_input_files(paths)
        self.settle()

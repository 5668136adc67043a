"""Uses an installed `routenet` from an empty folder. `.ci/install` calls it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from dashboard import SCREEN, Dashboard, browser, serve
from playwright.sync_api import expect

from routenet_core.ui.navigation import PAGES

# Root could otherwise write to read-only folders.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)


def main(routenet):
    installed = Path(routenet).parent.parent
    assert subprocess.run([*UNPRIVILEGED, "touch", installed / "probe"], capture_output=True).returncode, "writable"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for model in ("queuenet", "paper"):
            command = [*UNPRIVILEGED, routenet, "predict", "abilene", "--model", model, "--out", model]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            assert len(Path(folder, model, "flows.csv").read_text().splitlines()) == 1 + 11 * 10
        assert any(Path(folder).rglob("*.nbi")), "the kernels were not cached"

        with browser() as chrome, serve(folder, None, [*UNPRIVILEGED, routenet, "app", "--"], folder) as (url, _):
            app = Dashboard(chrome.new_page(viewport=SCREEN), url)
            expect(app.page.get_by_test_id("stSidebarNav")).to_have_count(0)  # so its configuration was found
            for page in list(PAGES)[1:]:
                app.go_to(page)
                expect(app.page.locator(".rn-heading")).to_have_text(page)
                expect(app.page.get_by_test_id("stException").or_(app.page.get_by_role("alert"))).to_have_count(0)
            assert app.errors == []
    print("The installed product works.")


if __name__ == "__main__":
    main(sys.argv[1])

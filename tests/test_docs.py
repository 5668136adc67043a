import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from routenet_core import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
COMMAND = re.compile(r"^routenet (.*?)(?: +# exits with (\d))?$", re.MULTILINE)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_examples_run(code):
    names = {}
    exec(code, names)
    assert "rn" in names


@pytest.mark.parametrize(
    "page", [page for page in PAGES if COMMAND.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_commands_run(page):
    """In order. Training is cut to a few steps on a few networks."""
    for line, status in COMMAND.findall(page.read_text("utf-8")):
        line = re.sub(r"--steps \d+", "--steps 2", re.sub(r"--count \d+", "--count 10 --effort 0.05 --jobs 1", line))
        result = CliRunner().invoke(cli.app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == int(status or 0), f"{line}: {result.output}"


def test_links_lead_somewhere():
    targets = [
        page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert targets and [target for target in targets if not target.exists()] == []

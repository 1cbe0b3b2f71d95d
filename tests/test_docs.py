"""The code that users read runs: each page's Python blocks, in order, and each tutorial."""

import ast
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block that follows a line such as `nk.rs`: is a file that the page's code reads.
BLOCK = re.compile(r"(?:^`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "page"}
    for file, language, text in BLOCK.findall(page.read_text("utf-8")):
        if file:
            Path(file).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", sorted((ROOT / "tutorials").glob("*.py")), ids=lambda p: p.name)
def test_tutorial_runs_and_saves_a_figure(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert list(tmp_path.glob("*.png"))


def test_the_readme_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_module("rise_py.examples", run_name="__main__")
    assert re.search(r"Q2 0\.\d+.*sig_m +0\.\d+", capsys.readouterr().out, re.DOTALL)
    assert (tmp_path / "fs2000_sobol.png").stat().st_size > 0


def test_every_page_and_tutorial_is_listed():
    readme, tutorials = (ROOT / "README.md").read_text("utf-8"), (ROOT / "docs/tutorials.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [script.name for script in (ROOT / "tutorials").glob("*.py") if script.name not in tutorials] == []


def test_troubleshooting_quotes_real_messages():
    nodes = (node for file in ROOT.glob("rise_py/**/*.py") for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quoted = re.findall(r'^\| "(.+?)" \|', (ROOT / "docs/troubleshooting.md").read_text("utf-8"), re.MULTILINE)
    assert quoted and [message for message in quoted if message not in texts] == []

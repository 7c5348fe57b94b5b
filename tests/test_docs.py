"""Run the code in the README, the manual and the docstrings."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import skholdout

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "_build" not in page.parts and BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def run_blocks(page, optimize=0):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__page__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so tracebacks name the right line
        exec(compile(padding + block[1], str(page), "exec", optimize=optimize), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_runs(page):
    run_blocks(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_runs_twice_in_one_folder(page):
    run_blocks(page)
    run_blocks(page)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("release", [1, 2])
def test_the_pages_of_a_release_still_run(release_folder, release, tmp_path, monkeypatch):
    """But for their assertions: what has no ledger, say, is no longer guaranteed."""
    pages = list(release_folder(release).rglob("*.md"))
    assert sum(bool(BLOCK.search(page.read_text(encoding="utf-8"))) for page in pages) > 10
    for number, page in enumerate(pages):
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        run_blocks(page, optimize=1)


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(skholdout.__path__, "skholdout.")]
    results = [doctest.testmod(importlib.import_module(n)) for n in names if "__main__" not in n]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0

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
FIRST_RELEASE_PAGES = [
    "README.md",
    "docs/formats/summary.md",
    "docs/guide/choosing-epsilon.md",
    "docs/guide/choosing-holdout.md",
    "docs/guide/decision-lists.md",
    "docs/guide/domains.md",
    "docs/guide/features.md",
    "docs/guide/holdout-data.md",
    "docs/guide/holdout.md",
    "docs/guide/large-tables.md",
    "docs/guide/ledgers.md",
    "docs/guide/marginals.md",
    "docs/guide/mechanisms.md",
    "docs/guide/metrics.md",
    "docs/guide/privacy-budgets.md",
    "docs/guide/searches.md",
]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def run_blocks(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__page__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so tracebacks name the right line
        exec(compile(padding + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_runs(page):
    run_blocks(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", FIRST_RELEASE_PAGES)
def test_a_page_of_the_first_release_still_runs(release_folder, page):
    assert BLOCK.search((release_folder(1) / page).read_text(encoding="utf-8"))
    run_blocks(release_folder(1) / page)


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(skholdout.__path__, "skholdout.")]
    results = [doctest.testmod(importlib.import_module(n)) for n in names if "__main__" not in n]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0

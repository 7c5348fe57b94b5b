"""Data, timing and reporting shared by the benchmarks."""

import os
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(os.environ.get("SKHOLDOUT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(name: str) -> Path:
    """Return the path of a real table, or stop with the way to supply it."""
    if not (DATA / name).exists():
        raise SystemExit(f"{name} is not in {DATA}. Set SKHOLDOUT_DATA to the folder that has it.")
    return DATA / name


def best_seconds(*tasks: Callable[[], object], repeats: int = 3) -> list[float]:
    """Return each task's shortest time. Tasks take turns, so a busy machine slows them alike."""
    best = [float("inf")] * len(tasks)
    for _ in range(repeats):
        for position, task in enumerate(tasks):
            start = time.perf_counter()
            task()
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def report(
    label: str, figure: float, *, at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print a figure, beside its target if it has one."""
    verdict = ""
    if at_most is not None:
        verdict = f"  (at most {at_most:g}: {'met' if figure <= at_most else 'MISSED'})"
    if at_least is not None:
        verdict = f"  (at least {at_least:g}: {'met' if figure >= at_least else 'MISSED'})"
    print(f"{label}: {figure:.4g}{verdict}", flush=True)

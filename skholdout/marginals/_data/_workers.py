"""Run counting tasks with joblib and add up what they return."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, effective_n_jobs
from tqdm.auto import tqdm

_HELD_COUNTS = 2**25


def n_workers(n_jobs: int | None) -> int:
    """Return how many workers ``n_jobs`` means under the present joblib configuration."""
    return max(1, effective_n_jobs(n_jobs))


@contextmanager
def progress_bar(verbose: int, *, known_length: bool = True) -> Iterator[Any]:
    """Yield a bar that runs from 0 to 1. It shows no count, since the row count is secret."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}" if known_length else "{desc}: {elapsed}"
    # The margin keeps a sum of rounded shares from passing the end.
    with tqdm(total=1 + 1e-9, desc="Counting", bar_format=layout, disable=not verbose) as bar:
        yield bar


def add_results(
    total: Any,
    tasks: Sequence[Any],
    n_jobs: int | None,
    bar: Any,
    share: float = 1.0,
    prefer: str = "threads",
) -> None:
    """Add the result of each delayed task to ``total``, and move the bar by ``share`` in all."""
    for result in _results(tasks, n_jobs, prefer, len(total)):
        total += result
        bar.update(share / len(tasks))


def _results(tasks: Sequence[Any], n_jobs: int | None, prefer: str, length: int) -> Iterator[Any]:
    # Processes are joblib's default. Asking for them would clash with a need for shared memory.
    options = {"n_jobs": n_jobs, "batch_size": 1} | (
        {"prefer": prefer} if prefer == "threads" else {}
    )
    try:
        parallel = Parallel(return_as="generator_unordered", **options)
    except ValueError:  # This backend returns its results all at once, so bound their number.
        step = max(n_workers(n_jobs), _HELD_COUNTS // length)
        for start in range(0, len(tasks), step):
            yield from Parallel(**options)(tasks[start : start + step])
    else:
        yield from parallel(tasks)

"""MST and AIM, run from the user's own copy of ryan112358/private-pgm."""

import contextlib
import importlib
import io
import itertools
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks._harness import report
from benchmarks._marginals_data import coded_table, true_table

# AIM is cut short. Its defaults take far longer, and may do better.
AIM_ITERATIONS = 200
AIM_MODEL_MEGABYTES = 5
AIM_LARGEST_TABLE = 10_000


def run_peers(mechanisms: Path, name: str, *, epsilon: float, delta: float) -> None:
    """Print each peer's mean L1 over all 3-way tables, and its time."""
    if not (mechanisms / "aim.py").exists():
        raise SystemExit(
            f"{mechanisms} has no aim.py. Give the folder `mechanisms` of private-pgm."
        )
    sys.path[:0] = [str(mechanisms), str(mechanisms.resolve().parent)]
    try:
        mbi, mst, aim = map(importlib.import_module, ("mbi", "mst", "aim"))
    except ImportError as error:
        raise SystemExit(f"MST and AIM cannot be imported: {error}") from None

    frame, domain = coded_table(name)
    data = mbi.Dataset(frame, mbi.Domain(list(domain), [len(cells) for cells in domain.values()]))
    sets = list(itertools.combinations(domain, 3))
    workload = [
        (columns, 1.0) for columns in sets if data.domain.size(columns) <= AIM_LARGEST_TABLE
    ]
    adaptive = aim.AIM(epsilon, delta, max_model_size=AIM_MODEL_MEGABYTES, max_iters=AIM_ITERATIONS)
    peers = {
        "MST": lambda: mst.MST(data, epsilon, delta),
        "AIM": lambda: adaptive.run(data, workload)[0],
    }
    for peer, run in peers.items():
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            answer = run()
        report(f"{name}, {peer}: seconds", time.perf_counter() - start)
        errors = []
        for columns in sets:
            table = np.asarray(answer.project(columns).datavector())
            truth = true_table(frame, domain, list(columns))
            errors.append(np.abs(table / table.sum() - truth.ravel()).sum())
        report(f"{name}, {peer}: mean L1", float(np.mean(errors)))

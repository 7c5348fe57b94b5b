"""The coded tables that the marginals benchmarks share."""

import json
from math import prod

import numpy as np
import pandas as pd

from benchmarks._harness import data_path


def coded_table(name: str) -> tuple[pd.DataFrame, dict[str, range]]:
    """Return nltcs, plants or adult_discrete, with its public domain."""
    frame = pd.read_csv(data_path(f"{name}.csv.gz"))
    if name != "adult_discrete":
        return frame, dict.fromkeys(frame, range(2))
    sizes = json.loads(data_path("adult_discrete-domain.json").read_text())
    return frame, {column: range(sizes[column]) for column in frame}


def true_table(frame: pd.DataFrame, domain: dict[str, range], columns: list[str]) -> np.ndarray:
    """Return the exact share of rows in each cell."""
    shape = [len(domain[column]) for column in columns]
    cells = np.ravel_multi_index([frame[column].to_numpy() for column in columns], shape)
    return np.bincount(cells, minlength=prod(shape)).reshape(shape) / len(frame)

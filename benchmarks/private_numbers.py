"""The error of means by group, and what allowing for blanks costs a clean table.

Run as ``python -m benchmarks.private_numbers``.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._harness import data_path, report
from benchmarks._marginals_data import NAMES, coded_table, true_table
from benchmarks._marginals_runs import release, sample_tables
from skholdout import Bins, PrivateMarginalsTransformer
from skholdout.accounting._privacy import PrivacyCost

GROUPS, CLIP, N_RELEASES = ["cut", "color", "clarity"], 20_000, 30


def mean_prices() -> None:
    diamonds = pd.read_csv(data_path("diamonds.csv.gz"))
    groups = [diamonds.groupby(name)["price"] for name in GROUPS]
    sums, counts = (np.concatenate([g.agg(how) for g in groups]) for how in ("sum", "size"))
    domain: dict[str, Any] = {name: sorted(set(diamonds[name])) for name in GROUPS}
    domain["price"] = Bins(np.linspace(0, CLIP, 41))

    # Three tables of sums and three of counts share the budget evenly.
    deviation, rng = np.sqrt(3 / PrivacyCost(1, 1e-9).epsilon_or_rho), np.random.default_rng(0)
    noise = rng.normal(0, deviation, (2, 2_000, len(sums)))
    plain = np.sqrt(np.mean(((sums + CLIP * noise[0]) / (counts + noise[1]) - sums / counts) ** 2))
    report("mean price: error of plain noisy sums and counts", plain)

    def error(**options: Any) -> float:
        means = []
        for seed in range(N_RELEASES):
            marginals = [(name, "price") for name in GROUPS]
            transformer = PrivateMarginalsTransformer(
                marginals=marginals, random_state=seed, **options
            )
            summary = transformer.fit(diamonds).summary_
            cells = [{name: value} for name in GROUPS for value in domain[name]]
            means.append([summary.mean("price", given=cell).value for cell in cells])
        return np.sqrt(np.mean((means - sums / counts) ** 2)) / plain

    report("from 40 bins, over that", error(domain=domain))
    report("with sums, over that", error(domain=domain, sums=["price"]), at_most=0.9)
    report("with sums and no code book, over that", error(sums=["price"]))


def tables(name: str, n_rows: int | None = None, n_releases: int = 5, **options: Any) -> np.ndarray:
    """Return the mean L1 error of 3-way tables, the bound, and the bound on plain cells."""
    frame, domain = coded_table(name)
    frame = frame.sample(n_rows, random_state=0) if n_rows else frame
    sets, figures = sample_tables(domain, 3, 120), []
    truths = [true_table(frame, domain, columns) for columns in sets]
    for seed in range(n_releases):
        summary = release(frame, domain, 3, random_state=seed, **options)
        errors = [abs(summary.table(c) - t).sum() for c, t in zip(sets, truths, strict=True)]
        figures.append([np.mean(errors), summary.error_bound(), summary.error_bound(negated=False)])
    return np.mean(figures, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mean_prices()
    for name in NAMES:
        n_releases = 20 if name == "nltcs" else 3
        default = tables(name, None, n_releases)
        declared = tables(name, None, n_releases, handle_unknown="error")
        print(f"{name}: L1 and bounds {default.round(4)}; declared complete {declared.round(4)}")
        report(f"{name}: L1 over the declared one", default[0] / declared[0], at_most=1.05)
        report(f"{name}: bound over the declared one", default[1] / declared[1], at_most=1.3)
    l1, _, plain = tables("diamonds", 15_000)
    report("15,000 diamonds: bound on plain cells", plain, at_most=0.09)
    report("15,000 diamonds: L1", l1, at_most=0.255)

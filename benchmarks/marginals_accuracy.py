"""The error of private marginals, beside independent noisy tables and the Chebyshev construction.

Run as ``python -m benchmarks.marginals_accuracy``. ``--help`` lists the options, among them the
optional runs of MST and AIM.
"""

import argparse
import itertools
from math import comb, log, sqrt
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._harness import report
from benchmarks._marginals_data import NAMES, coded_table, sparse_codes, true_table
from benchmarks._marginals_runs import DELTA, Setting, evaluate, evaluate_in, release, sample_tables
from benchmarks._mbi_peers import run_peers
from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals._measure import gaussian_margin

MOST_L1 = {"adult_discrete": 0.135, "diamonds": 0.125, "nltcs": 0.01}
MOST_BOUND = {"adult_discrete": 0.035, "nltcs": 0.01}


def nearest_distribution(table: np.ndarray) -> np.ndarray:
    """Project onto the simplex, which serves sparse tables far better than clipping does."""
    descending = np.sort(table, axis=None)[::-1]
    cut = ((np.cumsum(descending) - 1) / np.arange(1, table.size + 1)).max()
    return np.maximum(table - cut, 0)


def independent_tables(
    truths: list[np.ndarray], domain: dict[str, range], n_rows: int, epsilon: float
) -> tuple[float, float]:
    """Return the mean L1 and the bound of Gaussian noise on every table.

    This peer is favoured: it knows the row count, and its bound covers plain cells only.
    """
    order, rng = truths[0].ndim, np.random.default_rng(0)
    variance = comb(len(domain), order) / (2 * PrivacyCost(epsilon, DELTA).epsilon_or_rho)
    errors = []
    for truth in truths:
        noisy = truth + rng.normal(0, sqrt(variance) / n_rows, truth.shape)
        errors.append(np.abs(nearest_distribution(noisy) - truth).sum())
    cells = np.poly([-float(len(cells)) for cells in domain.values()])[order]
    return float(np.mean(errors)), gaussian_margin(variance, 1.0, log(2 * cells / 0.05)) / n_rows


def headline(name: str, repeats: int) -> None:
    """The 3-way tables at epsilon 1 with default settings, over several releases."""
    most = 200 if name == "plants" else 1_000
    runs = pd.DataFrame(evaluate(Setting(name, 3, 1.0, most, seed)) for seed in range(repeats))
    frame, domain = coded_table(name)
    summaries = (release(frame, domain, 3, random_state=seed) for seed in range(repeats))
    plain = max(summary.error_bound(negated=False) for summary in summaries)
    print(f"\n{name}: {runs.tables[0]} 3-way tables, degree {runs.degree[0]}, {repeats} releases")
    report("mean L1", runs.l1.mean(), at_most=MOST_L1.get(name))
    report("worst cell in any release", runs.worst.max())
    report("largest bound on plain cells", plain, at_most=MOST_BOUND.get(name))
    report("largest bound with negations", runs.bound.max())


def sparse_column() -> None:
    """One column of 100,000 codes, beside a cut on counts that have the whole budget."""
    deviation = sqrt(1 / (2 * PrivacyCost(1.0, DELTA).epsilon_or_rho))
    print()
    for layout, scattered in (("adjacent", False), ("scattered", True)):
        frame, domain = pd.DataFrame({"code": sparse_codes(scattered)}), {"code": range(100_000)}
        truth = true_table(frame, domain, ["code"])
        noisy = truth * len(frame) + np.random.default_rng(0).normal(0, deviation, len(truth))
        cut = np.where(noisy > sqrt(2 * log(len(truth))) * deviation, noisy, 0)
        for label, table in {
            "ours": release(frame, domain, 1, random_state=0).table(["code"]),
            "thresholding": cut / len(frame),
            "thresholding, rescaled to sum to 1": cut / cut.sum(),
        }.items():
            report(f"3,000 {layout} codes of 100,000, L1 of {label}", np.abs(table - truth).sum())


def with_peers(setting: Setting) -> None:
    """Print one release and its peers, as a row of a Markdown table."""
    name, order, epsilon, *_ = setting
    frame, domain = coded_table(name)
    sets, ours = sample_tables(domain, order, setting.most_tables), evaluate(setting)
    truths = [true_table(frame, domain, columns) for columns in sets]
    plain_l1, plain_bound = independent_tables(truths, domain, len(frame), epsilon)
    peer = release(frame, domain, order, epsilon=epsilon, polynomial="chebyshev", random_state=0)
    tables = (nearest_distribution(peer.query_table(columns).linear) for columns in sets)
    peer_l1 = np.mean([np.abs(a - b).sum() for a, b in zip(tables, truths, strict=True)])
    cells = [order, epsilon, ours["degree"], ours["l1"], plain_l1, peer_l1]
    cells += [ours["bound"], plain_bound, peer.error_bound()]
    print(f"| {name} |", " | ".join(f"{cell:.3g}" for cell in cells), "|", flush=True)


def beside(checkout: Path, settings: list[Setting], repeats: int) -> None:
    """Print our L1 and bound over those of another checkout."""
    runs = [setting._replace(seed=seed) for setting in settings for seed in range(repeats)]
    ours, other = (
        pd.DataFrame(side).groupby(np.arange(len(runs)) // repeats).mean()
        for side in (map(evaluate, runs), evaluate_in(checkout, runs))
    )
    for (name, order, epsilon, *_), (_, ratios) in zip(
        settings, (ours / other).iterrows(), strict=True
    ):
        for figure in ("l1", "bound"):
            label = f"{name}, order {order}, epsilon {epsilon}: {figure} over the other's"
            report(label, ratios[figure], at_most=1.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--orders", nargs="+", type=int, default=[3])
    parser.add_argument("--epsilons", nargs="+", type=float, default=[1.0])
    parser.add_argument("--repeats", type=int, default=3, help="releases per averaged figure")
    parser.add_argument("--against", type=Path, help="compare with another checkout instead")
    parser.add_argument(
        "--mbi-mechanisms",
        type=Path,
        help="also run MST and AIM, for minutes each: the folder `mechanisms` of a checkout of "
        "ryan112358/private-pgm, whose package `mbi` you have installed",
    )
    options = parser.parse_args()
    settings = [
        Setting(name, order, epsilon, 12 if order > 3 and name in NAMES[:2] else 60)
        for name, order, epsilon in itertools.product(
            options.data, options.orders, options.epsilons
        )
    ]
    if options.against:
        beside(options.against, settings, options.repeats)
        return
    for name in options.data:
        headline(name, options.repeats)
    sparse_column()
    print("\n| data | order | epsilon | degree | L1 | L1, independent | L1, Chebyshev ", end="")
    print("| bound | bound, independent | bound, Chebyshev |\n" + "|---" * 10 + "|")
    for setting in settings:
        with_peers(setting)
    for name in options.data if options.mbi_mechanisms else []:
        run_peers(options.mbi_mechanisms, name, epsilon=1.0, delta=DELTA)


if __name__ == "__main__":
    main()

"""What 26 weekly reports cost: their width, the bits, and the power that the gate has left.

The models are those of _weekly_models; the splitter, reports and ledger are the real ones. The
constants of a report's step were chosen on the tables of --calibration, not on the default ones.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_validate

from benchmarks._harness import best_seconds, report
from benchmarks._weekly_models import CLASSIFICATION, FOLDS, N_WEEKS, _table, weeks
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

TABLES = ("Adult", "Adult, 3% positive", "diamonds")
CALIBRATION = ("nltcs", "plants", "Friedman", "synthetic, 3% positive")
N_DRAWS, N_RESAMPLES, N_CHECKS = 3, 300, 8


def scores(data, model, rows):
    """scikit-learn's own scores, in the order of a report's rows."""
    parts = [rows, *(rows[data.X[rows, 1] == side] for side in (0, 1))]
    return np.array(
        [get_scorer(m)(model, data.X[p], data.y[p]) for p in parts for m in data.metrics]
    )


def account(data, seed):
    cv, held, n = ReusableHoldoutCV(inner_cv=FOLDS), data.held(seed), data.n_development
    cv.seal(data.X[:n], data.y[:n], holdout=(data.X[held], data.y[held]))
    return cv, [cv.train(model) for model in data.models]


def gains(data, cv, models, seed):
    """Count the passes of checks that the better cross-validated of two models is the better."""
    scorer, passed = GuessAndCheckScorer(cv, data.metrics[2]), 0
    for pair in np.random.default_rng(seed).permutation(N_WEEKS)[: 2 * N_CHECKS].reshape(-1, 2):
        old, new = sorted((models[i] for i in pair), key=lambda model: model.guess)
        passed += scorer.check(new, beats=old).passed
    return passed


def study(data, seed, bootstrap, truth):
    figures, metrics = {}, data.metrics
    for count, by in ((6, None), (18, 1)):
        cv, models = account(data, seed)
        reports = [cv.report(model, metrics, by=by) for model in models]
        last = reports[-1]
        figures[f"width, {count}"] = (
            np.array([row.high - row.low for row in last]) / bootstrap[:count]
        )
        figures[f"bits, {count}"] = cv.status().bits
        figures[f"misses, {count}"] = any(
            not c.low <= t <= c.high for c, t in zip(last, truth, strict=False)
        )
        if by is None:
            final = GuessAndCheckScorer(cv, metrics[0]).certify(models[-1], final=True)
            figures["final"] = (final.high - final.low) / bootstrap[0]
    figures["error"] = [row.score for row in last] - truth
    figures["holdout's error"] = scores(data, models[-1], data.held(seed)) - truth
    unreported, fresh = account(data, seed)
    for one, other, rows in zip(models, fresh, reports, strict=True):
        one.guess = other.guess = rows[2].guess
    figures["gains"] = gains(data, cv, models, seed), gains(data, unreported, fresh, seed)
    return figures


def studies(name, draw, n_holdouts):
    warnings.simplefilter("ignore")
    data = weeks(name, draw)
    last = clone(data.models[-1]).fit(data.X[: data.n_development], None)
    resampled = [scores(data, last, data.held([0, number])) for number in range(N_RESAMPLES)]
    bootstrap = np.ptp(np.percentile(resampled, [2.5, 97.5], axis=0), axis=0)
    truth = scores(data, last, data.unseen)
    return [study(data, [1 + draw, seed], bootstrap, truth) for seed in range(n_holdouts)]


def scorecards(name, n_holdouts):
    done = Parallel(2)(delayed(studies)(name, draw, n_holdouts) for draw in range(N_DRAWS))
    found = defaultdict(list)
    for figures in (each for some in done for each in some):
        for label, figure in figures.items():
            found[label].append(figure)
    for count, target in ((6, 2.9), (18, 3.2)):
        widths = np.median(found[f"width, {count}"], axis=0)
        target = 3.5 if "3%" in name and count == 18 else target
        label = f"{name}, {count} statements"
        report(f"{label}: width of the median statement", np.median(widths), at_most=target)
        print("    each:", *widths.round(2))
        bits = found[f"bits, {count}"]
        report(f"{label}: third quartile of bits", np.quantile(bits, 0.75), at_most=3)
        report(f"{label}: share of studies within 3 bits", np.mean(np.less_equal(bits, 3)))
        report(f"{label}: share of last reports that miss", np.mean(found[f"misses, {count}"]))
    ours, unreported = np.sum(found["gains"], axis=0)
    report(f"{name}: gains confirmed, {ours} of {unreported}", ours / unreported, at_least=0.9)
    report(f"{name}: a final interval", np.median(found["final"]), at_most=1.35)
    errors = [
        np.sqrt(np.mean(np.square(found[key]), axis=0)) for key in ("error", "holdout's error")
    ]
    report(f"{name}: error over the holdout's", np.median(errors[0] / errors[1]), at_most=0.75)


def report_time():
    X, y, _, n = _table("Adult")
    cv, model = ReusableHoldoutCV(), LGBMClassifier(n_jobs=1, verbose=-1)
    rows = cv.seal(X[:n], y[:n], holdout=(X[-n // 4 :], y[-n // 4 :]))
    trained = iter([cv.train(clone(model).set_params(num_leaves=30 + i)) for i in range(3)])
    ours, theirs = best_seconds(
        lambda: cv.report(next(trained), CLASSIFICATION, by=9),
        lambda: cross_validate(model, *rows, cv=5),
    )
    report("time of a report of 18 statements, over a cross-validation", ours / theirs, at_most=1)


def rare_searches(n_searches=100):
    """Honest searches of average precision, with 3% positives and 8,000 rows."""
    X, y, _, _ = _table("Adult, 3% positive")

    def has_wrong_guess(seed):
        at, cv = np.random.default_rng(seed).permutation(len(y))[:8000], ReusableHoldoutCV()
        model = LGBMClassifier(n_estimators=25, n_jobs=1, verbose=-1)
        grid = {"num_leaves": [2, 4, 16], "min_child_samples": [5, 40]}
        search = GridSearchCV(
            model, grid, cv=cv, scoring=GuessAndCheckScorer(cv, "average_precision")
        )
        search.fit(*cv.seal(pd.DataFrame(X[at]), y[at]))
        return cv.status().n_wrong > 0

    wrong = Parallel(2)(delayed(has_wrong_guess)(seed) for seed in range(n_searches))
    report("share of searches of a rare class with a wrong guess", np.mean(wrong), at_most=0.02)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--holdouts", type=int, default=8, help="for each of three sets of models")
    parser.add_argument("--calibration", action="store_true")
    arguments = parser.parse_args()
    for table in CALIBRATION if arguments.calibration else TABLES:
        scorecards(table, arguments.holdouts)
    if not arguments.calibration:
        report_time()
        rare_searches()

"""First certificates for rows in groups and in time order, against bootstraps that respect them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor
from statsmodels.datasets import co2

from benchmarks._harness import report
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

N_RESAMPLES, N_TABLES, BLOCK = 1000, 5, 13


def percentile_width(scores):
    return np.ptp(np.quantile(scores, [0.025, 0.975]))


def grouped_table(rng, n_groups):
    """Sizes are log-normal, with a median of 5. A group's rows share most of what decides y."""
    groups = np.repeat(np.arange(n_groups), np.ceil(rng.lognormal(1.5, 1, n_groups)).astype(int))
    seen, unseen = rng.normal(size=(2, n_groups))[:, groups] + 0.5 * rng.normal(
        size=(2, len(groups))
    )
    return seen[:, None], 1 * (1.5 * seen + unseen > 0), groups


def group_ratio(rng, n_groups, max_weight):
    X, y, groups = grouped_table(rng, 5 * n_groups)
    cv = ReusableHoldoutCV(n_splits=3)
    X_dev, y_dev = cv.seal(X, y, groups=groups)[:2]
    scorer = GuessAndCheckScorer(cv, max_weight=max_weight)
    search = GridSearchCV(LogisticRegression(), {}, cv=cv, scoring=scorer).fit(X_dev, y_dev)
    certificate = scorer.certify(search)
    assert "approximation" not in certificate.method, certificate.reason
    sealed = ~np.isin(X[:, 0], X_dev[:, 0])
    codes = np.unique(groups[sealed], return_inverse=True)[1]
    sizes, hits = np.bincount(codes), np.bincount(codes, search.predict(X[sealed]) == y[sealed])
    weights, drawn = (
        np.minimum(sizes, max_weight),
        rng.integers(len(sizes), size=(N_RESAMPLES, len(sizes))),
    )
    scores = (weights * hits / sizes)[drawn].sum(axis=1) / weights[drawn].sum(axis=1)
    return (certificate.high - certificate.low) / percentile_width(scores)


def time_order(rng, model, grid):
    lags = sliding_window_view(co2.load_pandas().data["co2"].interpolate().to_numpy(), 13)
    X, y = lags[:, :-1], lags[:, -1]
    cv = ReusableHoldoutCV(shuffle=False, inner_cv=TimeSeriesSplit(5))
    X_dev, y_dev = cv.seal(X, y)
    scorer = GuessAndCheckScorer(cv, "neg_mean_absolute_error")
    search = GridSearchCV(model, grid, cv=cv, scoring=scorer).fit(X_dev, y_dev)
    certificate = scorer.certify(search)
    errors = np.abs(search.predict(X[len(y_dev) :]) - y[len(y_dev) :])
    blocks = sliding_window_view(errors, BLOCK).mean(axis=1)
    scores = rng.choice(blocks, (N_RESAMPLES, len(errors) // BLOCK)).mean(axis=1)
    title = f"co2, {type(model).__name__}"
    report(f"{title}: wrong guesses", cv.status().n_wrong)
    report(f"{title}: certified MAE (the holdout's is {errors.mean():.4g})", -certificate.score)
    report(f"{title}: width", (certificate.high - certificate.low) / percentile_width(scores))


def main():
    rng = np.random.default_rng(0)
    for n_groups in 200, 1000:
        for max_weight in 10, 25, 100:
            ratios = [group_ratio(rng, n_groups, max_weight) for _ in range(N_TABLES)]
            report(f"{n_groups} sealed groups, max_weight={max_weight}: width", np.median(ratios))
    time_order(rng, DecisionTreeRegressor(random_state=0), {"max_depth": [2, 4, 6, 8, None]})
    time_order(rng, Ridge(), {"alpha": [0.01, 1, 10, 100, 1000]})


if __name__ == "__main__":
    main()

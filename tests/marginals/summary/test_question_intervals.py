"""The intervals of sets, counts and rates, against the noise itself and the known table."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.marginals_questions import misses_of_picked_questions, single_query_figures
from skholdout.marginals import Between, MarginalSummary
from skholdout.marginals._inference import simultaneous_nats
from skholdout.marginals._measure import SET_SHARE, Workload, gaussian_margin, laplace_margin
from tests.marginals.releases import (
    codes_domain,
    dependent_rows,
    fit_complete,
    skewed_rows,
    stop_short_of_the_order,
)

SIZES = (2, 12, 5)
ROWS = dependent_rows(SIZES, 20_000)
OPTIONS = [{}, {"delta": 0}, {"polynomial": "chebyshev"}, {"delta": 0, "polynomial": "chebyshev"}]


def release_of(seed=0, **options):
    parameters = {"degree": 2, "domain": codes_domain(SIZES), "n_rows": len(ROWS), **options}
    return fit_complete(ROWS, seed=seed, **parameters).summary_._release


def with_main_values(release, values):
    main = replace(release.measurements[0], values=values)
    return MarginalSummary(replace(release, measurements=(main, *release.measurements[1:])))


def proper_sets(size):
    return [np.array(mask) for mask in itertools.product([False, True], repeat=size)][1:-1]


@pytest.mark.parametrize("sizes", [(11,), (2, 3), (3, 4)])
def test_the_chances_of_all_questions_sum_to_their_share_of_the_level(sizes):
    workload, total = Workload(sizes, False, len(sizes)), 0.0
    for length in range(len(sizes) + 1):
        for columns in itertools.combinations(range(len(sizes)), length):
            for masks in itertools.product(*(proper_sets(sizes[c]) for c in columns)):
                inner = dict(zip(columns, masks, strict=True))
                # A count, and a share for each threshold.
                total += 2 * (1 + length) * np.exp(-simultaneous_nats(workload, 0.0, inner))
                if max(sizes) < 5:
                    wider = [
                        [m for m in [*proper_sets(len(own)), own | True] if (m >= own).all()]
                        for own in masks
                    ]
                    for outer in itertools.product(*wider):
                        given = dict(zip(columns, outer, strict=True))
                        total += 2 * np.exp(-simultaneous_nats(workload, 0.0, inner, given))
    assert SET_SHARE / 10 < total <= SET_SHARE


@pytest.mark.parametrize(
    "options", [OPTIONS[0], *(pytest.param(o, marks=pytest.mark.slow) for o in OPTIONS[1:])]
)
@pytest.mark.parametrize(
    ("event", "given"),
    [
        ({1: Between(2, 7), 2: [0, 2]}, {}),
        ({0: 1}, {1: [1, 3, 4]}),
        ({1: [3, 4], 2: [1, 2]}, {1: Between(2, 9)}),
    ],
)
def test_intervals_fit_the_weights_that_the_noise_really_has(options, event, given):
    """Find each draw's weight by moving that draw, with no formula of ours."""
    release = release_of(marginals=[tuple(event | given)], **options)
    plan, summary = release.plan, MarginalSummary(release)
    answer = summary.query(event, given=given, simultaneous=False)

    def counts(values):
        moved = with_main_values(release, values)
        vars(moved)["_estimator"] = summary._estimator
        rows = moved._release.noisy_rows
        return moved.query(given | event).linear * rows, (
            moved.query(given).linear * rows if given else rows
        )

    start = np.array(counts(release.values))
    steps = np.eye(len(release.values), dtype=int)
    weights = np.array([counts(release.values + step) for step in steps]) - start
    noise = np.repeat(plan.noise, plan.lengths)
    variances = 2 * noise**2 if plan.pure else noise

    def slack(rate):
        own = np.abs(weights @ [1, -rate])
        if plan.pure:
            margin = laplace_margin(own**2 @ variances, (own * noise).max(), np.log(40))
        else:
            total = own.sum() if plan.basis == "residuals" else np.inf
            margin = gaussian_margin(own**2 @ variances, total, np.log(40))
        return abs(start @ [1, -rate]) / margin

    for end in (answer.low, answer.high):
        assert 0.999 < slack(end) < (1.4 if plan.pure else 1.12)
    deviation = np.sqrt((weights @ [1, -answer.linear]) ** 2 @ variances)
    assert answer.standard_error == pytest.approx(deviation / start[1], rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"delta": 0}, marks=pytest.mark.slow),
        pytest.param({"order": 3}, marks=pytest.mark.slow),
    ],
)
def test_simultaneous_intervals_cover_questions_picked_after_the_release(options):
    summaries = [MarginalSummary(release_of(seed, **options)) for seed in range(5)]
    sets = [(0, 1), (1, 2), (0, 1, 2)][: summaries[0].order]
    misses = np.array([misses_of_picked_questions(s, ROWS, sets, 0.5) for s in summaries])
    assert (misses > 1).mean() <= 0.2
    if not options:
        assert (misses > 1 / 2).mean() > 0.5, "intervals of half the width should fail"
        exact = release_of(epsilon=1e9).values
        louder = [with_main_values(s._release, 2 * s._release.values - exact) for s in summaries]
        assert np.mean([misses_of_picked_questions(s, ROWS, sets, 0.5) > 1 for s in louder]) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS[:3])
def test_a_single_interval_covers_at_its_level_and_is_near_the_normal_one(options):
    releases = [release_of(seed, **options) for seed in range(200)]
    exact = release_of(epsilon=1e9, **options).values
    figures = single_query_figures(map(MarginalSummary, releases), ROWS, (1, 2))
    least = 0.95 - 2.5 * np.sqrt(0.95 * 0.05 / len(releases))
    assert figures.coverage.min() >= least
    np.testing.assert_allclose(figures.standard_error_ratio, 1, atol=0.15)
    if not options:
        assert figures.width_ratio.max() <= 1.5
        assert figures.coverage_of_half.max() < least
        louder = (with_main_values(each, 2 * each.values - exact) for each in releases)
        assert single_query_figures(louder, ROWS, (1, 2)).coverage.max() < least


def test_one_interval_is_near_the_normal_one_and_the_others_stay_simultaneous():
    summary = MarginalSummary(release_of(order=3))
    one = summary.query({0: 1, 1: 3}, simultaneous=False)
    assert 1 < (one.high - one.low) / (2 * norm.ppf(0.975) * one.standard_error) < 1.2
    table = summary.query_table([0, 1], simultaneous=False)
    batch = summary.query_batch([0, 1], [[1, 3]], simultaneous=False)
    assert one.low == pytest.approx(table.low[1, 3]) == pytest.approx(batch.low[0])
    for given in ({}, {2: 1}):
        long = {0: 1, 1: [3, 4], 2: 1}
        assert [*summary.query(long, given=given, simultaneous=False)] == [
            *summary.query(long, given=given)
        ]


def test_a_refinement_narrows_sets_and_rates_and_they_still_cover(monkeypatch):
    stop_short_of_the_order(monkeypatch)
    sizes = (9, 4, 10)
    X = skewed_rows(sizes, 20_000)
    summary = fit_complete(X, order=3, domain=codes_domain(sizes)).summary_
    release = summary._release
    assert release.refinement.plan.workload.sizes != sizes, "some cells should be merged"
    unrefined = MarginalSummary(replace(release, measurements=release.measurements[:1]))
    rng, widths = np.random.default_rng(0), []
    for _ in range(8):
        sets = {c: rng.permutation(m)[: m // 2].tolist() for c, m in enumerate(sizes)}
        met = np.array([np.isin(X[:, c], cells) for c, cells in sets.items()])
        for r in (2, 3):
            _, low, high = summary.at_least(r, sets)
            assert low <= np.mean(met.sum(axis=0) >= r) <= high
            widths.append([high - low, np.ptp([*unrefined.at_least(r, sets)])])
        frame = summary.to_frame([0], given={1: sets[1], 2: sets[2]})
        rates = np.bincount(X[met[1] & met[2], 0], minlength=sizes[0]) / (met[1] & met[2]).sum()
        assert ((frame["low"] <= rates) & (rates <= frame["high"])).all()
    refined, plain = np.mean(widths, axis=0)
    assert refined < 0.7 * plain


@pytest.mark.parametrize(("degree", "spent"), [(2, 1), (1, 1 / 2)])
def test_the_questions_on_a_column_spend_their_share_and_leave_half_for_a_refinement(degree, spent):
    """Enumerate every set of one column's cells, and add up the chances that its margins allow."""
    summary = fit_complete(ROWS[:, [2, 0]], degree=degree, domain=codes_domain([5, 2])).summary_
    answers, total = summary._answers(0.95).kept, 0.0
    for mask in list(itertools.product([False, True], repeat=5))[1:-1]:
        noise = answers._noise({0: np.array(mask)})
        total += 2 * norm.sf((noise.margin() - 9 / 8) / np.sqrt(noise.variance(0)))
    n_column_sets, n_kinds = 4, 5
    assert total == pytest.approx(spent * 0.05 * SET_SHARE / n_column_sets / n_kinds, rel=0.01)

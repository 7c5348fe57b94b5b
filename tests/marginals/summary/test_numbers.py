"""Means, sums and quantiles, against pandas on the clipped rows."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from skholdout import Bins, MarginalSummary, PrivateMarginalsTransformer
from skholdout.marginals._inference import RatioNoise
from tests.marginals.releases import fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N, RNG = 20_000, np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "team": RNG.choice(["big", "mid", "tiny"], N, p=[0.7, 0.29, 0.01]),
        "pay": RNG.lognormal(3, 1, N),
        "bonus": np.where(RNG.random(N) < 0.9, 0, RNG.integers(1, 500, N)),
        "debt": np.where(RNG.random(N) < 0.002, np.nan, RNG.normal(-20, 30, N)),
        "kids": RNG.poisson(1, N),
    }
)
DOMAIN = {
    "team": ["big", "mid", "tiny"],
    "pay": Bins([0, 10, 20, 40, 200, np.inf]),
    "bonus": Bins([0, 1, 100, 500]),
    "debt": Bins([-100, -30, 0, 50]),
    "kids": [0, 1, 2, 3, "<other>"],
}
NUMBERS = ["pay", "bonus", "debt", "kids"]


def clipped(summary, column, team=None):
    values = ROWS[column] if team is None else ROWS.loc[ROWS["team"] == team, column]
    return values.dropna().clip(*summary._release.domain.scale(ROWS.columns.get_loc(column)).bounds)


def n_misses(summary, **options):
    n = 0
    for column in NUMBERS:
        for team in (None, "mid", "tiny"):
            values, given = clipped(summary, column, team), team and {"team": team}
            pairs = [
                (summary.mean(column, given=given, **options), values.mean()),
                (summary.sum(column, given=given, **options), values.sum()),
                (summary.quantile(column, given=given, **options), values.median()),
                (summary.quantile(column, 0.95, given=given, **options), values.quantile(0.95)),
            ]
            assert all(low <= value <= high for (value, low, high), _ in pairs)
            n += sum(not low <= truth <= high for (_, low, high), truth in pairs)
    return n


@pytest.mark.parametrize("sums", [None, NUMBERS])
@pytest.mark.parametrize(
    "options",
    [
        {"domain": DOMAIN},
        pytest.param({"domain": DOMAIN, "delta": 0}, marks=pytest.mark.slow),
        pytest.param({"domain": DOMAIN, "epsilon": 1e4}, marks=pytest.mark.slow),
        pytest.param({"domain": DOMAIN, "epsilon": 0.01}, marks=pytest.mark.slow),
        pytest.param({"domain": {"team": DOMAIN["team"]}}, marks=pytest.mark.slow),
    ],
)
def test_all_intervals_hold_together(sums, options):
    summaries = (fit(ROWS, seed=seed, sums=sums, **options).summary_ for seed in range(3))
    assert sum(map(n_misses, summaries)) == 0


@pytest.mark.slow
def test_the_margin_of_a_sum_covers_its_noise_and_half_of_it_does_not(monkeypatch):
    options = {
        "domain": DOMAIN,
        "sums": ["pay"],
        "marginals": [("pay",)],
        "handle_unknown": "error",
    }
    options["domain"] = DOMAIN | {"pay": Bins([-200, 0, 200])}
    summaries = [fit(ROWS[:300], seed=seed, **options).summary_ for seed in range(150)]
    truth = ROWS["pay"][:300].clip(0, 200).sum()

    def share_missed():
        answers = (summary.sum("pay", confidence_level=0.5) for summary in summaries)
        return np.mean([not low <= truth <= high for _, low, high in answers])

    # Sums have a fifth of the error rate, and this question an eighth of that.
    errors = [(s.sum("pay").linear - truth) / s.sum("pay").standard_error for s in summaries]
    assert (abs(np.mean(errors)), np.std(errors)) == pytest.approx((0, 1), abs=0.2)
    assert share_missed() <= 0.03
    real = RatioNoise.margin
    monkeypatch.setattr(RatioNoise, "margin", lambda *arguments: real(*arguments) / 2)
    assert share_missed() > 0.1


def test_measured_sums_are_nearer_and_narrower_and_survive_the_file():
    options = {"domain": DOMAIN, "marginals": [("team", "pay")]}
    plain, summed = (fit(ROWS, sums=sums, **options).summary_ for sums in (None, ["pay"]))
    summed.save(file := io.BytesIO())
    answer, given = MarginalSummary.load(file).mean("pay", given={"team": "big"}), {"team": "big"}
    rough = plain.mean("pay", given=given)
    assert answer == summed.mean("pay", given=given)
    assert answer.value == pytest.approx(clipped(plain, "pay", "big").mean(), abs=0.4)
    assert answer.high - answer.low < (rough.high - rough.low) / 8


def test_sums_are_the_same_from_every_source_that_can_be_read_again(tmp_path):
    X = ROWS.assign(person=np.arange(N) // 2)
    X.to_parquet(tmp_path / "rows.parquet", row_group_size=3_000)
    transformer = PrivateMarginalsTransformer(
        domain=DOMAIN, sums=["debt"], max_rows_per_group=2, random_state=0
    )
    sources = X, tmp_path, dd.from_pandas(X, npartitions=3)
    assert (
        len({transformer.fit(rows, groups="person").summary_.mean("debt") for rows in sources}) == 1
    )
    with pytest.raises(ValueError, match="sums take a pass of their own"):
        fit(iter([ROWS]), domain=DOMAIN, sums=["pay"])


@pytest.mark.parametrize("by", [None, "team", ["kids", "team"]])
def test_describe_agrees_with_pandas(by):
    summary = fit(ROWS, domain=DOMAIN, order=3, sums=["debt"], epsilon=1e3).summary_
    frame, groups = summary.describe(["debt"], by=by), [] if by is None else np.ravel(by).tolist()
    assert frame.columns.tolist() == ["column", *groups, "statistic", "value", "low", "high"]
    rows = ROWS.assign(
        debt=ROWS["debt"].clip(-100, 50), kids=ROWS["kids"].where(ROWS["kids"] < 4, "<other>")
    )
    for line in frame.to_dict("records"):
        own = rows["debt"][
            np.all([rows[g] == line[g] for g in groups] or [rows.index >= 0], axis=0)
        ]
        truth = {"missing": own.isna().sum(), **own.describe()}[line["statistic"]]
        assert line["low"] - 1e-9 <= truth <= line["high"] + 1e-9
        assert line["statistic"] != "mean" or len(own) < 99 or abs(line["value"] - truth) < 0.2
    assert set(summary.describe(by=by)["column"]) == set(ROWS) - set(groups)


def test_dates_and_durations_and_old_files_have_means():
    days = pd.to_timedelta(np.arange(N) % 400, "D")
    summary = fit(pd.DataFrame({"day": pd.Timestamp("2020-01-01") + days, "wait": days})).summary_
    _, low, high = summary.quantile("day")
    assert low <= np.datetime64("2020-07-18") <= high
    assert summary.mean("wait").value == pytest.approx(199.5 * 86_400, rel=0.05)
    with pytest.raises(ValueError, match="dates, which have no sum"):
        summary.sum("day")
    old = MarginalSummary.load(__file__.replace("summary/test_numbers.py", "fixtures/2/dates.npz"))
    assert old.mean("rooms").low < 2.5 < old.mean("rooms").high
    assert "does not record" in old.privacy_statement()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda s: s.mean("team"), "not numbers or dates"),
        (lambda s: s.mean(["pay", "debt"]), "use `describe`"),
        (lambda s: s.quantile("pay", 50), "from 0 to 1"),
        (lambda s: s.mean("pay", given={"team": "big", "kids": 1}), "higher `order`"),
        (lambda s: s.describe(["pay"], by="pay"), "grouped by itself"),
        (lambda s: s.describe(by=["team", "kids"]), "No other column"),
    ],
)
def test_mistakes_are_explained(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(fit(ROWS, domain=DOMAIN).summary_)


def test_the_statement_tells_the_terms():
    X = ROWS.assign(person=np.arange(N) // 2)
    transformer = PrivateMarginalsTransformer(
        domain={"pay": DOMAIN["pay"]}, sums=["pay"], max_rows_per_group=2
    )
    summary = transformer.fit(X, groups="person").summary_
    text = " ".join(summary.privacy_statement().split())
    for part in ("epsilon=1 and delta=1e-09", "all the rows with one id", "discrete Gaussian"):
        assert part in text
    for part in ("on sums", "bins of 'pay'.", "'pay' to [0, 200]", "rows past 2", "this fit alone"):
        assert part in text
    assert sum(share for _, share in summary._release.record.shares) == pytest.approx(1, abs=1e-3)
    assert fit(ROWS, domain=DOMAIN).summary_.privacy_statement().startswith("NOT PRIVATE")


def test_fractions_in_a_later_chunk_are_within_the_interval():
    chunks = [pd.DataFrame({"x": [0, 1] * 50}), pd.DataFrame({"x": [0.9, 1.9] * 10_000})]
    _, low, high = fit(iter(chunks), domain=Bins([0, 1, 2, 3])).summary_.mean("x")
    assert low < pd.concat(chunks)["x"].mean() < high


@pytest.mark.parametrize("options", [{}, {"domain": [10, 20, "<other>"], "sums": ["x"]}])
def test_rare_text_among_numbers_adds_nothing_to_their_sum(options):
    X = pd.DataFrame({"x": ["10", "20"] * 8_000 + [f"n/a {n}" for n in range(3_000)]})
    _, low, high = fit(X, **options).summary_.sum("x")
    assert low < 240_000 < high


@pytest.mark.parametrize(
    "y", [["a", "b"] * 10_000 + list(map(str, range(3_000))), np.linspace(0.1, 9, 100)]
)
def test_values_too_rare_to_be_found_are_not_missing(y):
    frame = fit(np.zeros((len(y), 1), bool), y).summary_.describe(["y"]).set_index("statistic")
    assert frame.loc["missing", "low"] == 0
    assert frame.loc["count", "low"] <= len(y) <= frame.loc["count", "high"]

"""A table that is stored or counted another way gives the same release."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from joblib import parallel_config

from skholdout import Bins, PrivacyBudget, PrivateMarginalsTransformer
from skholdout.marginals._data import _counting, _memory
from tests.marginals.releases import fit


def shares(X, cells, name="x"):
    return fit(X, domain={name: cells}, marginals=[(name,)], epsilon=1e3).summary_.table([name])


def test_int96_times_past_the_year_2262(tmp_path):
    times = np.array(["2020-01-01", "9999-12-31"] * 500, "M8[us]")
    table = pa.table({"x": times})
    pq.write_table(table, tmp_path / "rows.parquet", use_deprecated_int96_timestamps=True)
    cells = Bins([-np.inf, "2000-01-01", "2100-01-01", np.inf])
    assert shares(tmp_path, cells) == pytest.approx([0, 0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("frequency", ["M", "Q", "D"])
def test_periods(frequency, tmp_path):
    periods = pd.period_range("2020", periods=3, freq=frequency)
    X = pd.DataFrame({"x": pd.PeriodIndex([periods[0], periods[0], periods[1], None] * 250)})
    X.to_parquet(tmp_path / "rows.parquet")
    for rows in (X, tmp_path, pa.table(X)):
        assert shares(rows, [*periods, None]) == pytest.approx([0.5, 0.25, 0, 0.25], abs=0.01)


@pytest.mark.parametrize("name", ["x", "_x"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_folder_partitioned_by_a_time(name, zone, tmp_path):
    times = pd.to_datetime(["2024-01-01 00:00", "2024-01-02 10:30"]).tz_localize(zone)
    pd.DataFrame({name: times.repeat(500), "n": 0}).to_parquet(tmp_path, partition_cols=[name])
    (tmp_path / "_SUCCESS").touch()
    assert shares(tmp_path, list(times), name) == pytest.approx([0.5, 0.5], abs=0.01)


def test_long_work_under_a_need_for_shared_memory(monkeypatch):
    monkeypatch.setattr(_counting, "_PROCESS_START_NANOSECONDS", 0)
    monkeypatch.setattr(_memory, "_MIN_TASK_NANOSECONDS", 1)
    with parallel_config(require="sharedmem"):
        summary = fit(np.ones((20_000, 3)), domain=range(3), n_jobs=2).summary_
    assert summary.noisy_n_rows == pytest.approx(20_000, abs=200)


def test_an_output_of_more_than_four_gibibytes_is_refused_before_the_charge():
    budget = PrivacyBudget(1, 1e-9)
    with pytest.raises(ValueError, match="45,150 columns and more than 536,870,912 values"):
        PrivateMarginalsTransformer(budget=budget).fit_transform(
            np.broadcast_to(0.0, (20_000, 300))
        )
    assert budget.spent == 0

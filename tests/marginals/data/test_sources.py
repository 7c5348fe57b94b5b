import sqlite3
from contextlib import closing

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skholdout.marginals._data import _counting, _parquet
from skholdout.marginals._data._counting import CountRequest
from skholdout.marginals._data._opening import open_source
from skholdout.marginals._domain._cells import Bins
from skholdout.marginals._domain._table_domain import Domain

DOMAIN = Domain.from_mapping(
    {"flag": [False, True], "age": Bins([0, 30, 90], missing=True), "town": ["a", "b"]}, [0, 1]
)
REQUEST = CountRequest([0, 2], 2, by_target=True, tables=[(1, 0, 2, 3)])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {
        "flag": rng.random(1000) < 0.3,
        "label": rng.integers(2, size=1000),
        "age": rng.choice([10, 50, np.nan], 1000),
        "town": rng.choice(["a", "b", "?"], 1000),
    }
    return pd.DataFrame(columns, index=rng.permutation(1000))


def pieces(table):
    return [table[start:stop] for start, stop in ((0, 0), (0, 1), (1, 700), (700, 1000))]


def counted(X, y="label", n_jobs=2):
    counts = open_source(X, y).count(DOMAIN, REQUEST, n_jobs=n_jobs)
    arrays = [array.tolist() for array in counts.parities + counts.tables]
    return counts.n_rows, counts.n_left_out, arrays


def test_chunks_count_as_the_whole_table(frame, monkeypatch):
    monkeypatch.setattr(_counting, "_BATCH_ROWS", 50)
    X, y = frame.drop(columns="label"), frame["label"]
    whole = counted(X, y)
    assert whole[:2] == ((frame["town"] != "?").sum(), (frame["town"] == "?").sum())
    assert counted(frame) == whole
    assert counted(iter(pieces(frame))) == whole
    assert counted(pa.table(dict(frame[frame.columns])).to_reader(300)) == whole
    assert counted(pieces(pl.from_pandas(frame))) == whole
    assert counted(pl.from_pandas(frame).iter_slices(60)) == whole
    assert counted(zip(pieces(X.to_numpy()), pieces(y.tolist()), strict=True), None) == whole
    assert counted([frame[:500], frame[500:][frame.columns[::-1]]]) == whole


def test_long_work_on_tables_goes_to_processes_with_the_same_counts(frame, tmp_path, monkeypatch):
    whole = counted(frame)
    monkeypatch.setattr(_counting, "_PROCESS_START_NANOSECONDS", 1000)
    monkeypatch.setattr(_counting, "_BATCH_ROWS", 50)
    assert _counting.RowCounter(DOMAIN, REQUEST, range(4)).preferred_workers(1000) == "processes"
    frame.to_parquet(tmp_path / "rows.parquet")
    assert counted(tmp_path) == counted(frame[i : i + 50] for i in range(0, 1000, 50)) == whole


def test_a_database_cursor_is_read_in_its_own_thread(frame, monkeypatch):
    monkeypatch.setattr(_counting, "_BATCH_ROWS", 50)
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("people", connection, index=False)
        chunks = pd.read_sql("SELECT * FROM people", connection, chunksize=60)
        assert counted(chunks) == counted(frame)


def test_a_reader_may_reuse_its_buffer():
    def chunks(buffer):
        for value in (0, 1, 1):
            buffer[:] = value
            yield buffer

    source = open_source(chunks(np.empty((10, 1), np.uint8)))
    domain, request = Domain.from_mapping({0: [0, 1]}), CountRequest(tables=[(0,)])
    assert source.count(domain, request).tables[0].tolist() == [10, 20]
    with pytest.raises(ValueError, match="already read"):
        source.count(domain, request)


def test_parquet_counts_as_the_whole_table(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(_parquet, "_TASK_ROWS", (150, 150))
    paths = [tmp_path / f"{number}.parquet" for number in range(4)]
    for path, piece in zip(paths, pieces(frame), strict=True):
        piece.to_parquet(path, row_group_size=100)
    (tmp_path / "_SUCCESS").touch()
    assert open_source(tmp_path, "label").schema.names == DOMAIN.names
    assert open_source(tmp_path).n_rows() == 1000
    assert counted(paths) == counted(str(tmp_path)) == counted(frame)
    assert counted(paths[0]) == counted(frame[:0])


def test_folders_named_for_a_value_give_a_column(frame, tmp_path):
    frame.assign(town=frame["town"].replace("?", None)).to_parquet(tmp_path, partition_cols="town")
    assert counted(tmp_path) == counted(frame)


def last_column_counts(X, y, domain, target_domain=None):
    domain = Domain.from_mapping(domain, target_domain)
    request = CountRequest(tables=[(len(domain.with_target) - 1,)])
    return open_source(X, y).count(domain, request).tables[0].tolist()


def test_one_folder_does_not_decide_how_the_others_are_read(tmp_path):
    root, keys = tmp_path / "copy=100% #1", [None, "01", "1", "0x10", "a/b=c"]
    for seen, key in enumerate(keys, 1):
        row = pd.DataFrame({"x": [0], "key": pd.array([key], "string")})
        row.to_parquet(root, partition_cols="key")
        expected = [1] * seen + [0] * (len(keys) - seen)
        assert last_column_counts(root, None, {"x": [0], "key": keys}) == expected
    assert open_source(root.as_uri() + "/").schema.names == ("x", "key")


def test_a_folder_may_repeat_a_stored_column(tmp_path):
    pl.DataFrame({"x": [0, 0, 0], "key": [1, 2, 2]}).write_parquet(tmp_path, partition_by="key")
    assert last_column_counts(tmp_path, None, {"x": [0], "key": [1, 2]}) == [1, 2]


@pytest.mark.parametrize("kind", [list, np.array, pd.DataFrame, pl.DataFrame])
def test_a_chunk_may_lose_its_last_row(kind):
    full = np.ones((3, 1))
    for chunks in ([kind([]), full, kind([])], [(kind([]), []), (full, [1] * 3), (kind([]), [])]):
        target = [0, 1] if isinstance(chunks[0], tuple) else None
        for X in (chunks, iter(chunks)):
            assert last_column_counts(X, None, {0: [0, 1]}, target) == [0, 3]


@pytest.mark.parametrize("extra", [None, "?", [], [0, 0]])
def test_one_odd_target_moves_no_other(extra):
    y = [[1], (1,), np.ones(1), extra]
    assert last_column_counts(np.zeros((4, 1)), y, {0: [0]}, [0, 1, None]) == [0, 3, 1]
    assert last_column_counts(np.zeros((3, 1)), [[1], [1], extra], {0: [0]}, [0, 1, None]) == [
        0,
        2,
        1,
    ]


def test_bad_parquet_is_refused_before_counting(frame, tmp_path):
    good, other, cut = (tmp_path / f"{name}.parquet" for name in ("good", "other", "cut"))
    with pytest.raises(ValueError, match="no Parquet files"):
        open_source(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"good\.parquet"):
        open_source(good)
    frame.to_parquet(good)
    frame.drop(columns="age").to_parquet(other)
    cut.write_bytes(good.read_bytes()[:-20])
    for arguments, message in (
        (([good, other],), r"other\.parquet.*\['age'\]"),
        (([good, cut],), r"cut\.parquet' cannot be read as Parquet"),
        (([good, good],), "more than once"),
        ((good, "Label"), "no column 'Label'"),
        ((good, frame["label"]), "name of a column"),
    ):
        with pytest.raises(ValueError, match=message):
            open_source(*arguments)


def test_a_dask_dataframe_counts_as_the_whole_table(frame):
    lazy = dd.from_pandas(frame, npartitions=11)
    assert counted(lazy) == counted(lazy.drop(columns="label"), lazy["label"]) == counted(frame)
    with pytest.raises(ValueError, match="same partitions"):
        open_source(lazy, frame["label"])


def test_a_dask_partition_is_read_once_and_not_for_the_schema(frame):
    reads = []

    def read(number):
        reads.append(number)
        return pieces(frame)[number]

    lazy = dd.from_map(read, range(4), meta=frame[:0])
    assert open_source(lazy, "label").schema.names == DOMAIN.names
    assert reads == []
    counted(lazy.drop(columns="label"), lazy["label"])
    assert sorted(reads) == [0, 1, 2, 3]


def test_bad_chunks_are_explained(frame):
    X, y = frame.drop(columns="label"), frame["label"]
    for arguments, message in (
        ((iter([]), None), "no chunks"),
        ((X.itertuples(), None), "not a single row"),
        ((["a private note"], None), "^Expected a 2D table: each row must be a list of values.$"),
        (([X, X], y), "yield .X, y. pairs"),
        (([(X, y), X], None), "all or none"),
        (([(X, y[:5])], None), "inconsistent numbers"),
        (([frame, frame.rename(columns={"age": "Age"})], "label"), r"\['Age', 'age'\]"),
        ((X.to_numpy(), "label"), "no column names"),
        ((X, frame), "1d array"),
        ((X, frame.to_numpy().tolist()), "1d array"),
    ):
        with pytest.raises(ValueError, match=message):
            counted(*arguments)

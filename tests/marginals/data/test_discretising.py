import datetime
import io
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from skholdout.marginals._data._discretising import discretise_blocks
from skholdout.marginals._domain._cells import Bins, Categories, find_cell
from skholdout.marginals._domain._table_domain import Domain

pytestmark = pytest.mark.filterwarnings("error")


def code_table(X, domain):
    """Return the cells, with -1 where a row has none."""
    parts = []
    for block in discretise_blocks(X, domain):
        parts.append(block.codes.astype(int))
        for position, is_stray in block.strays.items():
            parts[-1][position, is_stray] = -1
    return np.hstack(parts)


def cells(X, spec):
    return code_table(X, Domain.from_mapping({0: spec}))[0].tolist()


def rows(values):
    return [[value] for value in values]


class Awkward:
    def fail(self, *_):
        raise RuntimeError

    __hash__ = __eq__ = __str__ = __float__ = __bool__ = fail


MISSING = [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"), np.float32("nan"), np.ma.masked]
STRANGE = [[1], {}, {1}, np.arange(3), Awkward(), 1j, "?", b"\xff", Decimal("sNaN"), "\ud800", ""]


@pytest.mark.parametrize("spec", [[0, 1, None], Bins([0, 1, 2], missing=True)])
def test_missing_and_strange_values_share_the_missing_cell(spec):
    values = [*MISSING, *STRANGE]
    assert cells(rows([1, *values]), spec) == [1] + [2] * len(values)
    frame = pd.DataFrame({"x": pd.Series([1, *values], dtype=object)})
    assert cells(frame, spec) == [1] + [2] * len(values)


def test_without_a_missing_cell_they_have_none():
    assert cells(rows(["M", None, "?", 10**5000, "9" * 5000]), ["F", "M"]) == [1, -1, -1, -1, -1]
    assert cells(rows([5, None, "?"]), Bins([0, 1, 9])) == [1, -1, -1]
    assert cells(rows(["M", None, "?"]), ["F", "M", "<other>"]) == [1, -1, 2]
    assert cells(rows(["M", None, "?"]), ["M", "<other>", None]) == [0, 2, 1]


def test_every_spelling_of_one_is_one_cell():
    ones = [1, 1.0, True, np.True_, np.uint8(1), Decimal(1), Fraction(1), "1", " 1.0", "True"]
    assert cells(rows(ones), [0, 1]) == [1] * len(ones)


def test_a_listed_text_wins_over_the_number_it_spells():
    assert cells(rows(["01", "1", 1, "2", 2.0]), ["x", "01", "1", "2"]) == [1, 2, 1, 3, 3]


def test_accents_match_however_they_are_encoded():
    assert cells(rows(["Ko\u0308ln", "K\u00f6ln", "Koln"]), [None, "K\u00f6ln"]) == [1, 1, 0]


def test_columns_of_one_domain_keep_their_own_types():
    X = pd.DataFrame({0: [2**60 + 1], 1: [2.0**60], 2: [2**60], 3: ["?"]})
    domain = Domain.from_mapping(dict.fromkeys(range(4), (None, 2**60, 2**60 + 1)))
    assert code_table(X, domain).ravel().tolist() == [2, 1, 1, 0]


def test_numbers_are_clipped_and_edges_belong_to_the_right():
    values = [-np.inf, -(10**400), 17, 29.9, 30, 90, 1e308, 10**400, np.inf, "45"]
    assert cells(rows(values), Bins([17, 30, 90])) == [0, 0, 0, 0, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("extra", ["?,?,?,?", ",,,", "1.5,2.5,3.5,4.5"])
def test_one_odd_line_in_a_file_moves_no_other_row(read, extra):
    text = "age,code,flag,zip\n39,1,true,01234\n20,0,false,99999\n"
    domain = Domain.from_mapping(
        {"age": Bins([0, 30, 99]), "code": [0, 1], "flag": [False, True], "zip": ["99999", "01234"]}
    )
    for content in (text, text + extra + "\n"):
        assert (
            code_table(read(io.BytesIO(content.encode())), domain)[:, :2].tolist() == [[1, 0]] * 4
        )


BIG = 2**60 + 1


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": pd.array([BIG, None, BIG - 1], "Int64")}),
        pd.DataFrame({"x": pd.array([BIG, None, BIG - 1], "int64[pyarrow]")}),
        pd.DataFrame({"x": pd.Categorical.from_codes([0, -1, 1], [BIG, BIG - 1])}),
        pl.DataFrame({"x": [BIG, None, BIG - 1]}),
        pl.DataFrame({"x": [Decimal(BIG), None, Decimal(BIG - 1)]}),
        pa.table({"x": [BIG, None, BIG - 1]}),
        pa.record_batch({"x": [BIG, None, BIG - 1]}),
        pa.table({"x": pa.array([BIG, None, BIG - 1]).dictionary_encode()}),
        np.ma.masked_array([[BIG], [BIG], [BIG - 1]], [[0], [1], [0]]),
    ],
)
def test_a_null_does_not_turn_integers_into_floats(X):
    assert cells(X, [BIG - 1, BIG, None]) == [1, 2, 0]


TEXTS = ["b\0x", "b", None, "a", "B"]


@pytest.mark.parametrize(
    "X",
    [
        *(
            pd.DataFrame({"x": pd.Series(TEXTS, dtype=dtype)})
            for dtype in (object, "string[python]", "string[pyarrow]")
        ),
        *(
            pl.DataFrame({"x": TEXTS}, {"x": dtype})
            for dtype in (pl.String, pl.Categorical, pl.Enum(["B", "b\0x", "a", "b"]))
        ),
        pa.table({"x": TEXTS}),
        pa.table({"x": pa.array(TEXTS, pa.binary())}),
        pa.table({"x": pa.array(TEXTS, pa.string_view())}),
        pa.table({"x": pa.array(TEXTS).dictionary_encode()}),
        np.array(rows(map(str, TEXTS))),
    ],
)
def test_text_in_every_container(X):
    assert cells(X, ["a", "b", None]) == [2, 1, 2, 0, 2]
    assert cells(X[:0], ["a", "b", None]) == []


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_other_column_types(frame):
    day, noon = datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 12)
    zoned = noon.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    for value in (day, noon, zoned, datetime.timedelta(days=1), datetime.time(3), True, 0.1):
        assert cells(frame({"x": [value, None]}), ["other", value, None]) == [1, 2]
    assert cells(frame({"x": [[1], None]}), [1, None]) == [1, 1]
    assert cells(frame({"x": [None, None]}), [1, None]) == [1, 1]


def test_bytes_that_are_not_text_do_not_raise():
    raw = pa.array([b"\xff", b"a", None])
    for column in (raw, raw.view(pa.string()), raw.dictionary_encode()):
        assert cells(pa.table({"x": column}), [None, "a"]) == [0, 1, 0]


def test_dates_past_the_calendar_do_not_raise():
    far = pa.table({"x": pa.array([2**31 - 1, 0], pa.date32())})
    for X in (far, pl.from_arrow(far), far.to_pandas(types_mapper=pd.ArrowDtype)):
        assert cells(X, ["1970-01-01", None]) == [1, 0]


def test_a_time_that_python_cannot_hold_does_not_raise():
    ticks = pa.array([2**63 - 1, 0, None, 0])
    for kind, zero in ((pa.date64(), "1970-01-01"), (pa.time64("us"), "00:00:00")):
        assert cells(pa.table({"x": ticks.view(kind)}), [None, zero]) == [0, 1, 0, 1]
    utc = pd.Series([pd.Timestamp.max, pd.Timestamp(0), pd.NaT]).dt.tz_localize("UTC")
    zoned = utc.dt.tz_convert("Europe/Berlin").to_frame()
    for X in (zoned, zoned.astype("category")):
        assert cells(X, [None, "1970-01-01"]) == [0, 1, 0]


def test_a_column_of_objects_is_coded_like_the_typed_one():
    times = pd.DataFrame({"x": pd.to_datetime([1, 1001], unit="ns")})
    assert cells(times, times["x"]) == cells(times.astype(object), times["x"]) == [0, 1]
    assert cells(rows([b"a", bytearray(b"a"), memoryview(b"a")]), [None, "a"]) == [1, 1, 1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, ">f4"])
@pytest.mark.parametrize("n_bins", [10, 100])
def test_a_short_float_on_an_edge_belongs_to_the_right(dtype, n_bins):
    edges = np.arange(n_bins + 1) / n_bins
    on = edges[:-1].astype(dtype)
    assert cells(on[:, None], Bins(edges)) == list(range(n_bins))
    near = np.concatenate([on, np.nextafter(on, -1), np.nextafter(on, 2), [-np.inf, np.inf]])
    near = near.astype(dtype)
    for shifted in (edges, edges + 1e-12, edges - 1e-12, (edges - 0.5) * 1e300):
        assert cells(near[:, None], Bins(shifted)) == cells(rows(near), Bins(shifted))


def test_intervals_from_pandas_cut_and_single_precision():
    cut = pd.cut(pd.Series([1, 7]), [0, 5, 9])
    assert cells(cut.to_frame(), cut.cat.categories) == [0, 1]
    assert cells(np.array([[0.1], [0.7]], np.float32), [None, 0.1, 0.7]) == [1, 2]


SPECS = [
    [0, 1],
    [1, 0, None],
    [-1, 1, "7"],
    [0.0, 1.0, 2.5, np.inf],
    [2**63, -(2**63), 2**64 - 1, 255, 10**400],
    [2**64 - 1, 2**64 - 2],
    range(256),
    range(-300_000, 300_000, 10_000),
    ["a"],
    Bins([-1, 0, 1, 2**53]),
    Bins(range(-150, 150), missing=True),
]


@pytest.mark.slow
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    arrays.arrays(
        st.one_of(
            arrays.integer_dtypes(),
            arrays.unsigned_integer_dtypes(),
            arrays.floating_dtypes(),
            arrays.boolean_dtypes(),
        ),
        st.integers(0, 6),
    )
)
def test_vectorised_coding_agrees_with_coding_one_value(values):
    for values in (values, np.append(values, np.arange(3).astype(values.dtype))):  # noqa: B020
        for spec in SPECS:
            column = spec if isinstance(spec, Bins) else Categories(spec)
            found = [find_cell(column, value) for value in values]
            rest = -1 if column.missing_cell is None else column.missing_cell
            expected = [rest if cell is None else cell for cell in found]
            assert cells(values[:, None], column) == expected


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, np.array])
def test_sparse_and_dense_blocks(kind):
    dense = np.random.default_rng(0).integers(3, size=(700, 4)) * 1.0
    domain = Domain.from_mapping(dict.fromkeys(range(4), (2, 1, 0)))
    blocks = [block.codes for block in discretise_blocks(kind(dense), domain, 300)]
    assert [block.shape for block in blocks] == [(4, 300), (4, 300), (4, 100)]
    assert np.array_equal(np.hstack(blocks), 2 - dense.T)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros(3), "Reshape your data"),
        ([1, 2], "each row must be a list"),
        ([[1], [1, 2]], "differ in length"),
        (np.zeros((2, 3)), "has 3 features"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears more than once"),
        ({"a": [1]}, "Make a data frame"),
        (pl.LazyFrame({"a": [1]}), "Collect"),
    ],
)
def test_a_bad_shape_is_explained(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cells(X, [0, 1])

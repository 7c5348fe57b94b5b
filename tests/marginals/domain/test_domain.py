import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skholdout.marginals._data._domain_draft import resolve_domain
from skholdout.marginals._data._inspecting import read_cells, unlisted_values
from skholdout.marginals._data._opening import open_source
from skholdout.marginals._domain._cells import Bins, Categories
from skholdout.marginals._domain._table_domain import Domain

pytestmark = pytest.mark.filterwarnings("error")


def draft(X, y=None, domain="observed", target_domain=None, n_bins=4):
    return resolve_domain(open_source(X, y).schema, domain, target_domain, n_bins)


def inferred(values):
    X = pd.DataFrame({"x": values})
    assert draft(X).unresolved == ("x",)
    return read_cells(draft(X), open_source(X)).columns[0]


def test_bins_are_immutable_values():
    bins = Bins(np.array([17, 30.5, 90]), missing=True)
    assert bins == pickle.loads(pickle.dumps(bins)) == Bins((17, 30.5, 90), missing=True)
    assert repr(bins) == "Bins([17, 30.5, 90], missing=True)"
    assert bins.cell("[30.5, 90]") == 1
    assert bins.labels == ("< 30.5", ">= 30.5", "missing")
    assert bins.midpoints == (23.75, 60.25)
    assert [bins.cell(v) for v in (0, 30.5, 99, None, ">= 30.5")] == [0, 1, 1, 2, 1]
    with pytest.raises(dataclasses.FrozenInstanceError):
        bins.missing = False


def test_a_query_for_a_value_without_a_cell_is_an_error():
    with pytest.raises(ValueError, match="'f' is not among"):
        Categories(["F", None]).cell("f")
    with pytest.raises(ValueError, match="has no cell"):
        Bins([0, 1]).cell(None)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([1], "at least two"),
        ([1, 1], "must increase"),
        ([0, "2020-01-01"], "all be dates"),
        ([0, np.nan], "numbers"),
        (["a", "b"], "numbers"),
        (5, "not a number"),
        (range(10**12), "at most 1,000,000"),
    ],
)
def test_bad_edges(edges, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Bins(edges)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ([], "empty"),
        ([1, True], "listed twice"),
        ([None, np.nan], "listed twice"),
        ("FM", "ordered list"),
        ({"F", "M"}, "ordered list"),
        (iter("FM"), "iterator"),
        (85, r"range\(85\)"),
        ([[0, 1], [0, 1]], "single value"),
    ],
)
def test_bad_categories_name_their_column(spec, message):
    with pytest.raises(ValueError, match=f"column 'sex'.*{message}"):
        Domain.from_mapping({"sex": spec})


def test_a_domain_survives_json():
    values = ["1", 1, 2.5, False, None, "missing", np.inf, 2**70, np.datetime64("2020-01-02")]
    domain = Domain.from_mapping({"a": values, "<b>": Bins([0, 0.1], missing=True)}, [0, 1])
    restored = Domain.from_json(json.loads(json.dumps(domain.to_json(), allow_nan=False)))
    assert repr(restored) == repr(domain)
    assert len(set(restored.columns[0].labels)) == len(values)
    for damage in ({"names": ["a"]}, {"columns": [3, 4]}, {"target": {}}, {"names": [1, "a"]}):
        with pytest.raises(ValueError, match="damaged"):
            Domain.from_json(domain.to_json() | damage)


def test_only_booleans_bring_their_own_cells():
    frame = pl.DataFrame(
        {"flag": [True], "enum": ["b"], "seen": ["b"]},
        {"flag": pl.Boolean, "enum": pl.Enum(["b", "a"]), "seen": pl.Categorical},
    )
    found = draft(frame, np.array([True]))
    assert found.unresolved == ("enum", "seen")
    assert [c and c.values for c in found.columns] == [(0, 1), None, None, (0, 1)]
    frame = pd.DataFrame(
        {
            "flag": pd.array([None], "boolean"),
            "ordered": pd.Categorical(["b"], ordered=True),
            "objects": pd.Series([True], dtype=object),
        }
    )
    assert draft(frame, [True]).unresolved == ("ordered", "objects", "y")


def test_a_named_target_is_not_a_feature():
    frame = pd.DataFrame({"a": [0], "label": [1], "b": [0]})
    domain = draft(frame, "label", {"b": [5], 0: [6], "label": [7]}).domain
    assert (domain.names, domain.with_target) == (
        ("a", "b"),
        tuple(Categories([n]) for n in (6, 5, 7)),
    )


@pytest.mark.parametrize(
    ("labels", "domain", "message"),
    [
        (["a", "b"], {"A": [0]}, "no column 'A'"),
        (["a", "b"], {2: [0]}, "no column 2"),
        (["a", "b"], {"a": [0], 0: [0]}, "twice"),
        ([("a", 0), ("a", 1)], {0: [0], 1: [1]}, "ambiguous"),
    ],
)
def test_a_domain_that_does_not_match_the_table(labels, domain, message):
    with pytest.raises(ValueError, match=message):
        draft(pd.DataFrame([[0, 0]], columns=labels), domain=domain).measuring([0, 1]).domain  # noqa: B018


def test_inference():
    assert inferred(["b", "a", None]) == Categories(["a", "b", None])
    assert inferred([3, 1, 3]) == Categories([1, 3])
    assert inferred([np.nan]) == inferred([]) == Categories([None])
    assert inferred(range(101)) == Bins([0, 25, 50, 75, 100])
    wide = [*range(70_001), np.inf, -np.inf, np.nan]
    assert inferred(wide) == Bins([0, 17_500, 35_000, 52_500, 70_000], missing=True)
    assert inferred([*"012345678", "?"]) == Bins([0, 2, 4, 6, 8], missing=True)
    assert inferred([-1e308, 1, 2, 3, 1e308]).size == 4
    with pytest.raises(ValueError, match="'x' has more than 1,000 distinct values"):
        inferred([f"id{i}" for i in range(1001)])


def test_a_stream_is_never_read_for_its_domain():
    source = open_source(iter([pd.DataFrame({"a": [0], "b": [True]})]))
    with pytest.raises(ValueError, match=r"read once.*\['a'\]"):
        read_cells(resolve_domain(source.schema, None, None, 4), source)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_unlisted_values_are_named_with_their_counts(frame):
    X = frame({"sex": ["f", "f", "M", None], "age": [1, 500, None, 2], "y": [0, 0, 0, 0]})
    domain = Domain.from_mapping({"sex": ["F", "M"], "age": Bins([0, 9]), "y": [0]}, [0, 1])
    assert unlisted_values(open_source(X, [0, 1, 2, 2]), dict(enumerate(domain.with_target))) == {
        "sex": {"f": 2, None: 1},
        "age": {None: 1},
        "y_": {2: 2},
    }

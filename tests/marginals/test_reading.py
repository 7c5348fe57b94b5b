"""A release reads only what it measures, checks before it spends, and keeps its warnings."""

import io
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skholdout.exceptions import BudgetExceededError, PrivacyLeakWarning
from skholdout.marginals import (
    Bins,
    MarginalSummary,
    PrivacyBudget,
    PrivateMarginalsTransformer,
    release_decision_lists,
)
from skholdout.marginals._data._frames import FrameContainer, PandasContainer
from tests.marginals.releases import fit

NAMES = [f"Person {number}" for number in range(900)]
PEOPLE = pd.DataFrame({"name": NAMES, "sex": ["F", "M", "M"] * 300, "ill": [0, 1] * 450})
ONLY_SEX = {"marginals": [("sex",)], "domain": {"sex": ["F", "M"]}, "epsilon": 1e3}


def saved(summary):
    file = io.BytesIO()
    summary.save(file)
    return file.getvalue()


def as_parquet(frame, folder):
    frame.to_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "convert",
    [
        lambda frame, _: frame,
        lambda frame, _: pl.from_pandas(frame).cast({"name": pl.Enum(NAMES)}),
        lambda frame, _: iter([frame[:100], frame[100:]]),
        lambda frame, _: dd.from_pandas(frame, npartitions=3),
        as_parquet,
    ],
)
def test_a_column_outside_the_marginals_is_never_read(convert, tmp_path, monkeypatch):
    read = set()
    for kind in (PandasContainer, FrameContainer):

        def columns(self, positions, real=kind.columns):
            read.update(self.labels[position] for position in positions)
            return real(self, positions)

        monkeypatch.setattr(kind, "columns", columns)
    transformer = PrivateMarginalsTransformer(**ONLY_SEX, target_domain=[0, 1])
    summary = transformer.fit(convert(PEOPLE, tmp_path), "ill").summary_
    assert transformer.transform(PEOPLE).shape == (900, 1)
    assert transformer.check_domain(convert(PEOPLE, tmp_path), "ill") == {}
    assert read == {"sex", "ill"}
    assert summary.is_private
    assert summary.table(["sex"]) == pytest.approx([1 / 3, 2 / 3], abs=0.01)
    assert b"Person" not in saved(summary) + pickle.dumps(transformer)


def test_a_folder_key_alone_can_be_measured(tmp_path):
    PEOPLE.to_parquet(tmp_path, partition_cols="sex")
    assert fit(tmp_path, **ONLY_SEX).summary_.noisy_n_rows == 900


def test_unlisted_values_outside_the_marginals_are_not_counted():
    options = ONLY_SEX | {"domain": ["F", "M"]}
    assert fit(PEOPLE, **options).summary_.warnings == ()


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("manifest/manifest-list-1", "Paimon"),
        ("_spark_metadata/0", "Spark streaming"),
    ],
)
def test_a_table_that_keeps_old_files_is_refused(log, name, tmp_path):
    table = tmp_path / "lake" / "people"
    for folder in (table / "data", (table / log).parent):
        folder.mkdir(parents=True)
    (table / log).touch()
    as_parquet(PEOPLE, table / "data")
    budget = PrivacyBudget(1e4, 1e-9)
    for location in (table, table / "data", table.parent, [table], table.as_uri()):
        with pytest.raises(ValueError, match=f"{name}.*own library"):
            PrivateMarginalsTransformer(**ONLY_SEX, budget=budget).fit(location)
    assert budget.spent == 0


def test_of_a_delta_table_only_current_files_may_be_listed(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    files = [tmp_path / f"part {version}.parquet" for version in range(3)]
    for version, file in enumerate(files):
        PEOPLE.to_parquet(file)
        actions = [{"add": {"path": f"part%20{version}.parquet"}}]
        actions += [{"remove": {"path": f"part%20{version - 1}.parquet"}}] * (version > 0)
        commit = tmp_path / "_delta_log" / f"{version:020}.json"
        commit.write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(ValueError, match="Delta Lake"):
        fit(files, **ONLY_SEX)
    assert fit(files[-1:], **ONLY_SEX).summary_.noisy_n_rows == 900


def test_a_plain_folder_beside_one_named_metadata_is_read(tmp_path):
    for folder in ("metadata", "data"):
        (tmp_path / folder).mkdir()
    as_parquet(PEOPLE, tmp_path / "data")
    assert fit(tmp_path, **ONLY_SEX).summary_.noisy_n_rows == 900


def labelled(labels):
    return pd.DataFrame([[1, 0]] * 500, columns=labels)


@pytest.mark.parametrize("domain", [[0, 1], {1: [0, 1], 2: [0, 1]}])
def test_integer_labels_name_their_own_columns(domain):
    transformer = PrivateMarginalsTransformer(domain=domain, epsilon=1e3).fit(labelled([1, 2]))
    loaded = MarginalSummary.load(io.BytesIO(saved(transformer.summary_)))
    assert [round(loaded.query({label: 1}).value) for label in (1, 2)] == [1, 0]
    with pytest.raises(ValueError, match=r"no column 0.*\[1, 2\]"):
        loaded.query({0: 1})
    with pytest.raises(ValueError, match="order of `fit`"):
        transformer.transform(labelled([2, 1]))
    named = fit(labelled([1, 2]), domain=domain, marginals=[(1,)], epsilon=1e3)
    assert named.summary_.table([1]) == pytest.approx([0, 1], abs=0.01)


def test_positions_still_serve_where_no_label_looks_like_one():
    summary = fit(labelled([10, 20]), domain=[0, 1], epsilon=1e3).summary_
    assert summary.query({0: 1}) == summary.query({10: 1})


TWO_LEVELS = pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")])


@pytest.mark.parametrize(
    ("labels", "domain"),
    [(TWO_LEVELS, {("a", "x"): [0, 1]}), (["a", 0], [0, 1]), ([1.0, 2.0], [0, 1])],
)
def test_unclear_labels_are_refused_before_the_charge_with_advice_that_works(labels, domain):
    X, budget = labelled(labels), PrivacyBudget(1e3, 1e-9)
    transformer = PrivateMarginalsTransformer(domain=domain, budget=budget, epsilon=1e3)
    with pytest.raises(ValueError, match=r"X.columns = \[str\(label\) for label in X.columns\]"):
        transformer.fit_transform(X)
    assert budget.spent == 0
    X.columns = [str(label) for label in X.columns]
    assert transformer.set_params(domain=[0, 1]).fit_transform(X).shape == (500, 3)


@pytest.mark.parametrize("labels", [TWO_LEVELS, ["a", 1], ["a", 7], [None, 2.5]])
def test_other_labels_go_by_position_to_the_end(labels):
    transformer = PrivateMarginalsTransformer(domain=[0, 1], epsilon=1e3)
    features = transformer.set_output(transform="pandas").fit_transform(labelled(labels))
    assert features.columns.tolist() == ["x0", "x1", "x0 & x1"]


def test_the_warning_of_unlisted_values_is_kept_and_is_noisy():
    X = pd.DataFrame({"job": ["farm", "shop", "?"] * 3_000})
    texts = set()
    for _ in range(3):
        with pytest.warns(UserWarning, match="noisy count.*were left out.*chunks") as caught:
            summary = PrivateMarginalsTransformer(domain=["farm", "shop"]).fit(iter([X])).summary_
        loaded = MarginalSummary.load(io.BytesIO(saved(summary)))
        assert loaded.warnings == (str(caught[0].message),)
        assert "noisy count" in repr(loaded)
        texts.add(loaded.warnings)
    assert len(texts) > 1
    assert "?" not in "".join(loaded.warnings)


@pytest.mark.parametrize("by_name", [True, False])
def test_a_leaked_target_has_its_own_name(by_name):
    frame = pd.DataFrame({"y": [0, 1] * 50, "income": ["low", "high"] * 50})
    rows = (frame, "income") if by_name else (frame[["y"]], frame["income"])
    with pytest.warns(PrivacyLeakWarning, match="'y', 'income' are.*domain='private'"):
        summary = PrivateMarginalsTransformer(domain="observed").fit(*rows).summary_
    assert summary.leaked_columns == ("y", "income")


def test_a_budget_without_delta_names_the_line_that_works():
    with pytest.raises(BudgetExceededError, match=r"Use PrivacyBudget\(5, delta=1e-09\)"):
        PrivateMarginalsTransformer(domain=[0, 1], budget=PrivacyBudget(5)).fit([[0]])
    budget = PrivacyBudget(5, delta=1e-09)
    PrivateMarginalsTransformer(domain=[0, 1], budget=budget).fit([[0]])
    assert budget.spent == 1


def test_polars_int128_works_or_is_explained(tmp_path):
    frame = pl.DataFrame({"a": pl.Series([1, 2**100, None] * 100, dtype=pl.Int128)})
    for domain in ([1, 2**100, None], Bins([0, 2, 1e31], missing=True)):
        table = fit(frame, domain=domain, epsilon=1e3).summary_.table(["a"])
        assert table == pytest.approx([1 / 3] * 3, abs=0.01)
    with pytest.raises(ValueError, match="to_frame"):
        fit(frame["a"])
    lists = release_decision_lists([([], 1)] * 5_000, variables=["a"], max_length=1)
    assert lists.query_batch(frame[:1]).value[0] == lists.query(frame["a"][:1]).value > 0.9


def test_a_domain_may_describe_more_columns_than_the_table():
    domain = {"sex": ["F", "M"], "ill": [0, 1], "age": Bins([0, 99]), 7: [0]}
    transformer = fit(PEOPLE[["sex"]], PEOPLE["ill"], domain=domain)
    assert transformer.summary_.leaked_columns == ()
    assert transformer.summary_.domain == {"sex": ["F", "M"]}
    with pytest.raises(ValueError, match=r"no column 'Sex'.*no cells are given for 'sex'"):
        fit(PEOPLE[["sex"]], domain={"Sex": ["F", "M"]})


@pytest.mark.parametrize(
    ("convert", "container"),
    [(pd.DataFrame.to_numpy, "numpy"), (pl.from_pandas, "polars"), (pa.table, "pyarrow")],
)
def test_the_record_names_the_container(convert, container):
    summary = fit(convert(PEOPLE[["ill"]]), domain=[0, 1]).summary_
    assert summary._release.record.container == container


@pytest.mark.parametrize("options", [{"order": 2}, {"marginals": [("sex",)]}])
def test_a_file_alone_gives_the_same_features(options):
    X = PEOPLE.assign(name=np.arange(900) % 7)
    original = PrivateMarginalsTransformer(domain="private", epsilon=20, **options).fit(X, "ill")
    loaded = MarginalSummary.load(io.BytesIO(saved(original.summary_)))
    rebuilt = PrivateMarginalsTransformer.from_summary(loaded)
    np.testing.assert_array_equal(rebuilt.transform(X), original.transform(X))
    np.testing.assert_array_equal(rebuilt.get_feature_names_out(), original.get_feature_names_out())
    assert rebuilt.fit(X, "ill").summary_.domain == loaded.domain


@pytest.mark.parametrize("X", [PEOPLE[["sex"]], PEOPLE[["sex"]].to_numpy()])
def test_cells_that_were_read_from_the_data_are_not_passed_on_as_public(X):
    with pytest.warns(PrivacyLeakWarning):
        summary = PrivateMarginalsTransformer(domain="observed").fit(X, PEOPLE["ill"]).summary_
    with pytest.warns(PrivacyLeakWarning, match="reuses them"):
        assert list(summary.domain.values()) == [["F", "M"]]
    with pytest.warns(PrivacyLeakWarning, match="'ill' were read"):
        assert summary.target_domain == [0, 1]
    rebuilt = PrivateMarginalsTransformer.from_summary(summary)
    assert rebuilt.transform(X).shape == (900, 1)
    assert (rebuilt.domain, rebuilt.target_domain) == ({}, None)


def test_a_pipeline_names_the_features_of_a_table_that_holds_the_groups():
    private = PrivateMarginalsTransformer(domain=["F", "M"], max_rows_per_group=1)
    model = make_pipeline(FunctionTransformer(feature_names_out="one-to-one"), private)
    model.fit(PEOPLE[["name", "sex"]], privatemarginalstransformer__groups="name")
    assert model.get_feature_names_out().tolist() == ["sex"]


def test_bins_of_numbers_for_dates_are_refused_before_the_charge():
    X, budget = pd.DataFrame({"day": pd.date_range("2020", periods=900)}), PrivacyBudget(5, 1e-9)
    years = Bins([2020, 2021, 2023], missing=True)
    with pytest.raises(ValueError, match="'day' holds dates"):
        PrivateMarginalsTransformer(domain=years, budget=budget).fit(X)
    assert budget.spent == 0


def test_everyday_slips_name_their_cause():
    with pytest.raises(ValueError, match="target joins every marginal"):
        fit(PEOPLE, "ill", domain="private", marginals=[("sex", "ill")])
    with pytest.raises(ValueError, match="got records"):
        fit(PEOPLE.to_records(), domain="private")
    with pytest.raises(ValueError, match="go by position"):
        fit(labelled(TWO_LEVELS), domain=[0, 1]).summary_.query({("a", "x"): 1})
    with pytest.raises(ValueError, match="share the cell None"):
        fit(PEOPLE[["sex"]], domain=["M", None]).summary_.query({"sex": "F"})

import io
import json
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals import Between, Bins, MarginalSummary, Not, PrivateMarginalsTransformer
from tests.marginals.releases import codes_domain, dependent_rows, fit

FIXTURES = Path(__file__).parents[2] / "fixtures"
VERSION_1 = FIXTURES / "summary-v1.npz"
REFINED = FIXTURES / "summary-v2-refined.npz"


@pytest.mark.parametrize(
    "options",
    [{"order": 3, "degree": 2}, {"delta": 0}, {"marginals": [(2, 0)]}, {"polynomial": "chebyshev"}],
)
def test_a_loaded_summary_gives_the_same_answers(options, tmp_path):
    rows = dependent_rows((2, 3, 4, 3), 5_000)
    domain = codes_domain((2, 3, 4))
    summary = fit(
        rows[:, :3], rows[:, 3], domain=domain, target_domain="observed", **options
    ).summary_
    with pytest.warns(PrivacyLeakWarning, match="not private.*seeded.*read from the data for 'y'"):
        summary.save(tmp_path / "no suffix")
    loaded = MarginalSummary.load(str(tmp_path / "no suffix"))
    assert [path.name for path in tmp_path.iterdir()] == ["no suffix"]
    assert repr(loaded) == repr(summary)
    assert loaded.leaked_columns == ("y",)
    assert loaded.query({0: 1, 2: Not(3), "y": 0}) == summary.query({0: 1, 2: Not(3), "y": 0})


@pytest.mark.parametrize("name", ["summary-v1", "summary-v1-tables"])
def test_version_1_opens(name):
    summary = MarginalSummary.load(FIXTURES / f"{name}.npz")
    assert (summary.columns, summary.target) == (("sex", "age", "pet"), "ill")
    assert summary.labels("age") == ("< 40", "[40, 65)", ">= 65", "missing")
    # The rows were 10,000 copies of each of these.
    rows = [("F", 20, "cat", False), ("M", 50, None, True), ("F", 70, "dog", True)]
    rows.append(("F", None, "cat", False))
    for sex, age, _, ill in rows:
        value, low, high = summary.query({"sex": sex, "age": age, "ill": ill})
        assert low < 0.25 < high < low + 0.02
        assert value == pytest.approx(0.25, abs=0.005)
    assert summary.table(["pet"]) == pytest.approx([0.5, 0.25, 0.25], abs=0.005)


def test_version_2_opens():
    summary = MarginalSummary.load(FIXTURES / "summary-v2.npz")
    assert summary.domain == {
        "sex": ["F", "M"],
        "day": Bins([-np.inf, "2024-02-01", "2025-01-01", np.inf], missing=True),
        "pet": ["cat", "dog", None],
        "kids": list(range(6)),
    }
    assert (summary.target, summary.max_rows_per_group, summary.is_private) == ("ill", 2, False)
    assert "for each group, of at most 2 rows" in repr(summary)
    assert "no cell for" in summary.warnings[0]
    # Of four equal kinds of row, three were women, and one of those had a day in 2025.
    rate = summary.query({"day": Between("2025-01-01", None)}, given={"sex": "F"})
    assert rate.low < 1 / 3 < rate.high < rate.low + 0.03
    assert list(summary.sample(5)) == [*summary.columns, "ill"]


def test_version_2_keeps_a_refinement():
    # The third column was the parity of the others, which no pair shows.
    summary = pickle.loads(pickle.dumps(MarginalSummary.load(REFINED)))
    assert summary.degree == 2
    assert "large cells of order 3" in repr(summary)
    _, low, high = summary.query({0: 1, 1: 1, 2: 0})
    assert low < 0.25 < high < low + 0.04


def rewritten(header=(), source=VERSION_1, save=np.savez, **arrays):
    with np.load(source) as stored:
        members = dict(stored)
    text = json.dumps(json.loads(members["header"].tobytes()) | dict(header)).encode()
    members["header"] = np.frombuffer(text, np.uint8)
    members |= {name: change(members[name]) for name, change in arrays.items()}
    file = io.BytesIO()
    save(file, **{name: array for name, array in members.items() if array is not None})
    return io.BytesIO(file.getvalue())


HUGE = {"names": list(range(9)), "columns": [{"categories": list(range(999))}] * 9, "target": None}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 4}}, "version 4.*Upgrade"),
        ({"header": {"format": "other"}}, "it is a 'other'"),
        ({"header": {"degree": 9}}, "out of range"),
        ({"header": {"order": "3"}}, "'order' has the wrong type"),
        ({"header": {"basis": "wavelets"}}, "unknown"),
        ({"header": {"epsilon": 0.1}}, "less noise than its epsilon"),
        ({"header": {"domain": {}}}, "domain is damaged"),
        ({"header": {"domain": HUGE, "degree": 3}}, "too large"),
        ({"values": lambda values: values[:-1]}, "entries where"),
        ({"values": lambda values: values.astype(object)}, "not a flat array"),
        ({"values": lambda values: None}, "lacks"),
        ({"noise": lambda noise: noise * np.nan}, "noise levels"),
        ({"source": REFINED, "header": {"max_rows_per_group": 2}}, "less noise"),
        ({"source": REFINED, "header": {"warnings": "none"}}, "wrong type"),
        ({"source": REFINED, "header": {"refinement": "wavelets"}}, "unknown"),
        ({"source": REFINED, "refinement_noise": lambda noise: noise / 2}, "less noise"),
        ({"source": REFINED, "kept": lambda kept: kept[1:]}, "entries where"),
        ({"source": REFINED, "refinement_values": lambda values: None}, "lacks"),
    ],
)
def test_a_wrong_file_is_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        MarginalSummary.load(rewritten(**changes))


def test_damage_anywhere_is_refused_or_harmless():
    good = VERSION_1.read_bytes()
    expected = MarginalSummary.load(VERSION_1)._release
    refused = 0
    for position in range(0, len(good), 7):
        flipped = good[:position] + bytes([good[position] ^ 0x11]) + good[position + 1 :]
        for data in (good[:position], flipped):
            try:
                release = MarginalSummary.load(io.BytesIO(data))._release
            except ValueError as error:
                refused += "Get a fresh copy" in str(error)
            else:
                np.testing.assert_array_equal(release.values, expected.values)
                np.testing.assert_array_equal(release.plan.noise, expected.plan.noise)
                assert release.domain == expected.domain
    assert refused > 1.8 * len(good) / 7


def test_a_garbled_array_header_is_refused():
    # In a large member, the array's header is parsed before the checksum is reached.
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.npy", b"\x93NUMPY\x01\x00\x0c\x00{'shape': (\n")
    with pytest.raises(ValueError, match="damaged"):
        MarginalSummary.load(file)


@pytest.mark.filterwarnings("ignore::skholdout.exceptions.PrivacyLeakWarning")
def test_a_file_in_text_mode_is_not_called_damaged():
    with VERSION_1.open() as file, pytest.raises(TypeError, match="binary mode"):
        MarginalSummary.load(file)
    with pytest.raises(TypeError, match="binary mode"):
        MarginalSummary.load(VERSION_1).save(io.StringIO())


def test_an_oversized_member_is_refused_unread():
    member, file = io.BytesIO(), io.BytesIO()
    layout = {"descr": "|u1", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(member, layout)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.npy", member.getvalue())
    with pytest.raises(ValueError, match="1,099,511,627,776 entries"):
        MarginalSummary.load(file)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    summary = PrivateMarginalsTransformer(domain=[0, 1]).fit([[0]]).summary_
    path = tmp_path / "summary.npz"
    path.write_bytes(b"old")

    def full_disk(stream, **arrays):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match=r"No space left.*summary\.npz"):
        summary.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(FileNotFoundError):
        MarginalSummary.load(tmp_path / "absent.npz")


@pytest.mark.filterwarnings("error::skholdout.exceptions.PrivacyLeakWarning")
def test_a_file_keeps_and_shows_the_warnings_of_its_fit():
    X = pd.DataFrame({"job": ["a", "b", "?"] * 3_000})
    with pytest.warns(UserWarning, match="got the cell None") as caught:
        summary = PrivateMarginalsTransformer(domain=["a", "b"]).fit(X).summary_
    summary.save(file := io.BytesIO())
    for loaded in (MarginalSummary.load(file), pickle.loads(pickle.dumps(summary))):
        assert loaded.warnings == (str(caught[0].message),)
        assert f"warning:      {loaded.warnings[0]}" in repr(loaded)
        assert "got the cell None" in loaded._repr_html_()


def test_a_summary_describes_itself_in_the_form_that_fit_takes():
    X = pd.DataFrame({"a": ["x", None] * 50, "b": 1.5, "c": True})
    domain = {"a": ["x", None], "b": Bins([0, 1, np.inf]), "c": [False, True]}
    described = {"domain": domain, "target_domain": [3, 4], "marginals": [("b", "a"), ("c",)]}
    summary = pickle.loads(pickle.dumps(fit(X, [3] * 100, **described).summary_))
    assert {name: getattr(summary, name) for name in described} == described
    assert summary.max_rows_per_group is None
    assert fit(X, domain=domain).summary_.marginals is None


LONG_SET = {
    "domain": {"names": list(range(20)), "columns": [{"categories": [0]}] * 20, "target": None},
    "marginals": [list(range(20))],
    "degree": 20,
}
WIDE_PAIR = {
    "domain": {
        "names": [0, 1],
        "columns": [{"categories": list(range(2_000))}] * 2,
        "target": None,
    },
    "target_name": None,
    "degree": 2,
}


@pytest.mark.parametrize(
    "changes",
    [
        {"header": {"padding": " " * 2**23}},
        {"header": LONG_SET},
        {
            "header": WIDE_PAIR,
            "noise": lambda _: np.full(4, 1e20),
            "values": lambda _: np.zeros(2_001**2, np.int64),
        },
    ],
)
def test_a_small_file_that_expands_is_refused_before_it_does(changes):
    file = rewritten(save=np.savez_compressed, **changes)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="would expand to"):
            MarginalSummary.load(file)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_a_recompressed_file_opens():
    assert MarginalSummary.load(rewritten(save=np.savez_compressed)).target == "ill"

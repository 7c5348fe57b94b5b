import itertools

import numpy as np
import pytest
from joblib import parallel_config

from skholdout.marginals._data import _memory, _parities
from skholdout.marginals._data._counting import CountRequest
from skholdout.marginals._data._opening import open_source
from skholdout.marginals._domain._table_domain import Domain


def random_table(n_rows, sizes, seed=0):
    rng = np.random.default_rng(seed)
    table = np.column_stack([rng.integers(size, size=n_rows) for size in sizes])
    domain = Domain.from_mapping(dict(enumerate(map(range, sizes[:-1]))), range(sizes[-1]))
    return table, domain


def parity(table, columns):
    return (2 * table[:, list(columns)] - 1).prod(axis=1).sum()


def flat(counts):
    parts = [[counts.n_rows, counts.n_left_out], *counts.parities, counts.named_parities]
    return np.concatenate([np.ravel(part) for part in parts + counts.tables])


@pytest.mark.parametrize("n_rows", [0, 1, 63, 64, 65, 5000])
@pytest.mark.parametrize("degree", [0, 1, 2, 3, 5, 8])
def test_parities_of_all_subsets_match_their_definition(n_rows, degree, monkeypatch):
    monkeypatch.setattr(_parities, "_SLAB_WORDS", 100)
    monkeypatch.setattr(_parities, "_PAIR_WORDS", 600)
    table, domain = random_table(n_rows, [2, 2, 5, 2, 1, 2, 2, 2])
    columns = [3, 0, 1, 4, 5, 6, 7]
    request = CountRequest(columns, degree)
    counts = open_source(table[:, :-1], table[:, -1]).count(domain, request)
    assert counts.n_rows == n_rows
    for size in range(degree + 1):
        expected = [parity(table, subset) for subset in itertools.combinations(columns, size)]
        assert counts.parities[size].tolist() == expected


def test_parities_of_a_table_too_wide_for_its_pairs(monkeypatch):
    monkeypatch.setattr(_parities, "_PAIR_WORDS", 1)
    table, domain = random_table(300, [2] * 7)
    counts = open_source(table[:, :-1], table[:, -1]).count(domain, CountRequest(range(7), 4))
    assert counts.parities[4].tolist() == [
        parity(table, subset) for subset in itertools.combinations(range(7), 4)
    ]


def test_parities_by_target_and_by_name():
    table, domain = random_table(700, [2, 2, 2, 2, 2, 4])
    table[table[:, -1] == 2, -1] = 3
    named = [(4, 0), (), (1, 2, 3, 4), (3,)]
    request = CountRequest([0, 1, 2], 3, named, by_target=True)
    counts = open_source(table[:, :-1], table[:, -1]).count(domain, request)
    groups = [table[table[:, -1] == cell] for cell in range(4)]
    assert counts.named_parities.tolist() == [[parity(g, s) for g in groups] for s in named]
    for size in range(4):
        subsets = itertools.combinations(range(3), size)
        assert counts.parities[size].tolist() == [[parity(g, s) for g in groups] for s in subsets]


@pytest.mark.parametrize("n_rows", [0, 5, 3000])
def test_tables_match_numpy_histograms(n_rows):
    sizes = [3, 1, 300, 2, 7, 4]
    table, domain = random_table(n_rows, sizes)
    tables = [(4, 0), (0, 4), (0,), (0, 4), (2, 3, 5), *itertools.combinations(range(6), 3)]
    request = CountRequest(tables=[*tables, ()])
    counts = open_source(table[:, :-1], table[:, -1]).count(domain, request)
    for columns, counted in zip(tables, counts.tables, strict=False):
        edges = [np.arange(sizes[column] + 1) for column in columns]
        assert np.array_equal(counted, np.histogramdd(table[:, columns], edges)[0])
    assert counts.tables[-1] == n_rows


def test_a_row_is_left_out_once_however_many_of_its_values_have_no_cell():
    domain = Domain.from_mapping({0: [0, 1], 1: [0, 1], 2: [0, None]}, ["a", "b"])
    X = [[7, 7, 0], [0, 1, 9], [1, 1, 0], [None, 1, None]]
    counts = open_source(X, ["a", "b", "c", "c"]).count(domain, CountRequest(tables=[(0,), (2,)]))
    assert counts.n_left_out == 3
    assert [table.tolist() for table in counts.tables] == [[1, 0], [0, 1]]


def test_parities_of_a_wide_column_are_refused():
    table, domain = random_table(5, [3, 2])
    with pytest.raises(ValueError, match="at most two cells"):
        open_source(table[:, :1], table[:, 1]).count(domain, CountRequest([0], 1))


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_workers_do_not_change_the_counts(backend, monkeypatch):
    monkeypatch.setattr(_memory, "_MIN_TASK_NANOSECONDS", 1)
    table, domain = random_table(140_001, [2, 2, 2, 2, 9, 3])
    table[::1000, 0] = 5
    request = CountRequest(range(4), 3, [(0, 3)], by_target=True, tables=[(4, 0, 5)])
    source = open_source(table[:, :-1], table[:, -1])
    alone = source.count(domain, request)
    with parallel_config(backend=backend):
        together = source.count(domain, request, n_jobs=2)
    assert alone.n_left_out == 141
    assert np.array_equal(flat(alone), flat(together))


def test_the_progress_bar_shows_no_row_count(capsys):
    table, domain = random_table(4321, [2, 2])
    source = open_source(table[:, :1], table[:, 1])
    counts = source.count(domain, CountRequest([0], 1))
    assert capsys.readouterr().err == ""
    source.count(domain, CountRequest([0], 1), verbose=1)
    shown = capsys.readouterr().err
    assert "100%" in shown
    assert "4321" not in shown + repr(counts)


@pytest.mark.parametrize("n_rows", [2**16 - 64, 2**16])
def test_a_block_of_set_bits_does_not_overflow(n_rows):
    domain = Domain.from_mapping(dict.fromkeys(range(3), (0, 1)))
    counts = open_source(np.zeros((n_rows, 3), np.uint8)).count(domain, CountRequest(range(3), 3))
    assert [level[0] for level in counts.parities] == [n_rows, -n_rows, n_rows, -n_rows]

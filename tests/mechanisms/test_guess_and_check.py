import contextlib
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from skholdout._holdout._guess import Guess
from skholdout.exceptions import (
    HoldoutHaltedError,
    HoldoutMisuseError,
    HoldoutScoringError,
    HoldoutWarning,
    InvalidParameterError,
)
from skholdout.mechanisms import (
    Accountant,
    CountingQuery,
    GuessAndCheck,
    OneWrongGuess,
    ReusableHoldout,
    SensitiveQuery,
    StatisticalQuery,
)

COIN = np.arange(10_000) % 2


def constant(values):
    return lambda rows: values


@pytest.mark.parametrize(
    ("value", "symbol"), [(0.7, 0), (0.8, 0), (0.6, 0), (0.81, 1), (0.2 - 0.01, -9), (np.nan, None)]
)
def test_symbols(value, symbol):
    assert Guess(0.7, 0.1).symbol(value) == symbol


def test_every_answer_is_within_the_tolerance_and_right_guesses_return_unchanged():
    values, guesses = np.random.default_rng(0).random((2, 5000))
    mechanism = GuessAndCheck(COIN, tolerance=0.07, max_wrong=None)
    answer = mechanism.ask(constant(values), guesses)
    assert np.all(abs(answer.value - values) <= 0.07)
    assert np.all((answer.value >= 0) & (answer.value <= 1))
    np.testing.assert_array_equal(answer.wrong, abs(values - guesses) > 0.07)
    np.testing.assert_array_equal(answer.value[~answer.wrong], guesses[~answer.wrong])


def test_the_first_right_guess_gives_each_end_the_wealth_that_is_left():
    answer = GuessAndCheck(Accountant(COIN, confidence_level=0.9), max_wrong=4).ask(np.mean, 0.5)
    level = 0.1 * (3 / 4) * (7 / 8)
    assert answer.high - 0.5 == pytest.approx(0.02 + math.sqrt(-math.log(level) / 20_000))


def test_a_vector_that_reveals_much_gets_the_level_that_it_spent():
    answer = GuessAndCheck(COIN, tolerance=0.01, max_wrong=None).ask(
        constant(np.full(50, 0.5)), np.full(50, 0.3)
    )
    level = 0.05 * (1 / 4) / (2 * 50)
    assert answer.high - 0.5 == pytest.approx(0.01 + math.sqrt(-math.log(level) / 20_000))


def test_intervals_do_not_grow_with_the_number_of_right_guesses():
    mechanism = GuessAndCheck(COIN, tolerance=0.01)
    highs = [mechanism.ask(np.mean, 0.5).high for _ in range(300)]
    limit = 0.51 + math.sqrt(-math.log(0.05 * (1 / 2) * (3 / 4)) / 20_000)
    assert limit - 1e-4 < max(highs) < limit


def test_knowing_more_about_a_query_narrows_its_interval():
    rare = np.arange(10_000) % 20 == 0
    queries = [SensitiveQuery(np.mean), StatisticalQuery(np.asarray), CountingQuery(np.asarray)]
    highs = [GuessAndCheck(rare).ask(query, 0.05).high for query in queries]
    assert highs[0] > highs[1] > highs[2]


def test_the_default_tolerance_scales_with_the_range():
    unit = GuessAndCheck(COIN).ask(StatisticalQuery(np.asarray), 0.6)
    years = GuessAndCheck(20 + 50 * COIN).ask(
        StatisticalQuery(np.asarray, value_range=(20, 70)), 50
    )
    assert [years.value, years.low] == pytest.approx([20 + 50 * unit.value, 20 + 50 * unit.low])


def test_a_halt_keeps_finished_answers_and_hides_what_follows():
    errors = []
    for hidden in (0.5, 0.9, np.nan):
        mechanism = GuessAndCheck(COIN, tolerance=0.05, max_wrong=2)
        with pytest.raises(HoldoutHaltedError, match="larger max_wrong") as halt:
            mechanism.ask(constant([0.5, 0.7, 0.5, 0.2, hidden]), np.full(5, 0.5))
        errors.append(repr((halt.value, halt.value.answers, mechanism.status())))
    assert len(set(errors)) == 1
    assert pickle.loads(pickle.dumps(halt.value)).answers.value == pytest.approx(
        [0.5, 0.7, 0.5, 0.2]
    )

    calls = []
    with pytest.raises(HoldoutHaltedError) as halt:
        mechanism.ask(calls.append, 0.5)
    assert (calls, len(halt.value.answers.value), mechanism.status().n_queries) == ([], 0, 4)
    assert GuessAndCheck(mechanism.accountant, max_wrong=3).ask(np.mean, 0.5).value == 0.5


def test_one_wrong_guess_composes_to_guess_and_check():
    values = [0.5, 0.9, 0.1, 0.52, 0.5, 0.3]
    whole = GuessAndCheck(COIN, tolerance=0.05, max_wrong=3)
    expected = [whole.ask(constant(value), 0.5) for value in values]
    part, answers = OneWrongGuess(COIN, tolerance=0.05), []
    for value in values:
        answers.append(part.ask(constant(value), 0.5))
        if answers[-1].wrong:
            with pytest.raises(HoldoutHaltedError, match="OneWrongGuess"):
                part.ask(np.mean, 0.5)
            part = OneWrongGuess(part.accountant, tolerance=0.05)
    assert (answers, part.status()) == (expected, whole.status())


@pytest.mark.slow
def test_a_million_right_guesses_cost_less_than_a_bit():
    mechanism = GuessAndCheck(COIN, tolerance=0.01)
    answer = mechanism.ask(constant(np.full(10**6, 0.5)), np.full(10**6, 0.5))
    assert mechanism.status().n_queries == 10**6
    assert mechanism.status().bits < 1
    assert answer.high.max() < 0.524


def test_threads_cannot_pass_the_limit():
    account = Accountant(COIN)

    def ask(_):
        with contextlib.suppress(HoldoutHaltedError):
            return GuessAndCheck(account, max_wrong=7).ask(np.mean, 0.9)

    with ThreadPoolExecutor(8) as pool:
        assert sum(answer is not None for answer in pool.map(ask, range(40))) == 7
    assert account.status().n_wrong == 7


@pytest.mark.parametrize("result", [1.5, -np.inf, None, 1j, [0.5], COIN])
def test_a_bad_result_of_a_general_query_is_a_failure(result):
    with pytest.raises(HoldoutScoringError):
        GuessAndCheck(COIN).ask(constant(result), 0.5)


def test_a_counting_query_must_count():
    with pytest.raises(HoldoutScoringError):
        GuessAndCheck(COIN).ask(CountingQuery(lambda rows: rows / 2), 0.25)


@pytest.mark.parametrize("guess", [np.nan, 1.5, "high", None, [], [[0.5]], [0.5, -1]])
def test_a_bad_guess_is_refused_free_of_charge(guess):
    mechanism = GuessAndCheck(COIN)
    with pytest.raises(HoldoutMisuseError, match="guess"):
        mechanism.ask(np.mean, guess)
    assert mechanism.status().n_queries == 0


@pytest.mark.parametrize(
    "options",
    [
        {"max_wrong": 0},
        {"max_wrong": "many"},
        {"tolerance": -1},
        {"tolerance": 1e-310},
        {"tolerance": 1e308},
        {"width": 1e308},
        {"width": np.inf},
        {"width": 0.1, "tolerance": 0.1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InvalidParameterError, match=next(iter(options))):
        GuessAndCheck(COIN, **options)


def test_a_tolerance_too_fine_for_the_range_is_refused_free_of_charge():
    mechanism = GuessAndCheck(COIN, tolerance=1e-12)
    with pytest.raises(HoldoutMisuseError, match="too small"):
        mechanism.ask(np.mean, 0.5)
    assert mechanism.status().bits == 0


@pytest.mark.parametrize("value_range", [(1, 0), (0, np.inf), 1, (0, 1, 2), (-1e308, 1e308)])
def test_bad_ranges_are_named(value_range):
    with pytest.raises(ValueError, match="value_range"):
        StatisticalQuery(np.asarray, value_range=value_range)


def test_an_answer_cannot_be_mistaken_for_a_truth_value():
    with pytest.raises(TypeError, match=r"\.value"):
        bool(GuessAndCheck(COIN).ask(np.mean, 0.5))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300_001,), (700, 400), (3, 140_000)])
def test_a_statistical_query_is_the_mean_of_clipped_rows(shape, order):
    rows = np.random.default_rng(0).standard_normal(shape, dtype=np.float32).copy(order)
    expected = rows.astype(float).clip(-1, 2).mean(axis=0)
    np.testing.assert_allclose(StatisticalQuery(np.asarray, value_range=(-1, 2))(rows), expected)


class TestReusableHoldout:
    def test_it_splits_in_half_and_guesses_the_training_value(self):
        mechanism = ReusableHoldout(np.arange(2001))
        tables = []
        answer = mechanism.ask(lambda rows: tables.append(rows) or np.mean(rows < 500))
        assert [len(table) for table in tables] == [1001, 1000]
        np.testing.assert_array_equal(np.sort(np.concatenate(tables)), np.arange(2001))
        assert answer.value == np.mean(mechanism.train < 500)
        np.testing.assert_array_equal(mechanism.train, ReusableHoldout(np.arange(2001)).train)

    def test_it_overrules_a_query_that_memorised_the_training_rows(self):
        mechanism = ReusableHoldout(np.arange(2000), holdout_size=500)
        answer = mechanism.ask(CountingQuery(lambda rows: np.isin(rows, mechanism.train)))
        assert answer.wrong
        assert answer.low == 0

    @pytest.mark.parametrize(
        ("query", "error", "message"),
        [
            (lambda rows: rows["age"], IndexError, "indices"),
            (lambda rows: rows == 1, HoldoutMisuseError, "one value per row"),
            (np.sum, HoldoutMisuseError, "value_range"),
            (StatisticalQuery(np.mean), HoldoutMisuseError, "for each of the 5000 rows"),
            (StatisticalQuery(lambda rows: rows * np.nan), HoldoutMisuseError, "NaN"),
            (0.5, TypeError, "function of a table"),
        ],
    )
    def test_mistakes_that_the_training_rows_show_are_free(self, query, error, message):
        mechanism = ReusableHoldout(COIN)
        with pytest.raises(error, match=message):
            mechanism.ask(query)
        assert mechanism.status().n_queries == 0

    def test_a_vector_may_be_as_long_as_the_table(self):
        answer = ReusableHoldout(np.zeros((40, 20))).ask(lambda rows: rows.mean(axis=0))
        assert answer.value.shape == (20,)

    def test_clipping_on_the_training_rows_warns_at_the_call(self):
        with pytest.warns(HoldoutWarning, match="clipped") as caught:
            ReusableHoldout(COIN).ask(StatisticalQuery(lambda rows: 40 * rows))
        assert caught[0].filename == __file__

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"holdout_size": 1.0}, "one side empty"),
            ({"holdout_size": 10_000}, "one side empty"),
            ({"random_state": None}, "random_state"),
            ({"holdout": COIN}, "holdout itself"),
            ({"holdout": Accountant(COIN), "confidence_level": 0.9}, "already fixes"),
        ],
    )
    def test_bad_splits_are_refused(self, options, message):
        with pytest.raises((TypeError, ValueError), match=message):
            ReusableHoldout(COIN, **options)

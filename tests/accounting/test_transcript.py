import json
import math
from functools import reduce

import numpy as np
import pytest

from skholdout.accounting import Status, Transcript, log_sizes


def after_any_answer(transcript):
    return [transcript.after_answer(symbol) for symbol in (None, *range(-6, 7))]


def after_any_estimate(transcript):
    return [transcript.after_estimates(0, 2, True), *4 * [transcript.after_estimates(1, 2, False)]]


@pytest.mark.parametrize("step", [after_any_answer, after_any_estimate])
@pytest.mark.parametrize("symbols", [(), (0,) * 500, (0, 2), (None, 0, -1, 0)])
@pytest.mark.parametrize("name", ["whole", "reserve"])
def test_no_step_creates_wealth(step, symbols, name):
    def wealth(transcripts):
        return math.fsum(math.exp(getattr(each, name).log_value) for each in transcripts)

    before = reduce(Transcript.after_answer, symbols, Transcript.with_reserve())
    assert 0.85 < wealth(step(before)) / wealth([before]) <= 1 + 1e-12


def test_a_vector_costs_what_its_members_cost():
    symbols = np.random.default_rng(0).choice([0, 0, 0, 1, -1, 7], 300)
    singly = reduce(Transcript.after_answer, symbols.tolist(), Transcript.with_reserve())
    at_once = Transcript.with_reserve().after_guesses(
        symbols != 0, log_sizes(symbols[symbols != 0])
    )
    assert (at_once.whole.pattern, at_once.n_wrong) == (singly.whole.pattern, singly.n_wrong)
    assert at_once.bits == pytest.approx(singly.bits)


def test_levels_far_below_the_smallest_float_are_kept():
    transcript = reduce(Transcript.after_answer, [10**6] * 100, Transcript())
    assert -math.inf < transcript.whole.log_value < -2000


def test_a_record_round_trips_and_has_the_price_worked_out_by_hand():
    transcript = Transcript().after_answer(0).after_answer(1)
    assert transcript.bits == pytest.approx(-math.log2(1 / 4 * (1 / 2 * 1 / 4) * (15 / 16) * 1 / 4))
    for each in (transcript, Transcript.with_reserve().after_answer(3)):
        assert Transcript.from_record(json.loads(json.dumps(each.to_record()))) == each


def test_status_counts_failures_as_wrong_guesses():
    transcript = (
        Transcript().after_answer(None).after_statements(1, -3.0, True).after_statements(1, -1.0)
    )
    assert transcript.status() == Status(1, 2, 2, transcript.bits)
    assert "2 wrong guesses" in transcript.status()._repr_html_()

import math
import os
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from scipy import stats

from skholdout.noise import (
    RandomBits,
    _coins,
    _samplers,
    discrete_gaussian,
    discrete_laplace,
    gaussian_variance,
    laplace_scale,
)

pytestmark = pytest.mark.filterwarnings("error")
N = 100_000
LEVEL = 1e-4


def fit_to_masses(draws, log_mass):
    """Return the chi-squared p-value against a mass function, with the tails pooled."""
    support = np.arange(-2000, 2001)
    masses = np.exp(log_mass(support))
    expected = masses / masses.sum() * len(draws)
    edge = support[expected >= 5].max()
    pooled = np.bincount(np.clip(support, -edge, edge) + edge, expected)
    observed = np.bincount(np.clip(draws, -edge, edge) + edge, minlength=len(pooled))
    return stats.chisquare(observed, pooled).pvalue


def gaussian_fit(variance):
    draws = discrete_gaussian(variance, N, RandomBits(0))
    return fit_to_masses(draws, lambda x: -(x**2) / (2 * variance))


def laplace_fit(scale):
    return fit_to_masses(discrete_laplace(scale, N, RandomBits(0)), lambda x: -abs(x) / scale)


@pytest.mark.parametrize("variance", [0.07, 0.5, 1, 2.25, 9, 1234.5])
def test_gaussian_has_its_mass_function(variance):
    assert gaussian_fit(variance) > LEVEL


@pytest.mark.parametrize("scale", [0.13, 0.5, 1, 2.7, 60])
def test_laplace_has_its_mass_function(scale):
    assert laplace_fit(scale) > LEVEL


@pytest.mark.parametrize("term", range(5))
def test_the_check_notices_a_dropped_term_of_the_acceptance_test(term, monkeypatch):
    split = _coins.split_product

    def broken(n, a, b):
        return tuple(part * (position != term) for position, part in enumerate(split(n, a, b)))

    monkeypatch.setattr(_coins, "split_product", broken)
    assert gaussian_fit(12.3) < LEVEL


def test_the_check_notices_rounded_continuous_noise():
    rng = np.random.default_rng(0)
    normal, laplace = np.rint([rng.normal(size=N), rng.laplace(size=N)]).astype(int)
    assert fit_to_masses(normal, lambda x: -(x**2) / 2) < LEVEL
    assert fit_to_masses(laplace, lambda x: -abs(x)) < LEVEL


@pytest.mark.parametrize("scale", [1e5, 1e8, 3e9, 2.0**48])
def test_huge_scales_keep_their_shape_and_their_low_bits(scale):
    bits = RandomBits(1)
    for draws, law in (
        (discrete_gaussian(scale**2, 30_000, bits), stats.norm),
        (discrete_laplace(scale, 30_000, bits), stats.laplace),
    ):
        assert stats.kstest(draws / scale, law.cdf).pvalue > LEVEL
        assert stats.chisquare(np.bincount(draws % 64)).pvalue > LEVEL


@pytest.mark.parametrize("name", ["gaussian", "laplace"])
@pytest.mark.parametrize("scale", [0.8, 1e8])
def test_samplers_agree_with_opendp(name, scale):
    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    if name == "gaussian":
        theirs = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), scale)
        ours = discrete_gaussian(scale**2, N, RandomBits(2))
    else:
        theirs = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), scale)
        ours = discrete_laplace(scale, N, RandomBits(2))
    sample = theirs([0] * 8000)
    # OpenDP cannot be seeded, so the level leaves no room for chance.
    assert stats.ks_2samp(ours, sample, method="asymp").pvalue > 1e-9
    assert stats.ks_2samp(ours // 2, sample, method="asymp").pvalue < 1e-9


def test_each_block_gets_its_own_scale():
    scales, sizes = np.tile([0, 30, 1e9], 3000), np.tile([7, 11, 5], 3000)
    sizes[:3] = 0
    for draws, spread in (
        (discrete_gaussian(scales**2, sizes, RandomBits(3)), 1),
        (discrete_laplace(scales, sizes, RandomBits(3)), math.sqrt(2)),
    ):
        for scale in scales[:3]:
            block = draws[np.repeat(scales, sizes) == scale]
            assert block.std() == pytest.approx(scale * spread, rel=0.04)


def test_scales_are_rounded_up_and_barely():
    asked = np.append(np.geomspace(2.0**-10, 2.0**48, 999), np.arange(1, 99))
    assert (asked <= laplace_scale(asked)).all()
    assert (laplace_scale(asked) <= asked * (1 + 1e-6)).all()
    asked = np.append(asked, asked[asked > 1] ** 2)
    used = gaussian_variance(asked)
    for variance, reported, *integers in zip(
        asked, used, *_samplers._gaussian_parameters(asked), strict=True
    ):
        t, a, b = map(int, integers)
        assert Fraction(variance) <= Fraction(t * a, b) <= Fraction(variance * (1 + 1e-6))
        assert reported == pytest.approx(t * a / b, rel=1e-15)


@pytest.mark.parametrize("largest", [10**4, 2**62])
def test_the_exponent_is_split_exactly_even_past_int64(largest):
    rng = np.random.default_rng(0)
    n, a, b = rng.integers(1, [[largest], [3000], [min(largest, 2**50)]], (3, 300))
    for row in zip(n, a, b, *_coins.split_product(n, a, b), strict=True):
        n, a, b, whole, r, s, c, d = map(int, row)
        assert Fraction(n * n, a * b) == whole + Fraction(r * s + c * b + d * a, a * b)
        assert max(r, c) < a
        assert max(s, d) < b


def test_uniform_integers_have_no_modulo_bias():
    bound = 3 * 2**61  # Plain remainders of 64-bit words would favour the lower two thirds.
    draws = RandomBits(0).below(np.full(30_000, bound))
    assert stats.chisquare(np.bincount(draws // 2**61)).pvalue > LEVEL


def test_seeds_repeat_and_the_system_does_not(monkeypatch):
    def draw(seed):
        return discrete_gaussian(1e6, 20, RandomBits(seed)).tolist()

    assert draw(5) == draw(5) != draw(6)
    assert draw(np.random.RandomState(0)) == draw(np.random.RandomState(0))
    assert draw(None) != draw(None)
    assert (RandomBits(0).seeded, RandomBits().seeded) == (True, False)
    replayed = []
    for _ in range(2):
        monkeypatch.setattr(os, "urandom", np.random.default_rng(0).bytes)
        replayed.append(draw(None))
    assert replayed[0] == replayed[1]


@pytest.mark.parametrize("seed", ["a", -1, 0.5, False, []])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match="random_state must be None"):
        RandomBits(seed)


@pytest.mark.parametrize("sampler", [discrete_gaussian, discrete_laplace])
def test_bad_arguments_are_refused(sampler):
    for scale, size in ((-1, 1), (np.nan, 1), (np.inf, 1), (1e40, 1), (1, -1), (1, 0.5)):
        with pytest.raises(ValueError, match=r"must be|limit"):
            sampler(scale, size, RandomBits())
    assert sampler([], [], RandomBits()).shape == (0,)

"""Coins that land true with probability exp(-x), from integer comparisons alone."""

import numpy as np

from skholdout.noise._bits import RandomBits

Ratio = tuple[np.ndarray, np.ndarray]
"""Numerators and denominators, as int64, of numbers in [0, 1]."""

# Far below where int64 would overflow. A run this long has probability exp(-4096).
_LONGEST_RUN = 2**12


def exp_coins(size: int, factors: list[Ratio], bits: RandomBits) -> np.ndarray:
    """Return coins of probability exp(-x), where x is the product of the factors (1 if none).

    Round k is passed with probability x / k. The first round to fail is odd with probability
    1 - x + x^2 / 2 - ..., which is exp(-x).
    """
    result = np.ones(size, bool)
    alive = np.arange(size)
    k = 1
    while len(alive):
        if k > 1:
            alive = alive[bits.below(np.full(len(alive), k)) == 0]
        for numerators, denominators in factors:
            alive = alive[bits.below(denominators[alive]) < numerators[alive]]
        k += 1
        result[alive] = k % 2 == 1
    return result


def run_lengths(size: int, bits: RandomBits) -> np.ndarray:
    """Return how many coins of probability exp(-1) land true before the first that does not."""
    lengths = np.zeros(size, np.int64)
    alive = np.arange(size)
    for _ in range(_LONGEST_RUN):
        alive = alive[exp_coins(len(alive), [], bits)]
        if not len(alive):
            return lengths
        lengths[alive] += 1
    raise RuntimeError("The source of random bits is not random.")


def exp_product_coins(n: np.ndarray, a: np.ndarray, b: np.ndarray, bits: RandomBits) -> np.ndarray:
    """Return coins of probability exp(-(n / a) * (n / b)), without forming n * n or a * b."""
    whole, rest_a, rest_b, cross_a, cross_b = split_product(n, a, b)
    alive = np.flatnonzero(exp_coins(len(n), [(rest_a, a), (rest_b, b)], bits))
    for numerators, denominators in ((cross_a, a), (cross_b, b)):
        alive = alive[exp_coins(len(alive), [(numerators[alive], denominators[alive])], bits)]
    result = np.zeros(len(n), bool)
    result[alive] = True
    far = alive[whole[alive] > 0]
    result[far] = run_lengths(len(far), bits) >= whole[far]
    return result


def split_product(n: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return integers with (n / a) * (n / b) = whole + (r / a) * (s / b) + c / a + d / b.

    They come as ``whole, r, s, c, d``, and each fraction is below 1.
    """
    times_a, rest_a = np.divmod(n, a)
    times_b, rest_b = np.divmod(n, b)
    # Floats only choose the type of integer: Python's take over for the rare huge proposal.
    if ((times_a + 1.0) * (times_b + 1.0) * np.maximum(a, b) > 2.0**60).any():
        times_a, times_b = times_a.astype(object), times_b.astype(object)
    over_a, over_b = times_b * rest_a, times_a * rest_b
    whole = times_a * times_b + over_a // a + over_b // b
    return whole, rest_a, rest_b, (over_a % a).astype(np.int64), (over_b % b).astype(np.int64)

"""The rate of the exact samplers, beside OpenDP's."""

from functools import partial

import numpy as np
import opendp.prelude as dp

from benchmarks._harness import best_seconds, report
from skholdout.noise import RandomBits, discrete_gaussian, discrete_laplace

OUR_DRAWS = 500_000
THEIR_DRAWS = 20_000


def compare(name, ours, theirs, scale):
    """Report both rates. All randomness is the operating system's."""
    zeros = [0] * THEIR_DRAWS
    our_time, their_time = best_seconds(
        partial(ours, OUR_DRAWS, RandomBits()), partial(theirs, zeros)
    )
    our_rate, their_rate = OUR_DRAWS / our_time, THEIR_DRAWS / their_time
    label = f"{name}, scale {scale:g}"
    report(f"{label}: million draws a second", our_rate / 1e6)
    report(f"{label}: times OpenDP's rate", our_rate / their_rate, at_least=10)


def main():
    dp.enable_features("contrib")
    integers = dp.vector_domain(dp.atom_domain(T="i64"))
    for scale in (0.5, 100, 1e8):
        gaussian = dp.m.make_gaussian(integers, dp.l2_distance(T="i64"), scale)
        laplace = dp.m.make_laplace(integers, dp.l1_distance(T="i64"), scale)
        compare("Gaussian", partial(discrete_gaussian, scale**2), gaussian, scale)
        compare("Laplace", partial(discrete_laplace, scale), laplace, scale)

    variances = np.geomspace(1, 1e16, OUR_DRAWS // 10)
    one, many = best_seconds(
        partial(discrete_gaussian, 1e8, OUR_DRAWS, RandomBits()),
        partial(discrete_gaussian, variances, 10, RandomBits()),
    )
    report(f"{len(variances):,} blocks of their own scale over one block, in time", many / one)


if __name__ == "__main__":
    main()

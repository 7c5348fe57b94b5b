"""Exact samplers of integer noise, after Canonne, Kamath and Steinke (2020)."""

from skholdout.noise._bits import RandomBits
from skholdout.noise._samplers import (
    discrete_gaussian,
    discrete_laplace,
    gaussian_variance,
    laplace_scale,
)

__all__ = [
    "RandomBits",
    "discrete_gaussian",
    "discrete_laplace",
    "gaussian_variance",
    "laplace_scale",
]

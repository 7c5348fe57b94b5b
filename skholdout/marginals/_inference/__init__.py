"""Intervals and point estimates. All of it is post-processing of a release."""

from skholdout.marginals._inference._intervals import Intervals, KnownParts, LinearInterval
from skholdout.marginals._inference._joint_model import JointModel, PooledEstimator
from skholdout.marginals._inference._literals import Literals
from skholdout.marginals._inference._point_estimates import TableEstimator
from skholdout.marginals._inference._proportional_fitting import TINY, confine, maximum_entropy
from skholdout.marginals._inference._ratios import RatioNoise
from skholdout.marginals._inference._refined_intervals import RefinedIntervals
from skholdout.marginals._inference._set_literals import (
    Mask,
    Selection,
    SetLiterals,
    simultaneous_nats,
    sum_within,
)
from skholdout.marginals._inference._within_bins import levels_in_bins

__all__ = [
    "TINY",
    "Intervals",
    "JointModel",
    "KnownParts",
    "LinearInterval",
    "Literals",
    "Mask",
    "PooledEstimator",
    "RatioNoise",
    "RefinedIntervals",
    "Selection",
    "SetLiterals",
    "TableEstimator",
    "confine",
    "levels_in_bins",
    "maximum_entropy",
    "simultaneous_nats",
    "sum_within",
]

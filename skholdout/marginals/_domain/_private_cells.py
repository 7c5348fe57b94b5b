"""What a user writes in a domain for cells that are to be found privately."""

from dataclasses import dataclass
from typing import Any

from skholdout._pickling import StablePickle
from skholdout._validation import whole_number
from skholdout.exceptions import InvalidParameterError

MAX_FOUND_BINS = 1_000
MAX_FOUND_CATEGORIES = 100_000


def _at_most(name: str, value: Any, least: int, most: int) -> None:
    if whole_number(name, value, at_least=least) > most:
        raise InvalidParameterError(f"{name} may be at most {most:,}; got {value:,}.")


@dataclass(frozen=True)
class PrivateCategories(StablePickle):
    """Categories that are found from the rows, and paid for from the fit's epsilon and delta.

    A value gets a cell if its noisy count passes a threshold, which is some hundreds of rows at
    epsilon 1. The cells are sorted, or in the order of an ordered type. Rarer values share the
    cell ``"<other>"``, and missing ones get the cell ``None`` if they are common enough to be seen.
    The fit needs a positive `delta`.

    Parameters
    ----------
    max_categories : int, default=1000
        If more values pass, those with the largest noisy counts are kept.

    See Also
    --------
    PrivateBins : The same for numbers and dates.

    Examples
    --------
    >>> from skholdout import PrivateCategories, PrivateMarginalsTransformer
    >>> X = [["nurse"]] * 900 + [["clerk"]] * 800 + [["president"]]
    >>> transformer = PrivateMarginalsTransformer(domain=PrivateCategories()).fit(X)
    >>> transformer.summary_.labels(0)
    ('clerk', 'nurse', '<other>')
    """

    max_categories: int = 1_000

    def __post_init__(self) -> None:
        _at_most("max_categories", self.max_categories, 1, MAX_FOUND_CATEGORIES)


@dataclass(frozen=True)
class PrivateBins(StablePickle):
    """Bins of about equal shares of the rows, found from them and paid for from the fit's epsilon.

    Noisy counts on a decimal grid give the range and the edges, for numbers or dates. A very
    common value gets a bin of its own, and there is a cell for missing values if they are common.
    A feature with no more distinct numbers than `n_bins` keeps them as categories.

    Parameters
    ----------
    n_bins : int, default=10
        The most bins. There are fewer if the rows are too few to place more edges.

    See Also
    --------
    Bins : Bins with public edges.
    PrivateCategories : The same for categories.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout import PrivateBins, PrivateMarginalsTransformer
    >>> pay = np.random.default_rng(0).lognormal(10, 1, size=(20_000, 1))
    >>> transformer = PrivateMarginalsTransformer(domain=PrivateBins(4)).fit(pay)
    >>> bool(transformer.summary_.table([0]).max() < 0.4)
    True
    """

    n_bins: int = 10

    def __post_init__(self) -> None:
        _at_most("n_bins", self.n_bins, 2, MAX_FOUND_BINS)


@dataclass(frozen=True)
class PrivateByType:
    """What "private" stands for: bins or categories, as the column's type suggests."""

    n_bins: int


PrivateCells = PrivateCategories | PrivateBins | PrivateByType

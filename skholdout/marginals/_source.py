"""What every source of rows offers."""

from collections.abc import Iterator

import numpy as np

from skholdout.marginals._counting import CountRequest, Counts, Tally
from skholdout.marginals._domain import Domain
from skholdout.marginals._schema import Chunk, Schema


class Source:
    """Rows that give their schema without being counted, and all their counts in one pass."""

    schema: Schema
    in_memory = False

    def n_rows(self) -> int | None:
        """Return the exact, secret number of rows, if it is known without a pass."""
        return None

    def chunks(self) -> Iterator[Chunk]:
        """Yield the rows in this process, with their columns in the schema's order."""
        raise NotImplementedError

    def count(
        self, domain: Domain, request: CountRequest, *, n_jobs: int | None = None, verbose: int = 0
    ) -> Counts:
        """Return exact counts, which are the same for any workers and any chunking."""
        tally = Tally(domain, request)
        return tally.counts(self._total(tally, n_jobs, verbose))

    def _total(self, tally: Tally, n_jobs: int | None, verbose: int) -> np.ndarray:
        raise NotImplementedError

"""A metric that is the mean of a grade for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skholdout._intervals import Floats
from skholdout._pickling import StablePickle
from skholdout._rows import count_rows
from skholdout._validation import number_range
from skholdout.exceptions import InvalidParameterError


class RowScore(StablePickle):
    """The mean of a bounded grade for each row, as a judge gives it. Greater is better.

    Use it as ``scoring``. It is guaranteed, and pairs and slices like accuracy. A call grades each
    prediction at most once, and the grade may be random.

    Parameters
    ----------
    grade : callable, optional
        ``grade(X, y, predictions)`` gets many rows at once, and returns a number for each that
        depends on that row alone. ``y`` is None if none was sealed. Without a function, the
        predictions are themselves the grades.
    score_range : (float, float)
        The lowest and the highest grade. A development row outside it is an error, and a sealed
        one is clipped.

    See Also
    --------
    StoredPredictions : Predictions, or grades, that already exist.

    Examples
    --------
    >>> from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, RowScore
    >>> def grade(questions, y, answers):
    ...     return [5 if len(answer) < 12 else 2 for answer in answers]
    >>> cv = ReusableHoldoutCV()
    >>> _ = cv.seal([f"Question {number}" for number in range(1000)])
    >>> scorer = GuessAndCheckScorer(cv, RowScore(grade, score_range=(1, 5)))
    >>> scorer.certify(lambda questions: questions, trusted=True).high < 3
    True
    """

    def __init__(
        self, grade: Callable[[Any, Any, Any], Any] | None = None, *, score_range: Any
    ) -> None:
        if grade is not None and not callable(grade):
            raise InvalidParameterError(
                "grade must be a function of (X, y, predictions). For grades that you already "
                "have, leave it out, and pass them as StoredPredictions in place of a model."
            )
        self.grade = grade
        self.score_range = number_range("score_range", score_range, finite=True)

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean grade, as any scikit-learn scorer does.

        Parameters
        ----------
        estimator : fitted estimator
            The model.
        X, y : array-like
            The rows.
        sample_weight : array-like, optional
            Their weights.

        Returns
        -------
        float
            The mean grade.
        """
        grades = self._grades(X, y, estimator.predict(X)).clip(*self.score_range)
        return float(np.average(grades, weights=sample_weight))

    def __repr__(self) -> str:
        grade = "" if self.grade is None else f"{getattr(self.grade, '__name__', '...')}, "
        return f"RowScore({grade}score_range={self.score_range})"

    def _grades(self, X: Any, y: Any, predictions: Any) -> Floats:
        given = predictions if self.grade is None else self.grade(X, y, predictions)
        try:
            grades = np.asarray(list(given) if hasattr(given, "__next__") else given, dtype=float)
        except (TypeError, ValueError):
            grades = np.empty(0)
        if grades.shape != (count_rows(X),) or np.isnan(grades).any():
            source = "With no grade function, the model" if self.grade is None else "grade"
            raise InvalidParameterError(
                f"{source} must give one number for each of the rows that it gets, in their order, "
                "and none missing. Give a row that cannot be graded the lowest score."
            )
        return grades

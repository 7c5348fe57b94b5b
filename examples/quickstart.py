"""
Reuse one holdout
=================

Seal a holdout. Then, round after round, train or tune a model, report its scores, and keep it only
if a check shows that it is better. End with one final report. All these statements hold together.

The account is kept in a ledger in the working folder, so a second run prints the same statements.
The rows are scikit-learn's handwritten digits. To use your own table, install pandas and run
``python examples/quickstart.py TABLE.csv LABEL_COLUMN``.
"""

import argparse
from pathlib import Path

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV


def load_table():
    """Return the rows, their labels, and a step that turns rows into numbers, and a ledger."""
    parser = argparse.ArgumentParser(description="Reuse one holdout for three rounds.")
    parser.add_argument("table", nargs="?", help="a comma-separated file with a header row")
    parser.add_argument("label", nargs="?", help="the column of class labels")
    arguments = parser.parse_args()
    if arguments.table is None:
        return *load_digits(return_X_y=True), StandardScaler(), "quickstart.db"

    import pandas as pd

    table = pd.read_csv(arguments.table)
    if arguments.label not in table:
        parser.error(f"name the label column, one of {list(table)}")
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return table, table.pop(arguments.label), columns, f"{Path(arguments.table).name}.db"


X, y, columns, ledger = load_table()

cv = ReusableHoldoutCV(n_splits=3, holdout_size=0.3, ledger=ledger)
X_dev, y_dev = cv.seal(X, y)  # the holdout rows are now out of reach
scorer = GuessAndCheckScorer(cv, scoring="accuracy")
metrics = ["accuracy", "f1_macro"]

first = champion = cv.train(make_pipeline(columns, DecisionTreeClassifier(random_state=0)))
print(cv.report(first, metrics, label="tree"), end="\n\n")

linear = make_pipeline(columns, RidgeClassifier())
search = GridSearchCV(linear, {"ridgeclassifier__alpha": [1, 100]}, cv=cv, scoring=scorer, n_jobs=2)
challengers = {
    "linear": search.fit(X_dev, y_dev),
    "neighbours": cv.train(make_pipeline(columns, KNeighborsClassifier())),
}
for name, model in challengers.items():
    print(cv.report(model, metrics, label=name))  # confirms the cross-validated scores
    verdict = scorer.check(model, beats=champion, label=name)  # passes only if the gain is real
    print(verdict, end="\n\n")
    if verdict:
        champion = model

# The last look spends all that is left, and gives the holdout's own scores.
print(cv.report({"champion": champion, "first": first}, metrics, baseline="first", final=True))

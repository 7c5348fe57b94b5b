import pytest
from matplotlib.figure import Figure

from skholdout import GuessAndCheckScorer, HoldoutDisplay
from tests.model_selection.studies import sealed, tree_search


def test_the_display_draws_the_history_of_one_metric():
    cv, scorer, X_dev, y_dev = sealed({"tolerance": 0.04})
    tree_search(cv, GuessAndCheckScorer(cv, "recall")).fit(X_dev, y_dev)
    search = tree_search(cv, scorer).fit(X_dev, y_dev)
    certificate = scorer.certify(search)
    history = cv.history()
    display = HoldoutDisplay.from_estimator(search, ax=Figure().subplots())
    lines = {line.get_label(): line for line in display.ax_.lines}
    assert display.ax_.get_ylabel() == "accuracy"
    assert lines["guess"].get_ydata().tolist() == history["guess"][10:20].tolist()
    assert lines["answer"].get_ydata().tolist() == history["answer"][10:20].tolist()
    assert len(lines["wrong guess"].get_xdata()) == history["wrong"][10:].sum() > 0
    assert display.bits_ax_.lines[0].get_ydata()[-1] == cv.status().bits
    bar = display.ax_.containers[0].lines[2][0].get_segments()[0]
    assert bar[:, 1].tolist() == pytest.approx([certificate.low, certificate.high])
    with pytest.raises(ValueError, match="accuracy', 'recall"):
        HoldoutDisplay.from_splitter(cv, metric="f1")


def test_an_empty_account_says_what_to_do():
    with pytest.raises(ValueError, match="Run a search first"):
        HoldoutDisplay.from_splitter(sealed()[0])

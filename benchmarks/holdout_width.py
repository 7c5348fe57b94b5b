"""How wide a reused holdout's intervals are, over the exact interval of a holdout used once.

Every figure is a median over holdouts of 4,000 rows. The models are those of _replayed_models; the
splitter, scorer and ledger are the real ones. The first run fits the models, which takes minutes.
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from benchmarks._harness import report
from benchmarks._replayed_models import N_HOLDOUT, N_MODELS, TABLES, Replay, study
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout._holdout._account import NO_LEDGER

N_SEARCHED, N_CHECKS, N_RESAMPLES = 20, 30, 400
TARGETS = {
    "one search, then final=True": 1.10,
    "first certificate": 1.35,
    "later certificates, at the widest position to the 200th": 3.0,
    "final=True after 50 certificates": 1.9,
    "first certificate after 100 wrong guesses": 2.3,
    "widest of 12 statements in a final report": 1.6,
    "binary AUC with final=True, over the bootstrap": 1.5,
}


class Round:
    """A new account on one holdout."""

    def __init__(self, data, seed, **options):
        *self.development, self.held = data.draw(seed)
        self.cv = ReusableHoldoutCV()
        self.cv.seal(*self.development, holdout=self.held)
        self.scorer = GuessAndCheckScorer(self.cv, max_wrong=None, **options)

    def search(self, models):
        X, y = self.development
        for _, rows in self.cv.split(X, y):
            for model in models:
                self.scorer(model, X[rows], y[rows])
        return self

    def right(self, model):
        return model.predict(self.held[0]) == self.held[1]

    def ratio(self, certificate, model, rows=slice(None)):
        assert certificate.reason == NO_LEDGER
        right = self.right(model)[rows]
        once = binomtest(int(right.sum()), len(right)).proportion_ci(0.95)
        return (certificate.high - certificate.low) / (once.high - once.low)

    def certify(self, fitted, **options):
        certificate = self.scorer.certify(fitted.model, guess=fitted.score, trusted=True, **options)
        return self.ratio(certificate, fitted.model)


def widths(data, seed):
    fitted = [data.fitted[i] for i in np.random.default_rng(seed).permutation(N_MODELS)]
    searched = [each.out_of_fold for each in fitted[:N_SEARCHED]]
    winner = max(fitted[:N_SEARCHED], key=lambda each: each.score)
    yield (
        "one search, then final=True",
        Round(data, seed).search(searched).certify(winner, final=True),
    )

    weekly = Round(data, seed).search(searched)
    ratios = [weekly.certify(each) for each in fitted]
    yield from zip(list(TARGETS)[1:3], [ratios[0], ratios[1:]], strict=True)

    weekly = Round(data, seed).search(searched)
    for each in fitted[:50]:
        weekly.certify(each)
    yield "final=True after 50 certificates", weekly.certify(fitted[50], final=True)

    leaky, n_classes = Round(data, seed), len(winner.model.classes_)
    chances = winner.model.chances.copy()
    chances[leaky.development[0][:, 0]] = np.eye(n_classes)[leaky.development[1]]
    assert leaky.search([Replay(chances)] * 20).cv.status().n_wrong == 100
    yield "first certificate after 100 wrong guesses", leaky.certify(winner)

    last = Round(data, seed).search(searched)
    models = {str(number): each.model for number, each in enumerate(fitted[:4])}
    halves = {None: slice(None), **{f"1={h}": last.held[0][:, 1] == h for h in (0, 1)}}
    rows = last.cv.report(models, by=1, final=True, trusted=True)
    assert len(rows) == 12
    yield list(TARGETS)[5], max(last.ratio(c, models[c.model], halves[c.slice]) for c in rows)
    yield list(TARGETS)[6], auc_ratio(data, seed, winner.model)


def auc_ratio(data, seed, model):
    """The commonest class against the rest."""
    common = np.bincount(data.y).argmax()
    chance = model.predict_proba(data.X)[:, common]
    binary = Round(data._replace(y=(data.y == common).astype(int)), seed, scoring="roc_auc")
    certificate = binary.scorer.certify(
        Replay(np.column_stack([1 - chance, chance])), final=True, trusted=True
    )
    assert certificate.reason == NO_LEDGER
    y, scores = binary.held[1], chance[binary.held[0][:, 0]]
    draws = np.random.default_rng(seed).integers(N_HOLDOUT, size=(N_RESAMPLES, N_HOLDOUT))
    low, high = np.percentile([roc_auc_score(y[at], scores[at]) for at in draws], [2.5, 97.5])
    return (certificate.high - certificate.low) / (high - low)


def gains(data, seed):
    """Count the passes of 30 checks, on one holdout and on a fresh one for each.

    Each is of two random models, and claims that the one with the better cross-validated score is
    the better.
    """
    pairs = np.random.default_rng(seed).choice(N_MODELS, (N_CHECKS, 2), replace=False)
    reused, ours, fresh = Round(data, seed), 0, 0
    for number, pair in enumerate(pairs):
        old, new = sorted((data.fitted[i] for i in pair), key=lambda each: each.score)
        ours += reused.scorer.check(new.model, beats=old.model, guess=new.score - old.score).passed
        X, y = data.draw([seed, number])[2]
        gain = (new.model.predict(X) == y).astype(int) - (old.model.predict(X) == y)
        test = binomtest(int((gain > 0).sum()), max(int(abs(gain).sum()), 1), alternative="greater")
        fresh += test.pvalue <= 0.05
    return ours, fresh


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--holdouts", type=int, default=15)
    seeds = range(parser.parse_args().holdouts)
    for name in TABLES:
        data, figures = study(name), defaultdict(list)
        for seed in seeds:
            for situation, ratio in widths(data, seed):
                figures[situation].append(ratio)
        for situation, target in TARGETS.items():
            report(f"{name}: {situation}", np.median(figures[situation], 0).max(), at_most=target)
        ours, fresh = np.mean([gains(data, seed) for seed in seeds], axis=0)
        label = f"{name}: gains confirmed, {ours:.1f} against {fresh:.1f} with fresh holdouts"
        report(label, ours / fresh, at_least=0.5)

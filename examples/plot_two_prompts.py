"""
Two prompts, compared from their logs
=====================================

An evaluation harness has run a long prompt and a shorter, cheaper one on 2,000 questions, three
times each. A judge grades every answer from 1 to 5. Is the short prompt no worse than the long one?

The logs and the judge are simulated here. Yours would be read from files, and call a model.
"""

import zlib

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, RowScore, StoredPredictions

rng = np.random.default_rng(0)
questions = pd.DataFrame({"question": range(2000), "topic": rng.choice(["billing", "setup"], 2000)})
samples = questions.merge(pd.DataFrame({"attempt": range(3)}), how="cross")
samples.index = [f"q{row.question}-{row.attempt}" for row in samples.itertuples()]
difficulty = rng.random(2000)[samples["question"]]


def simulated_log(skill):
    """Return an answer for each sample id, in the order in which a harness finished them."""
    is_right = skill + 0.2 * rng.normal(size=len(samples)) > difficulty
    answers = np.where(is_right, "a right answer to ", "a wrong answer to ") + samples.index
    return pd.Series(answers, samples.index).sample(frac=1, random_state=rng)


long_log, short_log = simulated_log(0.75), simulated_log(0.76)


def judge(rows, references, answers):
    """Grade each answer from 1 to 5. Like a real judge, it is a little erratic."""
    return [(4 if "right" in answer else 1) + zlib.crc32(answer.encode()) % 2 for answer in answers]


# %%
# The three answers to a question are not independent, so they are sealed as one group. A log is
# matched to the table by its index.
cv = ReusableHoldoutCV(holdout_size=0.3, ledger="prompts.db")
cv.seal(samples, groups=samples["question"])
scorer = GuessAndCheckScorer(cv, RowScore(judge, score_range=(1, 5)), max_weight=3)
long, short = StoredPredictions(long_log), StoredPredictions(short_log)

# %%
# ``trusted=True`` vouches that neither prompt was written with the sealed questions in view.
verdict = scorer.check(short, beats=long, by=-0.15, trusted=True)
print(verdict)

# %%
prompts = {"short": short, "long": long}
report = cv.report(prompts, scorer, by="topic", baseline="long", trusted=True, final=True)
print(report)
report.plot()
plt.show()

"""Real intervals on 10,000 rows, beside Theorem 3 of Goebels (2019) and sample splitting."""

from benchmarks._harness import report
from examples.plot_interval_width import (
    N_ROWS,
    search_widths,
    theorem_width,
    tolerance_for,
    widest_answer,
)
from skholdout import bounds


def main():
    report("Sample splitting, k=1,000", bounds.sample_splitting_width(N_ROWS, n_queries=1000))
    for n_wrong in (0, 5, 20):
        theorem = theorem_width(1000, n_wrong)
        report(f"k=1,000, {n_wrong} wrong: Theorem 3", theorem)
        for accuracy in (0.85, 0.5):
            certificate, answer = search_widths(1000, n_wrong, accuracy)
            label = f"  accuracy {accuracy}:"
            report(f"{label} certificate {certificate:.4f}", certificate / theorem, at_most=0.5)
            report(f"{label} scorer's widest answer {answer:.4f}", answer / theorem, at_most=1)
        answer = widest_answer(1000, n_wrong)
        report(f"  GuessAndCheck's widest answer {answer:.4f}", answer / theorem, at_most=1)
        theorem = theorem_width(10**6, n_wrong)
        report(f"k=1,000,000, {n_wrong} wrong: Theorem 3", theorem)
        answer = widest_answer(10**6, n_wrong, vector_size=1000)
        report(f"  widest answer in 1,000 vectors {answer:.4f}", answer / theorem)
        plan = {"n_queries": 10**6, "n_wrong": n_wrong}
        single = bounds.answer_width(N_ROWS, tolerance=tolerance_for(n_wrong), **plan)
        report(f"  planned widest single answer {single:.4f}", single / theorem)
        report("  planned certificate", bounds.certificate_width(N_ROWS, accuracy=0.85, **plan))


if __name__ == "__main__":
    main()

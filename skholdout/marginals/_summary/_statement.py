"""What a release protects and assumes, in words for a reviewer."""

import textwrap
from collections.abc import Iterator, Sequence

from skholdout.marginals._arguments import listing
from skholdout.marginals._domain import Bins
from skholdout.marginals._measure import ErrorRates, Release
from skholdout.marginals._summary._queries import column_names

_MOST_NAMED = 50


def privacy_statement(release: Release, leaks: Sequence[str]) -> str:
    lines = (f"{title}: {text}" for title, text in _paragraphs(release, leaks))
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def _paragraphs(release: Release, leaks: Sequence[str]) -> Iterator[tuple[str, str]]:
    record, cost, cap = release.record, release.record.cost, release.record.max_rows_per_group
    terms = f"epsilon={cost.epsilon:g} and delta={cost.delta:g}"
    if leaks:
        yield "NOT PRIVATE", f"{'; '.join(leaks)}. Otherwise it would have had {terms}."
    else:
        yield "Guarantee", f"This release is differentially private, with {terms}."
    unit = "one row" if cap is None else "all the rows with one id, or one row with no id"
    yield (
        "Unit",
        (
            f"It protects {unit}. Two tables are neighbours if one has that and the other lacks it."
            + " A person with several rows is protected less." * (cap is None)
        ),
    )
    zero_concentrated = f"discrete Gaussian, at rho={cost.epsilon_or_rho:.4g} in all (zCDP)"
    yield "Noise", f"Sampled exactly: {'discrete Laplace' if cost.pure else zero_concentrated}."
    shares = ", ".join(f"{share:.1%} on {purpose}" for purpose, share in record.shares)
    yield "Budget", f"{shares}." if shares else "This file does not record how it was divided."
    yield from _cells(release)
    yield "Left out", _left_out(release)
    yield (
        "Scope",
        (
            "It covers this fit alone, and all that is computed from its summary. Every other fit "
            "on the same rows spends more. It does not cover transformed rows of the table, "
            "choices that were made by looking at the table, or the time that the fit took."
        ),
    )
    for text in record.warnings:
        yield "Warning", text


def _cells(release: Release) -> Iterator[tuple[str, str]]:
    domain, names = release.domain, column_names(release)
    measured = release.plan.workload.measured_columns
    found = [names[p] for p in measured if domain.profile(p).found]
    not_given = {*map(str, found), *release.record.leaked_columns}
    given = [names[p] for p in measured if str(names[p]) not in not_given]
    public = (
        "The names and types of the columns, with the order of an ordered type, and all parameters."
    )
    if not domain.profiles:
        public += " This file does not record which cells were given, and which found privately."
    elif given:
        public += f" Also the categories or bins of {listing(given, _MOST_NAMED)}."
    yield "Taken as public", public
    if found:
        yield "Found privately", f"The categories or bins of {listing(found, _MOST_NAMED)}."
    clipped = []
    for position in measured:
        cells, scale = domain.with_target[position], domain.scale(position)
        if scale is not None and (isinstance(cells, Bins) or cells.other_cell is not None):
            ends = [f"{end:.6g}" for end in scale.bounds]
            if isinstance(cells, Bins) and cells.dates:
                ends = list(cells._from_numbers(scale.bounds).astype("M8[s]").astype(str))
            clipped.append(f"{names[position]!r} to [{', '.join(ends)}]")
    if clipped:
        more = f", and {len(clipped) - _MOST_NAMED:,} more" * (len(clipped) > _MOST_NAMED)
        yield "Clipped", f"In means, sums and quantiles: {', '.join(clipped[:_MOST_NAMED])}{more}."


def _left_out(release: Release) -> str:
    record, texts = release.record, []
    if not release.domain.profiles:
        texts.append("A value with no cell was counted in its column's first cell.")
    if release.left_out is not None:
        most = ErrorRates.of(0.95, release.left_out, False).n_left_out
        texts.append(
            f"Rows with a value that has no cell: at most {most:,.0f}, by a noisy count. The "
            "intervals allow for them."
        )
    if record.max_rows_per_group is not None:
        count = "" if record.n_dropped is None else f", about {max(record.n_dropped, 0):,} or more"
        texts.append(
            f"Rows with no id, and each group's rows past {record.max_rows_per_group:,}{count}. "
            "Answers describe the rows that were kept."
        )
    return " ".join(texts) or "No row."

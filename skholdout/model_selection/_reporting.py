"""From the arguments of ``report`` to its claims."""

from collections.abc import Mapping
from typing import Any

from skholdout._holdout._step import Look
from skholdout._validation import true_or_false
from skholdout.exceptions import InvalidParameterError
from skholdout.model_selection._claims import Inquiry
from skholdout.model_selection._report import Report
from skholdout.model_selection._scoring import Scoring
from skholdout.model_selection._sealed._seal import Seal
from skholdout.model_selection._slices import Slicing

MAX_STATEMENTS = 2000
# On fewer development rows a guess is so poor that it would cost the account more than it tells.
_FEWEST_ROWS_TO_GUESS = 20


def make_report(
    seal: Seal, models: Any, scoring: Any, by: Any, baseline: Any, final: Any, **options: Any
) -> Report:
    named, scorings = _named_models(models, baseline), _named_scorings(scoring)
    final, rows = true_or_false("final", final), seal.development()
    rows = rows or seal.contents().development_sample
    slicing = None if by is None else Slicing(by, rows)
    members = {name: rows.positions[at] for name, at in slicing(rows).items()} if slicing else {}  # type: ignore[index]
    n_subjects = len(named) if baseline is None else 2 * len(named) - 1
    if (count := n_subjects * len(scorings) * (1 + len(members))) > MAX_STATEMENTS:
        raise InvalidParameterError(
            f"This report would have {count:,} rows, and the most is {MAX_STATEMENTS:,}. Ask for "
            "fewer models, metrics or slices."
        )
    inquiry = Inquiry(seal, list(named.values()), list(scorings.values()), **options)
    by_name = {name or c.label: c for name, c in zip(named, inquiry.candidates, strict=True)}
    subjects = [[name] for name in by_name]
    if baseline is not None:
        subjects += [[name, str(baseline)] for name in by_name if name != str(baseline)]
    wholes = [
        (inquiry.claim(pair, metric, {"model": " - ".join(names), "metric": name}), pair)
        for names in subjects
        for pair in [[by_name[name] for name in names]]
        for name, metric in zip(scorings, inquiry.metrics, strict=True)
    ]
    claims = {claim: True for claim, _ in wholes}
    for name, positions in members.items():
        for whole, pair in wholes:
            claim, n_rows = inquiry.on_slice(whole, pair, name, positions)
            claims[claim] = final or n_rows >= _FEWEST_ROWS_TO_GUESS
    asked = [claim for claim, is_asked in claims.items() if is_asked]
    made = iter(inquiry.certify(asked, Look.FINAL if final else Look.CONFIRM, slicing))
    return Report(
        next(made)
        if is_asked
        else inquiry.certificate(
            claim.about | dict(zip(("low", "high"), claim.score_range, strict=True))
        )
        for claim, is_asked in claims.items()
    )


def _named_models(models: Any, baseline: Any) -> dict[str, Any]:
    if isinstance(models, list | tuple) or (isinstance(models, Mapping) and not models):
        raise InvalidParameterError(
            "Give one model, or a dict of models by name, such as {'new': new, 'old': old}."
        )
    named = {"": models}
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
        if len(named) < len(models):
            raise InvalidParameterError("Two models have names that read alike. Rename one.")
    if baseline is not None and (len(named) < 2 or str(baseline) not in named):
        raise InvalidParameterError(
            "baseline must be the name of one of several models, as in "
            "report({'new': new, 'old': old}, baseline='old')."
        )
    return named


def _named_scorings(scoring: Any) -> dict[str, tuple[Scoring, bool]]:
    """Return each metric by its name, with whether it uses the sealed weights."""
    listed = sorted(scoring, key=str) if isinstance(scoring, set) else scoring
    given = [(None, each) for each in (listed if isinstance(listed, list | tuple) else [listed])]
    given = list(scoring.items()) if isinstance(scoring, Mapping) else given
    named = {}
    for name, each in given:
        is_ours = hasattr(each, "_scoring")
        resolved = each._scoring if is_ours else Scoring(each)
        weighted = not is_ours or each._accept_sample_weight()
        named[resolved.name if name is None else str(name)] = resolved, weighted
    if not given or len(named) < len(given):
        raise InvalidParameterError(
            "scoring must give at least one metric, and no two of one name. Pass a dict to name "
            "them yourself."
        )
    return named

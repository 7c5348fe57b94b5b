"""A report as one HTML page, which opens with its conclusions, loads nothing and runs nothing."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skholdout._cli._charts import score_charts, total_chart
from skholdout._cli._tables import text_cell
from skholdout.accounting import PRIVACY_KIND
from skholdout.ledger import Record

_STATUS = {
    "n_queries": "Scores and queries answered",
    "n_wrong": "Wrong guesses among them",
    "n_certificates": "Statements charged",
    "bits": "Bits revealed",
    "final_width": "A final interval's width, over that of a holdout used once",
    "closed": "Closed by a final statement",
    "epsilon": "Epsilon allowed",
    "delta": "Delta allowed",
    "spent": "Epsilon spent",
    "remaining": "Epsilon remaining",
    "n_fits": "Releases",
}
_GROUNDS = {"verified": "Verified", "assumes": "Assumed", "notes": "Note", "reason": "Why"}


def page_of(report: Record) -> str:
    """Return the page in ASCII, so that no encoding can garble it."""
    account, history = report["account"], report["history"]
    statements = [each | _reading(each) for each in report["statements"]]
    # A report is one charge, so its rows have one time and leave one total of bits.
    steps = [list(rows) for _, rows in groupby(statements, itemgetter("time", "bits", "final"))]
    scorecards = [step for step in steps if step[0]["kind"] in ("certificate", "comparison")]
    charts = []
    if history and account["kind"] == PRIVACY_KIND:
        charts = [total_chart("epsilon spent", [row["spent"] for row in history])]
    elif history:
        bits = total_chart("bits revealed", [row["bits"] for row in history])
        charts = [*score_charts(history), bits]
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_cell,
        trim_blocks=True,
    )
    levels = [row["confidence_level"] for row in history if row.get("guaranteed")]
    page = environment.get_template("page.html").render(
        report | {"statements": statements},
        is_privacy=account["kind"] == PRIVACY_KIND,
        level=100 * min(levels, default=0),
        scorecard=next(
            (step for step in scorecards[::-1] if len(step) > 1 or step[0]["final"]), []
        ),
        latest=scorecards[-1] if scorecards else [],
        checks=[each for each in statements if each["kind"] == "check"],
        doubtful=_by_text([s for s in statements if s["standing"] == "not guaranteed"], "reason"),
        status={label: account[name] for name, label in _STATUS.items() if name in account},
        charts=[(title, Markup(svg)) for title, svg in charts],
        grounds={label: _by_text(statements, name) for name, label in _GROUNDS.items()},
        methods=_by_text(statements, "method"),
        models=_models(statements),
        entries=history if not statements else [],
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _reading(statement: Record) -> Record:
    is_check = statement["kind"] == "check"
    standing = "approximate" if statement["approximate"] else "not guaranteed"
    standing = "guaranteed" if statement["guaranteed"] else standing
    if not statement["passed"] and statement["answer"] is None:
        standing = "not claimed"
    elif statement["kind"] == "answer" and not (statement["guaranteed"] or statement["reason"]):
        standing = "no interval"
    difference = "difference in " * (statement["kind"] == "comparison")
    return {
        "what": statement["claim"] if is_check else difference + statement["metric"],
        "standing": standing,
        "score": "passed" if statement["passed"] else _number(statement["answer"]),
        "interval": _interval(statement["low"], statement["high"]),
        "development": _interval(statement["development_low"], statement["development_high"]),
        "date": (statement["time"] or "")[:10],
    }


def _by_text(statements: list[Record], field: str) -> dict[str, str]:
    """Return each text once, with the entries that have it."""
    numbers: dict[str, list[int]] = {}
    for statement in statements:
        texts = statement[field] or []
        for text in [texts] if isinstance(texts, str) else texts:
            numbers.setdefault(text, []).append(statement["number"])
    return {
        text: "all" if len(some) == len(statements) > 1 else _ranges(some)
        for text, some in numbers.items()
    }


def _models(statements: list[Record]) -> list[Record]:
    models: dict[str, Record] = {}
    for each in statements:
        prints, names = (each["fingerprint"] or "").split(), each["model"].split(" - ")
        for fingerprint, name, settings in zip(
            prints, names, each["parameters"] or [], strict=False
        ):
            shown = ", ".join(f"{k}={v}" for k, v in settings.items() if v is not None)
            model = models.setdefault(fingerprint, {"name": name, "settings": shown, "numbers": []})
            model["numbers"].append(each["number"])
    return [
        one | {"fingerprint": key, "entries": _ranges(one["numbers"])}
        for key, one in models.items()
    ]


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]}\u2013{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def _interval(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"[{low:.4g}, {high:.4g}]"


def _cell(value: Any) -> Any:
    if isinstance(value, Markup):
        return value
    return ("yes" if value else "no") if isinstance(value, bool) else text_cell(value)

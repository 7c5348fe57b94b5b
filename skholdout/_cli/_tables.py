"""Write rows as text, JSON or CSV. Names come from users, and stay text in each."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from skholdout._display import printable

Columns = Mapping[str, Sequence[Any]]

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # spreadsheets accept the wide forms too


def records_of(columns: Columns) -> list[dict[str, Any]]:
    """Return the rows, with None for each number that is not finite."""
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(_known, row), strict=True)) for row in rows]


def write_table(columns: Columns, form: str, out: TextIO) -> None:
    """Write any number of rows. In JSON they are a list of objects."""
    records = records_of(columns)
    rows = [list(record.values()) for record in records]
    if form == "json":
        out.write("[" + ",\n ".join(map(json.dumps, records)) + "]\n")
    elif form == "csv":
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_csv_cell(value) for value in row] for row in rows)
    else:
        _write_aligned([list(columns), *rows], out)


def write_record(record: Mapping[str, Any], form: str, out: TextIO) -> None:
    """Write one row. In JSON it is an object, and in text a line for each field."""
    if form == "json":
        out.write(json.dumps({name: _known(value) for name, value in record.items()}) + "\n")
    elif form == "csv":
        write_table({name: [value] for name, value in record.items()}, form, out)
    else:
        _write_aligned([[name, _known(value)] for name, value in record.items()], out)


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def text_cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def _write_aligned(rows: list[list[Any]], out: TextIO) -> None:
    cells = [[text_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        out.write("  ".join(map(str.ljust, row, widths)).rstrip() + "\n")

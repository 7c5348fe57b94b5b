"""Show users' text as text, in a terminal and in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(
        c if c.isprintable() or (c.isspace() and c > "~") else ascii(c)[1:-1] for c in text
    )


def html_table(caption: str, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> str:
    """Return a table in which the first cell of each row is its label."""
    lines = [_cells("th", header)] if header else []
    lines += [_cells("th", row[:1]) + _cells("td", row[1:]) for row in rows]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><caption><code>{escape(printable(caption))}</code></caption>{body}</table>"


def _cells(tag: str, texts: Sequence[str]) -> str:
    style = "text-align:left;overflow-wrap:anywhere"
    return "".join(f'<{tag} style="{style}">{escape(printable(text))}</{tag}>' for text in texts)

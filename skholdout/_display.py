"""Show users' text as text, in a terminal and in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or hide."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def html_table(caption: str, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> str:
    """Return a table in which the first cell of each row is its label."""
    lines = [_cells("th", header)] if header else []
    lines += [_cells("th", row[:1]) + _cells("td", row[1:]) for row in rows]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><caption><code>{escape(printable(caption))}</code></caption>{body}</table>"


def _cells(tag: str, texts: Sequence[str]) -> str:
    style = "text-align:left;overflow-wrap:anywhere"
    return "".join(f'<{tag} style="{style}">{escape(printable(text))}</{tag}>' for text in texts)

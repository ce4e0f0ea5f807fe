"""Headings, paragraphs and tables that render as plain text, in colour, or as HTML."""

import io
import math
import re
import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

WIDEST = 100
_LONGEST_NAME = 60
# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STYLES = {"title": "bold", "heading": "bold cyan", "text": "", "note": "dim", "warning": "yellow"}
_TAGS = {"title": "h3", "heading": "h4"}
_GAP = "  "


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = "text"


@dataclass(frozen=True)
class Table:
    """`align` has an "l" or an "r" for each column. A table may have no header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str


Part = Paragraph | Table


class Document(str):
    """Its value is the plain text."""

    parts: tuple[Part, ...]

    def __new__(cls, parts: Sequence[Part]) -> "Document":
        console = Console(
            file=io.StringIO(), width=shutil.get_terminal_size((WIDEST, 0)).columns, color_system=None
        )
        document = super().__new__(cls, render(parts, console, wrap=True).rstrip("\n"))
        document.parts = tuple(parts)
        return document

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.parts,)

    def __repr__(self) -> str:
        return str(self)

    def html(self) -> str:
        # The classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, self.parts))}</div>'

    _repr_html_ = html


def printable(text: str) -> str:
    """With the characters that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    """Without its middle, since names that differ mostly do so at an end."""
    return name if len(name) <= longest else f"{name[: longest // 2 - 1]}...{name[2 - longest // 2 :]}"


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and scientific notation only for the very large and small."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value:+}"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e6:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(float(f'{value:.{digits}g}')))))}f}"


def amount(count: float) -> str:
    return f"{count:,.0f}" if abs(count - round(count)) < 1e-6 or count >= 1000 else number(count, 4)


def fixed(value: float, places: int = 3) -> str:
    return "-" if math.isnan(value) else f"{value:,.{places}f}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not quite that."""
    places = 1
    while 0 < share < 1 and float(f"{100 * share:.{places}f}") in (0, 100) and places < 8:
        places += 1
    return f"{100 * share:.{places}f}%"


def in_words(names: Sequence[str], most: int = 8) -> str:
    """ "a, b and c", or "a, b and 12 more"."""
    shown = [shortened(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def render(parts: Sequence[Part], console: Console, wrap: bool) -> str:
    """In the console's colours. Without `wrap`, each sentence or fact stays on one line."""
    room = min(console.width, WIDEST) if wrap else None
    rule = "-" if console.options.ascii_only else "\N{BOX DRAWINGS LIGHT HORIZONTAL}"
    lines: list[tuple[str, str]] = []
    for part, before in zip(parts, [None, *parts], strict=False):
        if before is not None and getattr(before, "style", "") not in _TAGS:
            lines.append(("", ""))
        if isinstance(part, Table):
            lines += _table_lines(part, room, rule)
        else:
            lines += [(line, _STYLES[part.style]) for line in _wrapped(printable(part.text), room)]
    if console.color_system is None:
        return "".join(f"{line}\n" for line, _ in lines)
    with console.capture() as capture:
        console.print(Text.assemble(*((f"{line}\n", style) for line, style in lines)), soft_wrap=True, end="")
    return capture.get()


def _wrapped(text: str, room: int | None) -> list[str]:
    if room is None or len(text) <= room:
        return [text]
    return textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)


def _table_lines(table: Table, room: int | None, rule: str) -> list[tuple[str, str]]:
    """Rich's own tables cut numbers short to fit a narrow terminal. Here only closing words may wrap."""
    header, *rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*filter(None, (header, *rows)), strict=True)]
    indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)

    def line(cells: list[str]) -> str:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        sides = zip(cells, pads, table.align, strict=True)
        return _GAP.join(cell + pad if side == "l" else pad + cell for cell, pad, side in sides).rstrip()

    lines = [(line(header), "bold"), (rule * (indent + widths[-1]), "dim")] if header else []
    for *cells, last in rows:
        first, *more = _wrapped(last, max(30, room - indent) if room and table.align[-1] == "l" else None)
        lines += [(line([*cells, first]), ""), *((" " * indent + text, "") for text in more)]
    return lines


def _html(part: Part) -> str:
    if isinstance(part, Paragraph):
        tag = _TAGS.get(part.style, "p")
        text = escape(printable(part.text))
        return f"<{tag}>{f'<small>{text}</small>' if part.style == 'note' else text}</{tag}>"

    def row(cells: Sequence[str], tag: str) -> str:
        sides = ("left" if align == "l" else "right" for align in part.align)
        pairs = zip(cells, sides, strict=False)
        return "".join(
            f'<{tag} style="text-align:{side}">{escape(printable(cell))}</{tag}>' for cell, side in pairs
        )

    body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in part.rows)
    return f"<table><thead><tr>{row(part.header, 'th')}</tr></thead><tbody>{body}</tbody></table>"

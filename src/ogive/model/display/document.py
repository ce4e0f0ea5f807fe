"""Headings, paragraphs and tables that render as plain text, in colour, or as HTML."""

import io
import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

WIDEST = 100
_LONGEST_NAME = 60
# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STYLES = {"title": "bold", "heading": "bold cyan", "text": "", "note": "dim", "warning": "yellow"}
_TAGS = {"title": "h3", "heading": "h4"}
_RULED = box.Box("    \n    \n────\n    \n    \n    \n    \n    \n")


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
    before: Part | None = None
    with console.capture() as capture:
        for part in parts:
            if before is not None and getattr(before, "style", "") not in _TAGS:
                console.line()
            if isinstance(part, Table):
                _print_table(part, console, min(console.width, WIDEST) if wrap else None)
            else:
                text = Text(printable(part.text), _STYLES[part.style])
                console.print(text, width=min(console.width, WIDEST), soft_wrap=not wrap)
            before = part
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())


def _print_table(table: Table, console: Console, room: int | None) -> None:
    """Words may wrap to fit the room, but a number is never cut or broken."""
    header, *rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*filter(None, (header, *rows)), strict=True)]
    if room is not None and not header:
        widths[-1] = min(widths[-1], max(30, room - sum(widths[:-1]) - 2 * len(widths)))
    out = RichTable(
        box=_RULED, show_header=bool(header), show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for at, (width, align) in enumerate(zip(widths, table.align, strict=True)):
        out.add_column(
            Text(header[at] if header else ""), justify="left" if align == "l" else "right", width=width
        )
    for row in rows:
        out.add_row(*map(Text, row))
    options = console.options.update(width=sum(widths) + 3 * len(widths))
    console.print(_Sized(out, options), crop=False)


@dataclass
class _Sized:
    """Rich would squeeze a table into the console's width."""

    table: RichTable
    options: Any

    def __rich_console__(self, console: Console, _: Any) -> Any:
        return console.render(self.table, self.options)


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

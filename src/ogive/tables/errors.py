"""The error for a user's mistake, and the wording that messages share."""

import shlex
from collections.abc import Sequence

LONGEST_QUOTE = 60
MOST_LISTED = 12


class TableError(ValueError):
    """A file that cannot be read or written as asked. The message gives cause, place and remedy."""


class NoRowsError(TableError):
    """A file without rows, which is no mistake where it is one of many."""


def no_rows(where: str) -> TableError:
    return NoRowsError(f"There are no rows in {where}. It needs a line of column names with data below it.")


def quoted(text: str) -> str:
    """A user's text for a message: short, and with control characters that no terminal acts on."""
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def listed(texts: Sequence[str]) -> str:
    rest = len(texts) - MOST_LISTED
    return ", ".join(map(quoted, texts[:MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def option(name: str, value: str | int | list[str] | list[int]) -> str:
    """A reading option as both front doors spell it: `--drop age (in Python, drop=['age'])`."""
    word = str(value[0] if isinstance(value, list) else value)
    typed = shlex.quote(word) if word.isprintable() else repr(word)
    return f"--{name.replace('_', '-')} {typed} (in Python, {name}={value!r})"

"""Finding a column by the name that a user typed."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from ogive.tables.errors import TableError, listed, quoted

_INVISIBLE = dict.fromkeys(map(ord, "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))


def tidy(text: str) -> str:
    """Without the differences that nobody can see: stray spaces, and two ways to encode an accent."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


class ColumnFinder:
    """Looks names up in a header. `advice` ends the message for a name that is absent."""

    def __init__(self, names: Iterable[str], where: str, advice: str = "") -> None:
        self._names = list(names)
        self._where = where
        self._advice = advice
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self._names):
            self._positions[_folded(name)].append(position)

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._positions

    def every(self, name: str) -> list[int]:
        """The positions of the columns called `name`; an exact spelling beats one in another case."""
        alike = self._positions.get(_folded(name))
        if not alike:
            raise TableError(self._absence(name))
        return [position for position in alike if self._names[position] == name] or alike

    def one(self, name: str) -> int:
        first, *others = self.every(name)
        if others:
            numbers = " and ".join(str(position + 1) for position in (first, *others))
            raise TableError(f"Columns {numbers} of {self._where} share the name {quoted(name)}. Rename one.")
        return first

    def _absence(self, name: str) -> str:
        absent = f"There is no column {quoted(name)} in {self._where}."
        if all(part in self for part in name.split(",")):
            return f"{absent} Name one column at a time, repeating the option (in Python, give a list)."
        columns = f"Its columns are {listed(self._names)}."
        for close in difflib.get_close_matches(_folded(name), self._positions, n=1, cutoff=0.65):
            return f"{absent} Did you mean {quoted(self._names[self._positions[close][0]])}? {columns}"
        return f"{absent} {columns} {self._advice}".rstrip()


def match_column(name: str, names: Iterable[str], where: str = "the data") -> str:
    """The one of `names` that `name` means, regardless of case and stray spaces.

    Raises `TableError`, with a suggestion, if there is none.
    """
    names = list(names)
    return names[ColumnFinder(map(str, names), where).one(name)]

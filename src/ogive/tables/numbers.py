"""Numbers as people write them: either decimal mark, grouped digits, money, percentages."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.text import MARKER_SPELLINGS, among, matches

LARGEST_EXACT = 2**53

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_CURRENCIES = "$€£¥₹"
_OTHER_MARK = {".": ",", ",": "."}
# Each applies in turn, and leaves a sign followed by digits.
_REWRITES = (
    (rf"^([-+(]?)[{_CURRENCIES}] ?([^%{_CURRENCIES}]+)$", r"\1\2"),
    (rf" ?[%{_CURRENCIES}](\)?)$", r"\1"),
    (r"^\(([\d.,' ]+)\)$", r"-\1"),
    (r"^([\d.,' ]+)-$", r"-\1"),
)


def _written_with(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}' ]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    return rf"[-+]?(?:(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


class _Readings:
    """Which values are numbers under each decimal mark."""

    def __init__(self, values: pa.Array) -> None:
        if pc.match_substring_regex(values, r"[^-+\d.,]|\d-").true_count:
            values = pc.utf8_normalize(values, "NFKC")
            values = pc.replace_substring_regex(values, "[\N{MINUS SIGN}\N{EN DASH}]", "-")
            values = pc.replace_substring(values, "\N{RIGHT SINGLE QUOTATION MARK}", "'")
            for pattern, replacement in _REWRITES:
                values = pc.replace_substring_regex(values, pattern, replacement)
        self.bare = values
        self.valid = {mark: matches(values, _written_with(mark)) for mark in ".,"}
        either = self.valid["."] & self.valid[","]
        # Such as 1,234: valid both ways, and a thousand times larger in one.
        self.two_way = {
            mark: either & pc.match_substring(values, mark).to_numpy(zero_copy_only=False) for mark in ".,"
        }

    def vote(self, leaning: str | None) -> str | None:
        """The mark that more values speak for. Two-way values keep one slip from overturning `leaning`."""
        votes = {mark: int((self.valid[mark] & ~self.valid[_OTHER_MARK[mark]]).sum()) for mark in ".,"}
        if leaning:
            votes[leaning] += int(self.two_way[leaning].sum())
        return max(votes, key=votes.__getitem__) if any(votes.values()) else None


@dataclass(frozen=True)
class DecimalClues:
    """The decimal mark that the user stated, that the file's first rows show, and that its format implies."""

    stated: str | None = None
    seen: str | None = None
    presumed: str | None = "."

    @classmethod
    def gather(cls, cells: pa.Array, stated: str | None, presume_point: bool) -> "DecimalClues":
        presumed = "." if presume_point else None
        return cls(stated, _Readings(pc.utf8_trim_whitespace(cells)).vote(presumed), presumed)

    @property
    def likely(self) -> str | None:
        return self.stated or self.seen or self.presumed


def are_plain_numbers(cells: pa.Array, mark: str | None) -> np.ndarray:
    """Which cells Arrow's parser reads just as this module would. Zero-padded ones may be codes."""
    if mark is None:
        return np.zeros(len(cells), dtype=bool)
    plain = rf" *-?(?:(?:0|[1-9]\d*)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT} *"
    return matches(cells, plain) | among(cells, MARKER_SPELLINGS)


def cast_plain_numbers(column: pa.ChunkedArray, clues: DecimalClues) -> pa.ChunkedArray | None:
    """A short cut for text that is plain numbers throughout; None for any other."""
    if clues.likely != "." or not are_plain_numbers(column[:100].combine_chunks(), ".").all():
        return None
    with suppress(pa.ArrowInvalid):
        is_marker = pc.is_in(column, pa.array(MARKER_SPELLINGS, column.type))
        numbers = pc.if_else(is_marker, None, column).cast(pa.float64())
        return numbers if are_exact(numbers.to_numpy()) else None
    return None


def are_exact(numbers: np.ndarray) -> bool:
    """Whether there is no infinity, and no integer with more digits than a float holds."""
    return not (np.abs(numbers) >= LARGEST_EXACT).any()


def look_like_numbers(values: pa.Array) -> np.ndarray:
    valid = _Readings(values).valid
    return valid["."] | valid[","]


def look_like_measurements(values: pa.Array) -> np.ndarray:
    """Which values are a number with a unit or a bound, such as `71.5 kg` or `<0.05`."""
    return matches(values, r"(?:[<>~≤≥]=? ?|[A-Z]{3} |[A-Z]+\$ ?)?[-+]?\d[\d.,]*(?: ?[\pL°][\pL/²³.]{0,9})?")


def parse_numbers(values: pa.Array, clues: DecimalClues) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, with NaN for other values, and which of those others leave the mark in doubt."""
    readings = _Readings(values)
    mark = clues.stated or readings.vote(clues.likely) or clues.seen
    if mark is None:
        mark, ambiguous = ".", readings.two_way["."] | readings.two_way[","]
    else:
        ambiguous = readings.valid[_OTHER_MARK[mark]] & ~readings.valid[mark] & (clues.stated is None)
    valid = readings.valid[mark] & ~ambiguous
    digits = pc.replace_substring_regex(readings.bare.filter(valid), f"[{_OTHER_MARK[mark]}' ]", "")
    numbers = np.full(len(values), np.nan)
    numbers[valid] = pc.replace_substring(digits, mark, ".").cast(pa.float64()).to_numpy()
    if readings.bare is not values:
        _apply_symbols(values, numbers)
    numbers[np.isinf(numbers)] = np.nan
    return numbers, ambiguous


def _apply_symbols(values: pa.Array, numbers: np.ndarray) -> None:
    """Scale percentages, and blank the numbers whose symbol puts them on another scale than the rest."""
    valid = ~np.isnan(numbers)
    marked = {
        symbol: valid & pc.match_substring(values, symbol).to_numpy(zero_copy_only=False)
        for symbol in _CURRENCIES + "%"
    }
    percent = marked.pop("%")
    numbers[percent] /= 100
    # Zero is the same on every scale.
    numbers[(~percent if 2 * percent.sum() > valid.sum() else percent) & (numbers != 0)] = np.nan
    for rarer in sorted(marked.values(), key=np.sum)[:-1]:
        numbers[rarer] = np.nan


def whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    """Integers if every value is one, so that an outcome or a level reads `1` and not `1.0`."""
    if not (numbers[:64] == np.trunc(numbers[:64])).all():
        return numbers
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int64)
    return whole if (whole == numbers).all() else numbers

"""The meaning of a column: its kind, its values, and the cells that do not fit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.dates import INSTANT, cast_iso_dates, look_like_dates, parse_dates
from ogive.tables.errors import TableError, listed, option, quoted
from ogive.tables.identifiers import is_mostly_unique
from ogive.tables.levels import case_variants, respell, to_categorical
from ogive.tables.numbers import (
    LARGEST_EXACT,
    DecimalClues,
    cast_plain_numbers,
    look_like_measurements,
    look_like_numbers,
    parse_numbers,
    whole_if_possible,
)
from ogive.tables.options import ReadOptions
from ogive.tables.text import Distinct, among, are_markers, is_text, matches

Kind = Literal["number", "boolean", "category", "date"]

# Up to this many values such as "36 months" are levels; more are measurements.
_MOST_LEVELS_WITH_UNITS = 12
_EXPECTED = {"number": "a number", "boolean": "true or false", "date": "a date"}
_AMBIGUITY = {
    "number": (
        "leaves the decimal mark in doubt",
        f"Correct it, or name the mark with {option('decimal', '.')} or {option('decimal', ',')}.",
    ),
    "date": (
        "may have the day or the month first",
        "Say which with --day-first or --month-first (in Python, day_first=True or False).",
    ),
}


@dataclass
class Doubt:
    """Cells that share a problem. Without a `remedy` of their own they are stray cells."""

    rows: np.ndarray
    cells: pa.Array
    problem: str
    remedy: str | None = None


@dataclass
class Column:
    values: Any
    doubts: list[Doubt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class ColumnReader:
    """Reads one column as `kind`, or as what its cells show if that is None.

    `levels` are those that a fitted model knows; they are None when reading for a fit.
    """

    name: str
    options: ReadOptions
    decimal: DecimalClues
    kind: Kind | None = None
    levels: Sequence[str] | None = None
    keep_order: bool = False

    def read(self, cells: pa.ChunkedArray) -> Column:
        if is_text(cells.type) and self.kind in (None, "number"):
            cells = cast_plain_numbers(cells.cast(pa.large_string()), self.decimal) or cells
        if is_text(cells.type) and self.kind in (None, "date") and not self.options.missing:
            cells = cast_iso_dates(cells.cast(pa.large_string())) or cells
        stored = _stored_kind(cells.type)
        if stored == "number" and self.kind in (None, stored):
            return self._stored_numbers(cells)
        if stored == "date" and self.kind in (None, stored):
            return Column(_to_numpy(pc.cast(cells, INSTANT, safe=False)))
        if stored == "boolean" and self.kind != "category" and self.kind != "date":
            truths = _to_numpy(cells.cast(pa.float64()))
            return Column(truths if self.kind == "number" else _booleans(truths))
        try:
            text = Distinct.of(cells)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise TableError(
                f"Column {quoted(self.name)} holds {quoted(str(cells.type))} values, which are no numbers, "
                f"text or dates. Leave it out with {option('drop', [self.name])}."
            ) from error
        return self._from_text(text)

    def _stored_numbers(self, cells: pa.ChunkedArray) -> Column:
        if pa.types.is_decimal(cells.type):
            # By way of text, which gives the nearest float; a direct cast can be off in the last place.
            cells = cells.cast(pa.string()).cast(pa.float64())
        numbers = self._without_missing_codes(_to_numpy(cells))
        if numbers.dtype.kind != "f":
            return Column(numbers.astype(np.int64, copy=False) if numbers.dtype != np.uint64 else numbers)
        numbers = numbers.astype(np.float64, copy=False)
        rows = np.flatnonzero(np.isinf(numbers))
        if not len(rows):
            return Column(whole_if_possible(numbers))
        doubt = Doubt(rows, pa.array(numbers[rows]).cast(pa.string()), "is not a finite number")
        return Column(np.where(np.isinf(numbers), np.nan, numbers), [doubt])

    def _without_missing_codes(self, numbers: np.ndarray) -> np.ndarray:
        """Compared as numbers, so that the marker -999 also covers -999.0."""
        for marker in self.options.missing or ():
            with suppress(ValueError):
                is_code = numbers == float(marker.replace(self.decimal.likely or ".", "."))
                numbers = np.where(is_code, np.nan, numbers) if is_code.any() else numbers
        return numbers

    def _from_text(self, text: Distinct) -> Column:
        stated = self.options.missing
        missing_level = among(text.values, ["", *(["NA"] if stated is None else stated)])
        missing = missing_level | are_markers(text.values)
        kind = self.kind or ("number" if missing_level.all() else _infer_kind(text, missing))
        if kind == "category":
            return self._categories(text, missing_level)
        values = pc.if_else(missing, "", text.values)
        if kind == "number":
            parsed, ambiguous = parse_numbers(values, self.decimal)
        elif kind == "date":
            parsed, ambiguous = parse_dates(values, self.options.day_first)
        else:
            parsed, ambiguous = _parse_booleans(values), np.zeros(len(values), dtype=bool)
        stray = np.isnan(parsed) & ~missing & ~ambiguous
        doubts = _doubts(text, stray, f"is not {_EXPECTED[kind]}")
        if kind == "boolean":
            return Column(_booleans(parsed[text.codes]), doubts)
        doubts += _doubts(text, ambiguous, *_AMBIGUITY[kind])
        if kind == "date":
            return Column(parsed[text.codes], doubts)
        return Column(self._numbers(text, parsed), doubts, self._number_notes(values, parsed))

    def _numbers(self, text: Distinct, parsed: np.ndarray) -> np.ndarray:
        parsed = self._without_missing_codes(parsed)
        if not np.isnan(parsed).any() and np.abs(parsed).max(initial=0) >= LARGEST_EXACT:
            # Long IDs that differ in their last digits must stay different.
            with suppress(pa.ArrowInvalid):
                return text.values.cast(pa.int64()).to_numpy()[text.codes]
        return whole_if_possible(parsed[text.codes])

    def _number_notes(self, values: pa.Array, parsed: np.ndarray) -> list[str]:
        if self.kind is not None:
            return []
        as_codes = f" If its cells are codes, use {option('categorical', [self.name])}."
        notes = []
        for pattern, advice in ((r"0\d+|\d{17,}", as_codes), (r".*%", "")):
            for index in np.flatnonzero(matches(values, pattern))[:1]:
                example = f"{quoted(values[index].as_py())} as {parsed[index]:.15g}"
                notes.append(f"Column {quoted(self.name)} was read as numbers, {example}.{advice}")
        return notes

    def _categories(self, text: Distinct, missing: np.ndarray) -> Column:
        choice = self.options.level_case
        doubts, notes = [], []
        if self.levels is not None:
            missing = missing & ~among(text.values, [level for level in self.levels if level])
            text = respell(text, self.levels, ignore_case=choice == "merge")
        elif choice != "keep" and (groups := self._case_variants(text, missing)):
            if choice == "merge":
                text = respell(text, [group[0] for group in groups], ignore_case=True)
                merged = listed([" = ".join(group) for group in groups])
                notes.append(f"In column {quoted(self.name)} these levels were merged: {merged}.")
            else:
                usual, *others = groups[0]
                remedy = (
                    f"If they mean the same, use {option('level_case', 'merge')}; "
                    f"if not, {option('level_case', 'keep')}."
                )
                how = "case" if others[0].lower() == usual.lower() else "how it is typed"
                problem = f"differs from {quoted(usual)} only in {how}"
                doubts = _doubts(text, among(text.values, others[:1]), problem, remedy)
        return Column(to_categorical(text, missing, self.keep_order), doubts, notes)

    def _case_variants(self, text: Distinct, missing: np.ndarray) -> list[list[str]]:
        # IDs and free text are no levels, so their case is nobody's slip.
        distinct, rows = int((~missing).sum()), int(text.counts[~missing].sum())
        if self.kind is None and self.options.level_case is None and is_mostly_unique(distinct, rows):
            return []
        return case_variants(text, missing)


def _to_numpy(cells: pa.ChunkedArray) -> np.ndarray:
    """An array that the caller may edit. Arrow lends its memory read-only, even where it is not."""
    values = cells.to_numpy()
    if values.flags.writeable:
        return values
    chunk = cells.chunk(0)
    memory = chunk.buffers()[1]
    if cells.num_chunks == 1 and memory.is_mutable:
        return np.frombuffer(memory, values.dtype, len(values), chunk.offset * values.itemsize)
    return values.copy()


def _stored_kind(stored: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return "number"
    if types.is_timestamp(stored) or types.is_date(stored):
        return "date"
    return "boolean" if types.is_boolean(stored) else None


def _infer_kind(text: Distinct, missing: np.ndarray) -> Kind:
    values, counts = text.sample(~missing)
    if not len(values):
        return "category"

    def prevail(fitting: np.ndarray) -> bool:
        # By rows, or by values: a column that mostly says "not measured" is still one of numbers.
        return 2 * counts[fitting].sum() >= counts.sum() or fitting.sum() > max(len(values) / 2, 2)

    if among(pc.ascii_lower(values), ["true", "false"]).all():
        return "boolean"
    if not pc.match_substring_regex(values, r"\pN").true_count:
        return "category"
    if prevail(look_like_dates(values)):
        return "date"
    if prevail(look_like_numbers(values)):
        return "number"
    measured = look_like_measurements(values)
    return "number" if measured.sum() > _MOST_LEVELS_WITH_UNITS and measured.mean() > 0.9 else "category"


def _doubts(text: Distinct, doubtful: np.ndarray, problem: str, remedy: str | None = None) -> list[Doubt]:
    rows = np.flatnonzero(doubtful[text.codes] if doubtful.any() else False)
    return [Doubt(rows, text.values.take(text.codes[rows]), problem, remedy)] if len(rows) else []


def _parse_booleans(values: pa.Array) -> np.ndarray:
    words = pc.ascii_lower(values)
    is_true, is_false = among(words, ["true", "yes", "1", "1.0"]), among(words, ["false", "no", "0", "0.0"])
    return np.select([is_true, is_false], [1.0, 0.0], np.nan)


def _booleans(truths: np.ndarray) -> Any:
    missing = np.isnan(truths)
    return pd.arrays.BooleanArray(truths == 1, missing) if missing.any() else truths == 1

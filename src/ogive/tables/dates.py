"""Dates and times as points in time. Those with an offset are converted to UTC."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.text import matches

INSTANT = pa.timestamp("us")

_TIME = (
    r"(?:(?:T|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
)
_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR_FIRST = rf"[12]\d{{3}}[-/.]\d\d?[-/.]\d\d?{_TIME}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d){_TIME}"
_NAMED_MONTH = (
    rf"(?:[A-Z][a-z]{{2,8}}, )?(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH} {_DAY},? )(?:\d\d){{1,2}}{_TIME}"
    rf"|{_MONTH}[- ]\d{{4}}"
)
_PARTS = r"^(?P<first>\d+)\D(?P<second>\d+)\D(?P<year>\d+)(?P<time>.*)$"
_CENTURY_PIVOT = 69  # as in POSIX: 69 is 1969, and 68 is 2068


def look_like_dates(values: pa.Array) -> np.ndarray:
    return matches(values, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}")


def cast_iso_dates(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray | None:
    """A short cut for text that is blank or ISO 8601 throughout; None for any other."""
    for kind in (INSTANT, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            # A failing cast still visits every cell, so the first few are tried alone.
            for part in (cells[:100], cells):
                instants = pc.if_else(pc.equal(part, ""), None, part).cast(kind)
            return instants.cast(INSTANT)
    return None


def parse_dates(values: pa.Array, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """The instants, with NaT for other values, and which of those others could be read in two ways."""
    ambiguous = np.zeros(len(values), dtype=bool)
    if (iso := cast_iso_dates(values)) is not None:
        return iso.to_numpy(zero_copy_only=False, writable=True), ambiguous
    instants = np.full(len(values), np.datetime64("NaT", "us"))
    clear = matches(values, f"{_YEAR_FIRST}|{_NAMED_MONTH}")
    instants[clear] = _to_instants(values.filter(clear))
    if (year_last := matches(values, _YEAR_LAST)).any():
        instants[year_last], ambiguous[year_last] = _parse_year_last(values.filter(year_last), day_first)
    return instants, ambiguous


def _parse_year_last(values: pa.Array, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    *numbers, time = pc.extract_regex(values.cast(pa.string()), _PARTS).flatten()
    first, second, year = (part.cast(pa.int64()).to_numpy() for part in numbers)
    year = year + np.select([year < _CENTURY_PIVOT, year < 100], [2000, 1900], 0)
    ambiguous = np.zeros(len(values), dtype=bool)
    if day_first is None:
        proof_of_day = ((first > 12) & (first <= 31) & (second <= 12)).sum()
        proof_of_month = ((second > 12) & (second <= 31) & (first <= 12)).sum()
        day_first = bool(proof_of_day > proof_of_month)
        if proof_of_day == proof_of_month:
            ambiguous = (first != second) & (first <= 12) & (second <= 12)
    day, month = (first, second) if day_first else (second, first)
    parts = [pc.utf8_lpad(pa.array(part).cast(pa.string()), 2, "0") for part in (year, month, day)]
    instants = _to_instants(pc.binary_join_element_wise(pc.binary_join_element_wise(*parts, "-"), time, ""))
    instants[ambiguous] = np.datetime64("NaT")
    return instants, ambiguous


def _to_instants(values: pa.Array) -> np.ndarray:
    def convert(texts: pa.Array, form: str) -> np.ndarray:
        parsed = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
        return np.array(parsed.dt.tz_localize(None), dtype="datetime64[us]")

    instants = convert(values, "ISO8601")
    # The general parser is slow, and would rescue a month of 13 by swapping it with the day.
    rest = np.isnat(instants) & ~matches(values, r"\d{4}\D(?:1[3-9]|[2-9]\d)\D.*")
    if rest.any():
        instants[rest] = convert(values.filter(rest), "mixed")
    return instants

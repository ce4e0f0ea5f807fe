"""A column of text as its distinct values, so that each is cleaned and judged only once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.names import tidy

_MARKERS = [
    *("", "NA", "N/A", "N.A.", "NaN", "NaT", "<NA>", "None", "Null", "Nil", "Missing", r"\N"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "."),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
]
MARKER_SPELLINGS = sorted({spelling for word in _MARKERS for spelling in (word, word.lower(), word.upper())})
_SAMPLE_SIZE = 2000


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Which values match the whole pattern."""
    return pc.match_substring_regex(values, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def among(values: pa.Array, words: list[str]) -> np.ndarray:
    return pc.is_in(values, pa.array(words, values.type)).to_numpy(zero_copy_only=False)


def are_blank(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Which cells of a column of floats or of text hold nothing."""
    if pa.types.is_floating(column.type):
        return np.isnan(column.to_numpy(zero_copy_only=False))
    return pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "").to_numpy(zero_copy_only=False)


def are_markers(values: pa.Array) -> np.ndarray:
    """Which values are a usual way to write that a number is missing."""
    return among(pc.ascii_lower(values), MARKER_SPELLINGS)


@dataclass
class Distinct:
    """Row `i` holds `values[codes[i]]`. Cleaning may have made some of the values equal."""

    values: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Distinct":
        if not pa.types.is_dictionary(column.type):
            column = column.cast(pa.large_string()).dictionary_encode()
        coded = column.combine_chunks()
        values, codes = coded.dictionary.cast(pa.large_string()), coded.indices
        if codes.null_count:
            codes = codes.cast(pa.int32()).fill_null(len(values))
            values = pa.concat_arrays([values, pa.array([""], values.type)])
        return cls(_cleaned(values.fill_null("")), codes.to_numpy())

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))

    def sample(self, eligible: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        """The eligible values with their counts, thinned evenly if there are very many."""
        chosen = np.flatnonzero(eligible & (self.counts > 0))
        chosen = chosen[:: len(chosen) // _SAMPLE_SIZE + 1]
        return self.values.take(chosen), self.counts[chosen]


def _cleaned(values: pa.Array) -> pa.Array:
    values = pc.utf8_trim_whitespace(values)
    odd = pc.match_substring_regex(values, r"[^ -~]|  ")
    if not odd.true_count:
        return values
    plain = [tidy(value) for value in values.filter(odd).to_pylist()]
    return pc.replace_with_mask(values, odd, pa.array(plain, values.type))

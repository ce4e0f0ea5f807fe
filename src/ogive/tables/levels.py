"""Text as categories."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.names import tidy
from ogive.tables.text import Distinct, matches

# More than this are IDs, whose order means nothing and takes seconds to find.
_MOST_SORTED = 200_000


def to_categorical(text: Distinct, missing: np.ndarray, keep_order: bool) -> pd.Categorical:
    """One level for each value in use: sorted, by size if all are numbers, unless the order is kept."""
    used = ~missing & (text.counts > 0)
    coded = text.values.filter(used).dictionary_encode()
    levels = coded.dictionary
    order = np.arange(len(levels)) if keep_order or len(levels) > _MOST_SORTED else _sorting_order(levels)
    rank = np.empty(len(levels), dtype=np.min_scalar_type(-len(levels) - 2))
    rank[order] = np.arange(len(levels))
    codes = np.full(len(text.values), -1, dtype=rank.dtype)
    codes[used] = rank[coded.indices.to_numpy()]
    categories = pd.Index(levels.take(order).to_pandas())
    return pd.Categorical.from_codes(codes.take(text.codes), categories, validate=False)


def _sorting_order(levels: pa.Array) -> np.ndarray:
    if all(matches(part, r"-?\d+(?:\.\d+)?").all() for part in (levels[:10], levels)):
        levels = levels.cast(pa.float64())
    return pc.sort_indices(levels).to_numpy()


def folded(values: pa.Array) -> pa.Array:
    """Without letter case and its like: full-width letters, and a closing full stop."""
    return pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(values, "NFKC")), ".")


def case_variants(text: Distinct, missing: np.ndarray) -> list[list[str]]:
    """The groups of levels that differ only in case, each with its commonest spelling first."""
    used = ~missing & (text.counts > 0)
    values = text.values.filter(used)
    keys = folded(values)
    if len(keys.unique()) == len(values):
        return []
    groups: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for key, value, count in zip(
        keys.to_pylist(), values.to_pylist(), text.counts[used].tolist(), strict=True
    ):
        groups[key][value] += count
    return [
        sorted(counts, key=lambda value: (-counts[value], value))
        for counts in groups.values()
        if len(counts) > 1
    ]


def respell(text: Distinct, levels: Sequence[str], ignore_case: bool) -> Distinct:
    """Spell each value as the one level that it differs from only in spacing, or also in case."""
    known = pa.array([tidy(level) for level in levels], text.values.type)
    known, keys = (folded(known), folded(text.values)) if ignore_case else (known, text.values)
    spellings = defaultdict(list)
    for key, level in zip(known.to_pylist(), levels, strict=True):
        spellings[key].append(level)
    only = {key: alike[0] for key, alike in spellings.items() if len(alike) == 1}
    values = map(only.get, keys.to_pylist(), text.values.to_pylist())
    return Distinct(pa.array(list(values), text.values.type), text.codes)

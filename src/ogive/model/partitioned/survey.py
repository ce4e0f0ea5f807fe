"""The first pass, which reads the data and brings back a sample that settles the columns' kinds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.engine.partitions import Partitions
from ogive.model.data.columns import Wanted
from ogive.model.data.sources import Data, as_frame
from ogive.model.errors import ModelError
from ogive.model.partitioned.source import place_of
from ogive.model.variables import has_long_integers
from ogive.tables.errors import NoRowsError
from ogive.tables.joining import joined_frames

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 50_000, 1_000_000, 20


class Read(NamedTuple):
    number: int
    place: str
    data: Data


def read_partition(item: tuple[int, Any], wanted: Wanted) -> Read | None:
    number, source = item
    try:
        data = wanted.read(as_frame(source) if isinstance(source, pd.DataFrame) else source)
    except NoRowsError:
        return None
    return Read(number, place_of(number, source), data) if len(data.frame) else None


def survey(read: Partitions, name: str) -> tuple[pd.DataFrame, list[str]]:
    """A sample of all partitions, and the columns that only count the rows."""
    if (found := read.reduce(_survey_sample, len(read))) is None:
        raise ModelError(f"There are no rows in {name}.")
    frames, places, runs = zip(*found, strict=True)
    counters = [
        name for name, first in runs[0].items() if first in (0, 1) and all(name in run for run in runs)
    ]
    return joined_frames(frames, places), counters


def first_sample(read: Partitions) -> pd.DataFrame | None:
    """Of the first partition alone, if that has rows."""
    found = read.first(_survey_sample, 1)
    return found[0][0] if found else None


def _survey_sample(read: Read, n_parts: int) -> list[Any]:
    frame = read.data.frame
    size = max(_FEWEST_ROWS, min(_SAMPLE_ROWS, _SAMPLE_CELLS // frame.shape[1]) // n_parts)
    rows = np.random.default_rng(0).choice(len(frame), min(size, len(frame)), replace=False, shuffle=False)
    # A column with any value at all must show one, or it would pass for empty.
    gappy = frame.columns[frame.iloc[rows].isna().all().to_numpy()]
    needed = [frame[name].notna().argmax() for name in gappy]
    # Integers that are too long for a float must show too.
    needed += [frame[name].abs().argmax() for name in frame if has_long_integers(frame[name])]
    rows = np.union1d(rows, needed).astype(np.intp)
    sample = frame.iloc[rows].copy()
    for name in [name for name in sample if sample[name].dtype == "category"]:
        if len(sample[name].cat.categories) > len(sample):
            sample[name] = sample[name].cat.remove_unused_categories()
    whole = [name for name, kind in frame.dtypes.items() if isinstance(kind, np.dtype) and kind.kind in "iu"]
    runs = {name: frame[name].iloc[0] for name in whole if (np.diff(frame[name]) == 1).all()}
    return [(sample, read.place, runs)]

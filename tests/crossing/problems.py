"""Invented problems for every combination of outcome, shape, storage, weights, offset and units."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse

# Rows and numeric columns. Each leads to other solvers, or to a start from a sample.
SHAPES = {"tiny": (40, 2), "small": (300, 5), "broad": (700, 60), "wide": (45, 120), "tall": (24_000, 6)}
ARRAYS = ("C", "Fortran", "strided", "float32", "csr", "csc", "dask array")
FRAMES = ("pandas", "polars", "categories", "dask frame")
FILES = ("csv", "parquet", "batches")
PARTITIONS = ("dask array", "dask frame", "batches")
LEVELS, SET_SIZE = ("a", "b", "c", "d"), 5
AXES = {
    "shape": tuple(SHAPES),
    "weighting": (None, "counts", "real"),
    "has_offset": (False, True),
    "units": ("plain", "mixed", "years"),
    "signal": ("weak", "strong", "separating"),
    "seed": range(1000),
}


@dataclass(frozen=True)
class Problem:
    kind: str = "binary"
    shape: str = "small"
    storage: str = "pandas"
    weighting: str | None = None
    has_offset: bool = False
    units: str = "plain"
    signal: str = "weak"
    seed: int = 0

    @property
    def n_classes(self):
        return {"multinomial": 3 + self.seed % 2, "ordinal": 4}.get(self.kind, 2)

    @property
    def n_rows(self):
        return SHAPES[self.shape][0]

    @property
    def numbers(self):
        return [f"x{at}" for at in range(SHAPES[self.shape][1])]

    @property
    def predictors(self):
        return self.numbers + ["g"] * (self.storage not in ARRAYS)

    @cached_property
    def frame(self):
        """The predictors, and the columns y, tries, w, shift and set."""
        random, (n, p) = np.random.default_rng(self.seed), SHAPES[self.shape]
        X = random.normal(size=(n, p)) + 0.6 * random.normal(size=(n, 1))
        if self.storage in ("csr", "csc"):
            X *= random.random((n, p)) < 0.3
        frame = pd.DataFrame({"g": np.resize(LEVELS, n), "set": np.arange(n) // SET_SIZE})
        frame["shift"] = random.normal(0.5, 0.7, n) * self.has_offset
        frame["tries"] = random.integers(1, 6, n) if self.kind == "trials" else 1
        frame["w"] = self._weights(random)
        frame["y"] = self._outcome(random, X, frame)
        if self.signal == "separating":  # x0 is set only in some rows of the last class
            is_top = frame["y"] == (frame["tries"] if self.kind == "trials" else self.n_classes - 1)
            X[:, 0] = np.abs(X[:, 0]) * (is_top & (random.random(n) < 0.5))
        X = self._in_units(random, X)
        if self.storage == "float32":
            X = X.astype(np.float32).astype(np.float64)
        return pd.concat([pd.DataFrame(X, columns=self.numbers), frame], axis=1)

    def _weights(self, random):
        n = self.n_rows
        choices = {None: np.ones(n), "counts": random.integers(0, 4, n), "real": random.lognormal(0, 1, n)}
        return np.maximum(choices[self.weighting], np.arange(n) < 20).astype(float)

    def _outcome(self, random, X, frame):
        size = (4.0 if self.signal == "strong" else 0.7) / np.sqrt(X.shape[1])
        scores = X @ random.normal(0, size, (X.shape[1], self.n_classes))
        if self.kind == "trials":
            y = random.binomial(frame["tries"], 1 / (1 + np.exp(-scores[:, 0])))
        elif self.kind == "ordinal":
            y = np.searchsorted([-1, 0, 1], scores[:, 0] + random.logistic(size=len(X)))
        else:
            y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        y[:20] = np.arange(20) // 5 % self.n_classes  # so that each fold has each class
        y[:2] = 1, 0
        return y

    def _in_units(self, random, X):
        if self.units == "plain":
            return X
        if self.units == "years":
            return X + 2000.0 * (np.arange(X.shape[1]) % 2)
        return X * 10.0 ** random.integers(-5, 6, X.shape[1])

    def column(self, name):
        """A column of the design, by its name in either front door: x0, g[b] or g[T.b]."""
        if name.startswith("g["):
            return (self.frame["g"] == name[-2]).to_numpy(float)
        return self.frame[name].to_numpy()

    def design(self, names):
        return np.column_stack([self.column(name) for name in names])

    @property
    def counts(self):
        """The weight of each row in each class."""
        y, tries, weights = (self.frame[name].to_numpy() for name in ("y", "tries", "w"))
        table = np.column_stack((tries - y, y)) if self.n_classes == 2 else np.eye(self.n_classes)[y]
        return table * weights[:, None]

    def aligned(self, values):
        """A column by name, or any values for the rows, as an estimator takes them beside the stored X."""
        values = self.frame[values].to_numpy() if isinstance(values, str) else values
        if self.storage != "dask frame":
            return values
        return _as_frame(pd.Series(values) if values.ndim == 1 else pd.DataFrame(values), self.storage)

    def stored(self, columns, folder):
        frame = self.frame[columns]
        if self.storage in ARRAYS:
            return _as_array(frame.to_numpy(float), self.storage)
        if self.storage in FRAMES:
            return _as_frame(frame, self.storage)
        if self.storage == "csv":
            frame.to_csv(path := folder / "data.csv", index=False)
        else:
            frame.to_parquet(path := folder / "data.parquet", row_group_size=self.n_rows // 3)
        return str(path)


def seeds(count):
    """CROSSING_SEEDS=1000:5000 in the environment tries other draws."""
    return range(*map(int, os.environ.get("CROSSING_SEEDS", str(count)).split(":")))


def drawn(cls, axes, seed):
    """An instance with a value from each axis, all equally likely."""
    random = np.random.default_rng([seed, *cls.__name__.encode()])
    return cls(**{name: values[random.integers(len(values))] for name, values in axes.items()})


def _as_array(X, storage):
    if storage == "dask array":
        import dask.array

        return dask.array.from_array(X, chunks=(len(X) // 3, -1))
    makers = {
        "C": np.ascontiguousarray,
        "Fortran": np.asfortranarray,
        "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        "float32": lambda X: X.astype(np.float32),
        "csr": scipy.sparse.csr_array,
        "csc": scipy.sparse.csc_matrix,
    }
    return makers[storage](X)


def _as_frame(frame, storage):
    if storage == "polars":
        import polars

        return polars.from_pandas(frame)
    if storage == "dask frame":
        import dask.dataframe

        return dask.dataframe.from_pandas(frame, npartitions=3)
    return frame.astype({"g": "category"}) if storage == "categories" else frame

"""X in any of the forms that users hold it in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from ogive.engine import Array, Codes, Dense, Design, Stacked
from ogive.inputs.columns import Columns

# The kernels read these types where they lie. Any other is converted to float64.
_NATIVE = frozenset(np.dtype(code) for code in "?bBhHiIlLqQfd")


@dataclass
class Predictors:
    """`numbers` is dense or sparse. `codes` number the levels of all categorical columns in one sequence."""

    columns: Columns
    numbers: Any
    codes: Array | None = None
    n_levels: int = 0

    @property
    def n_rows(self) -> int:
        return self.numbers.shape[0]

    def design(
        self, has_intercept: bool = True, weights: Array | None = None, centred: bool = True
    ) -> Design:
        """NaN and infinity are not looked for here: the first pass over the rows finds them for free."""
        if not isinstance(self.numbers, np.ndarray):
            return Stacked.from_sparse(self.numbers, has_intercept)
        centre = None if centred else np.zeros(self.numbers.shape[1])
        dense = Dense(self.numbers, has_intercept, weights=weights, centre=centre)
        return dense if self.codes is None else Stacked(dense, Codes(self.codes, self.n_levels))


def read_predictors(X: Any, fitted: Columns | None = None) -> Predictors:
    """With `fitted`, categories take its levels, and any other level gets one more code after them all."""
    if is_frame(X) or (fitted is not None and fitted.levels):
        from ogive.inputs.frames import read_frame

        columns, numbers, codes = read_frame(X, fitted)
        if codes is not None:
            n_levels = sum(map(len, columns.levels.values())) + (fitted is not None)
            return Predictors(columns, numbers, codes, n_levels)
        return Predictors(columns, _matrix(numbers))
    numbers = _matrix(X)
    return Predictors(Columns(numbers.shape[1]), numbers)


def is_frame(X: Any) -> bool:
    return type(X) is not np.ndarray and hasattr(X, "columns") and hasattr(X, "shape")


def _matrix(X: Any) -> Any:
    is_plain = type(X) is np.ndarray and X.flags.aligned
    if (is_plain or scipy.sparse.issparse(X)) and X.ndim == 2 and X.dtype in _NATIVE and 0 not in X.shape:
        return X
    from sklearn.utils import check_array

    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    X = check_array(X, accept_sparse="csr", dtype="numeric", ensure_all_finite=False, input_name="X")
    if X.dtype.kind in "mM":
        raise ValueError("X holds dates or durations. Convert them to numbers, such as days since a start.")
    return X if X.dtype in _NATIVE and not isinstance(X, np.ndarray) else X.astype(np.float64)

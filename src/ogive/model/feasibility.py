"""Reasons against an unpenalised fit that show without attempting one."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ogive.engine import Loss
from ogive.engine.inference import firth_refusal
from ogive.model.errors import counted
from ogive.model.variables import Array
from ogive.separability import Separation, SeparationUndecidedError, find_separation

# Standard errors need a square matrix with a row for each coefficient.
MOST_UNPENALISED = 6000


def refusal_at_a_glance(
    loss: Loss, name: Callable[[int], str], method: str
) -> tuple[str | None, Separation | None]:
    """Why `method` cannot give an unpenalised fit, and the verdict on separation if one was needed."""
    weights, n_columns = loss.likelihood.weights, loss.design.n_columns + loss.design.has_intercept
    if (count := n_columns * max(1, loss.shape[1] - 1)) > MOST_UNPENALISED:
        return f"An unpenalised fit is limited to {MOST_UNPENALISED:,} coefficients, not {count:,}", None
    if method == "mle":
        return None, None
    if n_columns >= (n_obs := max(weights.sum(), np.count_nonzero(weights))):
        found = None
        with suppress(SeparationUndecidedError):
            found = find_separation(loss)
        if found is None or found.separated or method == "firth":
            return f"Firth's method needs fewer columns ({n_columns:,}) than rows ({n_obs:,.0f})", found
    elif firth_refusal(loss):
        return _plainly_separated(loss, name), None
    return None, None


def _plainly_separated(loss: Loss, name: Callable[[int], str]) -> str | None:
    """A column of one sign separates if some class never occurs where it is set, as with most rare levels."""
    design = loss.design
    sums = design.squares(_by_class(loss))[1:]
    is_set = sums.any(axis=1)
    is_lacking = is_set & ~sums.all(axis=1) & (design.centre == 0)
    if not is_lacking.any():
        return None
    low, high = design.column_range()
    columns = np.flatnonzero(is_lacking & ((low >= 0) | (high <= 0)))
    reason = len(columns) and firth_refusal(loss.on_design(design.select(np.flatnonzero(is_set))))
    if not reason:
        return None
    names = ", ".join(name(column + 1) for column in columns[:5])
    more = f" and {counted(len(columns) - 5, 'more column')}" if len(columns) > 5 else ""
    return f"The data are separated by {names}{more}. Firth's method is impossible: {reason}"


def _by_class(loss: Loss) -> Array:
    """Each row's weight in each class."""
    y, weights = loss.likelihood.y, loss.likelihood.weights  # type: ignore[attr-defined]
    shares = np.column_stack((1 - y, y)) if loss.shape[1] == 1 else y[:, None] == np.arange(loss.shape[1])
    return shares * weights[:, None]

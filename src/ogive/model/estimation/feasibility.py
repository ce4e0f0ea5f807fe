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
# Past these Firth's method takes minutes, so it is used only when it is asked for by name.
_QUICK_WORK, _QUICK_MULTINOMIAL = 10_000_000_000, 300


def against_firth(loss: Loss, method: str, separation: Separation | None = None) -> str | None:
    """Why `method` does not lead to Firth's, if it does not."""
    if reason := firth_refusal(loss):
        return f"Firth's method is impossible: {reason}"
    if method != "auto":
        return None
    reason = firth_refusal(loss, _QUICK_WORK)
    n_perfect = 0 if separation is None else len(separation.rows)
    is_large = loss.shape[0] * (loss.shape[1] - 1) > _QUICK_MULTINOMIAL
    if is_large and 2 * n_perfect > np.count_nonzero(loss.likelihood.weights):
        reason = f"it is limited to {_QUICK_MULTINOMIAL} coefficients where several classes barely overlap"
    return reason and f"Firth's method would be slow: unless it is asked for, {reason}"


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
    elif against_firth(loss, method):
        return _plainly_separated(loss, name, method), None
    return None, None


def _plainly_separated(loss: Loss, name: Callable[[int], str], method: str) -> str | None:
    """A column of one sign separates if some class never occurs where it is set, as with most rare levels."""
    design = loss.design
    sums = design.squares(_by_class(loss))[1:]
    is_set = sums.any(axis=1)
    is_lacking = is_set & ~sums.all(axis=1) & (design.centre == 0)
    if not is_lacking.any():
        return None
    low, high = design.column_range()
    columns = np.flatnonzero(is_lacking & ((low >= 0) | (high <= 0)))
    reason = len(columns) and against_firth(loss.on_design(design.select(np.flatnonzero(is_set))), method)
    if not reason:
        return None
    names = ", ".join(name(column + 1) for column in columns[:5])
    more = f" and {counted(len(columns) - 5, 'more column')}" if len(columns) > 5 else ""
    return f"The data are separated by {names}{more}. {reason}"


def _by_class(loss: Loss) -> Array:
    """Each row's weight in each class."""
    y, weights = loss.likelihood.y, loss.likelihood.weights  # type: ignore[attr-defined]
    shares = np.column_stack((1 - y, y)) if loss.shape[1] == 1 else y[:, None] == np.arange(loss.shape[1])
    return shares * weights[:, None]

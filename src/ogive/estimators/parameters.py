"""Checks the estimators' parameters, and turns them into the engine's settings and penalty."""

import difflib
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ogive.engine import Array, ElasticNet, Progress, Settings
from ogive.inputs import Columns

SOLVERS = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)
_DEPRECATED = ("C", "Cs", "dual", "use_legacy_attributes")
_NAMED_RATIOS = {"l1": 1.0, "l2": 0.0}


def _is_number(value: Any) -> bool:
    return type(value) in (float, int) or isinstance(value, Real)


def _is_count(value: Any) -> bool:
    return (type(value) is int or isinstance(value, Integral)) and int(value) >= 0


def _is_one_of(*options: Any) -> Callable[[Any], bool]:
    return lambda value: (value is None or isinstance(value, str | int | np.bool_)) and value in options


def _are_all(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda values: np.ndim(values) == 1 and len(values) > 0 and all(map(test, values))


def _is_strength(value: Any) -> bool:
    return _is_number(value) and value > 0


def _is_grid(values: Any, test: Callable[[Any], bool]) -> bool:
    return (_is_count(values) and values > 0) or _are_all(test)(values)


def _is_ratio(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


_FLAG = (_is_one_of(True, False), "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (_is_strength, "a positive number, or numpy.inf for no penalty"),
    "alpha": (
        lambda alpha: _is_number(alpha) and 0 <= alpha < np.inf,
        "a positive number, or 0 for no penalty",
    ),
    "Cs": (lambda Cs: _is_grid(Cs, _is_strength), "a count, or positive numbers"),
    "alphas": (
        lambda alphas: _is_grid(alphas, lambda alpha: _is_strength(alpha) and alpha < np.inf),
        "a count, or positive finite numbers",
    ),
    "l1_ratio": (lambda ratio: ratio is None or _is_ratio(ratio), "a number from 0 (ridge) to 1 (lasso)"),
    "l1_ratios": (
        lambda ratios: _is_one_of(None, "warn")(ratios) or _are_all(_is_ratio)(ratios),
        "a list of numbers from 0 (ridge) to 1 (lasso)",
    ),
    "penalty": (_is_one_of("deprecated", "l1", "l2", "elasticnet", None), "'l1', 'l2', 'elasticnet' or None"),
    "solver": (_is_one_of(*SOLVERS), f"one of {SOLVERS}"),
    "tol": (lambda tol: _is_number(tol) and 0 <= tol < np.inf, "a number that is not negative"),
    "span": (lambda span: span is None or (_is_number(span) and 1 < span < np.inf), "a number above 1"),
    "max_iter": (_is_count, "a whole number that is not negative"),
    "verbose": (_is_count, "a whole number that is not negative"),
    "n_jobs": (
        lambda jobs: jobs is None or (isinstance(jobs, Integral) and jobs != 0),
        "None or a whole number",
    ),
    "class_weight": (
        lambda weights: isinstance(weights, Mapping) or _is_one_of(None, "balanced")(weights),
        "None, 'balanced' or a dict from class to weight",
    ),
    "use_legacy_attributes": (_is_one_of(True, False, "warn"), "True or False"),
    **dict.fromkeys(("dual", "fit_intercept", "refit", "standardize", "warm_start"), _FLAG),
}


def check_parameters(owner: str, parameters: Mapping[str, Any], defaults: Any = None) -> None:
    """Values that are still their `defaults` are not checked, which is a tenth of a small fit."""
    defaults = defaults or {}
    for name, value in parameters.items():
        if value is not defaults.get(name, NotImplemented) and name in _RULES and not _RULES[name][0](value):
            if name in _DEPRECATED and isinstance(value, str) and value == "deprecated":
                continue
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {_RULES[name][1]}. Got {value!r} instead."
            )


def is_unset(value: Any, default: float) -> bool:
    """scikit-learn's `get_params` gives "deprecated" for a parameter on its way out."""
    return (isinstance(value, str) or _is_number(value)) and value in (default, "deprecated")


def named_l1_ratio(penalty: str | None, has_ratio: bool) -> float | None:
    """The ratio that scikit-learn's older `penalty` parameter fixes, if it does."""
    if penalty == "elasticnet" and not has_ratio:
        raise ValueError("penalty='elasticnet' needs an l1_ratio (or l1_ratios) from 0 to 1.")
    return _NAMED_RATIOS.get(penalty or "")


def make_settings(tol: float, max_iter: int, verbose: int) -> Settings:
    return Settings(tol, max_iter, _print_progress if verbose else None)


def _print_progress(progress: Progress) -> None:
    print(
        f"iteration {progress.iteration:3d}  loss + penalty / C {progress.objective:.10g}  "
        f"predicted gain {progress.gain:.1e}",
        flush=True,
    )


def make_net(
    columns: Columns, l1_ratio: float, standardize: bool, penalty_factor: Any, bounds: Any
) -> ElasticNet:
    return ElasticNet(l1_ratio, standardize, _factors(penalty_factor, columns), _bounds(bounds, columns))


def _factors(given: Any, columns: Columns) -> Array | None:
    if given is None:
        return None
    if hasattr(given, "keys"):
        factors = _by_name("penalty_factor", given, columns, 1.0)
    else:
        factors = _by_position("penalty_factor", np.asarray(given, dtype=np.float64), columns)
    if factors.ndim != 1 or not (np.isfinite(factors).all() and factors.min() >= 0):
        raise ValueError(
            "penalty_factor must hold a finite number for each column, 0 or more; 0 means no penalty."
        )
    return columns.to_design_order(factors)


def _bounds(given: Any, columns: Columns) -> tuple[Array, Array] | None:
    if given is None:
        return None
    try:
        pairs = _bound_pairs(given, columns)
    except TypeError:
        pairs = np.empty(0)
    if pairs.shape[1:] != (2,):
        raise ValueError(
            "bounds must be (lower, upper), one such pair for each column, or a dict of pairs by name."
        )
    # None arrives as NaN.
    lower, upper = columns.to_design_order(np.where(np.isnan(pairs), [-np.inf, np.inf], pairs)).T
    if ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise ValueError(
            "bounds leave no value for some column: each lower bound must be at most its upper bound."
        )
    return None if np.isinf(lower).all() and np.isinf(upper).all() else (lower, upper)


def _bound_pairs(given: Any, columns: Columns) -> Array:
    if isinstance(given, Mapping):
        if any(np.shape(pair) != (2,) for pair in given.values()):
            raise TypeError
        return _by_name("bounds", given, columns, (np.nan, np.nan))
    # With two columns, only the types tell (lower, upper) from a pair for each column.
    is_by_side = isinstance(given, tuple) and not all(isinstance(part, tuple) for part in given)
    if len(given) == 2 and (is_by_side or any(np.shape(part) != (2,) for part in given)):
        sides = [_by_position("bounds", np.asarray(side, dtype=np.float64), columns) for side in given]
        return np.stack(sides, axis=1)
    return _by_position("bounds", np.asarray(given, dtype=np.float64), columns)


def _by_position(parameter: str, values: Array, columns: Columns) -> Array:
    """One entry for each coefficient, from one for all, for each column or for each coefficient."""
    n_coef = int(columns.widths.sum())
    if values.ndim == 0:
        return np.full(n_coef, values)
    if len(values) not in (columns.count, n_coef):
        raise ValueError(f"{parameter} has {len(values)} entries, but X has {columns.count} columns.")
    return values if len(values) == n_coef else np.repeat(values, columns.widths, axis=0)


def _by_name(parameter: str, given: Any, columns: Columns, default: Any) -> Array:
    names = list(range(columns.count)) if columns.names is None else columns.names
    values, place = (
        np.full((columns.count, *np.shape(default)), default),
        {n: at for at, n in enumerate(names)},
    )
    for name, value in dict(given).items():
        if name not in place:
            close = difflib.get_close_matches(str(name), [str(each) for each in names], 1)
            hint = (
                f"Did you mean {close[0]!r}?"
                if close
                else "Use a frame's column names, or an array's positions."
            )
            raise ValueError(f"{parameter} names the column {name!r}, which X does not have. {hint}")
        values[place[name]] = np.asarray(value, dtype=np.float64)
    return np.repeat(values, columns.widths, axis=0)

"""The choices of method that `ogive.fit` takes, checked before any data is read."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, replace
from math import inf, isnan
from numbers import Integral, Real
from typing import Any

from ogive.model.errors import ModelError, argument

PENALISED = {"ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}
METHODS = ("auto", "mle", "firth", *PENALISED)
COVARIANCES = ("model", "HC0", "HC1", "HC3")

Bounds = Mapping[str, tuple[float | None, float | None]]


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    cov: str = "model"
    C: float | None = None
    l1_ratio: float | None = None
    bounds: Bounds | None = None
    flic: bool = False
    seed: int = 0

    def checked(self, has_clusters: bool) -> "Options":
        """With a penalty's method and `l1_ratio` filled in from each other."""
        method, cov = _choice("method", self.method, METHODS), _choice("cov", self.cov, COVARIANCES)
        self._check_numbers()
        if method == "auto" and (self.C is not None or self.l1_ratio is not None):
            method = {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio or 0.0, "elasticnet")
        if has_clusters and cov in ("HC1", "HC3"):
            raise ModelError(f"Errors are either cluster-robust or {cov}. Leave out `cov` or `cluster`.")
        if self.flic and method not in ("auto", "firth"):
            raise ModelError(f"FLIC corrects Firth's intercept, so it cannot go with {method}. Leave it out.")
        if method not in PENALISED:
            for name in ("C", "l1_ratio", "bounds"):
                if getattr(self, name) is not None:
                    raise ModelError(
                        f"`{name}` needs a penalised method, such as {argument('method', 'ridge')}."
                    )
            return replace(self, method=method, cov=cov)
        if cov != "model":
            raise ModelError(f"A {method} fit has no standard errors, so leave out `cov`.")
        l1_ratio = PENALISED[method] if self.l1_ratio is None else float(self.l1_ratio)
        if method != "elasticnet" and l1_ratio != PENALISED[method]:
            raise ModelError(
                f"An l1_ratio of {l1_ratio:g} is not {method}. Use {argument('method', 'elasticnet')}."
            )
        return replace(self, method=method, cov=cov, l1_ratio=l1_ratio)

    def _check_numbers(self) -> None:
        if self.C is not None and not (isinstance(self.C, Real) and 0 < self.C < inf):
            raise ModelError(f"C must be a positive number. For no penalty, use {argument('method', 'mle')}.")
        if self.l1_ratio is not None and not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise ModelError("l1_ratio must lie between 0 (ridge) and 1 (lasso).")
        check_seed(self.seed)
        if self.bounds is not None and not isinstance(self.bounds, Mapping):
            raise ModelError("Give bounds by name, as in bounds={'age': (0, None)}.")
        for name, pair in (self.bounds or {}).items():
            limits(name, pair)


def limits(name: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = pair
        low, high = -inf if low is None else float(low), inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = float("nan")
    if isnan(low) or isnan(high) or low > high or low == inf or high == -inf:
        raise ModelError(
            f"The bounds of {name!r} must be a lower and then an upper limit, such as (0, None)."
        )
    return low, high


def check_seed(seed: Any) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise ModelError("The seed must be a whole number from 0.")


def check_split(folds: int | None, test_size: float | None) -> None:
    if folds is not None and test_size is not None:
        raise ModelError("Give a number of folds or a test size, not both.")
    if test_size is not None and not 0 < test_size < 1:
        raise ModelError(f"The test size is a share between 0 and 1, such as 0.2, not {test_size:g}.")
    if folds is not None and not (isinstance(folds, Integral) and folds >= 2):
        raise ModelError(f"The number of folds must be a whole number from 2, not {folds}.")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ModelError(f"The level must lie between 0 and 1, such as 0.95, not {level}.")


def decision_threshold(threshold: float | None, costs: tuple[float, float] | None) -> float | None:
    """`costs` are those of a false positive and of a false negative; the threshold minimises them."""
    if costs is None:
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise ModelError(
                f"The threshold is a probability, so it must lie between 0 and 1, not {threshold}."
            )
        return None if threshold is None else float(threshold)
    if threshold is not None:
        raise ModelError("The costs decide the threshold. Give one or the other.")
    if not isinstance(costs, Sized) or len(costs) != 2 or not all(0 < cost < inf for cost in costs):
        raise ModelError("Give two positive costs: that of a false positive, then that of a false negative.")
    return costs[0] / (costs[0] + costs[1])


def _choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    for choice in choices:
        if str(value).casefold() == choice.casefold():
            return choice
    raise ModelError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")

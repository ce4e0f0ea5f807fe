"""`ogive.fit`."""

import os
import sys
import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from ogive.model.data.preparation import prepare
from ogive.model.data.sources import is_partitioned, is_path, read_options
from ogive.model.errors import ModelError, NotConvergedWarning
from ogive.model.estimation.recipe import Recipe
from ogive.model.inference.recording import record_of
from ogive.model.model import Model
from ogive.model.options import PENALISED, Bounds, Options, decision_threshold
from ogive.model.outcome import Outcome
from ogive.model.record import Roles
from ogive.model.training import Training


def fit(
    formula: str,
    data: Any,
    *,
    method: str = "auto",
    event: Any = None,
    weights: str | None = None,
    trials: str | None = None,
    offset: str | None = None,
    cov: str = "model",
    cluster: str | None = None,
    strata: str | None = None,
    order: Sequence[Any] | None = None,
    C: float | None = None,
    l1_ratio: float | None = None,
    bounds: Bounds | None = None,
    flic: bool = False,
    threshold: float | None = None,
    costs: tuple[float, float] | None = None,
    seed: int = 0,
    drop_ids: bool = False,
    scope: Mapping[str, Any] | None = None,
    scheduler: Any = None,
    **reading: Any,
) -> Model:
    """Fit a logistic regression: binary, multinomial, ordinal or conditional.

    Args:
        formula: Such as "low ~ age + C(race, reference='white') + bs(weight, df=4)", or "low ~ .".
        data: A frame, or the path of a CSV, TSV, Parquet or Excel file, a folder or a pattern.
            A Dask frame, and files that are too large to hold, are fitted over partitions.
        method: "mle", "firth", "ridge", "lasso" or "elasticnet". "auto" is maximum likelihood where that
            exists, otherwise Firth's method, and ridge where neither is possible.
        event: The outcome whose probability is modelled; by default the later of two in sort order.
        weights: The column that says how often each row occurred.
        trials: The column of totals, if the outcome counts events.
        offset: A column that is added to the log-odds as it is.
        cov: "model", or "HC0", "HC1" or "HC3" for robust standard errors.
        cluster: The column of clusters. Errors allow for them, and splits keep them together.
        strata: The column of matched sets, for a conditional model.
        order: The outcome's levels, lowest first, for an ordinal model. An ordered categorical outcome with
            three levels or more needs none.
        C: The inverse strength of a penalty on standardised columns; by default cross-validated.
        l1_ratio: The lasso's share of an elastic net; by default 0.5.
        bounds: A lower and an upper limit for terms of a penalised fit, by name. None is no limit.
        flic: Whether a Firth fit predicts with the intercept that matches the observed rate of events.
        threshold: The probability from which the event is predicted; by default 0.5.
        costs: Those of a false positive and of a false negative, to set the threshold.
        seed: For the splits that choose C.
        drop_ids: Whether "." leaves out numbers that look like IDs. It always leaves out such text.
        scope: The functions and constants that the formula may name; by default the caller's.
        scheduler: The address of a Dask scheduler, or a client, whose workers are to read the files.
        **reading: How to read a file: the fields of `ogive.tables.ReadOptions`.

    Returns:
        A `Model`, which prints as a summary of what was fitted and why.

    Raises:
        ModelError: For data or arguments that cannot give a model. The message names the remedy.
    """
    roles = Roles(weights, trials, offset, cluster, strata)
    if not all(name is None or isinstance(name, str) for name in vars(roles).values()):
        raise ModelError(
            "weights, trials, offset, cluster and strata name columns. Add the values to the data first."
        )
    options = Options(method, cov, C, l1_ratio, bounds, flic, seed).checked(cluster is not None)
    order = _checked_order(order, event, roles)
    cut = decision_threshold(threshold, costs)
    if scope is None:
        caller = sys._getframe(1)
        scope = ChainMap(dict(caller.f_locals), caller.f_globals)
    how_to_read = read_options(data, reading, for_frames=("categorical", "drop"))
    if scheduler is not None or is_partitioned(data, how_to_read):
        from ogive.model.partitioned import preparation, recipe, refusals, training

        refusals.check_options(options, order, roles)
        prepared, inputs = preparation.prepare_partitions(
            formula, data, roles, event, how_to_read, scope, drop_ids, scheduler
        )
        steps: Recipe = recipe.PartitionedRecipe(prepared.terms, prepared.variables, offset, options, roles)
        keep: type[Training] = training.PartitionedTraining
    else:
        prepared = prepare(formula, data, roles, event, how_to_read, scope, drop_ids, order)
        inputs = (os.path.abspath(os.path.expanduser(data)),) if is_path(data) else ()
        steps, keep = Recipe(prepared.terms, prepared.variables, offset, options), Training
    _check_outcome(prepared.observations.outcome, roles, options, cut)
    if flic and not prepared.terms.has_intercept:
        raise ModelError("FLIC corrects the intercept, and the formula has none. Leave one of the two out.")
    fitted = steps.fit(prepared.observations)
    if not fitted.result.converged:
        message = "The fit did not reach its optimum, so its figures are not to be trusted. Try a penalty."
        warnings.warn(message, NotConvergedWarning, stacklevel=2)
    record = record_of(fitted, prepared, roles, options, 0.5 if cut is None else cut)
    return Model(record, keep(steps, fitted, prepared.frame, inputs))


def _checked_order(order: Any, event: Any, roles: Roles) -> list[Any] | None:
    if roles.strata is not None and (roles.weights is not None or roles.trials is not None):
        raise ModelError(
            "Matched sets need a row for each individual, so they take no weights or trials. Repeat the rows."
        )
    if order is None:
        return None
    if isinstance(order, str | bytes | Set | Mapping) or not isinstance(order, Iterable):
        raise ModelError("Give the order as a list, lowest first, such as order=['low', 'medium', 'high'].")
    for name, value in (("event", event), ("trials", roles.trials), ("strata", roles.strata)):
        if value is not None:
            raise ModelError(f"`{name}` is for two classes, so it cannot go with `order`. Leave one out.")
    return list(order)


def _check_outcome(outcome: Outcome, roles: Roles, options: Options, threshold: float | None) -> None:
    if options.method not in ("auto", "mle") or options.flic:
        unordered = f", or ignore the order with C({outcome.name}) as the outcome" * outcome.is_ordered
        outcome.require_plain("Penalties and Firth's method", f"Use maximum likelihood{unordered}.")
    if options.cov != "model" or roles.cluster is not None:
        outcome.require_plain("Robust errors", "Leave out `cov` and `cluster`.")
    if threshold is not None:
        outcome.require_binary("A threshold or costs")
    if options.cov != "model" or (roles.cluster is not None and options.method not in PENALISED):
        outcome.require_binary("Robust errors")

"""Everything that is learned from data, as one step that a split or a resample can repeat."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ogive import engine
from ogive.engine import Binomial, Dense, Design, Loss, Multinomial, Settings
from ogive.engine.inference import against_baseline, fit_firth, flic, redundant_columns
from ogive.engine.inference.surface import MOST_ITERATIONS
from ogive.model.data.observations import Observations
from ogive.model.errors import ModelError, argument, counted
from ogive.model.estimation import kinds
from ogive.model.estimation.feasibility import against_firth, refusal_at_a_glance
from ogive.model.estimation.fitted import Fitted
from ogive.model.estimation.matrix import Matrix, build_matrix
from ogive.model.estimation.penalised import elastic_net, search_strength
from ogive.model.formula.encoding import Encoder
from ogive.model.formula.learning import learn_schema
from ogive.model.formula.parsing import Terms
from ogive.model.formula.schema import Schema
from ogive.model.options import PENALISED, Options
from ogive.model.record import Search
from ogive.model.variables import Array
from ogive.separability import SeparationUndecidedError, find_separation, fit_unpenalised
from ogive.size_limit import require_room_for
from ogive.tables import Kind
from ogive.tables.errors import listed, quoted

_EXTREME = 1e140
_MANY_COEFFICIENTS = 1000
_ROWS_FOR_EACH_COLUMN, _SLOW_GRAM = 100, 10_000_000
FOR_TABLES, _FOR_PREDICTION = Settings(tol=1e-7), Settings()


@dataclass(frozen=True)
class Recipe:
    terms: Terms
    variables: dict[str, Kind]
    offset: str | None
    options: Options

    def fit(self, observations: Observations, whole: Fitted | None = None) -> Fitted:
        """`whole`, the fit to all of the same rows, saves work and changes no result."""
        with engine.own_threads():
            blank = self._encoded(observations, whole)
            if not observations.outcome.is_plain:
                return _ordinal_or_conditional(blank, whole)
            if self.options.method in PENALISED:
                return self._penalised(blank, self.options.method, whole)
            refusal, found = refusal_at_a_glance(
                blank.loss, lambda row: blank.schema.names[blank.rows[row]], self.options.method
            )
            if refusal is None:
                return self._unpenalised(blank, whole)
            return self._instead(replace(blank, separation=found, separation_rows=blank.rows), refusal, whole)

    def _encoded(self, observations: Observations, whole: Fitted | None) -> Fitted:
        values, totals = observations.values, observations.totals
        schema = learn_schema(self.terms, self.variables, values, totals, self.offset, whole is not None)
        require_room_for(schema.size * (len(observations.outcome.classes) - 1), ModelError)
        if whole is not None and schema == whole.schema:
            schema, matrix, unscorable = whole.schema, whole.matrix, whole.unscorable
        else:
            encoder = Encoder(schema, values, len(observations), trusts_numbers=True)
            unscorable = encoder.unscorable()
            require_defined(encoder, observations)
            matrix = build_matrix(encoder, totals)
            if not matrix.is_moderate:
                require_within_reach(matrix, schema, needs_errors=self.options.method not in PENALISED)
        loss = loss_on(matrix.design, self.offset, observations)
        return Fitted(observations, schema, matrix, unscorable, loss, matrix.rows)

    def _unpenalised(self, blank: Fitted, whole: Fitted | None) -> Fitted:
        method, settings = self.options.method, _FOR_PREDICTION if whole else FOR_TABLES
        fitted = _without_redundant_columns(blank)
        found = plain = None
        if method == "firth":  # which needs only the verdict
            with suppress(SeparationUndecidedError):
                found = find_separation(fitted.loss, is_finite=True)
        if found is None:
            plain = fit_unpenalised(fitted.loss, settings, _start(fitted, whole))
            found = plain.separation
        verdict: dict[str, Any] = {"separation": found, "separation_rows": fitted.rows}
        if plain and (method == "mle" or (method == "auto" and plain.converged and not found.separated)):
            return finished(replace(fitted, **verdict), "mle", plain, plain.coef)
        if refusal := against_firth(fitted.loss, method, found):
            return self._instead(replace(blank, **verdict), refusal, whole)
        try:
            firth = fit_firth(fitted.loss, replace(settings, max_iter=MOST_ITERATIONS))
        except ValueError as error:
            return self._instead(replace(blank, **verdict), str(error).rstrip("."), whole)
        coef = flic(fitted.loss, firth.coef) if self.options.flic else firth.coef
        return finished(replace(fitted, **verdict), "firth", firth, coef)

    def _instead(self, blank: Fitted, refusal: str, whole: Fitted | None) -> Fitted:
        if self.options.method != "auto":
            remedy = f"Use fewer terms, or {argument('method', 'ridge')}."
            raise ModelError(f"{refusal}. {remedy}")
        return self._penalised(replace(blank, refusal=refusal), "ridge", whole)

    def _penalised(self, blank: Fitted, method: str, whole: Fitted | None) -> Fitted:
        options = self.options
        net = elastic_net(
            options.l1_ratio or 0.0, options.bounds, blank.schema, blank.matrix, whole is not None
        )
        C, search, start = options.C, None, None
        if C is None:
            search, start = self._search(net, blank)
            if search is None and options.method != "auto":
                raise ModelError(f"There are too few rows to cross-validate C. Give {argument('C', 1)}.")
            C = 1.0 if search is None else search.best
        # With no tests to feed, the last digits are worth having only where a Hessian makes them cheap.
        is_wide = blank.loss.stand_in is None and prod(blank.loss.shape) > _MANY_COEFFICIENTS
        settings = _FOR_PREDICTION if whole or search or is_wide else FOR_TABLES
        result = engine.fit(blank.loss, net.penalty(blank.loss, C), settings, start)
        fitted = finished(replace(blank, C=float(C), search=search), method, result, result.coef)
        # Bounds hold for each class's own coefficients, which differences from a baseline would hide.
        return replace(fitted, coef=fitted.in_schema_order(result.coef)) if options.bounds else fitted

    def _search(self, net: engine.ElasticNet, blank: Fitted) -> tuple[Search | None, Array | None]:
        loss_of = partial(loss_on, blank.matrix.design, self.offset)
        return search_strength(net, blank.observations, loss_of, self.options.seed)


def loss_on(design: Design, offset: str | None, observations: Observations) -> Loss:
    """An offset is added to the log-odds of each class against the first."""
    n_classes, y, totals = len(observations.outcome.classes), observations.y, observations.totals
    likelihood = Binomial(y, totals) if n_classes == 2 else Multinomial(y, n_classes, totals)
    if offset is None:
        return Loss(design, likelihood)
    shifts = np.ones(1) if n_classes == 2 else np.minimum(np.arange(n_classes), 1.0)
    return Loss(design, likelihood, np.asarray(observations.values[offset])[:, None] * shifts)


def _ordinal_or_conditional(blank: Fitted, whole: Fitted | None) -> Fitted:
    observations, outcome = blank.observations, blank.observations.outcome
    kinds.require_few_coefficients(blank.height, outcome.kind)
    if outcome.is_ordered:
        fitted = _without_redundant_columns(blank)
        rows = np.append(fitted.rows, np.arange(blank.schema.size, blank.height))
        fitted = replace(fitted, loss=kinds.ordinal_loss(fitted.loss, observations), rows=rows)
    else:
        fitted = _without_redundant_columns(
            replace(blank, loss=kinds.conditional_loss(blank.loss, observations))
        )
        if len(fitted.rows) == 1:
            names = listed([term.name for term in blank.schema.terms]) or "the intercept"
            raise ModelError(
                f"There is nothing to estimate, since every term ({names}) is constant within every set that "
                "has both outcomes. Add a term that varies within the sets."
            )
    settings = _FOR_PREDICTION if whole else FOR_TABLES
    result = kinds.fit_by_likelihood(fitted.loss, len(outcome.classes), settings, _start(fitted, whole))
    fitted = replace(fitted, separation=result.separation, separation_rows=fitted.rows)
    return finished(fitted, "mle", result, result.coef)


def _start(fitted: Fitted, whole: Fitted | None) -> Array | None:
    """The finite fit to all rows, if it had the same columns."""
    is_alike = whole and whole.matrix is fitted.matrix and np.array_equal(whole.rows, fitted.rows)
    return (
        whole.result.coef
        if whole and is_alike and whole.separation and not whole.separation.separated
        else None
    )


def finished(fitted: Fitted, method: str, result: Any, coef: Array) -> Fitted:
    return replace(fitted, method=method, result=result, coef=fitted.in_schema_order(against_baseline(coef)))


def _without_redundant_columns(fitted: Fitted) -> Fitted:
    design, totals = fitted.loss.design, fitted.loss.likelihood.weights
    # Columns that are independent on some of the rows are independent on all.
    size = design.n_columns + 1
    step = design.n_rows // (_ROWS_FOR_EACH_COLUMN * size)
    if isinstance(design, Dense) and design.n_rows * size**2 > _SLOW_GRAM:  # it has few rare columns, if any
        step = max(step, min(design.n_rows // (2 * size), 10))
    sample = np.arange(0, design.n_rows, max(step, 1))
    if step >= 4 and not len(redundant_columns(design.take(sample), totals[sample])):
        return fitted
    redundant = redundant_columns(design, totals, order=np.argsort(fitted.rows[1:]))
    if not len(redundant):
        return fitted
    kept = np.setdiff1d(np.arange(design.n_columns), redundant)
    return replace(
        fitted, loss=fitted.loss.on_design(design.select(kept)), rows=fitted.rows[np.append(0, kept + 1)]
    )


def require_within_reach(matrix: Matrix, schema: Schema, needs_errors: bool) -> None:
    """Variances are squares, which must stay within the range of floats."""
    reach = matrix.design.reach
    for at in np.flatnonzero((reach > _EXTREME) | (needs_errors & (reach > 0) & (reach < 1 / _EXTREME)))[:1]:
        raise ModelError(
            f"The values of {quoted(schema.names[matrix.rows[at]])} are of the order of {reach[at]:.0e}, too "
            "extreme for their variance to be held. Rescale them, or take their logarithm."
        )


def require_defined(encoder: Encoder, observations: Observations) -> None:
    for name, is_faulty in encoder.faults.items():
        if len(rows := np.flatnonzero(is_faulty & (observations.totals > 0))):
            columns = next(factor.columns for factor in encoder.schema.factors if factor.name == name)
            numbers = {column: observations.values[column][rows[:1]] for column in columns}
            example = " and ".join(
                f"{quoted(column)} is {value[0]:g}"
                for column, value in numbers.items()
                if isinstance(value, np.ndarray)
            )
            raise ModelError(
                f"{quoted(name)} is infinite or undefined in {counted(len(rows), 'row')}"
                f"{', such as where ' + example if example else ''}. "
                "Change the transform, or leave those rows out."
            )

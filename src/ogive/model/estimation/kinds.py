"""The fit of an ordinal or a conditional model, where it differs from that of any other."""

import numpy as np

from ogive.engine import Loss, Settings
from ogive.engine.likelihoods.conditional import Conditional
from ogive.engine.likelihoods.ordinal import Ordinal, at_thresholds
from ogive.engine.set_loss import SetLoss
from ogive.model.data.observations import Observations
from ogive.model.errors import ModelError
from ogive.model.variables import Array
from ogive.separability import SeparationUndecidedError, UnpenalisedFit, fit_unpenalised
from ogive.separability.search import DENSE_LIMIT
from ogive.separability.sets import fit_within_sets
from ogive.tables.errors import quoted

# A set's rows times the count of its rarer outcome: the size of the table that its likelihood needs.
MOST_CELLS = 50_000_000


def require_few_coefficients(count: int, kind: str) -> None:
    if count > DENSE_LIMIT:
        raise ModelError(
            f"The {kind} model is limited to {DENSE_LIMIT:,} coefficients, not {count:,}. "
            "Use fewer terms, or merge rare levels."
        )


def ordinal_loss(loss: Loss, observations: Observations) -> Loss:
    """From the loss of unordered classes, whose last class has the offset."""
    offset = None if loss.offset is None else loss.offset[:, -1:]
    return Loss(*at_thresholds(loss.design, observations.y, observations.totals, offset))


def conditional_loss(loss: Loss, observations: Observations) -> SetLoss:
    likelihood = sets_of(observations, np.flatnonzero(observations.weights))
    if not len(likelihood.sizes):
        raise ModelError(
            f"No set of {quoted(str(observations.outcome.strata))} has both outcomes, so there is nothing to "
            "compare. Check that the column names the sets, and not the rows."
        )
    return SetLoss.of(loss.design, likelihood, loss.offset)


def sets_of(observations: Observations, rows: Array) -> Conditional:
    assert observations.clusters is not None
    likelihood = Conditional.of(observations.y, observations.clusters, rows)
    if likelihood.cells.max(initial=0) > MOST_CELLS:
        at = likelihood.cells.argmax()
        raise ModelError(
            f"A set has {likelihood.events[at]:,} events in {likelihood.sizes[at]:,} rows, too many for the "
            f"exact likelihood. Sets so large need no conditioning: add C({observations.outcome.strata}) to "
            "the formula, and leave out `strata`."
        )
    return likelihood


def within_set_chances(observations: Observations, rows: Array, scores: Array) -> tuple[Array, Array]:
    """Those of `rows` whose set has both outcomes, and their probabilities given its number of events."""
    likelihood = sets_of(observations, rows)
    residual = likelihood.evaluate(slice(None), scores[likelihood.sources])[1][:, 0]
    chances = np.column_stack((1 - likelihood.y - residual, likelihood.y + residual))
    return likelihood.sources, np.clip(chances, 0.0, 1.0)


def fit_by_likelihood(loss: Loss, n_classes: int, settings: Settings, start: Array | None) -> UnpenalisedFit:
    """The verdict on separation speaks of the data's own rows and columns."""
    if isinstance(loss, SetLoss):
        try:
            result = fit_within_sets(loss, settings, start)
        except SeparationUndecidedError as error:
            raise ModelError(f"Separation could not be decided: {error.reason}. Use fewer terms.") from error
        result.separation.rows = np.sort(loss.likelihood.sources[result.separation.rows])
    else:
        assert isinstance(loss.likelihood, Ordinal)
        result, sources = fit_unpenalised(loss, settings, start), loss.likelihood.sources
        if (found := result.separation).separated:
            found.rows = np.setdiff1d(sources[found.rows], np.append(np.delete(sources, found.rows), -1))
            found.columns = found.columns[found.columns < loss.design.n_columns - (n_classes - 1)]
    result.separation.pairs = np.zeros((n_classes, n_classes), dtype=bool)
    return result

"""Finding the inequalities that some direction makes strict, by the cheapest means that can prove it."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ogive.engine import Array, Dense, Fit, Loss, Penalty, Settings, fit
from ogive.engine.extremes import taming_scale
from ogive.engine.fitting import require_finite
from ogive.engine.inference import against_baseline
from ogive.engine.inference.baseline import raw_vectors
from ogive.separability.cone import Cone
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.inequalities import Inequalities, has_beaten_rivals, inequalities_of, row_any
from ogive.separability.iterative import NOISE, LeastSquares, ridge_fit, search_by_fitting
from ogive.separability.overlap import as_direction, open_directions, proven_ties
from ogive.separability.peeling import Peeling, has_nothing_to_peel

# Up to this many coefficients, the search uses square matrices of that size.
DENSE_LIMIT = 2000
_SQUARE_LIMIT = 6000  # up to which one such matrix is tried first, to prove that many classes overlap
_PEELING_PAYS = 300  # coefficients of a sparse design
_MOST_PEELED_VALUES = 50_000_000  # of a dense design, which is copied
# An ordinary fit has converged by then. On separated data the weights are about to be lost in rounding.
_TRIAL_ITERATIONS = 14
_SAMPLE_ROWS_FOR_COEFFICIENT = 20
# A sample that leaves more dimensions open than this is followed by a fit to all rows.
_SEARCHABLE = 120
_MOST_REFITS = 12
_WIDE = 100  # columns
_ROUGH = Settings(tol=0.01, max_iter=_TRIAL_ITERATIONS)


@dataclass
class Finding:
    """`system` may be on columns divided by `scale`, and `direction` is in its coordinates."""

    system: Inequalities
    strict: Array | None = None  # None where there is no separation
    direction: Array | None = None
    is_full_rank: bool = False  # proven only where there is no separation
    cone: Cone | None = None
    trial: Fit | None = None  # a fit to all rows, if one was made on the way
    scale: Array | None = None

    def unscaled(self, direction: Array) -> Array:
        """A direction as coefficients of the centred design that the search began with."""
        coef = self.system.as_coef(direction).copy()
        if self.scale is not None:
            coef[1:] /= self.scale[:, None]
        return coef

    def raw(self, direction: Array) -> Array:
        return self.unscaled(raw_vectors(self.system.design, direction))


def search(
    system: Inequalities, settings: Settings = _ROUGH, start: Array | None = None, to_predict: bool = False
) -> Finding:
    """`settings` and `start` serve any fit to all rows. `to_predict` seeks a direction for new rows too."""
    design = system.design
    is_dense = isinstance(design, Dense)
    if system.size <= (DENSE_LIMIT if is_dense else _PEELING_PAYS):
        return _search_directly(system, settings, start)
    if (cleared := _cleared_by_sample(system)) is not None:
        sample, coef = cleared
        if to_predict:  # a ridge needs no factorisation, and leaves the exact fit only one to make
            coef = ridge_fit(sample, 1e-5, coef if start is None else start, system.loss)
        return Finding(system, trial=Fit(coef, 0, False))
    system, scale = _tamed(system)
    is_copied = is_dense and design.n_rows * design.n_columns <= _MOST_PEELED_VALUES
    if not is_dense or (is_copied and not has_nothing_to_peel(system)):
        peeling = Peeling(system)
        if (peeling.rest != system.live).any():
            return replace(_search_rest(system, peeling, to_predict), scale=scale)
    if scale is not None:
        return replace(_search_directly(system, _ROUGH, None), trial=None, scale=scale)
    return _search_directly(system, settings, start)


def _search_directly(system: Inequalities, settings: Settings, start: Array | None) -> Finding:
    if system.size > DENSE_LIMIT:
        # Many classes give weights too uneven for least squares, and a fit's errors need the matrix anyway.
        if system.shape[1] > 1 and system.size <= min(_SQUARE_LIMIT, system.design.n_rows // 2):
            fitted = _trial_fit(system, settings, start)
            if fitted.converged and not open_directions(system, fitted.coef).shape[1]:
                return Finding(system, is_full_rank=True, trial=fitted)
        strict, direction, coef = search_by_fitting(system)
        return (
            Finding(system, strict, direction) if strict.any() else Finding(system, trial=Fit(coef, 0, False))
        )
    if system.design.n_columns >= max(system.design.n_rows, _WIDE) and _is_moderate(system):
        # Such data are nearly always completely separated, and their Hessian is large and singular.
        direction = as_direction(system, ridge_fit(system.unweighted(), 1e-2))
        if _wins_all(system, direction):
            return Finding(system, system.live, direction)
    span, trial = None, None
    if (sample := _sample(system)) is not None:
        coef = _trial_fit(sample, _ROUGH, None).coef
        if not _separates_plainly(sample, coef):
            span = open_directions(sample, coef)
        elif (found := _by_nearest_rows(system, coef)) is not None:
            return found
    if span is None or span.shape[1] > _SEARCHABLE:
        trial = _trial_fit(system, settings, start)
        coef = trial.coef
        if not trial.converged and _separates_plainly(system, coef):
            return Finding(system, system.live, as_direction(system, coef), trial=trial)
        span = open_directions(system, coef)
    if not span.shape[1]:
        return Finding(system, is_full_rank=True, trial=trial)
    system, scale = _tamed(system)
    if scale is not None:
        return replace(_search_directly(system, _ROUGH, None), trial=None, scale=scale)
    cone = Cone(system, span, as_direction(system, coef))
    if not cone.strict.any():
        return Finding(system, cone=cone, trial=trial)
    return Finding(system, cone.strict, cone.direction, cone=cone, trial=trial)


def _is_moderate(system: Inequalities) -> bool:
    return taming_scale(system.design.reach[1:]) is None


def _wins_all(system: Inequalities, direction: Array) -> bool:
    return bool((system.margins(direction)[system.live] > NOISE).all())


def _separates_plainly(system: Inequalities, coef: Array) -> bool:
    """Whether a fit itself shows complete separation, where a search would be dear."""
    return (
        system.size > _SEARCHABLE and _wins_all(system, as_direction(system, coef)) and _is_moderate(system)
    )


def _by_nearest_rows(system: Inequalities, coef: Array) -> Finding | None:
    """Complete separation, if fits to the rows nearest to the boundary come to win all the others."""
    rows, count = np.empty(0, np.intp), _SAMPLE_ROWS_FOR_COEFFICIENT * system.size
    for _ in range(_MOST_REFITS):
        direction = as_direction(system, coef)
        margins = np.where(system.live, system.margins(direction), np.inf).min(axis=1)
        if margins.min() > NOISE:
            return Finding(system, system.live, direction) if _is_moderate(system) else None
        rows = np.union1d(rows, np.argpartition(margins, count)[:count])
        part, count = system.on_rows(rows), 5 * system.size
        coef = _trial_fit(part, _ROUGH, None).coef
        if not _wins_all(part, as_direction(part, coef)):  # a thin margin takes more steps
            coef = _trial_fit(part, _ROUGH, coef).coef
            if not _wins_all(part, as_direction(part, coef)):
                break
    return None


def _sample(system: Inequalities) -> Inequalities | None:
    """Rows of full rank that are not separated prove the same of all rows."""
    size = max(1000, _SAMPLE_ROWS_FOR_COEFFICIENT * system.size)
    n_rows, likelihood = system.design.n_rows, system.loss.likelihood
    if n_rows < 6 * size:
        return None
    rarity = likelihood.rarity()
    if not np.isfinite(rarity.sum()):  # a class is absent
        rarity = likelihood.weights
    sample = system.loss.sample(size, rarity)
    if not 0 < len(sample.rows) < n_rows / 2:
        return None
    return system.on_rows(sample.rows)


def _cleared_by_sample(system: Inequalities) -> tuple[Inequalities, Array] | None:
    """A sample and its fit, if they prove that all rows overlap. No square matrix is needed."""
    if (sample := _sample(system)) is None:
        return None
    sample, scale = _tamed(sample)
    if scale is not None or not sample.design.reach.all() or (Peeling(sample).rest != sample.live).any():
        return None
    with suppress(SeparationUndecidedError):
        solver, coef = LeastSquares(sample), ridge_fit(sample, 1e-2)
        ties = proven_ties(sample, coef, solver.solve, least=1e-3) > 0
        # Whatever direction these ties leave open must move no row of the whole.
        if (np.abs(system.margins(solver.random_tied(ties))[system.live]) <= NOISE).all():
            return sample, coef
    return None


def _trial_fit(system: Inequalities, settings: Settings, start: Array | None) -> Fit:
    settings = replace(settings, max_iter=min(settings.max_iter, _TRIAL_ITERATIONS))
    return plain_fit(system.loss, settings, start)


def plain_fit(loss: Loss, settings: Settings, start: Array | None = None) -> Fit:
    if start is None and has_beaten_rivals(loss):  # the engine's own start would average their offsets
        start = np.zeros(loss.shape)
    return fit(loss, Penalty.none(loss.design.n_columns), settings, start)


def _tamed(system: Inequalities) -> tuple[Inequalities, Array | None]:
    if not np.isfinite(system.design.reach).all():
        require_finite(*system.design.column_range())
    scale = taming_scale(system.design.reach[1:])
    return system if scale is None else system.on_design(system.design.divided(scale)), scale


def _search_rest(system: Inequalities, peeling: Peeling, to_predict: bool) -> Finding:
    """Search what single coefficients leave, on its own rows and columns, and join the two answers."""
    strict = system.live & ~peeling.rest
    rows, kept = np.flatnonzero(row_any(peeling.rest)), np.append(0, peeling.columns + 1)
    coef, found = np.zeros(system.loss.shape), None
    if len(rows):
        rest = inequalities_of(system.loss_without(strict), peeling.rest).on_rows(rows)
        found = _search_directly(rest.on_design(rest.design.select(peeling.columns)), _ROUGH, None)
        if found.strict is not None and found.direction is not None:
            strict[rows] |= found.strict
            least = found.system.margins(found.direction)[found.strict].min()
            coef[kept] = found.unscaled(found.direction) / least
    if to_predict and 2 * np.count_nonzero(strict) > np.count_nonzero(system.live):
        coef = _guided_by_ridge(system, found, kept, coef)
    direction = against_baseline(peeling.completed(coef)).ravel()
    return Finding(system, strict, direction)


def _guided_by_ridge(system: Inequalities, rest: Finding | None, kept: Array, bare: Array) -> Array:
    """A weak ridge fit that agrees with the `rest`. It predicts new rows far better than rare words do."""
    coef = system.design.from_raw(ridge_fit(system, 0.3))
    if rest is None:
        return coef
    if rest.scale is not None:
        return bare
    part = rest.system
    ties = part.live if rest.strict is None else part.live & ~rest.strict
    guess = LeastSquares(part).tied(against_baseline(coef[kept]).ravel(), ties)
    if rest.strict is not None and rest.direction is not None:
        guess += (
            multiple_for(part.margins(guess), part.margins(rest.direction), rest.strict, 1.0) * rest.direction
        )
    coef[kept] = part.as_coef(guess)
    return coef


def multiple_for(leads: Array, margins: Array, strict: Array, wanted: float) -> float:
    """How far along a direction with these margins the strict leads all reach `wanted`."""
    return max(float(((wanted - leads[strict]) / margins[strict]).max()), 0.0)

"""Coefficients as the penalty weakens, under the cross-validation curve that chose it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from ogive import engine
from ogive.engine.inference import against_baseline
from ogive.model.display.document import number
from ogive.model.errors import ModelError, argument
from ogive.model.estimation.penalised import elastic_net
from ogive.model.model import Model
from ogive.model.variables import Array
from ogive.report.figures import style

SIZE = (5.6, 5.8)
_GAP, _SCORE_HEIGHT = 0.15, 1.1
_MOST_NAMED, _MOST_DRAWN = 6, 300


@dataclass(frozen=True)
class _Path:
    """`coef` is shaped (C, output, column), and `scores` (split, C)."""

    Cs: Array
    coef: Array
    names: list[str]
    outcomes: list[Any]
    coef_label: str = "Coefficient"
    chosen: float | None = None
    scores: Array | None = None
    score_label: str = "Held-out\nlog loss"


def path(fit: Any, *, ax: Axes | None = None) -> Axes:
    """The coefficients against C, under the cross-validation curve where there is one.

    Args:
        fit: A penalised model, a fitted `LogisticRegressionCV`, or the result of `regularization_path`.
        ax: The axes to draw on; by default new ones. The curve is in `ax.child_axes[0]`.
    """
    found = _path_of(fit)
    ax = style.axes(ax, SIZE)
    order = np.argsort(found.Cs)
    Cs, lines = found.Cs[order], found.coef[order].reshape(len(order), -1).T
    at = -1 if found.chosen is None else np.abs(np.log(Cs / found.chosen)).argmin()
    ranked = np.lexsort((-np.abs(lines).max(axis=1), -np.abs(lines[:, at])))
    ranked = ranked[lines[ranked].any(axis=1)]
    rest = [np.column_stack((Cs, line)) for line in lines[ranked[_MOST_NAMED:_MOST_DRAWN]]]
    ax.set_xscale("log")
    ax.add_collection(LineCollection(rest, colors="#b5b5b5", linewidths=0.6, zorder=1))
    handles = [
        ax.plot(Cs, lines[line], label=_name(found, line), **style.line_style(place))[0]
        for place, line in enumerate(ranked[:_MOST_NAMED])
    ]
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    ax.set(xlabel="C (the penalty weakens to the right)", ylabel=found.coef_label)
    notes = [f"The {_MOST_NAMED} largest of {len(lines):,} coefficients are named." * bool(rest)]
    notes.append(f"The {_MOST_DRAWN} largest are drawn." * (len(ranked) > _MOST_DRAWN))
    top = ax if found.scores is None else _score_axes(ax, Cs, found.scores[:, order], found.score_label)
    if found.chosen is not None:
        notes.insert(0, f"The dotted line marks the C that is used, {number(found.chosen)}.")
        for each in {ax, top}:
            each.axvline(found.chosen, color=style.INK, linewidth=1, linestyle=":")
    ax.autoscale_view()
    style.log_ticks(ax.xaxis, np.ptp(np.log(ax.get_xlim())))
    style.heading(ax, "Regularisation path", notes, 0 if top is ax else 72 * (_GAP + _SCORE_HEIGHT))
    if handles:
        style.legend(ax, handles, "below")
    return ax


def _name(found: _Path, line: int) -> str:
    output, column = divmod(line, len(found.names))
    outcome = f" ({style.plain(found.outcomes[output], 14)})" if found.coef.shape[1] > 1 else ""
    return style.plain(found.names[column], 24) + outcome


def _score_axes(ax: Axes, Cs: Array, scores: Array, label: str) -> Axes:
    # In inches above the axes, since a layout cannot settle around a part that grows with them.
    corner: Any = ax.transAxes
    place = blended_transform_factory(
        ax.transAxes, ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, corner)
    )
    top = style.axes(ax.inset_axes((0, _GAP, 1, _SCORE_HEIGHT), transform=place, sharex=ax))
    mean = np.ma.masked_invalid(scores).mean(axis=0)
    if len(scores) > 1:
        error = np.ma.masked_invalid(scores).std(axis=0, ddof=1) / np.sqrt(len(scores))
        top.fill_between(Cs, mean - error, mean + error, color=style.INK, alpha=0.12, linewidth=0)
    top.plot(Cs, mean, ".-", color=style.INK, linewidth=1.2)
    top.tick_params(labelbottom=False)
    top.set_ylabel(label)
    return top


def _path_of(fit: Any) -> _Path:
    if isinstance(fit, Model):
        return _model_path(fit)
    if hasattr(fit, "coefs_paths_") and hasattr(fit, "coef_names_"):
        return _estimator_path(fit)
    if hasattr(fit, "coef_names"):
        return _Path(fit.Cs, fit.coef, fit.coef_names, fit.classes.tolist())
    raise ModelError(
        "Give a penalised model, a fitted ogive.LogisticRegressionCV or the result of "
        f"ogive.regularization_path, not this {type(fit).__name__}."
    )


def _model_path(model: Model) -> _Path:
    record, account = model.record, model.record.account
    if not account.is_penalised:
        raise ModelError(f"Only a penalised model has a path. Fit one with {argument('method', 'lasso')}.")
    training = model.training("The path")
    fitted, search = training.fitted, account.search
    net = elastic_net(
        account.l1_ratio or 0.0, training.recipe.options.bounds, fitted.schema, fitted.matrix, True
    )
    Cs = np.unique([*net.grid(fitted.loss, 30), account.C]) if search is None else np.array(search.Cs)
    fits = net.fit_path(fitted.loss, Cs, engine.Settings(tol=1e-3))
    tables = [
        each.coef if each.coef.shape == fitted.coef.shape else against_baseline(each.coef) for each in fits
    ]
    coef = np.array([(fitted.in_schema_order(table).T * record.estimates.spread)[:, 1:] for table in tables])
    scores = None if search is None else np.array([search.losses])
    label = "Standardised coefficient"
    return _Path(Cs, coef, record.schema.names[1:], record.outcomes, label, account.C, scores)


def _estimator_path(estimator: Any) -> _Path:
    """The mean over the folds, at the l1_ratio that was chosen."""
    paths, scores, names = estimator.coefs_paths_, estimator.scores_, estimator.coef_names_.tolist()
    if isinstance(paths, dict):  # scikit-learn's older layout: by class, with C before any ratio
        scores = next(iter(scores.values()))
        scores = scores.reshape(*scores.shape[:2], -1).swapaxes(1, 2)
        paths = np.stack(list(paths.values()), axis=-2)
        paths = paths.reshape(*paths.shape[:2], -1, *paths.shape[-2:]).swapaxes(1, 2)
    ratio = np.abs(estimator.l1_ratios_ - np.ravel(estimator.l1_ratio_)[0]).argmin()
    coef, scores = paths[:, ratio, :, :, : len(names)].mean(axis=0), scores[:, ratio]
    start = (estimator.Cs_, coef, names, estimator.classes_.tolist(), "Mean coefficient over the folds")
    chosen = float(np.ravel(estimator.C_)[0])
    if estimator.scoring in (None, "warn", "neg_log_loss"):
        return _Path(*start, chosen, -scores)
    name = estimator.scoring if isinstance(estimator.scoring, str) else "score"
    return _Path(*start, chosen, scores, f"Held-out\n{name}")

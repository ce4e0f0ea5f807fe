"""How good the predictions are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ogive.model.display.document import amount, fixed, percent
from ogive.model.errors import ModelError
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.validation.calibration import Calibration, calibrate, judged_classes
from ogive.model.validation.result import Validation
from ogive.model.variables import Array
from ogive.report.figures import style
from ogive.report.subjects import evaluation_of

SQUARE = (4.8, 4.8)
# A curve keeps a point for each step of this size, which is less than a pixel.
_RESOLUTION = 1 / 1500
_MOST_NUMBERED, _MOST_NAMED = 12, 40
_GUIDE: dict[str, Any] = {"color": style.GREY, "linewidth": 0.9, "linestyle": (0, (2, 3)), "zorder": 1}


def roc(fit: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The share of events found against the share of false alarms, over all thresholds.

    With more than two classes, each of the ten commonest is taken against the rest.

    Args:
        fit: An evaluation, a model, or a fitted estimator. A model without data is cross-validated.
        data: For a model, a frame or a file that holds the outcome too. For an estimator, its X.
        y: The classes, for an estimator only.
        ax: The axes to draw on; by default new ones.
    """
    evaluation = evaluation_of(fit, data, y)
    sweeps, ax, lines = list(_sweeps(evaluation)), style.axes(ax, SQUARE), []
    for at, (k, found, alarms) in enumerate(sweeps):
        across, up = np.append(0, alarms / alarms[-1]), np.append(0, found / found[-1])
        name = _named(evaluation, k, f"AUC {_area_text(evaluation, k, float(np.trapezoid(up, across)))}")
        lines += ax.plot(*_thinned(across, up), label=name, **style.line_style(at))
    lines += ax.plot([0, 1], [0, 1], label="chance", **_GUIDE)
    _finish(ax, lines, "lower right")
    style.label(ax, "ROC curve", "False-positive rate", "True-positive rate (recall)", _notes(evaluation))
    return ax


def precision_recall(fit: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The share of predicted events that are real against the share of events found, over all thresholds.

    The arguments are those of `roc`.
    """
    evaluation = evaluation_of(fit, data, y)
    sweeps, ax, lines = list(_sweeps(evaluation)), style.axes(ax, SQUARE), []
    for at, (k, found, alarms) in enumerate(sweeps):
        recall, precision = np.append(0, found / found[-1]), found / (found + alarms)
        name = _named(evaluation, k, f"average precision {fixed(np.diff(recall) @ precision)}")
        curve = _thinned(recall, np.append(precision[0], precision))
        lines += ax.plot(*curve, drawstyle="steps-pre", label=name, **style.line_style(at))
        if len(evaluation.classes) == 2:
            lines.append(ax.axhline(precision[-1], label=f"chance: {percent(precision[-1])}", **_GUIDE))
    _finish(ax, lines, "below")
    style.label(ax, "Precision against recall", "Recall", "Precision", _notes(evaluation))
    return ax


def calibration(fit: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """How often the outcome happened against its predicted probability.

    The arguments are those of `roc`, and `fit` may also be the result of `Model.validate`.
    """
    if isinstance(fit, Validation | Calibration) and data is None and y is None:
        found = fit.calibration if isinstance(fit, Validation) else fit
    else:
        found = calibrate(evaluation_of(fit, data, y))
    ax, handles, curve = style.axes(ax, SQUARE), [], found.curve
    sizes = (curve["n"] * curve["observed"]).groupby(curve["outcome"], sort=False).sum()
    shown = sizes.index[_commonest(sizes.to_numpy())]
    for at, outcome in enumerate(shown):
        groups, line = curve[curve["outcome"] == outcome], found.table.loc[[outcome]].iloc[0]
        name = f"{style.plain(outcome, 20)}: " * (len(sizes) > 1)
        name += f"intercept {fixed(round(line.intercept, 2) + 0.0, 2)}, slope {fixed(line.slope, 2)}"
        ax.vlines(groups["predicted"], groups["lower"], groups["upper"], style.colour(at), alpha=0.45, lw=1.2)
        look: dict[str, Any] = style.line_style(at) | {
            "marker": style.marker(at),
            "markersize": 5,
            "linewidth": 1.2,
        }
        handles += ax.plot(groups["predicted"], groups["observed"], label=name, **look)
    # Rare events would otherwise huddle in a corner.
    top = min(1.0, 1.15 * curve.loc[curve["outcome"].isin(shown), ["predicted", "upper"]].to_numpy().max())
    handles += ax.plot([0, top], [0, top], label="perfect", **_GUIDE)
    notes = [f"Judged on {style.plain(found.how, 90)}.", "Bars are 95% intervals.", _only_some(len(sizes))]
    notes.insert(1, _event(shown[0]) if len(sizes) == 1 else "")
    _finish(ax, handles, "below", top)
    style.label(ax, "Calibration", "Predicted probability", "Observed rate", notes)
    return ax


def confusion(fit: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The count of each actual class that was predicted as each class, shaded by its share of the row.

    The arguments are those of `roc`.
    """
    evaluation = evaluation_of(fit, data, y)
    counts, ax = evaluation.confusion.to_numpy(), style.axes(ax, SQUARE)
    shares, size = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300), len(counts)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    if size <= _MOST_NUMBERED:
        for (row, column), share in np.ndenumerate(shares):
            text = amount(counts[row, column]) + (f"\n{percent(share)}" if size <= 5 else "")
            ink, points = "white" if share > 0.55 else style.INK, 10 if size <= 5 else 7
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=points)
    else:
        style.in_percent(ax.figure.colorbar(image, ax=ax, shrink=0.7).ax.yaxis)
    places = np.arange(0, size, -(-size // _MOST_NAMED))
    names = [style.plain(evaluation.classes[k], 18) for k in places]
    is_crowded = len(names) * max(map(len, names)) > 36
    ax.set_xticks(places, names, rotation=90 if is_crowded else 0)
    ax.set_yticks(places, names)
    ax.tick_params(length=0, labelsize=9 if size <= 20 else 6.5)
    ax.spines[:].set_visible(False)
    notes = [_notes(evaluation)[0], "Shades show each cell's share of its row."]
    style.label(ax, f"Confusion matrix: {percent(evaluation.accuracy)} right", "Predicted", "Actual", notes)
    return ax


def _sweeps(evaluation: Evaluation) -> Iterator[tuple[int, Array, Array]]:
    """For each class shown, the members found and the false alarms, as the threshold falls."""
    cases, judged = evaluation.cases, np.array(judged_classes(evaluation))
    totals = np.bincount(cases.y, cases.weights, len(evaluation.classes))
    if np.count_nonzero(totals) < 2:
        raise ModelError("A curve needs rows of at least two classes, and these rows have one.")
    for k in judged[_commonest(totals[judged])]:
        yield k, *_sweep(cases.probabilities[:, k], cases.y == k, cases.weights)


def _sweep(chances: Array, is_member: Array, weights: Array) -> tuple[Array, Array]:
    if (weights == 1).all():
        # A probability's bits sort as it does, and its sign leaves room for the class: no rows to gather.
        keys = np.sort(chances.astype(np.float64).view(np.int64) << 1 | is_member)[::-1]
        ends = _ends_of_ties(keys >> 1)
        found = np.cumsum(keys & 1)[ends]
        return found, ends + 1 - found
    order = np.argsort(-chances)
    ends, weights, is_member = _ends_of_ties(chances[order]), weights[order], is_member[order]
    return np.cumsum(weights * is_member)[ends], np.cumsum(weights * ~is_member)[ends]


def _ends_of_ties(ranked: Array) -> Array:
    return np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))


def _area_text(evaluation: Evaluation, k: int, area: float) -> str:
    """The evaluation's own AUC costs another sort, and is needed only where rounding could go either way."""
    is_clear = fixed(area - 1e-9) == fixed(area + 1e-9)
    return fixed(area if is_clear else evaluation.report["auc"].iloc[k])


def _commonest(totals: Array) -> Array:
    return np.sort(
        np.argsort(-totals, kind="stable")[: min(style.MOST_CLASSES, max(1, np.count_nonzero(totals)))]
    )


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """The first and the last point in each square of a fine grid."""
    across, up = ((side / _RESOLUTION).astype(np.int16) for side in (x, y))
    moves = np.flatnonzero((across[1:] != across[:-1]) | (up[1:] != up[:-1]))
    kept = np.unique(np.concatenate(([0, len(x) - 1], moves, moves + 1)))
    return x[kept], y[kept]


def _named(evaluation: Evaluation, k: int, figure: str) -> str:
    return figure if len(evaluation.classes) == 2 else f"{style.plain(evaluation.classes[k], 24)}: {figure}"


def _event(label: Any) -> str:
    return f"The event is {style.plain(label, 24)}."


def _notes(evaluation: Evaluation) -> list[str]:
    count = len(evaluation.classes)
    against = "Each class against the rest." if count > 2 else _event(evaluation.classes[1])
    return [f"Judged on {style.plain(evaluation.how, 90)}.", against, _only_some(count)]


def _only_some(count: int) -> str:
    return f"The {style.MOST_CLASSES} commonest of {count:,} classes." if count > style.MOST_CLASSES else ""


def _finish(ax: Axes, handles: list[Any], where: str, top: float = 1.0) -> None:
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    ax.grid(color=style.FAINT)
    style.in_percent(ax.xaxis, ax.yaxis)
    style.legend(ax, handles, where)

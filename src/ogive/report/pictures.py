"""The figures of a report, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ogive.model.model import Model
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.validation.calibration import Calibration
from ogive.report.contrasts import round_step
from ogive.report.figures import boundaries, effects, forests, paths, quality
from ogive.report.subjects import ModelSubject
from ogive.report.terms import ratios_of

_MOST_RATIOS, _MOST_EFFECTS = 25, 4
_HALF, _SQUARE = (4.8, 3.7), (4.6, 4.4)
# Text stays text, so the reader's own fonts supply any script. The salt makes the file repeatable.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "ogive"}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    is_wide: bool = False


def effect_pictures(model: Model, subject: ModelSubject, names: list[str]) -> list[Picture]:
    """`names` are the inputs that matter, strongest first."""
    pictures, ratios = [], ratios_of(model)[0]
    if len(ratios):
        terms = ratios.nlargest(_MOST_RATIOS, "strength")["term"]
        steps = {name: round_step(subject, name) for name in terms if name in subject.kinds}
        per = {name: step for name, step in steps.items() if step and step != 1}
        draw = partial(forests.forest, model, per=per, most=_MOST_RATIOS)
        caption = "Right of the line, a term raises the odds; left of it, it lowers them."
        pictures.append(Picture("Odds ratios", caption, _drawn(draw, forests.size_for(len(terms))), True))
    if model.kind == "conditional":  # a row alone has no probability
        return pictures
    for name in names[:_MOST_EFFECTS]:
        n_levels = len(subject.choices(name, 25)[1]) if subject.is_discrete(name) else 0
        size = _HALF[0], max(_HALF[1], 1.3 + 0.17 * n_levels) + 0.4 * (len(model.classes) > 2)
        source = _drawn(partial(effects.draw_effect, subject, name), size)
        pictures.append(
            Picture(f"The effect of {name}", f"What the model predicts as {name} alone changes.", source)
        )
    if len(subject.kinds) == 2 and not any(map(subject.is_discrete, subject.kinds)):
        source = _drawn(partial(boundaries.boundary, model), (4.8, 4.6))
        pictures.append(
            Picture("Decision boundary", "The training rows, and where each class is predicted.", source)
        )
    if model.record.account.search is not None:
        caption = "A weaker penalty lets the coefficients grow. C is where held-out rows are predicted best."
        pictures.append(
            Picture("Regularisation path", caption, _drawn(partial(paths.path, model), (4.8, 5.4)))
        )
    return pictures


def prediction_pictures(evaluation: Evaluation, calibration: Calibration) -> list[Picture]:
    figures: list[tuple[str, Callable[..., object], str]] = [
        ("Confusion matrix", quality.confusion, "Right predictions lie on the diagonal."),
        (
            "Calibration",
            quality.calibration,
            "Along the diagonal, what is given 30% happens 30% of the time.",
        ),
        (
            "ROC curve",
            quality.roc,
            "Events found against false alarms, for every threshold. Top left is best.",
        ),
        (
            "Precision and recall",
            quality.precision_recall,
            "What finding more events costs. Top right is best.",
        ),
    ]
    if (evaluation.report["support"] > 0).sum() < 2:
        figures = figures[:2]
    return [
        Picture(
            title,
            caption,
            _drawn(partial(draw, calibration if draw is quality.calibration else evaluation), _SQUARE),
        )
        for title, draw, caption in figures
    ]


def _drawn(draw: Callable[..., object], size: tuple[float, float]) -> str:
    """As an image, an SVG can run no script and load nothing."""
    out = io.BytesIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, dpi=72)
        FigureCanvasSVG(figure)
        draw(ax=figure.add_subplot())
        # Left to savefig, the layout would cost a second drawing.
        ConstrainedLayoutEngine().execute(figure)
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(out.getvalue()).decode()

"""A model's report: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ogive.model.display import sentences
from ogive.model.display.document import Paragraph, Part, printable, shortened
from ogive.model.errors import ModelError
from ogive.model.model import Model
from ogive.model.options import check_seed
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.training import Training
from ogive.model.validation import words
from ogive.model.validation.calibration import calibrate
from ogive.model.validation.linearity import check_linearity, numeric_terms
from ogive.model.validation.optimism import estimate_optimism
from ogive.report import findings, pictures
from ogive.report.contrasts import contrasts, ranked_inputs
from ogive.report.panel import panel_of
from ogive.report.subjects import ModelSubject
from ogive.tables.output import check_output, replacing
from ogive.tables.source import PathLike

_MOST_COEFFICIENTS, _CANDIDATES, _RESAMPLES = 150, 20, 200
# Rows, and rows x coefficients squared, up to which the bootstrap takes a few seconds.
_MOST_RESAMPLED, _QUICK_BOOTSTRAP = 50_000, {"mle": 2e7, "firth": 1e5}
# Numeric terms, and rows x terms, up to which testing each term takes a few seconds.
_MOST_TESTS, _QUICK_TESTS = 1000, 3e7
_OTHER_FORMATS = {".pdf", ".doc", ".docx", ".pptx", ".xlsx", ".png", ".svg", ".md", ".json", ".csv"}


def write_report(
    model: Model, path: PathLike, evaluation: Evaluation | None, seed: int, inputs: Iterable[PathLike]
) -> None:
    training = model.training("A report")
    inputs = [*training.inputs, *inputs]
    check_report_path(path, inputs)
    check_seed(seed)
    if evaluation is not None and not (
        isinstance(evaluation, Evaluation) and evaluation.classes == model.classes
    ):
        raise ModelError("`evaluation` must come from this model's evaluate() or cross_validate().")
    page = _render(_content(model, training, evaluation, seed))
    with replacing(path, inputs) as file:
        file.write(page.encode("utf-8", "backslashreplace"))


def check_report_path(path: PathLike, inputs: Iterable[PathLike]) -> None:
    check_output(path, inputs)
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise ModelError(f"A report is HTML, not {suffix}. End its name in .html.")


def _content(model: Model, training: Training, evaluation: Evaluation | None, seed: int) -> dict[str, Any]:
    record, subject, ranked = model.record, ModelSubject(model), ranked_inputs(model)
    strongest = contrasts(model, subject, ranked[:_CANDIDATES])
    ranked = list(dict.fromkeys([*(each.variable for each in strongest), *ranked]))
    judged = _judged(model, evaluation, seed)
    checks, curved = _checks(model, training, seed)
    return judged | {
        "title": sentences.title(record),
        "formula": shortened(record.formula, 300),
        "outcome": findings.outcome(record),
        "method": findings.method(record),
        "effects": findings.effects(subject, strongest),
        "worries": findings.worries_of_fit(record) + curved + judged["worries"],
        "panel": None if model.kind == "conditional" else panel_of(subject, ranked),
        "effect_pictures": pictures.effect_pictures(model, subject, ranked),
        # The title and the reason for the method are among the findings.
        "summary": model.summary(_most_coefficients(model)).parts[2:],
        "is_penalised": record.account.is_penalised,
        "checks": judged["checks"] + checks,
    }


def _most_coefficients(model: Model) -> int:
    """A summary that is cut short keeps two thirds of its room, and drops the lasso's zeros first."""
    if not model.record.account.l1_ratio:
        return _MOST_COEFFICIENTS
    return min(_MOST_COEFFICIENTS, max(20, 2 + 3 * int((model.record.estimates.coef != 0).sum()) // 2))


def _judged(model: Model, evaluation: Evaluation | None, seed: int) -> dict[str, Any]:
    """What rests on predictions. A model that is too small to split still gets the rest of its report."""
    try:
        evaluation = evaluation or model.cross_validate(seed=seed)
    except ModelError as error:
        worry = "Nothing is known of how well the model predicts new rows."
        return {
            "quality": f"It could not be judged. {error}",
            "worries": [worry],
            "checks": [],
            "predictions": [],
        }
    calibration = calibrate(evaluation)
    return {
        "quality": findings.quality(evaluation),
        "worries": findings.worries_of_predictions(evaluation) + words.miscalibration(calibration),
        "checks": words.calibration_parts(calibration),
        "predictions": evaluation.summary().parts,
        "prediction_pictures": pictures.prediction_pictures(evaluation, calibration),
    }


def _checks(model: Model, training: Training, seed: int) -> tuple[list[Part], list[str]]:
    """The tables of the checks that are quick at this size, and what they found."""
    if not model.record.outcome.is_plain:
        return [Paragraph(f"Optimism and linearity are not checked for {model.kind} models.", "note")], []
    n_rows, n_terms = len(training.observations), len(numeric_terms(model.record))
    parts: list[Part] = []
    found, slow = [], []
    work = n_rows * training.fitted.coef.size**2
    if n_rows <= _MOST_RESAMPLED and work <= _QUICK_BOOTSTRAP.get(model.method, 0):
        parts += words.optimism_parts(estimate_optimism(training, _RESAMPLES, seed))
    else:
        slow.append("the bootstrap estimate of optimism")
    if n_terms <= _MOST_TESTS and n_rows * n_terms * (len(model.classes) - 1) <= _QUICK_TESTS:
        tests = check_linearity(model.record, training.fitted)
        parts, found = parts + words.linearity_parts(tests), words.curved_terms(tests)
    else:
        slow.append("the tests of linearity")
    if slow:
        parts.append(
            Paragraph(f"Left out to save time, but given by model.validate(): {' and '.join(slow)}.", "note")
        )
    return parts, found


def _render(content: dict[str, Any]) -> str:
    template, style, script = (
        files("ogive.report").joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css", "what_if.js")
    )
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    # The page's policy lets this one script run, and nothing load.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    own = {
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": digest,
        "version": version("ogive"),
    }
    return environment.from_string(template).render(content | own).lstrip()

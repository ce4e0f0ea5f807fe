"""`ogive fit`."""

from typing import Annotated, Any

from typer import BadParameter, Option

from ogive.cli.decision import FalseNegative, FalsePositive, Threshold, costs_of
from ogive.cli.manners import progress, show, show_json, tell
from ogive.cli.reading import File, Json, ReadingToFit

EXAMPLES = [
    "ogive fit examples/iris.csv --target species",
    "ogive fit loans.xlsx --target defaulted --event yes --out model.json",
    'ogive fit births.csv --formula "low ~ bs(age, df=4) + smoke * race"',
    "ogive fit genes.parquet --target tumour --method lasso --json",
]


def _column(help: str) -> Any:
    return Option(metavar="COL", help=help)


def fit(
    file: File,
    *,
    target: Annotated[str | None, _column("The column to predict from all the others.")] = None,
    formula: Annotated[str | None, Option(metavar="F", help='Or a formula: "y ~ age + sex".')] = None,
    event: Annotated[
        str | None, Option(metavar="VALUE", help="The outcome to model; by default the later.")
    ] = None,
    out: Annotated[str | None, Option(metavar="PATH", help="Save the model here, as JSON.")] = None,
    report: Annotated[str | None, Option(metavar="PATH", help="Write a report here, as HTML.")] = None,
    json: Json = False,
    all_terms: Annotated[bool, Option("--all-terms", help="List every coefficient, however many.")] = False,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, mle, firth, ridge, lasso or elasticnet.")
    ] = "auto",
    weights: Annotated[str | None, _column("How often each row occurred.")] = None,
    trials: Annotated[str | None, _column("The totals, if the outcome counts events.")] = None,
    offset: Annotated[str | None, _column("Added to the log-odds as it is.")] = None,
    cluster: Annotated[str | None, _column("Rows that belong together, in errors and splits.")] = None,
    strata: Annotated[str | None, _column("Matched sets, for a conditional model.")] = None,
    order: Annotated[
        list[str] | None,
        Option(metavar="LOW,...,HIGH", help="Levels of an ordinal outcome. Or repeat, one level each."),
    ] = None,
    cov: Annotated[str, Option(metavar="NAME", help="Standard errors: model, HC0, HC1 or HC3.")] = "model",
    C: Annotated[
        float | None, Option("--C", "-C", metavar="X", help="Inverse penalty; by default cross-validated.")
    ] = None,
    l1_ratio: Annotated[
        float | None, Option(metavar="X", help="The lasso's share of an elastic net.")
    ] = None,
    bounds: Annotated[
        list[str] | None,
        Option(metavar="TERM=LOW:HIGH", help="Limit a penalised term, as in dose=0:1. Repeatable."),
    ] = None,
    flic: Annotated[bool, Option("--flic", help="Correct Firth's intercept for prediction.")] = False,
    threshold: Threshold = None,
    cost_false_positive: FalsePositive = None,
    cost_false_negative: FalseNegative = None,
    folds: Annotated[int | None, Option(metavar="N", help="Judge by cross-validation with N folds.")] = None,
    test_size: Annotated[
        float | None, Option(metavar="SHARE", help="Judge on one held-out share: 0.2.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For the random splits.")] = 0,
    evaluation: Annotated[bool, Option(help="Whether to judge the model on held-out rows.")] = True,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers read the files.")
    ] = None,
    reading: ReadingToFit,
) -> None:
    """Fit a model, and judge it on rows that it has not seen."""
    if (target is None) == (formula is None):
        raise BadParameter('give either --target COL, the column to predict, or --formula "y ~ x".')
    if not evaluation and (folds is not None or test_size is not None):
        raise BadParameter("--folds and --test-size cannot go with --no-evaluation.")
    if out == "-":
        raise BadParameter("--out needs the name of a file.")
    if report == "-":
        raise BadParameter("--report needs the name of a file.")
    if report is not None and not evaluation:
        raise BadParameter("A report judges the model, so --report cannot go with --no-evaluation.")
    costs, limits = costs_of(cost_false_positive, cost_false_negative), _bounds(bounds)

    from ogive.model.formula.parsing import backticked
    from ogive.model.options import check_split
    from ogive.tables import check_output

    check_split(folds, test_size)
    if out is not None:
        check_output(out, [file])
    if report is not None:
        from ogive.report.page import check_report_path

        check_report_path(report, [file] if out is None else [file, out])
        _require_room_for_report(file, scheduler, reading)
    with progress("Fitting"):
        from ogive.model.fitting import fit

        model = fit(
            f"{backticked(target)} ~ ." if target is not None else str(formula),
            file,
            method=method,
            event=event,
            weights=weights,
            trials=trials,
            offset=offset,
            cov=cov,
            cluster=cluster,
            strata=strata,
            order=order[0].split(",") if order and len(order) == 1 else order or None,
            C=C,
            l1_ratio=l1_ratio,
            bounds=limits,
            flic=flic,
            threshold=threshold,
            costs=costs,
            seed=seed,
            drop_ids=target is not None,
            scope={},
            scheduler=scheduler,
            **reading,
        )
        judged = _judge(model, folds, test_size, seed) if evaluation else None
        if out is not None:
            model.save(out, [file])
        if report is not None:
            model.report(report, judged, seed, [file])
        result = model.to_dict() if json else model.summary(None) if all_terms else model.summary()
    if isinstance(result, dict):
        show_json(result | {"evaluation": judged and judged.to_dict()})
    else:
        show(result, *([judged.summary()] if judged else []))
    if out is not None:
        tell(f"Saved the model to {out}.")
    if report is not None:
        tell(f"Wrote the report to {report}.")


def _require_room_for_report(file: str, scheduler: str | None, reading: dict[str, Any]) -> None:
    from ogive.model.data.sources import is_partitioned, read_options
    from ogive.model.errors import ModelError

    if scheduler is not None or is_partitioned(file, read_options(file, reading)):
        raise ModelError(
            "A report needs all rows in memory, and these are in partitions. Leave out --report, "
            "or make it from a sample of the rows."
        )


def _judge(model: Any, folds: int | None, test_size: float | None, seed: int) -> Any:
    """A model that is too small to split by default is still worth showing."""
    from ogive.model.errors import ModelError

    try:
        return model.cross_validate(folds, test_size, seed)
    except ModelError as error:
        if folds is not None or test_size is not None:
            raise
        tell(f"Warning: the model was not judged on held-out rows. {error}")
        return None


def _bounds(texts: list[str] | None) -> dict[str, tuple[float | None, float | None]] | None:
    bounds = {}
    for text in texts or ():
        name, _, pair = text.rpartition("=")
        try:
            low, high = (float(limit) if limit.strip() else None for limit in pair.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise BadParameter(
                f"{text!r} is not TERM=LOW:HIGH, such as age=0: or dose=-1:1.", param_hint="--bounds"
            )
        if name.strip() in bounds:
            raise BadParameter(
                f"{name!r} is bounded twice. Give both as {name}=LOW:HIGH.", param_hint="--bounds"
            )
        bounds[name.strip()] = (low, high)
    return bounds or None

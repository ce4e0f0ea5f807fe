"""`ogive predict`."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

from ogive.cli.decision import FalseNegative, FalsePositive, Threshold, costs_of, load_model
from ogive.cli.manners import progress, tell
from ogive.cli.reading import File, ModelFile, Reading

EXAMPLES = [
    "ogive predict model.json next_month.csv --keep customer_id --out scores.csv",
    "ogive predict model.json next_month.parquet --out scores.parquet",
    "cat next_month.csv | ogive predict model.json - --threshold 0.2",
]


def predict(
    model: ModelFile,
    file: File,
    *,
    out: Annotated[str, Option(metavar="PATH", help="CSV, TSV or Parquet. - is standard output.")] = "-",
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")
    ] = None,
    threshold: Threshold = None,
    cost_false_positive: FalsePositive = None,
    cost_false_negative: FalseNegative = None,
    reading: Reading,
) -> None:
    """Score a file: a class and probabilities for each row, in order."""
    from ogive.model.errors import counted
    from ogive.tables import check_output, write_table

    costs = costs_of(cost_false_positive, cost_false_negative)
    check_output(out, [model, file])
    counts: list[int] = []

    def counting(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            counts.append(len(batch))
            yield batch

    with progress("Scoring"):
        batches = load_model(model, threshold, costs).prediction_batches(file, keep or (), **reading)
        if out != "-":
            write_table(counting(batches), out, inputs=[model, file])
    if out == "-":
        write_table(batches)
    else:
        tell(f"Wrote {counted(sum(counts), 'row')} to {out}.")

"""`ogive export`."""

from typing import Annotated

from typer import Option

from ogive.cli.decision import FalseNegative, FalsePositive, Threshold, costs_of, load_model
from ogive.cli.manners import tell
from ogive.cli.reading import ModelFile

EXAMPLES = [
    "ogive export model.json --sql duckdb",
    "ogive export model.json --sql postgres --table sales.leads --keep lead_id --out score.sql",
]


def export(
    model: ModelFile,
    *,
    sql: Annotated[str, Option(metavar="DIALECT", help="duckdb, sqlite, postgres, mysql, bigquery, ...")],
    table: Annotated[str, Option(metavar="NAME", help="The table that the query reads.")] = "data",
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Also select a column. Repeatable.")] = None,
    out: Annotated[str, Option(metavar="PATH", help="Write the query here. - is standard output.")] = "-",
    threshold: Threshold = None,
    cost_false_positive: FalsePositive = None,
    cost_false_negative: FalseNegative = None,
) -> None:
    """Write a saved model as a SQL query that scores a table."""
    from ogive.tables import replacing

    loaded = load_model(model, threshold, costs_of(cost_false_positive, cost_false_negative))
    query = loaded.to_sql(sql, table, keep or ())
    with replacing(out, [model]) as file:
        file.write(f"{query}\n".encode())
    if out != "-":
        tell(f"Wrote the query to {out}.")

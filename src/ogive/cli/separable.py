"""`ogive separable`."""

from typing import Annotated

from typer import Option

from ogive.cli.manners import progress, show, show_json
from ogive.cli.reading import File, Json, ReadingToFit

EXAMPLES = [
    "ogive separable examples/iris.csv --target species",
    "ogive separable tumours.csv --target diagnosis --time-limit 60 --json",
]


def separable(
    file: File,
    *,
    target: Annotated[str, Option(metavar="COL", help="The column of classes.")],
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="For the search for the best boundary.")
    ] = 10.0,
    json: Json = False,
    reading: ReadingToFit,
) -> None:
    """Say how well a straight boundary can tell the classes apart."""
    with progress("Searching"):
        from ogive.model.boundaries import straight_boundaries

        findings = straight_boundaries(file, target, time_limit, **reading)
    if json:
        show_json(findings.to_dict())
    else:
        show(findings.summary())

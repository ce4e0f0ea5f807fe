"""The options that say how to read a file, which every command with a FILE shares."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="CSV, TSV, Parquet or Excel, a folder or a quoted pattern. - is standard input.",
    ),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model saved by `ogive fit --out`.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
Reading = dict[str, Any]
ReadingToFit = Annotated[Reading, "also decides the columns' kinds"]

_TO_FIT = {
    "categorical": Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as levels. Repeatable.")
    ],
    "drop": Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")],
}
_ALWAYS = {
    "missing": Annotated[
        list[str] | None, Option(metavar="TEXT", help="A cell that means no value. Repeatable.")
    ],
    "level_case": Annotated[
        str | None, Option(metavar="merge|keep", help="For levels that differ only in case.")
    ],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="Such as cp1252. The default is UTF-8.")],
    "separator": Annotated[str | None, Option(metavar="CHAR", help="Between cells: a character, or 'tab'.")],
    "decimal": Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")],
    "day_first": Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")],
    "header_line": Annotated[int | None, Option(metavar="N", help="The line that holds the column names.")],
    "skip_lines": Annotated[list[int] | None, Option(metavar="N", help="A line to leave out. Repeatable.")],
    "memory_limit": Annotated[
        str | None, Option(metavar="SIZE", help="Such as 2GB. Larger data are read in batches.")
    ],
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by the options, and hand it those that were given."""
    parameters = dict(inspect.signature(command).parameters)
    if "reading" not in parameters:
        return command
    options: dict[str, Any] = (
        _TO_FIT if parameters.pop("reading").annotation == ReadingToFit else {}
    ) | _ALWAYS

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in options}
        command(
            reading={name: value for name, value in given.items() if value not in (None, [])}, **arguments
        )

    kind = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, kind, default=None, annotation=each) for name, each in options.items()]
    run.__signature__ = inspect.Signature([*parameters.values(), *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*parameters.values(), *added)}
    return run

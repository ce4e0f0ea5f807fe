"""The `ogive` command: arguments in, one library call, output out.

Each command imports the library when it runs, so that help and usage errors come at once.
"""

import gc
import signal
import sys

import typer

from ogive.cli import evaluate, export, fit, predict, separable
from ogive.cli.manners import polite
from ogive.cli.reading import with_reading_options


def _examples(lines: list[str]) -> str:
    # A paragraph that starts with \b is not rewrapped.
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


app = typer.Typer(
    help="Logistic regression from a spreadsheet: fit a model, judge it, save it and score new rows.",
    epilog=_examples([fit.EXAMPLES[0], fit.EXAMPLES[1], predict.EXAMPLES[0]]),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module, command in (
    (fit, fit.fit),
    (predict, predict.predict),
    (evaluate, evaluate.evaluate),
    (separable, separable.separable),
    (export, export.export),
):
    app.command(epilog=_examples(module.EXAMPLES))(polite(with_reading_options(command)))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"ogive {version('ogive')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    # Imports make half a million objects and little garbage; searching them takes a tenth of a short run.
    gc.set_threshold(1_000_000, 20, 20)
    # As an exception, a request to stop lets a half-written file be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="ogive")
    finally:
        gc.freeze()

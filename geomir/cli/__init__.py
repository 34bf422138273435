"""The ``geomir`` command: parse options, call the public API, print."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import geomir
from geomir.cli import bagging, demo, describing, detection, fetching, learning, mapping
from geomir.cli.printing import notes_on_stderr
from geomir.errors import GeomirError, UsageError
from geomir.heap import keep_freed_memory


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that is given twice, the library would silently keep the last."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if (
                not ctx.resilient_parsing
                and given.count(option) > 1
                and not (option.multiple or option.is_flag)
            ):
                remedy = " Join the values with commas." * ("..." in (option.metavar or ""))
                ctx.fail(f"{option.opts[0]} is given more than once.{remedy}")
        return super().parse_args(ctx, args)


app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    fetching.fetch,
    bagging.bag,
    describing.info,
    learning.evaluate,
    learning.train,
    learning.predict,
    mapping.map_,
    detection.detect,
):
    app.command(command.__name__.rstrip("_"), cls=_Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"geomir {geomir.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from labels that are coarser than pixels, and map what was learned.

    The usual path is bag, evaluate, train, and map or detect. To see it run: geomir demo
    """


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command line, and exit with 1 for bad input or 2 for bad usage."""
    try:
        with notes_on_stderr():
            app(arguments, prog_name="geomir")
    except (GeomirError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def main() -> None:
    # Leaving by an exception lets a job that is told to stop remove its half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    keep_freed_memory()
    try:
        run()
    except SystemExit as leaving:
        if (code := leaving.code) not in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            raise
        # Python would wait for a fit that no one wants any more.
        leaving.__traceback__ = leaving.__context__ = leaving.__cause__ = None
        gc.collect()
        os._exit(int(code))

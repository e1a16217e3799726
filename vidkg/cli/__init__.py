"""The `vidkg` command: a thin layer on `Library`, with one file for each group of commands.

These files import what is heavy inside their commands, which keeps `vidkg --help` quick.
"""

import gc
import logging
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from vidkg.cli.output import tell
from vidkg.errors import VidkgError

INTERRUPTED = 130

_FILES = """demo ingest videos search query count export segment serve
    places camera ontology train correct"""


class _Root(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Refuses an option that takes one value and is given two, of which the last would win."""
        name, command, rest = resolved = super().resolve_command(ctx, args)
        while isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
            name, command, rest = f"{name} {rest[0]}", command.commands[rest[0]], rest[1:]
        if isinstance(command, TyperCommand):
            own = command.context_class(command, ctx, name, **command.context_settings)
            for option, times in Counter(command.make_parser(own).parse_args(rest[:])[2]).items():
                is_single = isinstance(option, TyperOption) and not (
                    option.multiple or option.is_flag
                )
                if times > 1 and is_single:
                    own.fail(f"{option.opts[0]} takes one value, and was given {times} times.")
        return resolved


app = typer.Typer(
    cls=_Root,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _file in _FILES.split():
    app.add_typer(import_module(f"vidkg.cli.{_file}").app)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Turn video archives into a knowledge graph. Start with `vidkg demo`."""
    if version:
        from importlib import metadata

        print("vidkg", metadata.version("vidkg"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Runs a command line and returns its exit status. A user's mistake is one line."""
    try:
        return int(app(arguments, prog_name="vidkg", standalone_mode=False) or 0)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "vidkg"
        message = re.sub(r"(?<![.?])$", ".", error.format_message())
        tell(f"error: {message} See `{command} --help`.")
        return error.exit_code
    except typer.Abort:
        return INTERRUPTED
    except VidkgError as error:
        tell(f"error: {error}")
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except sqlite3.OperationalError as error:
        tell(f"error: the library cannot be used ({error}); check its disk and permissions")
    return 1


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell("warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    log = logging.getLogger("vidkg")
    log.setLevel(logging.INFO)
    log.addHandler(_Notices())
    gc.set_threshold(20_000, 5, 5)  # rows come by the hundred thousand, and form no cycles
    status = run(sys.argv[1:])
    gc.freeze()  # the exit need not look for garbage
    sys.exit(status)

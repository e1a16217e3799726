"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.output import Format

if TYPE_CHECKING:
    from vidkg.library import Library

LibraryOption = Annotated[
    Path | None,
    typer.Option(
        "--library",
        metavar="DIR",
        help="The library's folder. [default: $VIDKG_LIBRARY, else ./vidkg-library]",
    ),
]
FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]


def open_library(path: Path | None) -> "Library":
    from vidkg.library import Library

    return Library(path)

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
VideoOption = Annotated[
    str | None,
    typer.Option("--video", metavar="VIDEO", help="Only this one, by path, file name or id."),
]
CameraOption = Annotated[
    str | None, typer.Option("--camera", metavar="NAME", help="Only this camera's footage.")
]
SinceOption = Annotated[
    str | None, typer.Option("--since", metavar="TIME", help="In the camera's local time.")
]
UntilOption = Annotated[
    str | None, typer.Option("--until", metavar="TIME", help="Not itself included.")
]
OneCameraOption = Annotated[
    str | None, typer.Option("--camera", metavar="NAME", help="Needed if there are several.")
]
ViewOption = Annotated[
    str | None,
    typer.Option(
        "--video", metavar="VIDEO", help="Use this video's view. [default: the one most seen]"
    ),
]
ClassesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--class", metavar="CLASS", help="Only this class and those below it; repeatable."
    ),
]
MediaBaseOption = Annotated[
    str | None,
    typer.Option(
        "--media-base",
        metavar="URL",
        help="Make links lead to the footage at this URL, in which {name}, {camera}, {id} and "
        "{path} may stand.",
    ),
]


def option(metavar: str, help: str, *flags: str) -> object:
    """So that a command with many options can give each one line."""
    return typer.Option(*flags, metavar=metavar, help=help)


def open_library(path: Path | None) -> "Library":
    from vidkg.library import Library

    return Library(path)

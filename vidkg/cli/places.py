"""`vidkg line ...` and `vidkg zone ...`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.options import (
    CameraOption,
    FormatOption,
    LibraryOption,
    OneCameraOption,
    ViewOption,
    open_library,
)
from vidkg.cli.output import Format, print_rows, say
from vidkg.errors import VidkgError

if TYPE_CHECKING:
    from vidkg.editing.cameras import CameraSetup

line_app = typer.Typer(help="Draw lines whose crossings are counted.")
zone_app = typer.Typer(help="Draw zones, such as a crossing or a no-stopping zone.")
app = typer.Typer()
app.add_typer(line_app, name="line")
app.add_typer(zone_app, name="zone")

# So that a negative coordinate is read as a point, and refused as one.
TAKES_POINTS = {"ignore_unknown_options": True}

Name = Annotated[str, typer.Argument(help="Its name on this camera.")]
Points = Annotated[
    list[str],
    typer.Argument(metavar="X,Y X,Y...", help="Fractions of the picture; 0,0 is top left."),
]


def parse_points(texts: Sequence[str]) -> list[tuple[float, float]]:
    """From "0.1,0.5 0.9,0.5", in any number of arguments, with or without brackets."""
    spaced = re.sub(r"[)\]]\s*,?|[(\[;]", " ", " ".join(texts))
    joined = re.sub(r"\s*[,\uff0c]\s*", ",", spaced)
    found = []
    for text in joined.split():
        try:
            x, y = map(float, text.split(","))
        except ValueError:
            raise VidkgError(
                f"{text[:40]!r} is not a point; write X,Y with decimal points, such as 0.25,0.8"
            ) from None
        found.append((x, y))
    return found


def format_points(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.10g},{y:.10g}" for x, y in points)


@line_app.command("add", context_settings=TAKES_POINTS)
def add_line(
    name: Name,
    points: Points,
    camera: OneCameraOption = None,
    directions: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Names for the two ways across. A is downwards for a line drawn from left to "
            "right, and rightwards for one drawn upwards. [default: down,up or right,left]",
        ),
    ] = None,
    video: ViewOption = None,
    library: LibraryOption = None,
) -> None:
    """Add a line, or replace the one of that name. It applies to footage already indexed."""
    ends = parse_points(points)
    if len(ends) != 2:
        raise VidkgError(f"a line takes two points, not {len(ends)}; such as 0,0.75 1,0.75")
    names = None if directions is None else [n.strip() for n in re.split("[,\uff0c]", directions)]
    setup = open_library(library).camera(camera)
    verb = "Replaced" if name.strip() in (line.name for line in setup.lines()) else "Added"
    line = setup.add_line(name, ends[0], ends[1], names, video)
    plain = line.between(line.name, line.start, line.end)
    ways = f"{line.forward} and {line.backward}"
    if names:
        ways = f"{line.forward} ({plain.forward} in the picture) and {line.backward}"
    say(f"{verb} line {line.name} on {setup.name}, with directions {ways}")


@zone_app.command("add", context_settings=TAKES_POINTS)
def add_zone(
    name: Name,
    points: Points,
    camera: OneCameraOption = None,
    type: Annotated[
        str, typer.Option(metavar="CLASS", help="A class under vk:Zone, such as NoStoppingZone.")
    ] = "Zone",
    flow: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="X,Y X,Y", help="An arrow: the only way that vehicles may go here."),
    ] = None,
    speed_limit: Annotated[
        float | None, typer.Option(metavar="KMH", help="Needs `vidkg camera calibrate`.")
    ] = None,
    video: ViewOption = None,
    library: LibraryOption = None,
) -> None:
    """Add a zone, or replace the one of that name. It applies to footage already indexed."""
    arrow = parse_points(flow or ())
    if flow and len(arrow) != 2:
        raise VidkgError("--flow takes two points, the tail and the head of an arrow")
    setup = open_library(library).camera(camera)
    verb = "Replaced" if name.strip() in (zone.name for zone in setup.zones()) else "Added"
    heading = (arrow[0], arrow[1]) if arrow else None
    zone = setup.add_zone(name, parse_points(points), type, heading, speed_limit, video)
    say(f"{verb} zone {zone.name} ({zone.lineage[0]}) on {setup.name}")


@line_app.command("list")
def list_lines(
    camera: CameraOption = None, format: FormatOption = Format.table, library: LibraryOption = None
) -> None:
    """List the lines."""
    rows = (
        vars(line) | {"camera": setup.name, "points": format_points(line.points)}
        for setup in _setups(library, camera)
        for line in setup.lines()
    )
    print_rows(rows, ["camera", "name", "points", "forward", "backward"], format)


@zone_app.command("list")
def list_zones(
    camera: CameraOption = None, format: FormatOption = Format.table, library: LibraryOption = None
) -> None:
    """List the zones."""
    rows = (
        vars(zone)
        | {"camera": setup.name, "type": zone.lineage[0], "points": format_points(zone.points)}
        | {"flow": zone.flow and format_points(zone.flow)}
        for setup in _setups(library, camera)
        for zone in setup.zones()
    )
    print_rows(rows, ["camera", "name", "type", "points", "flow", "speed_limit_kmh"], format)


@line_app.command("remove")
def remove_line(name: Name, camera: OneCameraOption = None, library: LibraryOption = None) -> None:
    """Remove a line and its crossings."""
    open_library(library).camera(camera).remove("line", name)
    say(f"Removed line {name}")


@zone_app.command("remove")
def remove_zone(name: Name, camera: OneCameraOption = None, library: LibraryOption = None) -> None:
    """Remove a zone and its visits."""
    open_library(library).camera(camera).remove("zone", name)
    say(f"Removed zone {name}")


def _setups(library: Path | None, camera: str | None) -> "list[CameraSetup]":
    opened = open_library(library)
    names = [camera] if camera else [each.name for each in opened.cameras()]
    return list(map(opened.camera, names))

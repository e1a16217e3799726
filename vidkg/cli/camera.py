"""`vidkg camera ...`."""

from typing import Annotated

import typer

from vidkg.cli.options import FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, length, print_rows

app = typer.Typer(help="List and set up cameras.")

_COLUMNS = ["name", "videos", "views", "duration", "first", "last", "timezone", "timezone_assumed"]


@app.command("list")
def list_cameras(format: FormatOption = Format.table, library: LibraryOption = None) -> None:
    """List the cameras, with their footage and time zones."""
    opened, rows = open_library(library), []
    for camera in opened.cameras():
        with opened.footage(camera.name) as footage:
            videos = [each.video for each in footage]
        times = [
            time for each in videos for at_s in (0, each.duration_s) if (time := each.time_at(at_s))
        ]
        duration_s = sum(video.duration_s for video in videos)
        summary = {
            "videos": len(videos),
            "views": len({each.view for each in footage}),
            "duration": length(duration_s) if format == Format.table else round(duration_s, 3),
            "first": min(times, default=None),
            "last": max(times, default=None),
        }
        rows.append(vars(camera) | summary)
    print_rows(rows, _COLUMNS, format)


@app.command()
def rename(
    name: Annotated[str, typer.Argument(help="Its name now.")],
    new_name: Annotated[str, typer.Argument(help="Its new name.")],
    library: LibraryOption = None,
) -> None:
    """Rename a camera. New files in its folder still go to it."""
    open_library(library).rename_camera(name, new_name)
    print(f"Renamed {name} to {new_name}")

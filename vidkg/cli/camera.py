"""`vidkg camera ...`."""

from pathlib import Path
from typing import Annotated

import typer

from vidkg.cli.options import (
    FormatOption,
    LibraryOption,
    OneCameraOption,
    SinceOption,
    UntilOption,
    ViewOption,
    open_library,
)
from vidkg.cli.output import Format, counted, print_rows, say
from vidkg.cli.places import TAKES_POINTS, format_points, parse_points
from vidkg.errors import VidkgError
from vidkg.reports.lengths import length

app = typer.Typer(name="camera", help="List and set up cameras.")

CameraArgument = Annotated[str | None, typer.Argument(metavar="CAMERA", help="As --camera.")]

_COLUMNS = ["name", "videos", "views", "duration", "first", "last"]
_COLUMNS += ["timezone", "timezone_assumed", "clock_offset_s"]


@app.command("list")
def list_cameras(format: FormatOption = Format.table, library: LibraryOption = None) -> None:
    """List the cameras, with their footage and time zones."""
    opened, rows = open_library(library), []
    for camera in opened.cameras():
        with opened.index.facts() as facts:
            videos = facts.videos("camera_id = ?", camera.id)
        times = [
            time for each in videos for at_s in (0, each.duration_s) if (time := each.time_at(at_s))
        ]
        duration_s = sum(video.duration_s for video in videos)
        summary = {
            "videos": len(videos),
            "views": len({each.view for each in videos}),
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
    say(f"Renamed {name} to {new_name}")


@app.command()
def merge(
    names: Annotated[
        list[str], typer.Argument(metavar="CAMERA", help="The last one takes the others.")
    ],
    library: LibraryOption = None,
) -> None:
    """Make one camera of several. It takes their footage, lines and zones."""
    if len(names) < 2:
        raise VidkgError("name two or more cameras; the last one takes the others")
    open_library(library).merge_cameras(*names[:-1], into=names[-1])
    say(f"Merged {', '.join(names[:-1])} into {names[-1]}")


@app.command()
def split(
    name: Annotated[str, typer.Argument(help="The camera that has the videos now.")],
    new_name: Annotated[str, typer.Argument(help="A new or an existing camera.")],
    videos: Annotated[
        list[str] | None, typer.Argument(metavar="VIDEO", help="Those that move.")
    ] = None,
    views: Annotated[
        bool, typer.Option("--views", help="Also move all others with the same background.")
    ] = False,
    since: SinceOption = None,
    until: UntilOption = None,
    library: LibraryOption = None,
) -> None:
    """Move some of a camera's videos to another."""
    moved = open_library(library).split_camera(
        name, new_name, *videos or (), whole_views=views, since=since, until=until
    )
    say(f"Moved {counted(len(moved), 'video')} from {name} to {new_name}")


@app.command()
def clock(
    name: CameraArgument = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="TZ", help="As Asia/Shanghai or +08:00.")
    ] = None,
    offset: Annotated[
        str | None,
        typer.Option(metavar="LENGTH", help="What to add to its clock: +90s if it is 90 s slow."),
    ] = None,
    camera: OneCameraOption = None,
    library: LibraryOption = None,
) -> None:
    """Correct a camera's time zone or clock. It applies to all its footage, past and to come."""
    opened = open_library(library)
    changed = opened.set_clock(opened.camera(_either(name, camera)).name, timezone, offset)
    zone = f"{changed.timezone}{' (assumed)' if changed.timezone_assumed else ''}"
    say(f"{changed.name} is in {zone}, with a clock offset of {changed.clock_offset_s:+.12g} s")


@app.command()
def snapshot(
    name: CameraArgument = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.png", help="The picture.")
    ] = Path("snapshot.png"),
    camera: OneCameraOption = None,
    video: ViewOption = None,
    library: LibraryOption = None,
) -> None:
    """Save the camera's picture with a grid, its lines and its zones."""
    open_library(library).camera(_either(name, camera)).snapshot(output, video)
    say(f"Wrote {output}")


@app.command(context_settings=TAKES_POINTS)
def calibrate(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CAMERA] X,Y=EAST,NORTH...",
            help="Four or more points: in fractions of the picture, and in metres on the ground.",
        ),
    ] = None,
    camera: OneCameraOption = None,
    video: ViewOption = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Forget the view's calibration.")
    ] = False,
    library: LibraryOption = None,
) -> None:
    """Tie the picture to the ground. That gives speeds in km/h, speeding and near misses."""
    camera, pairs = _camera_and_pairs(words or [], camera, "0.2,0.9=0,3.5")
    setup = open_library(library).camera(camera)
    if remove:
        setup.remove_calibration(video)
        say(f"Removed a calibration of {setup.name}; {len(setup.calibrations())} left")
        return
    picture, ground_m = (parse_points([pair[side] for pair in pairs]) for side in (0, 1))
    before = len(setup.calibrations())
    calibration = setup.calibrate(picture, ground_m, video)
    instead = ", in place of the view's earlier points" * (len(setup.calibrations()) <= before)
    misfit = f"; the worst point is {calibration.error_m():.2f} m off" if len(picture) > 4 else ""
    say(f"Calibrated {setup.name}{instead}{misfit}")


@app.command("set")
def set_thresholds(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[CAMERA] THRESHOLD=VALUE...",
            help="Such as stop.min_s=10. The value 'default' undoes a change.",
        ),
    ],
    camera: OneCameraOption = None,
    library: LibraryOption = None,
) -> None:
    """Change the thresholds of a camera's events. It applies to footage already indexed."""
    camera, pairs = _camera_and_pairs(words, camera, "stop.min_s=10")
    if not pairs:
        raise VidkgError("say what to set, such as stop.min_s=10; `vidkg camera show` lists all")
    values = {name.lower().replace("-", "_"): _number(name, text) for name, text in pairs}
    setup = open_library(library).camera(camera)
    setup.set_thresholds(values)
    say(f"Set {counted(len(values), 'threshold')} of {setup.name}")


@app.command()
def show(
    name: CameraArgument = None,
    camera: OneCameraOption = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """List a camera's thresholds and calibration."""
    from vidkg.events.registry import DEFAULT_THRESHOLDS

    setup = open_library(library).camera(_either(name, camera))
    defaults = DEFAULT_THRESHOLDS.by_name()
    rows: list[dict[str, object]] = [
        {"setting": key, "value": value, "default": defaults[key]}
        for key, value in setup.thresholds().items()
    ]
    for each in setup.calibrations():
        pairs = zip(each.picture, each.ground_m, strict=True)
        text = " ".join(format_points(pair).replace(" ", "=") for pair in pairs)
        rows.append({"setting": "calibration", "value": text, "default": None})
    print_rows(rows, ["setting", "default", "value"], format)


def _either(name: str | None, camera: str | None) -> str | None:
    if name and camera and name != camera:
        raise VidkgError(f"name one camera, not both {name!r} and --camera {camera!r}")
    return name or camera


def _camera_and_pairs(
    words: list[str], camera: str | None, example: str
) -> tuple[str | None, list[tuple[str, str]]]:
    if words and "=" not in words[0] and camera is None:
        camera, *words = words
    pairs = [(left.strip(), right.strip()) for left, _, right in (w.partition("=") for w in words)]
    for word, pair in zip(words, pairs, strict=True):
        if not all(pair):
            raise VidkgError(f"{word[:40]!r} is not a pair; write it like {example}")
    return camera, pairs


def _number(name: str, text: str) -> float | None:
    try:
        return None if text.lower() == "default" else float(text)
    except ValueError:
        raise VidkgError(f"{name} cannot be {text!r}; give a number, or 'default'") from None

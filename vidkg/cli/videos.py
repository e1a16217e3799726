"""`vidkg videos`, `remove`, `retime`, `check` and `merge`: what a library holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidkg.cli.options import CameraOption, FormatOption, LibraryOption, open_library
from vidkg.cli.output import Format, counted, print_rows, say, tell
from vidkg.core.times import Gap, parse_time_or_age
from vidkg.reports.lengths import length

if TYPE_CHECKING:
    from vidkg.library import Library
    from vidkg.storage.entries import Video

app = typer.Typer()

GAPS_NAMED = 3  # in a line of text; JSON has them all

_VIDEOS = typer.Argument(metavar="VIDEO", help="Path, file name or id.")
_COLUMNS = ["id", "name", "camera", "started_at", "time_source", "duration", "coverage", "gaps"]
_MORE_COLUMNS = ["width", "height", "frames", "times_estimated", "time_verified"]
_MORE_COLUMNS += ["sha256", "path", "other_streams"]
_LAST_COLUMNS = ["judged", "not_judged"]


@app.command()
def videos(
    camera: CameraOption = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="List the files that could not be indexed instead.")
    ] = False,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """List the videos, and how much of each could be judged."""
    opened = open_library(library)
    if failed:
        failures = ({"path": path, "cause": cause} for path, cause in opened.failures().items())
        print_rows(failures, ["path", "cause"], format)
    else:
        print_videos(opened, opened.videos(camera), format)


@app.command()
def remove(
    videos: Annotated[list[str] | None, _VIDEOS] = None,
    before: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="All that ended by then; or an age, such as 30d or 6months."
        ),
    ] = None,
    camera: CameraOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go; change nothing.")
    ] = False,
    library: LibraryOption = None,
) -> None:
    """Remove videos, with their notes and corrections. Their files are not touched.

    `ingest` and `merge` leave them out from then on. To have one back, give `ingest` its file.
    """
    limit = None if before is None else parse_time_or_age(before)
    opened = open_library(library)
    removed = opened.remove(*videos or (), before=limit, camera=camera, dry_run=dry_run)
    if limit and limit.tzinfo:
        say(f"The cut-off is {limit.astimezone().isoformat(' ', 'seconds')}")
    elif limit:
        say(f"The cut-off is {limit.isoformat(' ', 'seconds')}, in each camera's local time")
    for video in removed:
        said = len(video.corrections)
        also = f", with {counted(said, 'note')} or correction{'s' * (said > 1)}" if said else ""
        verb = "Would remove" if dry_run else "Removed"
        say(f"{verb} {video.name} ({video.id}) from the library{also}")
    if not removed:
        say("No video is that old")


@app.command()
def retime(
    videos: Annotated[list[str], _VIDEOS],
    start: Annotated[str | None, typer.Option(metavar="TIME", help="When it begins.")] = None,
    shift: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="Move them by this, as +90s or -1h.")
    ] = None,
    format: FormatOption = Format.table,
    library: LibraryOption = None,
) -> None:
    """Correct when videos were recorded. It needs neither their files nor another analysis."""
    opened = open_library(library)
    print_videos(opened, opened.retime(*videos, start=start, shift=shift), format)


@app.command()
def check(library: LibraryOption = None) -> None:
    """Verify the library, and rebuild all that is derived."""
    report = open_library(library).check()
    for video in report.absent:
        tell(f"{video.path} is not there; it stays searchable, and ingest finds it if it moved")
    for video in report.lost:
        tell(f"error: the analysis of {video.path} was damaged; ingest that file again")
    if report.deleted:
        say(f"Deleted {counted(len(report.deleted), 'file')} left by interrupted runs.")
    verdict = f"{len(report.lost)} must be ingested again" if report.lost else "all is sound"
    say(f"Checked {counted(report.videos, 'video')} and rebuilt the index: {verdict}.")
    if report.lost:
        raise typer.Exit(1)


def print_videos(library: "Library", videos: "list[Video]", format: Format) -> None:
    columns = _COLUMNS if format == Format.table else _COLUMNS + _MORE_COLUMNS
    lapses = library.lapses(videos) if videos else {}
    rows = (_row(video, lapses[video.id], format) for video in videos)
    print_rows(rows, columns + _LAST_COLUMNS, format)


def beyond_gaps(video: "Video", lapses: Sequence[Gap]) -> list[Gap]:
    """Returns the lapses in which there were pictures to analyse."""
    reasons = {gap.reason for gap in video.gaps}
    return [lapse for lapse in lapses if lapse.reason not in reasons]


def gaps_in_words(gaps: Sequence[Gap]) -> str:
    named = [f"{gap.start_s:.1f}-{gap.end_s:.1f} s ({gap.reason})" for gap in gaps]
    more = [f"{len(named) - GAPS_NAMED} more"] if len(named) > GAPS_NAMED else []
    return ", ".join(named[:GAPS_NAMED] + more)


def _row(video: "Video", lapses: list[Gap], format: Format) -> dict[str, object]:
    for_people, as_json = format == Format.table, format == Format.json

    def share(exact: float, less: Sequence[Gap]) -> object:
        rounded = min(round(exact, 3), 0.999 if less else 1.0)  # 100 % means all
        return f"{rounded:.1%}" if for_people else rounded

    def listed(gaps: Sequence[Gap]) -> object:
        return [gap._asdict() for gap in gaps] if as_json else gaps_in_words(gaps)

    lost_s = sum(lapse.end_s - lapse.start_s for lapse in lapses)
    judged = max(1 - lost_s / video.duration_s, 0.0) if lost_s else 1.0
    unverified = video.time_source == "container"
    return vars(video) | {
        "camera": video.camera.name,
        "started_at": video.started_at,
        "duration": length(video.duration_s) if for_people else round(video.duration_s, 3),
        "coverage": share(video.coverage, video.gaps),
        "gaps": listed(video.gaps),
        "judged": share(min(judged, video.coverage), [*video.gaps, *lapses]),
        "not_judged": listed(beyond_gaps(video, lapses)),
        "frames": video.frame_count,
        "time_source": "container (unverified)" if for_people and unverified else video.time_source,
        "time_verified": video.time_trusted,
    }


@app.command()
def merge(
    other: Annotated[
        Path, typer.Argument(metavar="OTHER_LIBRARY", help="Its folder. It is only read.")
    ],
    library: LibraryOption = None,
) -> None:
    """Bring in all that another library holds.

    Nothing is analysed again. Where the two disagree, this library's version stays.
    """
    report = open_library(library).merge(other)
    for conflict in report.conflicts:
        tell(f"warning: {conflict}")
    if report.removed_before:
        videos = counted(report.removed_before, "video")
        tell(f"Left out {videos} that had been removed here; `ingest` a file to have it back.")
    say(
        f"Merged {counted(len(report.videos), 'video')} and "
        f"{counted(report.corrections, 'correction')}; {report.already_here:,} already here"
    )

"""What `vidkg ingest` prints."""

import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidkg.cli.output import Format, counted, print_rows, print_table, say, tell
from vidkg.cli.progress import IngestBar
from vidkg.cli.videos import beyond_gaps, gaps_in_words, print_videos
from vidkg.core.times import Gap
from vidkg.export.csv_text import cell_text
from vidkg.facts import rows
from vidkg.graph.ontology import superclasses
from vidkg.ingest.naming import source_of
from vidkg.ingest.report import IngestReport
from vidkg.library import Library
from vidkg.reports.lengths import by_reason, length
from vidkg.storage.entries import Video

if TYPE_CHECKING:
    from vidkg.ingest.plan import PlannedFile

NAMES_SHOWN = 3
UPDATES_SHOWN = 10


def ingest_and_report(
    library: Library,
    paths: Sequence[Path],
    options: Mapping[str, Any],
    profile: bool = False,
    format: Format = Format.table,
) -> IngestReport:
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    try:
        with IngestBar() as progress:
            report = library.ingest(*paths, progress=progress, **options)
    except KeyboardInterrupt:
        tell("Interrupted. Finished work is kept; run the same command to go on.")
        raise
    elapsed_s, cpu_s = time.perf_counter() - began_s, time.process_time() - began_cpu_s
    _print_report(library, report, elapsed_s, format)
    if profile:
        _print_profile(report, elapsed_s, cpu_s + report.worker_cpu_s, format)
    return report


def watch_and_report(
    library: Library, paths: Sequence[Path], options: Mapping[str, Any], format: Format
) -> None:
    """Ends only by Ctrl-C. It prints lines and no bar, since it is mostly run into a log."""
    reports = library.watch(*paths, **options)
    tell(f"Watching {_some([str(path) for path in paths])}; Ctrl-C stops it.")
    for report in reports:
        for message in report.failed.values():
            tell(f"error: {message}")
        _print_report(library, report, None, format)
        sys.stdout.flush()


def _print_report(
    library: Library, report: IngestReport, elapsed_s: float | None, format: Format
) -> None:
    lapses = library.lapses(report.indexed) if report.indexed else {}
    unjudged = {video.id: beyond_gaps(video, lapses[video.id]) for video in report.indexed}
    if format == Format.table:
        for line in _summary(library, report, unjudged, elapsed_s):
            say(line)
    else:
        print_videos(library, [*report.indexed, *report.updated, *report.unchanged], format)
    for notice in (*_notices(report, unjudged), *_overlaps(library, report.indexed)):
        tell(notice)


def print_plan(files: "list[PlannedFile]", format: Format) -> bool:
    """Returns whether all of them can be read."""
    rows = [
        {
            "path": file.path,
            "camera": file.camera.name,
            "started_at": file.started_at,
            "time_source": file.time_source,
            "duration": round(file.duration_s or 0.0, 3),
            "action": "skip" if file.already_indexed else "index",
        }
        for file in files
        if file.camera
    ]
    print_rows(rows, ["path", "camera", "started_at", "time_source", "duration", "action"], format)
    for file in files:
        if file.problem:
            tell(f"error: {file.problem}")
    new = [file for file in files if file.camera and not file.already_indexed]
    sources = {(file.camera.name, source_of(file.path).folder) for file in new if file.camera}
    if shared := sorted(name for name, n in Counter(name for name, _ in sources).items() if n > 1):
        tell(
            f"Several folders give the camera {_some(shared)}. Unless you name it, those that show "
            "another scene become cameras of their own."
        )
    footage = length(sum(file.duration_s or 0.0 for file in new))
    cost = length(sum(file.expected_s for file in new))
    tell(f"Would index {counted(len(new), 'video')} ({footage}), in roughly {cost} if busy.")
    return not any(file.problem for file in files)


def _summary(
    library: Library, report: IngestReport, unjudged: dict[str, list[Gap]], elapsed_s: float | None
) -> Iterator[str]:
    if videos := report.indexed:
        footage = length(sum(video.duration_s for video in videos))
        cameras = _some(sorted({video.camera.name for video in videos}))
        amount = f"{counted(len(videos), 'video')} ({footage})"
        yield f"Indexed {amount} from {cameras}{f' in {length(elapsed_s)}' if elapsed_s else ''}."
        yield from _findings(library, videos)
        if gaps := [gap for video in videos for gap in video.gaps]:
            lost = length(sum(gap.end_s - gap.start_s for gap in gaps))
            yield f"Could not analyse {lost}, in {counted(len(gaps), 'gap')}."
        unjudged_s = defaultdict[str, float](float)
        for lapse in (lapse for own in unjudged.values() for lapse in own):
            unjudged_s[lapse.reason] += lapse.end_s - lapse.start_s
        if unjudged_s:
            yield f"Could not judge {by_reason(unjudged_s)}; counts leave that time out."
    if report.updated:
        yield f"Updated {counted(len(report.updated), 'video')}:"
        for video in report.updated[:UPDATES_SHOWN]:
            given = " (as you gave it; `vidkg retime` changes it)" * (video.time_source == "option")
            start = cell_text(video.started_at) or "an unknown time"
            yield f"  {video.path} is from {video.camera.name}, at {start}{given}"
    if report.unchanged:
        yield f"Skipped {counted(len(report.unchanged), 'file')} already indexed."
    if report.too_old:
        yield f"Left out {counted(len(report.too_old), 'file')} from before --since."
    if report.removed_before:
        files = counted(len(report.removed_before), "file")
        yield f"Left out {files} that had been removed; name a file to have it back."
    if report.failed:
        yield f"Could not index {counted(len(report.failed), 'file')}."


def _findings(library: Library, videos: list[Video]) -> Iterator[str]:
    objects, events, total, doubtful = Counter[str](), Counter[str](), 0, 0
    with library.index.things() as things:
        for video in filter(None, (things.video(each.id) for each in videos)):
            objects.update(row.concept for row in things.facts.rows(rows.Object, video.graph))
            doubtful += len(things.facts.rows(rows.DoubtfulObject, video.graph))
            for event in things.within(video, rows.Event):
                total += 1
                events.update(name for name in event.types if superclasses(name)[1:2] == ("Event",))
    yield _listed(objects.total(), "object", objects)
    if doubtful:
        yield f"Left out {counted(doubtful, 'doubtful object')}; see `vidkg search doubtful`."
    yield from [_listed(total, "event", events)] * bool(total)


def _listed(total: int, noun: str, counts: Counter[str]) -> str:
    ordered = sorted(counts.items(), key=lambda each: (-each[1], each[0]))
    classes = ", ".join(f"{number:,} {concept}" for concept, number in ordered)
    return f"Found {counted(total, noun)}{': ' if classes else ''}{classes}."


def _notices(report: IngestReport, unjudged: dict[str, list[Gap]]) -> Iterator[str]:
    videos = report.indexed
    for video in videos:
        if video.gaps:
            yield f"warning: {video.path}: not analysed: {gaps_in_words(video.gaps)}"
    affected = [video for video in videos if unjudged[video.id]]
    for video in affected[:UPDATES_SHOWN]:
        yield f"warning: {video.path}: not judged: {gaps_in_words(unjudged[video.id])}"
    if more := affected[UPDATES_SHOWN:]:
        yield f"`vidkg videos` says what was not judged in {counted(len(more), 'more video')}."
    if undated := [video.name for video in videos if video.clock is None]:
        yield f"The recording time of {_some(undated)} is unknown; give it with `vidkg retime`."
    if doubtful := [video.name for video in videos if video.time_source == "container"]:
        yield (
            f"The time of {_some(doubtful)} is unverified: a container's is often the export's, or "
            "a local time marked as UTC. Check it with `vidkg videos`; `retime` corrects it."
        )
    if estimated := [video for video in videos if video.times_estimated]:
        rates = sorted({f"{video.frame_count / video.duration_s:.3g}" for video in estimated})
        yield (
            f"Times within {_some([video.name for video in estimated])} are estimated, for lack of "
            f"sound timestamps: {_some(rates)} frames a second. If that is wrong, give --fps."
        )
    for video in (video for video in videos if video.other_streams):
        streams = counted(video.other_streams, "other video stream")
        yield (
            f"warning: {video.path}: not analysed: {streams}"
            "; copy each to a file of its own, as with `ffmpeg -i FILE -map 0:v:1 -c copy`"
        )
    yield from _camera_notices(report)
    if repeated := [video.name for video in videos if video.in_repeated_hour]:
        yield (
            f"The clock showed the time of {_some(repeated)} twice that night; check the choice "
            "with `vidkg videos`, and change it with `vidkg retime`."
        )
    unzoned = (video.camera for video in videos if video.clock and not video.clock.tzinfo)
    if assumed := sorted({camera.timezone for camera in unzoned if camera.timezone_assumed}):
        yield f"Assumed the time zone {_some(assumed)}; give the camera's with --timezone."
    if report.passed_over:
        names = _some([path.name for path in report.passed_over])
        yield f"Passed over what is not video, or only a proxy: {names}."


def _camera_notices(report: IngestReport) -> Iterator[str]:
    moved = defaultdict(list)
    for video in (video for video in report.indexed if video.path in report.redirected):
        moved[report.redirected[video.path], video.camera.name].append(video.name)
    for (suggested, camera), names in moved.items():
        yield f"By the pictures, {_some(names)} went to the camera {camera}, not {suggested}."
    names = sorted({video.camera.name for video in report.indexed})
    if odd := [name for name in names if re.search(r"\d{8}|^\d{4,}$", name)]:
        yield (
            f"The camera {_some(odd)} is named like a date or a serial number. If it is none, "
            "ingest again with --camera, or with --name-pattern such as '{camera}/*/*'."
        )


def _overlaps(library: Library, videos: list[Video]) -> Iterator[str]:
    if not videos:
        return
    with library.index.facts() as facts:
        indexed = filter(None, (facts.video(video.id) for video in videos))
        repeating = [each.name for each in indexed if each.counted.duration_s < each.duration_s]
    if repeating:
        yield f"What other files show too in {_some(repeating)} is counted once."


def _print_profile(report: IngestReport, elapsed_s: float, cpu_s: float, format: Format) -> None:
    footage_s = sum(video.duration_s for video in report.indexed)
    stages = sorted(report.cost_s.items(), key=lambda stage: -stage[1])
    lines = [
        (name, f"{cost_s:.2f}", f"{1000 * cost_s / footage_s:.1f}" if footage_s else "")
        for name, cost_s in (*stages, ("whole run, CPU", cpu_s), ("whole run, elapsed", elapsed_s))
    ]
    with redirect_stdout(sys.stdout if format == Format.table else sys.stderr):
        print()
        print_table(["stage", "seconds", "ms per second of video"], lines)


def _some(names: list[str]) -> str:
    shown = list(dict.fromkeys(names))[:NAMES_SHOWN]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return ", ".join(shown) + more

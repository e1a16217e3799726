"""Describes one hit: its label, times and picture."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from vidkg.facts import rows
from vidkg.facts.rows import IndexedVideo
from vidkg.facts.things import Thing, Things
from vidkg.search.results import Hit
from vidkg.storage.analysis import read_thumbnail
from vidkg.storage.entries import ANALYSIS
from vidkg.storage.files import token

Picture = tuple[Thing, bytes]  # a region or a keyframe, and its thumbnail

OBJECTS_PICTURED = 3  # of an event's participants


def hit_of(
    things: Things,
    thing: Thing,
    score: float,
    time_s: float | None,
    partner: str | None,
    tags: Sequence[str],
    saving: bool,
) -> Hit:
    """Describes an object, an event or a shot.

    Args:
        things: The library's.
        thing: The hit.
        score: How well it matched.
        time_s: That of a shot's keyframe that matched.
        partner: The object to which it is related. Its moment is one at which they are together.
        tags: Those asked for. A shot may last for hours, so its moment is the first that has one.
        saving: Whether to write its thumbnail to a file.
    """
    row, video, label = thing.row, thing.video, things.label(thing)
    first_s, last_s = (partner and _together(things, thing, partner)) or (row.start_s, row.end_s)
    if thing.kind == "shot" and (tagged := _tagged(things, thing, tags)):
        time_s = first_s = last_s = tagged[0]
        label = f"{tagged[1]}: {label}"
    picture = next(pictures(things, thing, time_s if thing.kind == "shot" else None), None)
    seen_s = picture[0].row.start_s if picture and picture[0].video == video else row.start_s
    return Hit(
        iri=thing.iri,
        kind=thing.kind,
        label=label,
        video=video.name,
        video_id=video.id,
        camera=video.camera,
        start_s=row.start_s,
        end_s=row.end_s,
        time_s=min(max(seen_s, first_s), last_s),
        started_at=video.time_at(row.start_s),
        link=video.link(row.start_s, row.end_s),
        score=round(score, 4),
        thumbnail=_saved(things, *picture) if picture and saving else None,
        doubtful=thing.is_doubtful,
    )


def pictures(things: Things, thing: Thing, time_s: float | None = None) -> Iterator[Picture]:
    """Yields the regions and scene keyframes that have a thumbnail, the most telling first."""
    pictured = thing.objects[:OBJECTS_PICTURED]
    names = (seen.region for name in pictured for seen in things.appearances(name))
    regions = [thing] if thing.kind == "region" else list(filter(None, map(things.get, names)))
    for region in sorted(regions, key=lambda region: -(region.one("area") or 0)):
        if jpeg := _jpeg(things, region.video, region.key):
            yield region, jpeg
    wanted_s = thing.row.start_s if time_s is None else time_s
    frames = things.facts.rows(rows.Keyframe, thing.video.graph, "reason != 'object'")
    for frame in sorted(frames, key=lambda frame: abs(frame.start_s - wanted_s)):
        found = Thing(frame, thing.video, {})
        is_own = thing.kind != "shot" or frame.shot == thing.row.iri
        if is_own and (jpeg := _jpeg(things, thing.video, f"k{found.key}")):
            yield found, jpeg


def _jpeg(things: Things, video: IndexedVideo, key: str) -> bytes | None:
    file = video.layer_key and things.folder.layer_file_for(video.id, ANALYSIS, video.layer_key)
    return read_thumbnail(file, key) if file and file.exists() else None  # it may have just gone


def _saved(things: Things, picture: Thing, jpeg: bytes) -> Path | None:
    path = (
        things.folder.thumbnails_dir(picture.video.id)
        / f"{picture.video.layer_key}-{picture.key}.jpg"
    )
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (scratch := path.with_name(token())).write_bytes(jpeg)
            scratch.replace(path)
    except OSError:  # a read-only disk; Library.thumbnail still has it
        return None
    return path


def _together(things: Things, thing: Thing, partner: str) -> tuple[float, float] | None:
    both = "agent IN (?2, ?3) AND target IN (?2, ?3)", thing.row.iri, partner
    relations = things.facts.rows(rows.Relation, thing.video.graph, *both)
    return min(((each.start_s, each.end_s) for each in relations), default=None)


def _tagged(things: Things, shot: Thing, tags: Sequence[str]) -> tuple[float, str] | None:
    frames = things.within(shot.video, rows.Keyframe) if tags else ()
    own = (frame for frame in frames if frame.one("shot") == shot.row.iri)
    moments = (
        (f.row.start_s, things.name(tag)) for f in own for tag in f.all("tag") if tag in tags
    )
    return min(moments, default=None)

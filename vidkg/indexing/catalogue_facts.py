"""The triples that restate the catalogue: cameras, places, videos and corrections."""

from collections.abc import Iterable, Iterator, Mapping

from vidkg.core.places import Line, Zone, shape_of
from vidkg.facts.rows import IndexedVideo, Part, Triples, significant
from vidkg.facts.triples import Statement, VideoTerms, about, moment, points, seconds
from vidkg.graph import iris
from vidkg.graph.terms import PROV
from vidkg.storage.drawings import Drawing
from vidkg.storage.entries import Camera, Video

_PROVENANCE = ("detector", "encoder", "effort", "version")  # the other settings share a property


def camera_parts(
    camera: Camera, views: Iterable[str], drawings: Iterable[Drawing], view_of: Mapping[str, str]
) -> dict[str, Part]:
    """`view_of` gives the view of each video that was drawn on."""
    name = iris.of_camera(camera.name)
    zone = ("timeZone", camera.timezone), ("timeZoneAssumed", camera.timezone_assumed)
    lines = [about(name, ("type", "Camera"), ("label", camera.name), *zone)]
    lines += (
        about(f"{name}/view/{v}", ("type", "View"), ("label", v), ("camera", name)) for v in views
    )
    parts = {"camera": _part(lines, is_inert=False)}
    for drawing in drawings:
        if isinstance(shape := shape_of(drawing.kind, drawing.shape), Line | Zone):
            view = view_of.get(drawing.video_id)
            where = ("camera", name), ("view", view and f"{name}/view/{view}")
            text = about(iris.place(camera.name, shape.name), *where, *_of_place(shape))
            parts[f"place {shape.name}"] = _part([text], is_inert=isinstance(shape, Line))
    return parts


def video_part(video: Video, indexed: IndexedVideo) -> Part:
    inputs = video, video.corrections, indexed
    return Part(inputs, lambda: [Triples.of(_of_video(video, indexed))])


def _part(lines: list[str], is_inert: bool) -> Part:
    return Part(lines, lambda: [Triples.of(lines)], is_inert)


def _of_place(shape: Line | Zone) -> Iterator[Statement]:
    yield from (("label", shape.name), ("points", points(shape.points)))
    if isinstance(shape, Line):
        yield "type", "Line"
        yield from (("forwardName", shape.forward), ("backwardName", shape.backward))
    else:  # the reasoner adds what follows from a user's class
        yield from (("type", shape.lineage[0]), ("type", "Zone"))
        yield "speedLimitKmh", shape.speed_limit_kmh and significant(shape.speed_limit_kmh, 4)


def _of_video(video: Video, indexed: IndexedVideo) -> Iterator[str]:
    timeline, repeated_s = (
        VideoTerms(indexed),
        video.duration_s - max(indexed.counted.duration_s, 0),
    )
    yield about(
        indexed.graph,
        ("type", "Video"),
        ("label", video.name),
        ("camera", timeline.camera),
        ("view", timeline.view),
        ("duration", seconds(video.duration_s)),
        ("link", timeline.link(0.0, video.duration_s)),
        ("width", video.width),
        ("height", video.height),
        ("frameCount", video.frame_count),
        ("frameRate", significant(video.frame_count / video.duration_s, 5)),
        ("codec", video.codec),
        ("byteSize", video.size_bytes),
        ("sha256", video.sha256),
        ("timesEstimated", video.times_estimated),
        ("coverage", significant(video.coverage, 6)),
        ("repeatedDuration", seconds(repeated_s) if repeated_s else None),
        ("timeSource", video.time_source),
        *timeline.by_the_clock(0.0, video.duration_s),
    )
    for layer in video.layers.values():
        activity, settings = iris.within(video.id, layer.stage, layer.key), layer.provenance.items()
        said = (
            (k, value) if k in _PROVENANCE else ("setting", f"{k}={value}") for k, value in settings
        )
        yield about(activity, ("type", "Analysis"), *said)
        yield f"<{iris.full(indexed.graph)}> {PROV.wasGeneratedBy} <{iris.full(activity)}> .\n"
    for correction in video.corrections:
        if (anchor := correction.anchors[0]).video_id == video.id:
            yield about(
                f"correction/{correction.id}",
                ("type", "Correction"),
                ("action", correction.action),
                ("author", correction.author),
                ("madeAt", moment(correction.made_at)),
                ("video", indexed.graph),
                ("link", timeline.link(anchor.start_s, anchor.end_s)),
            )

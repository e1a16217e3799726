"""The corrections of one video's events."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vidkg.core.records import Track
from vidkg.events.event import Event
from vidkg.indexing.corrected_tracks import anchor_of, tracks_at
from vidkg.storage.corrections import Anchor, Correction
from vidkg.storage.entries import Video

SLACK_S = 1.0  # around each event, so that two instants can overlap
LEAST_OVERLAP = 0.25
POINTS_KEPT = 32


class Review:
    """`tracks` are those to which the events' roles point, as this video sees them."""

    def __init__(self, video: Video, tracks: Sequence[Track]) -> None:
        self._video_id = video.id
        self._tracks = tracks
        self._corrections = [each for each in video.corrections if each.target == "event"]

    def record(self, event: Event) -> tuple[dict[str, Any], list[Anchor]]:
        """What a correction keeps of an event: enough to know it again, and to state it."""
        points = np.empty((0, 2)) if event.points_xy is None else event.points_xy
        details = {
            "kind": event.kind,
            "roles": [role for role, _ in event.roles],
            "places": dict(event.places),
            "facts": {k: v if isinstance(v, str) else float(v) for k, v in event.facts.items()},
            "points": points[:: len(points) // POINTS_KEPT + 1].tolist(),
        }
        cast = [
            anchor_of(self._tracks[track], self._tracks, self._video_id, subject)
            for subject, track in enumerate(event.tracks, 1)
        ]
        return details, [Anchor(0, self._video_id, float(event.start_s), float(event.end_s)), *cast]

    def unjudged(self, events: Sequence[Event]) -> list[Event]:
        """Without those that someone rejected, or confirmed, which `confirmed` states instead."""
        judged = {
            found
            for correction, event in self._recalled
            if correction.action != "note"
            for found in _matches(event, events)
        }
        return [event for event in events if event not in judged]

    @cached_property
    def confirmed(self) -> list[Event]:
        """As they were when confirmed, whether or not a detector still finds them."""
        standing: list[Event] = []
        for correction, event in self._recalled:
            if correction.action != "note":
                overruled = _matches(event, standing)
                standing = [each for each in standing if each not in overruled]
                standing += [event] if correction.action == "confirm" else []
        return standing

    def confirmed_at(self, places: Sequence[str]) -> list[Event]:
        """The confirmed crossings of a line, visits to a zone, or movements between two places."""
        return [event for event in self.confirmed if [*event.places.values()] == [*places]]

    def about(self, events: Sequence[Event]) -> dict[Event, list[Correction]]:
        """The notes on these events, and the confirmations of those that come from `confirmed`."""
        found = defaultdict(list)
        for correction, event in self._recalled:
            if correction.action == "note":
                for match in _matches(event, events)[:1]:
                    found[match].append(correction)
            elif event in events:
                found[event].append(correction)
        return found

    @cached_property
    def _recalled(self) -> list[tuple[Correction, Event]]:
        """Each correction's event among today's tracks, unless most of its cast is gone."""
        indices = {track.key: index for index, track in enumerate(self._tracks)}
        recalled = []
        for correction in self._corrections:
            (moment, *cast), details = correction.anchors, correction.details
            roles = tuple(
                (role, indices[track.key])
                for role, anchor in zip(details["roles"], cast, strict=True)
                for track in _nearest_in_time(tracks_at(anchor, self._tracks), moment.start_s)
            )
            if len(roles) == len(cast) or (len(cast) > 2 and 2 * len(roles) > len(cast)):
                points_xy = np.reshape(details["points"], (-1, 2))
                rest = roles, points_xy, details["places"], details["facts"]
                event = Event(details["kind"], moment.start_s, moment.end_s, *rest)
                recalled.append((correction, event))
        return recalled


def _nearest_in_time(tracks: Sequence[Track], time_s: float) -> list[Track]:
    return sorted(tracks, key=lambda t: max(t.start_s - time_s, time_s - t.end_s, 0))[:1]


def _matches(wanted: Event, events: Sequence[Event]) -> list[Event]:
    """The one event that is the wanted one. With no cast to tell them apart, all that it covers."""
    scored = [(_likeness(wanted, event), event) for event in events if event.kind == wanted.kind]
    alike = [event for score, event in sorted(scored, key=lambda s: -s[0]) if score > LEAST_OVERLAP]
    if wanted.tracks:
        return alike[:1]
    return alike[:1] + [e for _, e in scored if wanted.overlap_s(e) > e.duration_s / 2 > 0]


def _likeness(wanted: Event, event: Event) -> float:
    shared = len(set(wanted.tracks) & set(event.tracks))
    same_cast = not wanted.tracks or 2 * shared > len(set(wanted.tracks))
    turned = event.facts.get("crossingDirection") != wanted.facts.get("crossingDirection")
    if not same_cast or turned or dict(event.places) != dict(wanted.places):
        return 0.0
    union_s = max(wanted.end_s, event.end_s) - min(wanted.start_s, event.start_s)
    return (wanted.overlap_s(event) + 2 * SLACK_S) / (union_s + 2 * SLACK_S)

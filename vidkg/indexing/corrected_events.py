"""The corrections of one video's events."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vidkg.core.records import Floats, Track
from vidkg.events.event import Event
from vidkg.indexing.corrected_tracks import tracks_at
from vidkg.storage.corrections import Correction
from vidkg.storage.entries import Video

SLACK_S = 1.0  # around each event, so that two instants can overlap
LEAST_OVERLAP = 0.25
POINTS_KEPT = 32


class Review:
    """`tracks` are those to which the events' roles point, as this video sees them."""

    def __init__(self, video: Video, tracks: Sequence[Track]) -> None:
        self._end_s = video.duration_s
        self._tracks = tracks
        self._corrections = [each for each in video.corrections if each.target == "event"]

    def unjudged(self, events: Sequence[Event]) -> list[Event]:
        """Leaves out what someone rejected, or confirmed, which `confirmed` states instead."""
        verdicts = (event for correction, event in self._recalled if correction.action != "note")
        judged = {found for event in verdicts for found in self._matches(event, events)}
        return [event for event in events if event not in judged]

    @cached_property
    def confirmed(self) -> list[Event]:
        """As they were when confirmed, whether or not a detector still finds them."""
        standing: list[Event] = []
        for correction, event in self._recalled:
            if correction.action != "note":
                overruled = self._matches(event, standing)
                standing = [each for each in standing if each not in overruled]
                standing += [event] if correction.action == "confirm" else []
        return standing

    def about(self, events: Sequence[Event]) -> dict[Event, list[Correction]]:
        """The notes on these events, and the confirmations of those that come from `confirmed`."""
        found = defaultdict(list)
        for correction, event in self._recalled:
            if correction.action == "note":
                for match in self._matches(event, events)[:1]:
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

    def _matches(self, wanted: Event, events: Sequence[Event]) -> list[Event]:
        """The one event that is the wanted one. With no participants, all that it covers."""
        scored = [(_likeness(wanted, e, self._end_s), e) for e in events if e.kind == wanted.kind]
        alike = [e for score, e in sorted(scored, key=lambda s: -s[0]) if score > LEAST_OVERLAP]
        if wanted.tracks:
            return alike[:1]
        return alike[:1] + [e for _, e in scored if wanted.overlap_s(e) > e.duration_s / 2 > 0]


def some_points(event: Event) -> Floats:
    """Enough of an event's points to tell in which zones it lies."""
    points = np.empty((0, 2)) if event.points_xy is None else event.points_xy
    return points[:: len(points) // POINTS_KEPT + 1]


def _nearest_in_time(tracks: Sequence[Track], time_s: float) -> list[Track]:
    return sorted(tracks, key=lambda t: max(t.start_s - time_s, time_s - t.end_s, 0))[:1]


def _likeness(wanted: Event, event: Event, until_s: float) -> float:
    """Only the video's own time counts, since later files may lengthen an event."""
    shared = len(set(wanted.tracks) & set(event.tracks))
    same_cast = not wanted.tracks or 2 * shared > len(set(wanted.tracks))
    turned = event.facts.get("crossingDirection") != wanted.facts.get("crossingDirection")
    if not same_cast or turned or dict(event.places) != dict(wanted.places):
        return 0.0
    starts_s = sorted((wanted.start_s, event.start_s))
    ends_s = sorted(min(each.end_s, until_s) for each in (wanted, event))
    return (ends_s[0] - starts_s[1] + 2 * SLACK_S) / (ends_s[1] - starts_s[0] + 2 * SLACK_S)

"""The objects and events that an export lists, for the formats that are not RDF."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from vidkg.facts import rows
from vidkg.facts.things import Thing, Things
from vidkg.storage.selection import Portion

if TYPE_CHECKING:
    from vidkg.core.records import Track


class Listing:
    def __init__(self, things: Things, classes: Collection[str]) -> None:
        """With `classes`, only the members of those are listed."""
        self.things, self._classes = things, classes

    def objects(self, portion: Portion) -> list[tuple[Thing, rows.Appearance]]:
        """Returns those that overlap the portion, in order of start."""
        video = self.things.video(portion.video.id)
        objects = self.things.objects_in(video) if video else []
        return [each for each in objects if self._takes(portion, *each)]

    def tracks(self, portion: Portion) -> "list[tuple[Thing, Track]]":
        """Returns the same objects, each with its track in that video."""
        from vidkg.indexing.stored import tracks_of  # brings numpy

        tracks = tracks_of(self.things.folder, portion.video)
        found = ((thing, tracks.get(seen.key)) for thing, seen in self.objects(portion))
        return [(thing, track) for thing, track in found if track]

    def events(self, portion: Portion) -> list[tuple[Thing, rows.Timed]]:
        video = self.things.video(portion.video.id)
        events = self.things.within(video, rows.Event) if video else []
        events.sort(key=lambda thing: (thing.row.start_s, thing.row.end_s, thing.row.iri))
        return [(each, each.row) for each in events if self._takes(portion, each, each.row)]

    def both(self, portion: Portion) -> list[tuple[Thing, rows.Timed]]:
        entries: list[tuple[Thing, rows.Timed]] = [*self.objects(portion), *self.events(portion)]
        return sorted(entries, key=lambda each: (each[1].start_s, each[1].end_s, each[0].row.iri))

    def summary(self, thing: Thing) -> str:
        """Such as "car, red, going left, 52 km/h"."""
        direction, speed_kmh = thing.one("direction"), thing.one("speedKmh")
        named = (name for each in ("colour", "line", "zone") for name in thing.all(each))
        words = [
            *map(self.things.name, (*self.things.classes(thing), *named)),
            thing.one("crossingDirection") or (direction and f"going {direction}"),
            speed_kmh and f"{speed_kmh:.0f} km/h",
        ]
        return ", ".join(filter(None, words))

    def _takes(self, portion: Portion, thing: Thing, seen: rows.Timed) -> bool:
        is_member = not self._classes or not thing.types.isdisjoint(self._classes)
        return is_member and portion.interval.overlaps(seen.start_s, seen.end_s)

"""Correcting what the models saw: `Library.corrections`, and `vidkg correct`."""

import getpass
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import numpy as np

from vidkg.editing.ontologies import Ontologies
from vidkg.errors import VidkgError
from vidkg.facts.rows import PLACES, Appearance, Attribute, IndexedVideo, Role
from vidkg.facts.things import Thing, Things
from vidkg.graph import iris, ontology
from vidkg.graph.terms import VK, local_name
from vidkg.indexing.corrected_tracks import SLACK_S, anchor_of
from vidkg.indexing.index import Index
from vidkg.indexing.stored import tracks_of
from vidkg.reasoning.glossary import Glossary
from vidkg.storage.catalogue import Catalogue, checked_name
from vidkg.storage.corrections import (
    Action,
    Anchor,
    Correction,
    Target,
    delete_correction,
    put_correction,
    read_corrections,
)
from vidkg.storage.files import token

MAX_NOTE_LENGTH = 10_000
MAX_MERGED = 200
ID_LENGTH = 10

_DONE = {"relabel": "relabelled", "reject": "rejected", "confirm": "confirmed", "note": "annotated"}
_TARGETS: dict[str, Target] = {"object": "object", "event": "event", "relation": "event"}
_MEASURES = ("crossingDirection", "speedKmh", "speedLimitKmh", "postEncroachmentTime")


@dataclass(frozen=True)
class ListedCorrection:
    """A correction, and what it now applies to."""

    correction: Correction
    video: str | None  # the file's name, unless it has been removed from the library
    subjects: tuple[str, ...]  # IRIs. None for a rejection, or if the analysis has lost its subject


class Corrections:
    """What people say about objects and events. It outranks the models.

    Each method takes IRIs from the graph, and returns the correction, which `undo` takes.
    `author` is the name of this account by default.

    Example:
        library.corrections.relabel(library.search("truck").hits[0].iri, "van")
    """

    def __init__(self, index: Index) -> None:
        self._index = index

    def relabel(self, iri: str, concept: str, author: str | None = None) -> Correction:
        """Gives an object the class under vk:Object that has `concept` as its name or label."""
        glossary = Glossary.uncounted(Ontologies(self._index).documents())
        lineage = glossary.lineage(VK.Object, concept)
        names = (local_name(term) for term in lineage if term in VK)
        built_in = (name for name in names if name in ontology.classes())  # events go by it
        details = {"class": lineage[0].value, "concept": next(built_in, "Object")}
        return self._correct("relabel", iri, details, author, "object")

    def reject(self, iri: str, author: str | None = None) -> Correction:
        """Takes an object, with all that it does, or an event out of every answer."""
        return self._correct("reject", iri, {}, author, "object", "event")

    def confirm(self, iri: str, author: str | None = None) -> Correction:
        """Says that an object or an event is real.

        A doubtful object then counts, with its events. An event stays, even if its detector no
        longer finds it.
        """
        return self._correct("confirm", iri, {}, author, "object", "event")

    def note(self, iri: str, text: str, author: str | None = None) -> Correction:
        """Adds `text` to an object or an event; for anything else, to that moment of its video."""
        if not 0 < len(text.strip()) <= MAX_NOTE_LENGTH:
            raise VidkgError(f"a note has 1 to {MAX_NOTE_LENGTH:,} characters, not {len(text):,}")
        details = {"text": text.strip().encode(errors="replace").decode()}
        return self._correct("note", iri, details, author, "object", "event", "video")

    def merge(self, *objects: str, author: str | None = None) -> Correction:
        """Makes objects of one camera one, which keeps the IRI of the earliest."""
        with self._editing("merged", objects, "object") as (catalogue, things, subjects):
            if not 2 <= len(subjects) <= MAX_MERGED:
                raise VidkgError(f"merging takes 2 to {MAX_MERGED} different objects")
            if len(cameras := {each.video.camera for each in subjects}) > 1:
                names = " and ".join(sorted(cameras))
                raise VidkgError(
                    f"an object belongs to one camera, and these are on {names}; "
                    "link them with a note instead"
                )
            anchorer = _Anchorer(catalogue, things)
            anchors = [a for n, each in enumerate(subjects) for a in anchorer.of_object(each, n)]
            return _put(catalogue, "merge", "object", {}, anchors, author)

    def split(self, iri: str, at_s: float, author: str | None = None) -> Correction:
        """Makes two objects of one, at a time counted as its vk:start and vk:end are."""
        with self._editing("split", [iri], "object") as (catalogue, things, (subject,)):
            start_s, end_s = subject.row[2:4]
            if not (math.isfinite(at_s) and start_s < at_s < end_s):
                raise VidkgError(
                    f"the object is in view from {start_s:g} to {end_s:g} s; split it between those"
                )
            for video, seen in _appearances(things, subject):
                origins = subject.video.start_posix, video.start_posix
                own_s = at_s + (origins[0] - origins[1] if origins[0] and origins[1] else 0.0)
                is_at_a_cut = seen.start_s < SLACK_S and own_s > -SLACK_S
                if (seen.start_s < own_s or is_at_a_cut) and own_s <= seen.end_s:
                    anchor = _Anchorer(catalogue, things).of_track(video, seen, 0)
                    return _put(catalogue, "split", "object", {"at_s": own_s}, [anchor], author)
            raise VidkgError(
                f"the object is out of sight at {at_s:g} s; choose a time at which it is seen, "
                "or undo the merge that joined it"
            )

    def all(self) -> list[ListedCorrection]:
        """Returns the corrections, oldest first, each with what it now applies to."""
        with self._index.folder.reading() as catalogue:
            corrections = read_corrections(catalogue.db)
            names = dict(map(tuple, catalogue.db.execute("SELECT id, name FROM videos")))
        subjects = defaultdict(set)
        with self._index.facts() as facts:
            for row in facts.select(Attribute, "name = 'correction'") if corrections else ():
                subjects[row.value.rpartition("/")[2]].add(iris.full(row.iri))
        named = ((each, names.get(each.anchors[0].video_id)) for each in corrections)
        return [ListedCorrection(each, name, (*sorted(subjects[each.id]),)) for each, name in named]

    def undo(self, correction: str | Correction | None = None) -> Correction:
        """Withdraws the correction with this id or IRI, or else the latest."""
        wanted = correction.id if isinstance(correction, Correction) else correction
        with self._index.editing() as catalogue:
            found = read_corrections(catalogue.db)
            if wanted is not None:
                key = wanted.strip().strip("<>").rpartition("/")[2].lower()
                found = [each for each in found if each.id == key]
            if not found:
                which = "to undo" if wanted is None else repr(wanted)
                raise VidkgError(f"there is no correction {which}; `vidkg correct list` lists them")
            delete_correction(catalogue.db, found[-1])
            _mark_stale(catalogue, found[-1])
        return found[-1]

    def _correct(
        self,
        action: Action,
        iri: str,
        details: Mapping[str, Any],
        author: str | None,
        *allowed: Target,
    ) -> Correction:
        with self._editing(_DONE[action], [iri], *allowed) as (catalogue, things, (subject,)):
            anchorer, target = _Anchorer(catalogue, things), _target(subject)
            anchors = [Anchor(0, subject.video.id, *subject.row[2:4])]
            if target == "object":
                anchors = anchorer.of_object(subject, 0)
            elif target == "event":
                record, players = anchorer.of_event(subject)
                details, anchors = {**details, **record}, anchors + players
            return _put(catalogue, action, target, details, anchors, author)

    @contextmanager
    def _editing(
        self, done: str, wanted: Sequence[str], *allowed: Target
    ) -> Iterator[tuple[Catalogue, Things, list[Thing]]]:
        if any(f"{iris.BASE}inferred/" in iri for iri in wanted):
            raise VidkgError(
                "that event follows from a rule; correct the objects or events on which it rests"
            )
        index = self._index
        index.folder.require()
        with index.folder.write_lock, index.things() as things:
            subjects = {thing.iri: thing for thing in map(things.find, wanted)}
            for iri in (iri for iri, thing in subjects.items() if _target(thing) not in allowed):
                raise VidkgError(
                    f"only an {' or an '.join(allowed)} can be {done}, and {iri} is none; "
                    "copy its IRI from `vidkg search` or `vidkg query`"
                )
            with index.editing() as catalogue:
                yield catalogue, things, list(subjects.values())
                things.facts.close()


class _Anchorer:
    """Ties things to times and boxes, which any later analysis of their videos shares."""

    def __init__(self, catalogue: Catalogue, things: Things) -> None:
        self._things = things
        self._tracks = lru_cache(2)(
            lambda key: tracks_of(things.folder, *catalogue.videos_by_id([key]))
        )

    def of_track(self, video: IndexedVideo, seen: Appearance, number: int) -> Anchor:
        tracks = self._tracks(video.id)
        return anchor_of(tracks[seen.key], list(tracks.values()), video.id, number)

    def of_object(self, thing: Thing, number: int) -> list[Anchor]:
        """In its first and last file, so that it outlives the removal of old footage."""
        tracks = _appearances(self._things, thing)
        ends = tracks[0][0], tracks[-1][0]
        return [self.of_track(video, seen, number) for video, seen in tracks if video in ends]

    def of_event(self, thing: Thing) -> tuple[dict[str, Any], list[Anchor]]:
        """What a correction keeps of an event: enough to know it again, and to state it."""
        row, video, facts = thing.row, thing.video, self._things.facts
        is_relation = thing.kind == "relation"
        roles = [(name, thing.one(name)) for name in ("agent", "target") if is_relation]
        played = facts.rows(Role, video.graph, "iri = ? ORDER BY position", row.iri)
        roles += (each[1:3] for each in played)
        tracks = facts.rows(Appearance, video.graph)
        tracks.sort(key=lambda seen: -_distance_s(seen, row.start_s))
        here = {seen.object: seen for seen in tracks}  # the nearest of each object's
        own = [(role, here[name]) for role, name in roles if name in here]
        places = {name: thing.one(name) for name in PLACES}
        details = {
            "kind": row.concept,
            "roles": [role for role, _ in own],
            "elsewhere": [each for each in roles if each[1] not in here],
            "places": {role: unquote(at.rpartition("/")[2]) for role, at in places.items() if at},
            "facts": {name: thing.one(name) for name in _MEASURES if thing.all(name)},
            "points": np.frombuffer(getattr(row, "ground", b""), "2f4").tolist(),
        }
        return details, [self.of_track(video, seen, n) for n, (_, seen) in enumerate(own, 1)]


def _distance_s(seen: Appearance, time_s: float) -> float:
    return max(seen.start_s - time_s, time_s - seen.end_s, 0)


def _target(thing: Thing) -> Target:
    return _TARGETS.get(thing.kind, "video")


def _appearances(things: Things, thing: Thing) -> list[tuple[IndexedVideo, Appearance]]:
    """An object's tracks in every file that shows it, in order."""
    own = things.appearances(thing.row.iri)
    tracks = [(video, seen) for seen in own if (video := things.video(iris.video_id(seen.iri)))]
    return sorted(tracks, key=lambda t: (t[0].start_posix or math.inf, t[0].name, t[1].start_s))


def _put(
    catalogue: Catalogue,
    action: Action,
    target: Target,
    details: Mapping[str, Any],
    anchors: Sequence[Anchor],
    author: str | None,
) -> Correction:
    by = checked_name(getpass.getuser() if author is None else author)
    key, now = token()[:ID_LENGTH], datetime.now(UTC)
    new = Correction(key, action, target, details, by, now, (*anchors,))
    put_correction(catalogue.db, new)
    _mark_stale(catalogue, new)
    return new


def _mark_stale(catalogue: Catalogue, correction: Correction) -> None:
    for video in catalogue.videos_by_id({anchor.video_id for anchor in correction.anchors}):
        catalogue.mark_stale(video.camera, video.recorded)

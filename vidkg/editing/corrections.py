"""Correcting what the models saw: `Library.corrections`, and `vidkg correct`."""

import getpass
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pyoxigraph import NamedNode

from vidkg.editing.ontologies import Ontologies
from vidkg.errors import VidkgError
from vidkg.graph import iris, ontology
from vidkg.graph.moments import Moment, find_moment
from vidkg.graph.terms import RDF, VK, local_name
from vidkg.indexing.corrected_statements import iri_of
from vidkg.indexing.corrected_tracks import anchor_of
from vidkg.indexing.footage import Footage, SeenObject, camera_footage
from vidkg.indexing.happenings import detected_events, event_iri
from vidkg.indexing.layout import Setup
from vidkg.indexing.learned import detections
from vidkg.indexing.live import LiveGraph
from vidkg.indexing.watching import CameraWatch
from vidkg.reasoning.glossary import Glossary
from vidkg.storage import learned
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

_Piece = tuple[Footage, SeenObject, float]  # with that file's start on the object's clock


@dataclass(frozen=True)
class ListedCorrection:
    """A correction, and what it now applies to."""

    correction: Correction
    video: str | None  # the file's name, unless it has been removed from the library
    subjects: tuple[str, ...]  # IRIs. None for a rejection, or if the analysis has lost its subject


@dataclass(frozen=True)
class _Subject:
    moment: Moment
    target: Target

    @property
    def iri(self) -> NamedNode:
        return NamedNode(self.moment.iri)


class Corrections:
    """Each method takes IRIs from the graph. `author` is the name of this account by default."""

    def __init__(self, graph: LiveGraph) -> None:
        self._graph = graph

    def relabel(self, iri: str, concept: str, author: str | None = None) -> Correction:
        """`concept` is the name or label of a class under vk:Object, which may be the user's."""
        subject = self._subject(iri, "relabelled", "object")
        glossary = Glossary.uncounted(Ontologies(self._graph).documents())
        lineage = glossary.lineage(VK.Object, concept)
        names = (local_name(term) for term in lineage if term in VK)
        built_in = (name for name in names if name in ontology.classes())  # events go by it
        details = {"class": lineage[0].value, "concept": next(built_in, "Object")}
        return self._correct("relabel", subject, details, author)

    def reject(self, iri: str, author: str | None = None) -> Correction:
        """Takes an object, with all that it does, or an event out of every answer."""
        return self._correct(
            "reject", self._subject(iri, "rejected", "object", "event"), {}, author
        )

    def confirm(self, iri: str, author: str | None = None) -> Correction:
        """The event then stays as it is, even if its detector no longer finds it."""
        return self._correct("confirm", self._subject(iri, "confirmed", "event"), {}, author)

    def note(self, iri: str, text: str, author: str | None = None) -> Correction:
        """On an object or an event. A note on anything else goes to that moment of its video."""
        if not 0 < len(text.strip()) <= MAX_NOTE_LENGTH:
            raise VidkgError(f"a note has 1 to {MAX_NOTE_LENGTH:,} characters, not {len(text):,}")
        details = {"text": text.strip().encode(errors="replace").decode()}
        subject = self._subject(iri, "annotated", "object", "event", "video")
        return self._correct("note", subject, details, author)

    def merge(self, *objects: str, author: str | None = None) -> Correction:
        """Makes objects of one camera one, which keeps the IRI of the earliest."""
        subjects = {s.iri: s for s in (self._subject(iri, "merged", "object") for iri in objects)}
        if not 2 <= len(subjects) <= MAX_MERGED:
            raise VidkgError(f"merging takes 2 to {MAX_MERGED} different objects")
        with self._editing(*subjects.values()) as (catalogue, footage):
            anchors = [
                anchor
                for number, subject in enumerate(subjects.values())
                for anchor in _anchors(_pieces(footage, subject), number)
            ]
            return _put(catalogue, "merge", "object", {}, anchors, author)

    def split(self, iri: str, at_s: float, author: str | None = None) -> Correction:
        """Makes two objects of one, at a time counted as its vk:start and vk:end are."""
        subject = self._subject(iri, "split", "object")
        start_s, end_s = subject.moment.start_s, subject.moment.end_s
        if not (math.isfinite(at_s) and start_s < at_s < end_s):
            raise VidkgError(
                f"the object is in view from {start_s:g} to {end_s:g} s; split it between those"
            )
        with self._editing(subject) as (catalogue, footage):
            for piece in _pieces(footage, subject):
                _, seen, offset_s = piece
                if seen.track.start_s < at_s - offset_s <= seen.track.end_s:
                    details = {"at_s": at_s - offset_s}
                    return _put(catalogue, "split", "object", details, _anchors([piece]), author)
            raise VidkgError(
                f"the object is out of sight at {at_s:g} s; choose a time at which it is seen, "
                "or undo the merge that joined it"
            )

    def all(self) -> list[ListedCorrection]:
        """Oldest first."""
        with self._graph.folder.reading() as catalogue:
            corrections = read_corrections(catalogue.db)
            names = dict(map(tuple, catalogue.db.execute("SELECT id, name FROM videos")))
        with self._graph.reading() as store:
            return [
                ListedCorrection(
                    each,
                    names.get(each.anchors[0].video_id),
                    tuple(
                        sorted(
                            quad.subject.value
                            for quad in store.quads_for_pattern(None, VK.correction, iri_of(each))
                            if isinstance(quad.subject, NamedNode)
                        )
                    ),
                )
                for each in corrections
            ]

    def undo(self, correction: str | Correction | None = None) -> Correction:
        """Withdraws the correction with this id or IRI, or else the latest."""
        wanted = correction.id if isinstance(correction, Correction) else correction
        with self._graph.editing() as catalogue:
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

    def _subject(self, iri: str, done: str, *allowed: Target) -> _Subject:
        if f"{iris.BASE}inferred/" in iri:
            raise VidkgError(
                "that event follows from a rule; correct the objects or events on which it rests"
            )
        with self._graph.reading() as store:
            moment = find_moment(store, iri)
            kinds = {
                q.object for q in store.quads_for_pattern(NamedNode(moment.iri), RDF.type, None)
            }
        target: Target = "event" if kinds & {VK.Event, VK.Relation} else "video"
        target = "object" if VK.Object in kinds else target
        if target not in allowed:
            raise VidkgError(
                f"only an {' or an '.join(allowed)} can be {done}, and {moment.iri} is none; "
                "copy its IRI from `vidkg search` or `vidkg query`"
            )
        return _Subject(moment, target)

    def _correct(
        self, action: Action, subject: _Subject, details: Mapping[str, Any], author: str | None
    ) -> Correction:
        moment = subject.moment
        with self._editing(subject) as (catalogue, footage):
            if subject.target == "object":
                anchors = _anchors(_pieces(footage, subject))
            elif subject.target == "event":
                record, anchors = _record_event(catalogue, footage, subject)
                details = {**details, **record}
            else:
                anchors = [Anchor(0, moment.video_id, moment.start_s, moment.end_s)]
            return _put(catalogue, action, subject.target, details, anchors, author)

    @contextmanager
    def _editing(self, *subjects: _Subject) -> Iterator[tuple[Catalogue, list[Footage]]]:
        with self._graph.editing() as catalogue:
            cameras = {catalogue.video(each.moment.video_id).camera for each in subjects}
            if len(cameras) > 1:
                names = " and ".join(sorted(camera.name for camera in cameras))
                raise VidkgError(
                    f"an object belongs to one camera, and these are on {names}; "
                    "link them with a note instead"
                )
            with camera_footage(self._graph.folder, catalogue.videos(*cameras)) as footage:
                yield catalogue, footage


def _put(
    catalogue: Catalogue,
    action: Action,
    target: Target,
    details: Mapping[str, Any],
    anchors: Sequence[Anchor],
    author: str | None,
) -> Correction:
    by = checked_name(getpass.getuser() if author is None else author)
    new = Correction(
        token()[:ID_LENGTH], action, target, details, by, datetime.now(UTC), (*anchors,)
    )
    put_correction(catalogue.db, new)
    _mark_stale(catalogue, new)
    return new


def _mark_stale(catalogue: Catalogue, correction: Correction) -> None:
    videos = map(catalogue.video_by_id, {anchor.video_id for anchor in correction.anchors})
    for camera in {video.camera for video in videos if video}:
        catalogue.mark_stale(camera)


def _pieces(footage: Sequence[Footage], subject: _Subject) -> list[_Piece]:
    """The object's tracks in every file that shows it."""
    home = _home(footage, subject)
    origin = home.video.started_at
    pieces = [
        (each, seen, (start - origin).total_seconds() if origin and start else 0.0)
        for each in footage
        for start in [each.video.started_at]
        if each is home or each.may_show(subject.iri)
        for seen in each.objects()
        if seen.iri == subject.iri
    ]
    if not pieces:
        raise _gone(subject)
    return pieces


def _anchors(pieces: Sequence[_Piece], subject: int = 0) -> list[Anchor]:
    """In its first and last file, so that it outlives the removal of old footage."""
    ends = {pieces[0][0], pieces[-1][0]}
    return [
        anchor_of(seen.track, each.stored.tracks(each.video.id), each.video.id, subject)
        for each, seen, _ in pieces
        if each in ends
    ]


def _record_event(
    catalogue: Catalogue, footage: Sequence[Footage], subject: _Subject
) -> tuple[dict[str, Any], list[Anchor]]:
    home = _home(footage, subject)
    watch = CameraWatch(footage, Setup.of(catalogue, home.video.camera))
    watched = watch.watched(home)
    findings = learned.findings(catalogue.db, home.video.camera)[home.video.id]
    candidates = [*watched.review.confirmed]
    for model in learned.models(catalogue.db):
        candidates += detections(model, findings.get(model.name)) if model.kind == "event" else []
    for events in (candidates, detected_events(watch, home)):
        for event in events:
            if event_iri(watched, event) == subject.iri:
                return watched.review.record(event)
    raise _gone(subject)


def _home(footage: Sequence[Footage], subject: _Subject) -> Footage:
    return next(each for each in footage if each.video.id == subject.moment.video_id)


def _gone(subject: _Subject) -> VidkgError:
    return VidkgError(f"{subject.moment.iri} has just changed; look it up again")

"""What people have said about the footage, as the catalogue keeps it."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any, Literal

from vidkg.storage.tombstones import bury

Action = Literal["relabel", "reject", "merge", "split", "confirm", "note"]
Target = Literal["object", "event", "video"]


@dataclass(frozen=True)
class Anchor:
    """Where something is in a video, in terms that any analysis of that video shares."""

    subject: int  # which of the correction's objects; 0 is an event itself, before its participants
    video_id: str
    start_s: float
    end_s: float
    key: str = ""  # its track's at the time, which only breaks ties
    samples: Sequence[Sequence[float]] = ()  # time, box, and the least overlap that still is it


@dataclass(frozen=True)
class Correction:
    id: str
    action: Action
    target: Target
    details: Mapping[str, Any]
    author: str
    made_at: datetime
    anchors: tuple[Anchor, ...]


def put_correction(db: sqlite3.Connection, new: Correction) -> None:
    made_at = new.made_at.isoformat(timespec="microseconds")
    row = new.id, new.action, new.target, json.dumps(new.details), new.author, made_at
    db.execute("INSERT INTO corrections VALUES (?, ?, ?, ?, ?, ?)", row)
    db.executemany(
        "INSERT INTO anchors VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(new.id, *astuple(each)[:-1], json.dumps(each.samples)) for each in new.anchors],
    )


def delete_correction(db: sqlite3.Connection, correction: Correction) -> None:
    db.execute("DELETE FROM corrections WHERE id = ?", [correction.id])
    bury(db, "correction", correction.id)


def delete_corrections_within(db: sqlite3.Connection, video_ids: set[str]) -> None:
    """Deletes those about these videos. One that is also about a held video keeps that part."""
    held = {video_id for (video_id,) in db.execute("SELECT id FROM videos")}
    for correction in read_corrections(db):
        about = {anchor.video_id for anchor in correction.anchors}
        if about & video_ids and not about & held:
            delete_correction(db, correction)
    db.executemany("DELETE FROM anchors WHERE video_id = ?", [(each,) for each in video_ids])


def read_corrections(
    db: sqlite3.Connection, condition: str = "TRUE", *values: object
) -> list[Correction]:
    """Those with an anchor that meets the condition, oldest first."""
    chosen = f"SELECT correction_id FROM anchors WHERE {condition}"
    anchors = defaultdict(list)
    query = f"SELECT * FROM anchors WHERE correction_id IN ({chosen}) ORDER BY subject, rowid"
    for owner, subject, video_id, start_s, end_s, key, samples in db.execute(query, values):
        anchors[owner].append(Anchor(subject, video_id, start_s, end_s, key, json.loads(samples)))
    query = f"SELECT * FROM corrections WHERE id IN ({chosen}) ORDER BY made_at, id"
    return [
        Correction(key, act, on, json.loads(said), by, datetime.fromisoformat(at), (*anchors[key],))
        for key, act, on, said, by, at in db.execute(query, values)
    ]


def by_video(corrections: Sequence[Correction]) -> dict[str, tuple[Correction, ...]]:
    found = defaultdict(list)
    for correction in corrections:
        for video_id in {anchor.video_id for anchor in correction.anchors}:
            found[video_id].append(correction)
    return {video_id: tuple(each) for video_id, each in found.items()}

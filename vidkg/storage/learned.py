"""Learned models, and what each has found in each video, as the catalogue keeps them."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from vidkg.storage.tombstones import bury

Kind = Literal["tags", "event"]


@dataclass(frozen=True)
class LearnedModel:
    name: str
    kind: Kind
    stamp: str  # changes with each training
    classes: Mapping[str, str]  # local names in vk:, by the user's label
    facts: Mapping[str, Any]  # how it was trained, and how well it did
    trained_at: datetime


@dataclass(frozen=True)
class Findings:
    """What one model found in one video."""

    inputs: str  # stands for the model and what it looked at
    found: list[list[Any]]  # events: start, end, confidence; tags: time, labels


def models(db: sqlite3.Connection) -> list[LearnedModel]:
    query = "SELECT name, kind, stamp, classes, facts, trained_at FROM models ORDER BY name"
    return [
        LearnedModel(
            name, kind, stamp, json.loads(classes), json.loads(facts), datetime.fromisoformat(at)
        )
        for name, kind, stamp, classes, facts, at in db.execute(query)
    ]


def model_arrays(db: sqlite3.Connection, model: LearnedModel) -> bytes:
    """In NumPy's .npz format."""
    return bytes(db.execute("SELECT arrays FROM models WHERE name = ?", [model.name]).fetchone()[0])


def put_model(db: sqlite3.Connection, model: LearnedModel, arrays: bytes) -> None:
    delete_model(db, model.name)
    details = json.dumps(model.classes), json.dumps(model.facts), model.trained_at.isoformat()
    row = model.name, model.kind, model.stamp, *details, arrays
    db.execute("INSERT INTO models VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def replace_arrays(db: sqlite3.Connection, model: LearnedModel, arrays: bytes) -> None:
    """Stores other arrays and facts for a model, which keeps its stamp and its findings."""
    query = "UPDATE models SET facts = ?, arrays = ? WHERE name = ? AND stamp = ?"
    db.execute(query, [json.dumps(model.facts), arrays, model.name, model.stamp])


def delete_model(db: sqlite3.Connection, name: str) -> None:
    for (stamp,) in db.execute("SELECT stamp FROM models WHERE name = ?", [name]).fetchall():
        bury(db, "model", stamp)
    db.execute("DELETE FROM models WHERE name = ?", [name])


def findings(db: sqlite3.Connection, video_id: str) -> dict[str, Findings]:
    """By model."""
    rows = db.execute("SELECT model, inputs, found FROM findings WHERE video_id = ?", [video_id])
    return {model: Findings(inputs, json.loads(found)) for model, inputs, found in rows}


def finished(db: sqlite3.Connection) -> dict[tuple[str, str], str]:
    """The inputs of all findings, by video and model."""
    rows = db.execute("SELECT video_id, model, inputs FROM findings")
    return {(video_id, model): inputs for video_id, model, inputs in rows}


def put_findings(db: sqlite3.Connection, video_id: str, model: LearnedModel, new: Findings) -> None:
    """Does nothing if the video or the model has gone meanwhile."""
    db.execute(
        "REPLACE INTO findings SELECT videos.id, models.name, ?, ? FROM videos, models "
        "WHERE videos.id = ? AND models.name = ? AND models.stamp = ?",
        [new.inputs, json.dumps(new.found), video_id, model.name, model.stamp],
    )


class Origin(NamedTuple):
    """The footage behind one row of a model's examples."""

    content_id: str  # a video's id, whether or not a library holds it
    start_s: float
    end_s: float
    group: str
    relevance: str = ""  # of an event's example
    is_sampled: bool = False  # a negative that vidkg drew from the library

    def unless_in(self, content_ids: set[str]) -> "Origin":
        """Returns it without its id if that is among these, so that no removal touches it."""
        return self._replace(content_id="") if self.content_id in content_ids else self


def origins_of(model: LearnedModel) -> list[Origin]:
    """In the order of its examples. A model from a format-1 library has none."""
    return [Origin(*each) for each in model.facts.get("origins", ())]

"""What people tell the library: corrections, and events learned from examples."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from fastapi import APIRouter

from vidkg.editing.corrections import ListedCorrection
from vidkg.learning.examples import Example
from vidkg.storage.corrections import Action
from vidkg.storage.learned import LearnedModel
from vidkg.web.site import Site, TheSite, graph_iri
from vidkg.web.views.things import describe

router = APIRouter(tags=["Teaching"])


@dataclass(frozen=True)
class NewCorrection:
    iri: str
    action: Action
    concept: str = ""
    text: str = ""
    at_s: float = 0.0
    others: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Corrected:
    id: str
    action: Action
    target: str
    detail: str
    author: str
    made_at: datetime
    iri: str | None
    video_id: str
    start_s: float

    @classmethod
    def of(cls, listed: ListedCorrection) -> "Corrected":
        made, anchor = listed.correction, listed.correction.anchors[0]
        detail = made.details.get("text") or made.details.get("concept") or ""
        said = made.id, made.action, made.target, detail, made.author, made.made_at
        return cls(*said, next(iter(listed.subjects), None), anchor.video_id, anchor.start_s)


@dataclass(frozen=True)
class Marked:
    iri: str
    relevance: Literal["positive", "related", "negative"]


@dataclass(frozen=True)
class Lesson:
    name: str
    examples: list[Marked]


@dataclass(frozen=True)
class Model:
    name: str
    kind: str
    labels: list[str]
    score: float | None
    not_scanned: list[str]

    @classmethod
    def of(cls, model: LearnedModel, *not_scanned: str) -> "Model":
        return cls(model.name, model.kind, [*model.classes], model.facts["score"], [*not_scanned])


@router.get("/corrections")
def corrections(site: TheSite) -> list[Corrected]:
    """The corrections, oldest first. `iri` is what each now applies to; a rejection has none."""
    return list(map(Corrected.of, site.remembered(site.library.corrections.all)))


@router.post("/corrections")
def correct(site: TheSite, new: NewCorrection) -> Corrected:
    """Adds a correction. Relabel takes `concept`, note `text`, split `at_s` and merge `others`."""
    book = site.library.corrections
    made = {
        "relabel": lambda: book.relabel(new.iri, new.concept),
        "reject": lambda: book.reject(new.iri),
        "confirm": lambda: book.confirm(new.iri),
        "note": lambda: book.note(new.iri, new.text),
        "merge": lambda: book.merge(new.iri, *new.others),
        "split": lambda: book.split(new.iri, new.at_s),
    }[new.action]()
    listed = (each for each in book.all() if each.correction.id == made.id)
    return Corrected.of(next(listed, ListedCorrection(made, None, ())))


@router.delete("/corrections/{id}", status_code=204)
def undo(site: TheSite, id: str) -> None:
    """Withdraws a correction."""
    site.library.corrections.undo(id)


@router.get("/models")
def models(site: TheSite) -> list[Model]:
    """The learned models. `score` is cross-validated, where the examples allowed that."""
    return list(map(Model.of, site.library.learning.models()))


@router.post("/models")
def train(site: TheSite, lesson: Lesson, replace: bool = False) -> Model:
    """Learns an event from marked hits, and answers when the library has been scanned for it.

    A name that is taken needs `replace`.
    """
    examples = [_example(site, each) for each in lesson.examples]
    training = site.library.learning.train_event(lesson.name, examples, replace=replace)
    return Model.of(training.model, *training.not_scanned)


def _example(site: Site, marked: Marked) -> Example:
    """Pages do not number their marks, so a message names the thing."""
    thing = describe(site.library, graph_iri(marked.iri))
    name = f"the {thing.label} at {thing.start_s or 0:.0f} s"
    return Example(marked.iri, marked.relevance, row=name)


@router.delete("/models", status_code=204)
def remove_model(site: TheSite, name: str) -> None:
    """Removes a learned model, and all that it found."""
    site.library.learning.remove(name)

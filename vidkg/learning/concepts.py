"""The ontology classes that learned models bring."""

import re
from collections.abc import Iterable, Iterator

from pyoxigraph import Literal, Triple

from vidkg.graph import ontology
from vidkg.graph.terms import OWL, RDF, RDFS, SKOS, VK, spelt_out
from vidkg.reasoning.documents import Document
from vidkg.storage.files import fingerprint
from vidkg.storage.learned import Kind, LearnedModel

PARENTS: dict[Kind, str] = {"tags": "Tag", "event": "LearnedEvent"}


def class_name(label: str) -> str:
    """As a class is: "queue jump" is QueueJump."""
    words = re.findall(r"[^\W_]+", label)
    return "".join(word[0].upper() + word[1:] for word in words) or f"X{fingerprint(label)[:6]}"


def class_names(
    kind: Kind, labels: Iterable[str], others: Iterable[LearnedModel]
) -> dict[str, str]:
    """A name that vidkg or another model has for something else gains a word: CarTag."""
    taken, names = set(ontology.known_terms()), dict[str, str]()
    for model in others:
        taken.update(model.classes.values())
        names |= model.classes if kind == model.kind == "tags" else {}
    for label in (labels := list(labels)):
        name = class_name(label)
        if name in taken:
            name = f"{name}Tag" if kind == "tags" else f"Learned{name}"
        taken.add(names.setdefault(label, name + fingerprint(label)[:4] * (name in taken)))
    return {label: names[label] for label in labels}


def document_name(model_name: str) -> str:
    return f"learned {model_name}"


def document_of(model: LearnedModel) -> Document:
    def triples() -> Iterator[Triple]:
        for label, name in model.classes.items():
            words = re.sub("[_-]", " ", spelt_out(label)).casefold()
            yield Triple(VK[name], RDF.type, OWL.Class)
            yield Triple(VK[name], RDFS.subClassOf, VK[PARENTS[model.kind]])
            yield Triple(VK[name], RDFS.label, Literal(label))
            if words != label:
                yield Triple(VK[name], SKOS.altLabel, Literal(words))

    return Document.of(document_name(model.name), triples())

"""Classes that are judged by their looks: scenes, finer classes such as taxi, and the user's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pyoxigraph import Literal, NamedNode, Triple

from vidkg.attributes.zero_shot import PRESENT, ZeroShotClassifier, softmax
from vidkg.core.records import Flags, Floats
from vidkg.graph import ontology
from vidkg.graph.ontology import label
from vidkg.graph.terms import RDFS, SKOS, VK, XSD, local_name, spelt_out
from vidkg.models.encoder import unit
from vidkg.reasoning.documents import documents_of

LEAST_SHARE = 0.55
LEAST_PX = 40
PLAIN = (  # nothing finer
    *("car", "private car", "van", "pickup truck", "truck", "box truck", "flatbed truck"),
    *("bus", "motorcycle", "train"),
)
# The encoder takes every class to be equally common, and these are not.
RARE, RARITY = ("Ambulance", "FireEngine", "PoliceCar"), 3.0  # logits: one in twenty

SMOOTHING_S = 10.0
LEAST_PLACE_SHARE = 0.2  # a picture may show several places, such as a street and a junction
LEAST_FAMILY_SHARE = 0.6  # of scenes that exclude each other; with less, none is stated

# What else it may be, by family. Places have no family.
OTHERWISE = {
    "": ("building", "field", "forest", "lake", "footpath", "pavement", "person"),
    "weather": ("place in dry weather", "place on a sunny day", "street", "road", "pavement"),
}
FEATURELESS = "a close-up of a surface"


@dataclass(frozen=True)
class VisualConcept:
    iri: str
    phrases: tuple[str, ...]  # their logits are averaged
    lineage: tuple[str, ...]  # the built-in classes at and above it, nearest first
    family: str  # built-in scenes of one family exclude each other
    built_in: bool

    @property
    def is_scene(self) -> bool:
        return "Scene" in self.lineage

    @property
    def is_object(self) -> bool:
        return "Object" in self.lineage


def visual_concepts(ontologies: Mapping[str, str]) -> tuple[VisualConcept, ...]:
    """The built-in ones, and those of the user's ontologies, given as N-Triples by name."""
    users = (triple for document in documents_of(ontologies) for triple in document.triples)
    said = _Statements([*ontology.triples(), *users])
    found = (said.concept(term) for term in said.marked)
    return tuple(sorted(filter(None, found), key=lambda concept: concept.iri))


class _Statements:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self._values: defaultdict[tuple[object, NamedNode], list[object]] = defaultdict(list)
        for subject, predicate, value in triples:
            self._values[subject, predicate].append(value)
        self.marked = [s for s, p in self._values if p == VK.visual and isinstance(s, NamedNode)]

    def concept(self, term: NamedNode) -> VisualConcept | None:
        marks = self._texts(term, VK.visual)
        if any(mark.value.lower() in ("false", "0") for mark in marks):
            return None
        given = [mark for mark in marks if mark.datatype != XSD.boolean and mark.value != "true"]
        labels = self._texts(term, RDFS.label) or self._texts(term, SKOS.prefLabel)
        described = self._texts(term, SKOS.definition) or self._texts(term, RDFS.comment)
        phrases = [each.value for each in given or labels[:1] or described[:1]]
        return VisualConcept(
            iri=term.value,
            phrases=tuple(phrases or [spelt_out(local_name(term))]),
            lineage=self._lineage(term),
            family=next((each.value for each in self._texts(term, VK.family)), ""),
            built_in=_is_built_in(term),
        )

    def _lineage(self, term: NamedNode) -> tuple[str, ...]:
        found = [term]
        for each in found:
            parents = self._values.get((each, RDFS.subClassOf), ())
            found += [up for up in parents if isinstance(up, NamedNode) and up not in found]
        return tuple(local_name(each) for each in found if _is_built_in(each))

    def _texts(self, term: NamedNode, predicate: NamedNode) -> list[Literal]:
        """English first."""
        texts = {v for v in self._values.get((term, predicate), ()) if isinstance(v, Literal)}
        return sorted(texts, key=lambda text: (text.language not in (None, "en"), text.value))


def _is_built_in(term: NamedNode) -> bool:
    return term in VK and local_name(term) in ontology.classes()


def kinds_of(
    classifier: ZeroShotClassifier,
    embeddings: Floats,
    sizes_px: Floats,
    lineages: Sequence[Sequence[str]],
    concepts: Sequence[VisualConcept],
) -> list[dict[VisualConcept, float]]:
    """Scores at most one built-in class just under each object's own, and any of the user's."""
    found: list[dict[VisualConcept, float]] = [{} for _ in lineages]
    tracked = ontology.load_vocabulary().concepts  # van and pickup are decided with the track
    finer = [c for c in concepts if c.built_in and c.is_object and c.lineage[0] not in tracked]
    logits = classifier.contest(embeddings, [*(each.phrases for each in finer), *zip(PLAIN)])
    possible = np.equal.outer([own[0] for own in lineages], [each.lineage[1] for each in finer])
    priors = [-RARITY * (each.lineage[0] in RARE) for each in finer]
    logits[:, : len(finer)] += np.where(possible, priors, -np.inf)
    shares = softmax(logits)[:, : len(finer)]
    for index in np.flatnonzero(
        (shares.max(axis=1) >= LEAST_SHARE) & (sizes_px >= LEAST_PX)
    ).tolist():
        found[index][finer[shares[index].argmax()]] = float(shares[index].max())
    for concept in concepts:
        if not concept.built_in and (concept.is_object or not concept.lineage):
            parent = (*concept.lineage, "Object")[0]
            plain = "" if parent == "Object" else label(parent)
            chances = classifier.shows(embeddings, sizes_px, concept.phrases, plain)
            for index in np.flatnonzero(chances >= PRESENT).tolist():
                own = (name for each in found[index] for name in each.lineage)
                if parent in (*lineages[index], *own):
                    found[index][concept] = float(chances[index])
    return found


def scenes_of(
    classifier: ZeroShotClassifier,
    embeddings: Floats,
    times_s: Floats,
    shots: Floats,
    concepts: Sequence[VisualConcept],
) -> list[list[str]]:
    """For each keyframe, the IRIs of its scenes and of the built-in ones above them."""
    smooth = _smoothed(embeddings, times_s, shots)
    shown: dict[VisualConcept, Flags] = {}
    built_in = [each for each in concepts if each.built_in and each.is_scene]
    for family in sorted({each.family for each in built_in}):
        members = [each for each in built_in if each.family == family]
        others = [(noun,) for noun in (*OTHERWISE.get(family, ()), FEATURELESS)]
        shares = softmax(
            classifier.contest(smooth, [*(each.phrases for each in members), *others])
        ).T
        least = LEAST_FAMILY_SHARE if family else LEAST_PLACE_SHARE
        shown |= {each: share >= least for each, share in zip(members, shares, strict=False)}
    for concept in concepts:
        if not concept.built_in and (concept.is_scene or not concept.lineage):
            shown[concept] = (
                classifier.shows(smooth, np.zeros(len(smooth)), concept.phrases, "") >= PRESENT
            )
    return [_stated([c for c in shown if shown[c][index]]) for index in range(len(smooth))]


def _smoothed(embeddings: Floats, times_s: Floats, shots: Floats) -> Floats:
    """Each blended with those near it in its shot, so that one odd frame changes nothing."""
    firsts = np.searchsorted(times_s, times_s - 3 * SMOOTHING_S)
    stops = np.searchsorted(times_s, times_s + 3 * SMOOTHING_S)
    blended = []
    for index, near in enumerate(map(slice, firsts, stops)):
        weights = np.exp(-0.5 * ((times_s[near] - times_s[index]) / SMOOTHING_S) ** 2)
        blended.append((weights * (shots[near] == shots[index])) @ embeddings[near])
    return unit(np.array(blended))


def _stated(concepts: list[VisualConcept]) -> list[str]:
    names = {name for each in concepts for name in each.lineage} - {"Scene"}
    if names & {"Outdoor", "Tunnel"}:  # a shop front seen from the street is not indoors
        concepts = [each for each in concepts if "Indoor" not in each.lineage or not each.built_in]
    if "Tunnel" in names or ("Indoor" in names and "Outdoor" not in names):  # no sky to judge by
        concepts = [each for each in concepts if each.family not in ("light", "weather")]
    above = {VK[name].value for each in concepts for name in each.lineage if name != "Scene"}
    return sorted(above | {each.iri for each in concepts})

"""The scenes of a video's keyframes: places, light and weather."""

from collections.abc import Sequence

import numpy as np

from vidkg.attributes.concepts import VisualConcept
from vidkg.attributes.zero_shot import PRESENT, ZeroShotClassifier, softmax
from vidkg.core.records import Flags, Floats
from vidkg.graph.terms import VK
from vidkg.models.encoder import unit

SMOOTHING_S = 10.0
LEAST_PLACE_SHARE = 0.2  # a picture may show several places, such as a street and a junction
LEAST_FAMILY_SHARE = 0.6  # of scenes that exclude each other; with less, none is stated

# What else it may be, by family. Places have no family.
OTHERWISE = {
    "": ("building", "field", "forest", "lake", "footpath", "pavement", "person"),
    "weather": ("place in dry weather", "place on a sunny day", "street", "road", "pavement"),
}
FEATURELESS = "a close-up of a surface"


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

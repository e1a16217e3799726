"""Finer classes than the detector has, such as van or taxi, and users' visual classes."""

from collections.abc import Sequence

import numpy as np

from vidkg.attributes.concepts import VisualConcept
from vidkg.attributes.zero_shot import PRESENT, ZeroShotClassifier, softmax
from vidkg.core.records import Floats
from vidkg.graph.ontology import label

LEAST_SHARE = 0.55
LEAST_PX = 40
PLAIN = ("car", "private car", "truck", "box truck", "bus", "motorcycle", "train")  # nothing finer


def kinds_of(
    classifier: ZeroShotClassifier,
    embeddings: Floats,
    sizes_px: Floats,
    lineages: Sequence[Sequence[str]],
    concepts: Sequence[VisualConcept],
) -> list[dict[VisualConcept, float]]:
    """Scores at most one built-in class under each object's detected one, and any of the user's."""
    found: list[dict[VisualConcept, float]] = [{} for _ in lineages]
    finer = [each for each in concepts if each.built_in and each.is_object]
    logits = classifier.contest(embeddings, [*(each.phrases for each in finer), *zip(PLAIN)])
    possible = [[each.lineage[1] in lineage for each in finer] for lineage in lineages]
    logits[:, : len(finer)][~np.array(possible)] = -np.inf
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

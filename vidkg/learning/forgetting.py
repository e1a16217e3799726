"""Taking removed footage out of learned models, which keep a vector for each example."""

import logging
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

from vidkg.learning.arrays import packed, unpacked
from vidkg.storage import learned
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.learned import LearnedModel, Origin, origins_of
from vidkg.storage.tombstones import is_buried

if TYPE_CHECKING:  # they bring scikit-learn, which most removals do without
    from vidkg.learning.events.model import EventModel
    from vidkg.learning.tags.model import TagModel

log = logging.getLogger(__name__)


def warn_of_examples_in(catalogue: Catalogue, video_ids: set[str]) -> None:
    """Says which models lose some of the user's examples with these videos."""
    for model in learned.models(catalogue.db) if video_ids else ():
        given = [each for each in origins_of(model) if not each.is_sampled]
        if "origins" not in model.facts:
            log.warning(
                f"The model {model.name} is from vidkg 0.1, which did not note where examples came "
                "from. If any came from this footage, train it again or remove it"
            )
        elif lost := sum(each.content_id in video_ids for each in given):
            log.warning(f"The model {model.name} loses {lost} of its {len(given)} examples")


def forget_removed_examples(catalogue: Catalogue) -> None:
    """Fits each model again without its examples from removed videos. Its findings stay."""
    for model in learned.models(catalogue.db):
        origins = origins_of(model)
        kept = [not is_buried(catalogue.db, "video", each.content_id) for each in origins]
        if all(kept):
            continue
        staying = list(compress(origins, kept))
        refitted = loaded(model, learned.model_arrays(catalogue.db, model)).keeping(kept, staying)
        lost = sum(each.is_sampled for each in origins) - sum(each.is_sampled for each in staying)
        store_refitted(catalogue, model, refitted, staying, model.facts.get("to_sample", 0) + lost)
        if not refitted.is_fitted:
            log.warning(f"Too few examples are left for {model.name}; what it has found stays")


def store_refitted(
    catalogue: Catalogue,
    model: LearnedModel,
    refitted: "EventModel | TagModel",
    origins: list[Origin],
    to_sample: int,
) -> None:
    """`to_sample` is how many sampled negatives have yet to be made up from other footage."""
    facts = {"origins": origins, "examples": len(origins), "score": refitted.score}
    changed = replace(model, facts={**model.facts, **facts, "to_sample": to_sample})
    learned.replace_arrays(catalogue.db, changed, packed(refitted.arrays()))


def loaded(model: LearnedModel, arrays: bytes) -> "EventModel | TagModel":
    from vidkg.learning.events.model import EventModel
    from vidkg.learning.tags.model import TagModel

    return (EventModel if model.kind == "event" else TagModel).of(unpacked(arrays))

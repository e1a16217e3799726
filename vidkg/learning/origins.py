"""Where each example of a learned model came from."""

from typing import NamedTuple

from vidkg.storage.learned import LearnedModel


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

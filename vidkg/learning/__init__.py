"""Learning tags and events from the user's examples."""

from importlib import import_module
from typing import TYPE_CHECKING

from vidkg.learning.examples import Example, Labelled

if TYPE_CHECKING:
    from vidkg.learning.events.detector import EventDetector
    from vidkg.learning.features.supervectors import Supervectors
    from vidkg.learning.tags.tagger import SparseTagger

__all__ = ["EventDetector", "Example", "Labelled", "SparseTagger", "Supervectors"]

_ESTIMATORS = {
    "EventDetector": "events.detector",
    "SparseTagger": "tags.tagger",
    "Supervectors": "features.supervectors",
}


def __getattr__(name: str) -> object:
    """Imports an estimator on first use, since scikit-learn takes a second."""
    if name in _ESTIMATORS:
        return getattr(import_module(f"{__name__}.{_ESTIMATORS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

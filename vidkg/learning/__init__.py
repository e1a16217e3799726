"""Learning tags and events from the user's examples."""

from vidkg.learning.events.detector import EventDetector
from vidkg.learning.examples import Example, Labelled
from vidkg.learning.features.supervectors import Supervectors
from vidkg.learning.tags.tagger import SparseTagger

__all__ = ["EventDetector", "Example", "Labelled", "SparseTagger", "Supervectors"]

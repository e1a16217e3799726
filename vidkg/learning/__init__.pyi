from .events.detector import EventDetector
from .examples import Example, Labelled
from .features.supervectors import Supervectors
from .tags.tagger import SparseTagger

__all__ = ["EventDetector", "Example", "Labelled", "SparseTagger", "Supervectors"]

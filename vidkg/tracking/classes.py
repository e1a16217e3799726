"""Which class each track has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from vidkg.core.records import Analysis, Track, Vocabulary


def classified(tracks: Sequence[Track], analysis: Analysis, vocabulary: Vocabulary) -> list[Track]:
    """Returns a video's tracks with their class scores and the class that is stated."""
    return [pooled(track, [track]) for track in tracks]


def pooled(whole: Track, pieces: Sequence[Track]) -> Track:
    """Returns one object's track with the class that its classified pieces give together."""
    votes: Counter[str] = Counter()
    for part in (part for piece in pieces for part in piece.parts):
        votes.update(part.votes)
    return replace(whole, class_scores={name: votes[name] / votes.total() for name in votes})

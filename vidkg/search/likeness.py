"""An exact scan of a generation's embeddings, and looking up its scores by IRI."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from vidkg.attributes.zero_shot import ZeroShotClassifier, classifier_for
from vidkg.core.records import Floats
from vidkg.graph import iris
from vidkg.graph.vectors import NUMBERS, Shard, shard_numbers
from vidkg.models.encoder import quantised

Rows = NDArray[np.intp]  # over all shards, end to end; -1 where there is none

_PREFIX = iris.video("").value


class Embeddings:
    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._starts = np.cumsum([0, *(len(shard.rows.names) for shard in shards)])
        numbers = [np.empty(0, NUMBERS), *(shard.rows.numbers for shard in shards)]
        self.times_s, self.sizes_px, self.palettes, self._lengths, self._ordinary = (
            np.concatenate([each[name] for each in numbers])
            for name in ("time_s", "size_px", "palette", "length", "ordinary")
        )
        self.is_scene = self.sizes_px == 0
        self.encoders = sorted({shard.encoder for shard in shards})

    def chances(self, phrase: str, plain: str = "") -> "Scores":
        """Of each picture showing the phrase, rather than something ordinary or merely `plain`."""
        chances = np.full(len(self.times_s), np.nan, np.float32)
        for encoder in self.encoders:
            judge = classifier_for(encoder)
            asked = judge.ask(phrase, plain)
            for rows, cosines in self._scan(encoder, asked):
                chances[rows] = judge.chances(cosines, self._ordinary[rows], self.sizes_px[rows])
        return Scores(self, chances)

    def cosines(self, example: Callable[[ZeroShotClassifier], Floats | None]) -> Floats:
        """With each encoder's embedding of an example; NaN where an encoder has none."""
        found = np.full(len(self.times_s), np.nan, np.float32)
        for encoder in self.encoders:
            if (vector := example(classifier_for(encoder))) is not None:
                for rows, cosines in self._scan(encoder, vector[None]):
                    found[rows] = cosines[:, 0]
        return found

    def shared_colours(self, palette: NDArray[np.uint8]) -> Floats:
        """From 0 for no colour in common to 1 for the same palette."""
        if not len(self.palettes):
            return np.empty(0, np.float32)
        dots = np.asarray(numkong.cdist(self.palettes, palette[None], metric="dot"), np.float32)
        return dots[:, 0] / 255**2

    def _scan(self, encoder: str, vectors: Floats) -> list[tuple[slice, Floats]]:
        asked = quantised(vectors)
        lengths = np.linalg.norm(asked.astype(np.float32), axis=1)
        found = []
        for shard, start, stop in zip(self._shards, self._starts, self._starts[1:], strict=False):
            if shard.encoder == encoder and stop > start:
                dots = np.asarray(numkong.cdist(shard.rows.embeddings, asked, metric="dot"), "f4")
                found.append((slice(start, stop), dots / self._lengths[start:stop, None] / lengths))
        return found

    def spans(self, wanted: Sequence[str]) -> tuple[Rows, Rows]:
        """The first row of each IRI and the one after its last. An object has one; a shot, more."""
        names = np.array([iri.removeprefix(_PREFIX).encode() for iri in wanted], "S")
        firsts, stops = np.zeros((2, len(names)), np.intp)
        numbers = shard_numbers(names)
        for shard, start in zip(self._shards, self._starts, strict=False):
            held = shard.rows.names
            # Longer names would make NumPy copy the whole shard to compare them.
            asked = np.flatnonzero((numbers == shard.number) & (stops == 0))
            asked = asked[np.char.str_len(names[asked]) <= held.itemsize]
            own = names[asked].astype(held.dtype)
            left, right = (np.searchsorted(held, own, side) for side in ("left", "right"))
            firsts[asked], stops[asked] = (
                np.where(right > left, start + at, 0) for at in (left, right)
            )
        return firsts, stops

    def iris_of(self, rows: Rows) -> list[str]:
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        names = np.empty(len(rows), object)
        for number in np.unique(owners):
            own = owners == number
            names[own] = self._shards[number].rows.names[rows[own] - self._starts[number]]
        return [_PREFIX + name.decode() for name in names]

    def stored(self, row: int) -> tuple[str, NDArray[Any]]:
        """A row's encoder and embedding."""
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        shard = self._shards[number]
        return shard.encoder, shard.rows.embeddings[row - self._starts[number]]


@dataclass(frozen=True, eq=False)
class Scores:
    embeddings: Embeddings
    values: Floats  # by row; NaN where it cannot be judged

    def of(self, wanted: Sequence[str]) -> tuple[Floats, Rows]:
        """Each IRI's best score, or NaN, and the row that has it."""
        firsts, stops = self.embeddings.spans(wanted)
        rows = np.where(stops > 0, firsts, -1)
        for index in np.flatnonzero(stops - firsts > 1):
            rows[index] += np.nan_to_num(self.values[firsts[index] : stops[index]], nan=-1).argmax()
        return self.at(rows), rows

    def at(self, rows: Rows) -> Floats:
        scores = np.full(len(rows), np.nan, np.float32)
        scores[rows >= 0] = self.values[rows[rows >= 0]]
        return scores

    def at_least(self, score: float, scenes: bool) -> Rows:
        return np.flatnonzero((self.values >= score) & (self.embeddings.is_scene == scenes))

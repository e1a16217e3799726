"""An exact scan of a library's embeddings, and the scores that it gives to things."""

import json
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numkong
import numpy as np
from numpy.typing import NDArray

from vidkg.attributes.zero_shot import NUMBERS, ZeroShotClassifier, classifier_for
from vidkg.core.arrays import Rows
from vidkg.core.records import Floats
from vidkg.models.encoder import quantised
from vidkg.search.table import Columns, Ids, Table, inverse, looked_up, quoted


class Matches(NamedTuple):
    ids: Ids
    scores: Floats
    rows: Rows  # of the embedding that was scored, or -1

    @classmethod
    def best_of(cls, parts: Sequence["Matches"]) -> "Matches":
        """Keeps each thing once, with its best score."""
        empty = cls(np.empty(0, np.intp), np.empty(0, np.float32), np.empty(0, np.intp))
        ids, scores, rows = map(np.concatenate, zip(empty, *parts, strict=True))
        is_once = np.bincount(ids).max(initial=0) < 2
        order = np.arange(len(ids)) if is_once else np.argsort(-scores, stable=True)
        kept = order if is_once else order[np.unique(ids[order], return_index=True)[1]]
        return cls(ids[kept], scores[kept], rows[kept])


class EmbeddingTable:
    """A row for each. An object has one, and a shot several in a run."""

    def __init__(self, by_encoder: dict[str, Columns]) -> None:
        self._vectors = {encoder: columns[3] for encoder, columns in by_encoder.items()}
        self.encoders = list(by_encoder)
        self._starts = np.cumsum([0, *map(len, self._vectors.values())])
        self.owners = np.concatenate(
            [np.empty(0, np.intp), *(each[1] for each in by_encoder.values())]
        )
        numbers = np.concatenate([np.empty(0, NUMBERS), *(each[2] for each in by_encoder.values())])
        self.times_s, self.sizes_px, self._lengths, self._ordinary, self.palettes = (
            numbers[name].copy() for name in NUMBERS.names or ()
        )
        self.is_scene = self.sizes_px == 0
        self._firsts, self._counts = inverse(self.owners), np.append(np.bincount(self.owners), 0)

    @classmethod
    def of(cls, table: Table) -> "EmbeddingTable":
        def read() -> EmbeddingTable:
            query = "SELECT part, owners, numbers, vectors FROM embeddings WHERE encoder = {}"
            encoders = table.facts.column("SELECT DISTINCT encoder FROM embeddings ORDER BY 1")
            convert = partial(_columns, table)
            return cls(
                {name: table.converted(query.format(quoted(name)), convert) for name in encoders}
            )

        return table.once("embeddings", read)

    def chances(self, phrase: str, plain: str = "") -> "Scores":
        """Of each picture showing the phrase, rather than something ordinary or merely `plain`."""
        chances = np.full(len(self.owners), np.nan, np.float32)
        for encoder in self.encoders:
            classifier = classifier_for(encoder)
            rows, cosines = self._scan(encoder, classifier.ask(phrase, plain))
            chances[rows] = classifier.chances(cosines, self._ordinary[rows], self.sizes_px[rows])
        return Scores(self, chances)

    def cosines(self, example: Callable[[ZeroShotClassifier], Floats | None]) -> Floats:
        """With each encoder's embedding of an example; NaN where an encoder has none."""
        found = np.full(len(self.owners), np.nan, np.float32)
        for encoder in self.encoders:
            if (vector := example(classifier_for(encoder))) is not None:
                rows, cosines = self._scan(encoder, vector[None])
                found[rows] = cosines[:, 0]
        return found

    def shared_colours(self, palette: NDArray[np.uint8]) -> Floats:
        """From 0 for no colour in common to 1 for the same palette."""
        if not len(self.palettes):
            return np.empty(0, np.float32)
        dots = np.asarray(numkong.cdist(self.palettes, palette[None], metric="dot"), np.float32)
        return dots[:, 0] / 255**2

    def spans(self, ids: Ids) -> tuple[Rows, Rows]:
        """Returns each thing's first row, or -1, and how many it has."""
        return looked_up(self._firsts, ids), looked_up(self._counts, ids)

    def stored(self, row: int) -> tuple[str, NDArray[Any]]:
        """Returns a row's encoder and embedding."""
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self.encoders[number], self._vectors[self.encoders[number]][
            row - self._starts[number]
        ]

    def _scan(self, encoder: str, vectors: Floats) -> tuple[slice, Floats]:
        rows, asked = slice(*self._starts[self.encoders.index(encoder) :][:2]), quantised(vectors)
        dots = np.asarray(numkong.cdist(self._vectors[encoder], asked, metric="dot"), "f4")
        return rows, dots / self._lengths[rows, None] / np.linalg.norm(asked.astype("f4"), axis=1)


class Scores(NamedTuple):
    embeddings: EmbeddingTable
    values: Floats  # by row; NaN where it cannot be judged

    def best(self, ids: Ids) -> tuple[Floats, Rows]:
        """Returns each thing's best score, or NaN, and the row that has it."""
        rows, counts = self.embeddings.spans(ids)
        for index in np.flatnonzero(counts > 1):
            rows[index] += np.nan_to_num(
                self.values[rows[index] :][: counts[index]], nan=-1
            ).argmax()
        return np.append(self.values, np.float32("nan"))[rows], rows


def _columns(table: Table, rows: Iterable[tuple[int, str, bytes, bytes]]) -> Columns:
    parts, names, numbers, vectors = list[int](), list[str](), bytearray(), bytearray()
    for part, owners, own_numbers, own_vectors in rows:
        names += json.loads(owners)
        parts += [part] * (len(names) - len(parts))
        numbers += own_numbers
        vectors += own_vectors
    matrix = np.frombuffer(vectors, np.int8).reshape(len(names), -1 if names else 0)
    return [np.array(parts, np.intp), table.ids(names), np.frombuffer(numbers, NUMBERS), matrix]


def chances_of(table: Table, phrase: str, plain: str = "") -> Scores:
    """As `EmbeddingTable.chances`, with the last few of this search kept."""
    kept: MutableMapping[Any, Scores] = table.scans
    if (phrase, plain) not in kept:
        kept[phrase, plain] = EmbeddingTable.of(table).chances(phrase, plain)
    return kept[phrase, plain]

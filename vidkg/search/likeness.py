"""An exact scan of a library's embeddings, by a phrase or by an example."""

import json
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numkong
import numpy as np
from numpy.typing import NDArray

from vidkg.attributes.zero_shot import NUMBERS, PRESENT, ZeroShotClassifier, classifier_for
from vidkg.core.arrays import Rows, ranges
from vidkg.core.records import Floats, Image
from vidkg.errors import VidkgError
from vidkg.facts.things import Things
from vidkg.graph import iris
from vidkg.models.encoder import quantised, unit
from vidkg.search.table import Columns, Ids, Table, inverse, looked_up, quoted

Example = str | Path | bytes
Palette = NDArray[np.uint8]

# The encoder alone minds shape and pose more than colour. In a user's picture there is no mask to
# say which colours are the object's, so they count for less.
COLOUR_WEIGHT, PICTURE_WEIGHT = 0.3, 0.13
# A likeness is a cosine, less what colours differ by. It has to reach both of these.
LEAST_LIKENESS = 0.65
NEAR_THE_BEST, SAME_PICTURE = 0.1, 0.92  # a copy of the example sets no higher bar
FRAMING = 0.1  # a picture is tried whole, and with this share cut from each side
MAX_PICTURE_BYTES = 100_000_000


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
            names, convert = encoders_of(table), partial(_columns, table)
            return cls({n: table.converted(query.format(quoted(n)), convert) for n in names})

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
        encoder = self.encoders[number]
        return encoder, self._vectors[encoder][row - self._starts[number]]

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
            own = self.values[rows[index] :][: counts[index]]
            rows[index] += np.nan_to_num(own, nan=-1).argmax()
        return np.append(self.values, np.float32("nan"))[rows], rows


def encoders_of(table: Table) -> list[str]:
    query = "SELECT DISTINCT encoder FROM embeddings ORDER BY 1"
    return table.once("encoders", lambda: table.facts.column(query))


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


def alike(
    example: Example, among: Matches | None, table: Table, things: Things, any_colour: bool
) -> Matches:
    """Returns what looks like the example: among the matches of a text, or else anywhere."""
    embeddings = EmbeddingTable.of(table)
    if isinstance(example, str) and example.strip(" <").startswith(iris.BASE):
        (cosines, palette), weight = _to_stored(example, table, things), COLOUR_WEIGHT
    else:
        (cosines, palette), weight = _to_picture(_picture(example), embeddings), PICTURE_WEIGHT
    if not any_colour:
        cosines -= weight * ~embeddings.is_scene * (1 - embeddings.shared_colours(palette))
    ids, values, rows = embeddings.owners, cosines, np.arange(len(cosines))
    if among is not None:
        ids, likeness = among.ids, Scores(embeddings, cosines)
        events, players = table.pairs("participant")
        player = looked_up(inverse(events), ids)  # an event looks as its first participant does
        values, rows = likeness.best(np.where(player < 0, ids, np.append(players, 0)[player]))
    kept = (scores := _scored(values)) >= PRESENT
    return Matches.best_of([Matches(ids[kept], scores[kept], rows[kept])])


def _scored(likeness: Floats) -> Floats:
    """From PRESENT at the least likeness that counts, to 1."""
    best = min(np.fmax.reduce(likeness, initial=0), SAME_PICTURE)
    least = max(LEAST_LIKENESS, best - NEAR_THE_BEST)
    return np.asarray(np.minimum(PRESENT + (1 - PRESENT) * (likeness - least) / (1 - least), 1))


def rows_of(name: str, table: Table, things: Things) -> Rows:
    """Returns the pictures that stand for an object, a shot, an event, a region or a keyframe."""
    embeddings = EmbeddingTable.of(table)
    thing = None if "/object/" in name else things.get(name)
    shot = thing and thing.one("shot")
    owners = [shot] if shot else thing.objects if thing else [name]
    firsts, counts = embeddings.spans(table.ids(owners))
    rows = ranges(firsts, firsts + counts)[1]
    away_s = np.abs(embeddings.times_s[rows] - thing.row.start_s) if thing and shot else 0 * rows
    return np.compress(away_s == away_s.min(initial=10**9), rows)


def _to_stored(iri: str, table: Table, things: Things) -> tuple[Floats, Palette]:
    embeddings, rows = EmbeddingTable.of(table), rows_of(things.find(iri).row.iri, table, things)
    if not len(rows):
        raise VidkgError(f"no picture of {iri} is stored; give an object, an event or a shot")
    encoder, vector = embeddings.stored(rows[0])
    cosines = embeddings.cosines(lambda each: unit(vector) if each.name == encoder else None)
    cosines[embeddings.is_scene != embeddings.is_scene[rows[0]]] = np.nan
    cosines[rows] = np.nan  # it is no find
    return cosines, embeddings.palettes[rows[0]]


def _to_picture(picture: Image, embeddings: EmbeddingTable) -> tuple[Floats, Palette]:
    from vidkg.attributes.colours import palettes
    from vidkg.tracking.embedding import embed_object, swatch_of

    down, across = (int(FRAMING * side) for side in picture.shape[:2])
    middle = picture[down : len(picture) - down, across : picture.shape[1] - across]
    as_object = np.fmax(
        embeddings.cosines(lambda classifier: embed_object(classifier.encoder, picture)),
        embeddings.cosines(lambda classifier: embed_object(classifier.encoder, middle)),
    )
    as_scene = embeddings.cosines(lambda classifier: classifier.encoder.embed_image(picture))
    centre = np.pad(np.full((2, 2), 255), 1)  # taken for the object
    palette = palettes(swatch_of(picture, centre)[None])[0]
    return np.where(embeddings.is_scene, as_scene, as_object), palette


def _picture(example: Example) -> Image:
    from vidkg.media.images import decode_picture

    if isinstance(example, bytes):
        data, name = example, "the example"
    else:
        path = Path(example).expanduser()
        if not path.is_file():
            raise VidkgError(f"{example} is neither a picture file nor the IRI of a hit")
        with path.open("rb") as file:
            data, name = file.read(MAX_PICTURE_BYTES + 1), str(example)
    if len(data) > MAX_PICTURE_BYTES:
        raise VidkgError(f"{name} is over {MAX_PICTURE_BYTES // 10**6} MB; give a smaller picture")
    try:
        return decode_picture(data)
    except VidkgError as error:
        raise VidkgError(f"{name}: {error}") from None

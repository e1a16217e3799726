"""Search by example: a picture, or something that the library holds."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidkg.attributes.zero_shot import PRESENT
from vidkg.core.arrays import Rows, ranges
from vidkg.core.records import Floats, Image
from vidkg.errors import VidkgError
from vidkg.facts.things import Things
from vidkg.graph import iris
from vidkg.models.encoder import unit
from vidkg.search.likeness import EmbeddingTable, Matches, Scores
from vidkg.search.table import Table, inverse, looked_up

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
    firsts, counts = embeddings.spans(
        table.ids([shot] if shot else thing.objects if thing else [name])
    )
    rows = ranges(firsts, firsts + counts)[1]
    away_s = np.abs(embeddings.times_s[rows] - thing.row.start_s) if thing and shot else 0 * rows
    return np.compress(away_s == away_s.min(initial=10**9), rows)


def _to_stored(iri: str, table: Table, things: Things) -> tuple[Floats, Palette]:
    embeddings, rows = EmbeddingTable.of(table), rows_of(things.find(iri).row.iri, table, things)
    if not len(rows):
        raise VidkgError(f"no picture of {iri} is stored; give an object, an event or a shot")
    encoder, vector = embeddings.stored(rows[0])
    cosines = embeddings.cosines(
        lambda classifier: unit(vector) if classifier.name == encoder else None
    )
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

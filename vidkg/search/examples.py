"""Search by example: a picture, or something that the library holds."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pyoxigraph import NamedNode

from vidkg.attributes.zero_shot import PRESENT
from vidkg.core.records import Floats, Image
from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.models.encoder import unit
from vidkg.search.hits import Describer
from vidkg.search.likeness import Embeddings, Rows, Scores
from vidkg.search.matching import Matches, named, of_rows, together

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
    example: Example,
    among: Matches | None,
    embeddings: Embeddings,
    describer: Describer,
    any_colour: bool,
) -> Matches:
    """What looks like the example: among the matches of a text, or else anywhere."""
    if isinstance(example, str) and example.strip(" <").startswith(iris.BASE):
        (cosines, palette), weight = _to_stored(example, embeddings, describer), COLOUR_WEIGHT
    else:
        (cosines, palette), weight = _to_picture(_picture(example), embeddings), PICTURE_WEIGHT
    if not any_colour:
        cosines -= weight * ~embeddings.is_scene * (1 - embeddings.shared_colours(palette))
    likeness = Scores(embeddings, cosines)
    if among is None:
        scores = Scores(embeddings, _scored(likeness.values))
        parts = [of_rows(scores, PRESENT, scenes) for scenes in (False, True)]
        return together(embeddings, parts, may_overlap=False)
    names = among.iris(embeddings, np.arange(len(among.rows)))
    values, rows = likeness.of(names)
    events = np.flatnonzero(rows < 0)
    subjects = [describer.objects_of(NamedNode(names[index]))[0].value for index in events]
    values[events], rows[events] = likeness.of(subjects)
    values = _scored(values)
    kept = np.flatnonzero(values >= PRESENT)
    return named([names[index] for index in kept], values[kept], rows[kept], among.partners)


def _scored(likeness: Floats) -> Floats:
    """From PRESENT at the least likeness that counts, to 1."""
    best = min(np.fmax.reduce(likeness, initial=0), SAME_PICTURE)
    least = max(LEAST_LIKENESS, best - NEAR_THE_BEST)
    return np.asarray(np.minimum(PRESENT + (1 - PRESENT) * (likeness - least) / (1 - least), 1))


def rows_of(iri: str, embeddings: Embeddings, describer: Describer) -> Rows:
    """The pictures that stand for an object, a shot, an event, a region or a keyframe."""
    node = describer.node(iri)
    shot, time_s = describer.keyframe(node) or (None, 0.0)
    spans = embeddings.spans(
        [each.value for each in ([shot] if shot else describer.objects_of(node))]
    )
    rows: Rows = np.concatenate([np.arange(*span) for span in zip(*spans, strict=True)])
    away_s = np.abs(embeddings.times_s[rows] - time_s)
    return rows[away_s == away_s.min(initial=np.inf)] if shot else rows


def _to_stored(iri: str, embeddings: Embeddings, describer: Describer) -> tuple[Floats, Palette]:
    rows = rows_of(iri, embeddings, describer)
    if not len(rows):
        raise VidkgError(f"no picture of {iri} is stored; give an object, an event or a shot")
    encoder, vector = embeddings.stored(rows[0])
    cosines = embeddings.cosines(lambda judge: unit(vector) if judge.name == encoder else None)
    cosines[embeddings.is_scene != embeddings.is_scene[rows[0]]] = np.nan
    cosines[rows] = np.nan  # it is no find
    return cosines, embeddings.palettes[rows[0]]


def _to_picture(picture: Image, embeddings: Embeddings) -> tuple[Floats, Palette]:
    from vidkg.attributes.colours import palettes
    from vidkg.tracking.embedding import embed_object, swatch_of

    down, across = (int(FRAMING * side) for side in picture.shape[:2])
    middle = picture[down : len(picture) - down, across : picture.shape[1] - across]
    as_object = np.fmax(
        embeddings.cosines(lambda judge: embed_object(judge.encoder, picture)),
        embeddings.cosines(lambda judge: embed_object(judge.encoder, middle)),
    )
    as_scene = embeddings.cosines(lambda judge: judge.encoder.embed_image(picture))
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

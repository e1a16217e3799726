"""Search by example: a picture, or something that the library holds."""

from pathlib import Path

import numpy as np

from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.models.encoder import unit
from vidkg.records import Floats, Image
from vidkg.search.hits import Describer
from vidkg.search.likeness import Embeddings, Rows, Scores

Example = str | Path | bytes

# Cosines at which two pictures begin to look alike. Scores run from 0.5 there to 1.
ALIKE_OBJECTS = 0.86
ALIKE_SCENES = 0.80
MAX_PICTURE_BYTES = 100_000_000


def likeness_to(example: Example, embeddings: Embeddings, describer: Describer) -> Scores:
    if isinstance(example, str) and example.strip(" <").startswith(iris.BASE):
        cosines = _to_stored(example, embeddings, describer)
    else:
        cosines = _to_picture(_picture(example), embeddings)
    alike = np.where(embeddings.is_scene, np.float32(ALIKE_SCENES), np.float32(ALIKE_OBJECTS))
    return Scores(embeddings, np.minimum(0.5 + 0.5 * (cosines - alike) / (1 - alike), 1))


def rows_of(iri: str, embeddings: Embeddings, describer: Describer) -> Rows:
    """The pictures that stand for an object, a shot, an event, a region or a keyframe."""
    node = describer.node(iri)
    shot, time_s = describer.keyframe(node) or (None, 0.0)
    spans = embeddings.spans(
        [each.value for each in ([shot] if shot else describer.objects_of(node))]
    )
    rows: Rows = np.concatenate([np.arange(*span) for span in zip(*spans, strict=True)])
    return rows[np.abs(embeddings.times_s[rows] - time_s).argsort()[:1]] if shot else rows


def _to_stored(iri: str, embeddings: Embeddings, describer: Describer) -> Floats:
    rows = rows_of(iri, embeddings, describer)
    if not len(rows):
        raise VidkgError(f"no picture of {iri} is stored; give an object, an event or a shot")
    encoder, vector = embeddings.stored(rows[0])
    cosines = embeddings.cosines(lambda judge: unit(vector) if judge.name == encoder else None)
    cosines[embeddings.is_scene != embeddings.is_scene[rows[0]]] = np.nan
    cosines[rows] = np.nan  # it is no find
    return cosines


def _to_picture(picture: Image, embeddings: Embeddings) -> Floats:
    from vidkg.perception.looks import embed_object

    as_object = embeddings.cosines(lambda judge: embed_object(judge.encoder, picture))
    as_scene = embeddings.cosines(lambda judge: judge.encoder.embed_image(picture))
    return np.where(embeddings.is_scene, as_scene, as_object)


def _picture(example: Example) -> Image:
    from vidkg.media.images import decode_image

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
        return decode_image(data)
    except VidkgError as error:
        raise VidkgError(f"{name}: {error}") from None

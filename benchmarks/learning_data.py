"""The data sets of the learning benchmarks, with their features cached in a folder."""

import csv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.common import DATA
from vidkg.learning.features.extraction import Extractor, learn_codebook
from vidkg.learning.features.sources import Source
from vidkg.learning.features.supervectors import Supervectors
from vidkg.learning.features.words import Codebook
from vidkg.media import decode_image
from vidkg.models import ModelChoice, load_encoder
from vidkg.models.runtime import core_count

LEARNING = DATA / "learning"


def rows_of(name):
    with (LEARNING / name / "labels.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cached(path: Path, make):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, make())
    return np.load(path)


@dataclass
class Pictures:
    features: dict
    labels: np.ndarray
    words: list
    test: np.ndarray


def pictures(name, cache: Path):
    rows = rows_of(name)
    words = sorted({word for row in rows for word in row["labels"].split(";")})
    test = np.array([row["split"] == "test" for row in rows])

    def decoded():
        with zipfile.ZipFile(LEARNING / name / "images.zip") as images:
            return [decode_image(images.read(row["file"])) for row in rows]

    def embeddings():
        with ThreadPoolExecutor(core_count()) as pool:
            return np.stack(list(pool.map(load_encoder(ModelChoice()).embed_image, decoded())))

    def supervectors():
        every = decoded()
        return Supervectors().fit([every[k] for k in np.flatnonzero(~test)]).transform(every)

    features = {
        "embedding": cached(cache / f"{name}-embedding.npy", embeddings),
        "supervector": cached(cache / f"{name}-supervector.npy", supervectors),
    }
    labels = np.array([[word in row["labels"].split(";") for word in words] for row in rows])
    return Pictures(features, labels, words, test)


@dataclass
class Clips:
    sources: list
    vectors: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    extractor: Extractor


def clips(name, cache: Path, is_test=lambda row: False):
    """The codebook needs no labels, and is learned from all the clips that are not test clips."""
    rows = rows_of(name)
    sources = [Source.of_file(LEARNING / name / row["file"]) for row in rows]
    stretches = [(source, source.seconds()) for source in sources]
    file = cache / f"{name}-codebook.npz"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        training = [each for each, row in zip(stretches, rows, strict=True) if not is_test(row)]
        np.savez(file, **learn_codebook(training).centres)
    extractor = Extractor(cache / "seconds", Codebook(dict(np.load(file))), ModelChoice().encoder)
    columns = (np.array([row[column] for row in rows]) for column in ("label", "group"))
    return Clips(sources, np.array(extractor.vectors(stretches)), *columns, extractor)

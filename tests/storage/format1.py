"""How format1.zip was made: python -m tests.storage.format1 FILE

It stands for what users of the first release have on disk, so it is never made again. A new format
gets a file of its own. All of it is made up.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.builders import analysis, put_video, tracklet
from tests.learning.test_trainer import JUMPS_S, write_yard
from vidkg import Library
from vidkg.core.records import Embedding, SceneKeyframe, StillBlob
from vidkg.core.times import Gap
from vidkg.learning import Example, Labelled
from vidkg.learning.arrays import packed, unpacked
from vidkg.storage import learned
from vidkg.storage.pushes import Pushed, open_ledger
from vidkg.vision.masks import Mask

ONTOLOGY = """
@prefix : <http://example.org/depot#> .
@prefix vk: <https://w3id.org/vidkg/ontology#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
:Heavy a owl:Class ; owl:equivalentClass [ owl:unionOf ( vk:Truck vk:Bus ) ] .
"""
OUTLINE = np.array([[0.45, 0.45], [0.55, 0.45], [0.5, 0.55]])


def make(library: Library) -> None:
    first = analysis(
        tracklet(1, 4, (0.1, 0.5), (0.9, 0.5), look=0, outline_xy=OUTLINE, mask_area=0.005),
        tracklet(2, 6, (0.9, 0.3), (0.1, 0.3), "Bus", look=1),
        tracklet(3, 7, (0.7, 0.85), (0.9, 0.85), "Person", look=2),
        tracklet(5, 8, (0.1, 0.7), (0.9, 0.7), "Motorcycle", look=3),
        tracklet(8, 9.9, (0.1, 0.5), (0.385, 0.5), look=4),
        still_blobs=(StillBlob(1.0, 2.0, (0.1, 0.1, 0.15, 0.15), added=True),),
    )
    second = analysis(
        tracklet(0, 3, (0.4, 0.5), (0.85, 0.5), look=4), gaps=(Gap(8.0, 9.0, "damaged"),)
    )
    random = np.random.default_rng(0)
    red = np.full((18, 18, 4), (30, 30, 200, 255), np.uint8)
    embeddings = random.integers(-50, 50, (5, 768), np.int8)
    looks = {
        first.tracklets[0].key: Embedding(embeddings[0], red),
        "k0": Embedding(
            embeddings[1], random.integers(0, 255, red.shape, np.uint8), embeddings[2:]
        ),
    }
    library.folder.create()
    with library.index.editing() as catalogue:
        where = {"camera": "door", "timezone": "Europe/Berlin"}
        mask = Mask(np.array([0.45, 0.45, 0.55, 0.55]), np.tri(8, dtype=bool))
        pictures = {"looks": looks, "masks": {first.tracklets[0].key: mask.encode()}}
        put_video(library, catalogue, first, "a.mp4", start="2026-03-14 08:30", **pictures, **where)
        put_video(library, catalogue, second, "b.mp4", start="2026-03-14 08:30:10", **where)
        undated = put_video(library, catalogue, analysis(view=None), "c.mp4", "yard")
        catalogue.put_video(replace(undated, times_estimated=True))
        catalogue.put_failure(Path("/footage/empty.mp4"), "the file is empty")
    library.rename_camera("door", "gate")
    library.set_clock("gate", offset=30)

    gate = library.camera("gate")
    gate.add_line("middle", (0.5, 0.1), (0.5, 0.95), ["west", "east"])
    gate.add_zone("lane", [(0.3, 0.2), (0.7, 0.2), (0.7, 0.4), (0.3, 0.4)], "BusLane", None, 30)
    gate.calibrate([(0, 0), (1, 0), (1, 1), (0, 1)], [(0, 0), (30, 0), (30, 17), (0, 17)])
    gate.set_thresholds({"stop.min_s": 7})
    (file := library.folder.path / "depot.ttl").write_text(ONTOLOGY)
    library.ontology.add(file)
    file.unlink()

    def the(pattern):
        return library.query(f"SELECT ?x {{ {pattern} }} ORDER BY ?x")[0]["x"]

    correct, by = library.corrections, {"author": "desk"}
    correct.relabel(the("?x a vk:Car ; vk:start 1.0"), "Truck", **by)
    correct.reject(the("?x a vk:Motorcycle"), **by)
    correct.split(the("?x a vk:Person"), 5.0, **by)
    correct.confirm(the("?x a vk:LineCrossing ; vk:participant [ a vk:Bus ]"), **by)
    correct.note(the("?x a vk:Bus"), "late", **by)


def learn(library: Library, yard: Path) -> None:
    library.folder.create()
    with library.index.editing() as catalogue:
        footage = analysis(duration_s=32, keyframes=(SceneKeyframe(3.0, "shot"),))
        video = put_video(library, catalogue, footage, yard.name, "yard")
        catalogue.put_video(replace(video, path=yard, size_bytes=yard.stat().st_size))
    library.learning.train_event("Jumping", [Example(yard, "positive", *at) for at in JUMPS_S[:3]])
    other = write_yard(yard.with_name("hall.mp4"), 8, [], view=1)
    labelled = [Labelled(file, [file.stem], at_s) for file in (yard, other) for at_s in range(6)]
    library.learning.train_tags(labelled, "places", "embedding")
    with library.index.editing() as catalogue:
        catalogue.put_video(replace(catalogue.video(video), path=video.path))
        # The event's large arrays keep only their shapes, so that the file stays small.
        arrays = unpacked(learned.model_arrays(catalogue.db, learned.models(catalogue.db)[0]))
        blank = {k: np.ones_like(v) if v.nbytes > 5000 else v for k, v in arrays.items()}
        catalogue.db.execute("UPDATE models SET arrays = ? WHERE kind = 'event'", [packed(blank)])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        library = Library(Path(scratch) / "library")
        learn(library, write_yard(Path(scratch) / "yard.mp4", 32, JUMPS_S))
        make(library)
        with open_ledger(library.folder, "store") as ledger:
            ledger.put("urn:graph", Pushed(True, "stamp", "digest", 7))
            ledger.put_media_base("https://example.org/footage/")
        for derived in ("index", "locks", "features"):
            shutil.rmtree(library.folder.path / derived)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", library.folder.path)


if __name__ == "__main__":
    main()

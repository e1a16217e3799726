"""Vehicle colour against model-labelled near vehicles (48 px or more) in daylight.

python -m benchmarks.colours --library DIR

A label is a point and a moment. Every other label was used for tuning. Where a vehicle has two
colours, or lies between two names, the label also gives the second.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.search import clips_library
from vidkg.graph.terms import VK

LABELS = Path(__file__).with_name("colour_labels.csv")


def object_at(objects, time_s: float, point_xy) -> str | None:
    """The vehicle whose box holds the point nearest to its centre."""
    offsets = {}
    for seen in objects:
        if (
            seen.concept != "Person"
            and seen.track.start_s - 0.2 <= time_s <= seen.track.end_s + 0.2
        ):
            low, high = seen.track.boxes_at(np.array([time_s])).reshape(2, 2)
            offsets[seen.iri.value] = np.abs((point_xy - (low + high) / 2) / (high - low)).max()
    nearest = min(offsets, key=offsets.get, default=None)
    return nearest if nearest and offsets[nearest] < 0.35 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="made if it is missing")
    library = clips_library(parser.parse_args().library)
    rows = library.query("SELECT ?object ?colour { ?object vk:colour ?colour }")
    colours = {row["object"]: row["colour"].removeprefix(str(VK)) for row in rows}
    objects = {}
    for video in library.videos():
        with library.footage(video.camera.name) as footage:
            objects[video.path.parent.name] = footage[0].objects()

    tallies, mistakes = {"tuning": Counter(), "held out": Counter()}, Counter()
    with LABELS.open(encoding="utf-8") as file:
        for number, label in enumerate(csv.DictReader(file)):
            tally = tallies["held out" if number % 2 else "tuning"]
            point_xy = np.array([float(label["x"]), float(label["y"])])
            if iri := object_at(objects[label["clip"]], float(label["time_s"]), point_xy):
                said = colours.get(iri, "nothing")
                either = said in (label["colour"], label["also"])
                tally.update(found=1, first=int(said == label["colour"]), either=int(either))
                mistakes.update([] if either else [f"{label['colour']} as {said}"])
            else:
                tally.update(untracked=1)
    for name, tally in tallies.items():
        first, either = (tally[key] / tally["found"] for key in ("first", "either"))
        print(
            f"{name}: {tally['found']} vehicles ({tally['untracked']} untracked), "
            f"{either:.0%} right, {first:.0%} by the first name alone"
        )
    print("mistakes:", dict(mistakes.most_common()))


if __name__ == "__main__":
    main()

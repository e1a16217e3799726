"""Events on the evaluation clips against model-labelled ones, and wrong-way on spliced footage.

event_labels.csv holds the events labelled `before` any detector was written, which recall is
measured on, and those that were raised, looked at `after`wards and found real. A label is a point
on a participant at one moment. Any other event, or a second one for a label, counts as false.
"""

import csv
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.common import DATA, video_in
from benchmarks.indexed import folder_of, indexed
from vidkg import Library
from vidkg.core.boxes import grown
from vidkg.graph.ontology import superclasses
from vidkg.media import VideoWriter, frames_between, probe

LABELLED = "clips/*", "tracking/*", "foreground/highway", "foreground/fall"
CLIPS = sorted(path.parent.name for at in LABELLED for path in DATA.glob(f"{at}/video.*"))
RELATIONS = ("Riding", "Carrying", "Overtaking")
COMPOSITES = {"DropOff", "Boarding"}  # classes that the reasoner adds to a stop, scored apart
SPLICED = "highway-spliced"
SPLICE_AT_S, REVERSED_S = 41.5, (19.0, 24.0)

RAISED = """
SELECT ?event ?clip ?type ?start ?end ?who {
  VALUES ?group { vk:Event vk:Riding vk:Carrying vk:Overtaking }
  ?event a ?group, ?type ; vk:camera/rdfs:label ?clip ; vk:start ?start ; vk:end ?end .
  OPTIONAL { ?event vk:participant ?who }
}"""


def main() -> None:
    with Path(__file__).with_name("event_labels.csv").open() as file:
        labels = list(csv.DictReader(file))
    with indexed(CLIPS, __doc__) as library:
        if SPLICED not in (camera.name for camera in library.cameras()):
            with tempfile.TemporaryDirectory() as scratch:
                library.ingest(splice(Path(scratch) / "spliced.mp4"), camera=SPLICED)
        raised = raised_events(library)
        tallies: defaultdict[str, Counter] = defaultdict(Counter)
        for clip in CLIPS:
            own = [label for label in labels if label["clip"] == clip]
            score(library, clip, [e for e in raised if e["clip"] == clip], own, tallies)
    print("\n| Kind | Labelled before | Found | Raised | Real | Recall | Precision |")
    print("|---|---|---|---|---|---|---|")
    kinds = sorted(tallies, key=lambda kind: (kind in RELATIONS, kind))
    groups = {kind: [kind] for kind in kinds}
    groups["**Events**"] = [kind for kind in kinds if kind not in RELATIONS]
    groups |= {"**Relations**": RELATIONS, "**All**": kinds}
    for name, members in groups.items():
        t = sum((tallies[kind] for kind in members), Counter())
        shares = (
            f"{t[a] / t[b]:.2f}" if t[b] else ""
            for a, b in (("found", "labelled"), ("real", "raised"))
        )
        numbers = (str(t[key]) for key in ("labelled", "found", "raised", "real"))
        print(f"| {' | '.join([name, *numbers, *shares])} |")
    wrong = [e for e in raised if e["kind"] in ("WrongWay", "Contraflow")]
    print(f"\nWrong-way on untouched clips: {sum(e['clip'] != SPLICED for e in wrong)}")
    end_s = SPLICE_AT_S + REVERSED_S[1] - REVERSED_S[0]
    times = ", ".join(f"{e['start']:.1f}-{e['end']:.1f} s" for e in wrong if e["clip"] == SPLICED)
    print(f"Wrong-way on highway with {SPLICE_AT_S}-{end_s} s reversed: {times or 'none'}")


def splice(path: Path) -> Path:
    info = probe(video_in(folder_of("highway")))

    def pictures(start_s: float, end_s: float) -> list:
        return [frame.bgr() for frame in frames_between(info, start_s, end_s)]

    before, after = pictures(0, SPLICE_AT_S), pictures(SPLICE_AT_S, info.duration_s)
    with VideoWriter(path, (info.width, info.height)) as writer:
        for number, picture in enumerate([*before, *pictures(*REVERSED_S)[::-1], *after]):
            writer.write(picture, number / info.fps)
    return path


def raised_events(library: Library) -> list[dict]:
    events: dict[str, dict] = {}
    for row in library.query(RAISED):
        times = {"start": float(row["start"]), "end": float(row["end"])}
        event = events.setdefault(
            row["event"], {"clip": row["clip"], "types": set(), "who": set(), **times}
        )
        event["types"].add(row["type"].rpartition("#")[2])
        event["who"] |= {row["who"]} - {None}
    found = []
    for event in events.values():
        composites = event["types"] & COMPOSITES
        kind = max(sorted(event["types"] - composites), key=lambda name: len(superclasses(name)))
        found += [event | {"kind": each} for each in (kind, *sorted(composites))]
    return sorted(found, key=lambda event: event["start"])


def score(library: Library, clip: str, events: list, labels: list, tallies: dict) -> None:
    with library.footage(clip) as (footage,):
        tracks = {each.iri.value: each.track for each in footage.objects()}

    def fit(label: dict, event: dict) -> float:
        """Above 0 if it is the labelled event; the higher, the more of it."""
        shared_s = min(event["end"], float(label["end_s"])) - max(
            event["start"], float(label["start_s"])
        )
        point, at_s = (
            np.array([float(label["x"]), float(label["y"])]),
            np.array([float(label["at_s"])]),
        )
        if event["kind"] in ("Stop", "Parking"):  # it is at that point throughout
            at_s = at_s.clip(event["start"], event["end"])
        boxes = [grown(tracks[iri].boxes_at(at_s)[0], 0.25) for iri in event["who"]]
        there = any((box[:2] <= point).all() and (point <= box[2:]).all() for box in boxes)
        matches = there and shared_s >= 0 and label["kind"] == event["kind"]
        return matches * (1000 + 100 * (label["labelled"] == "before") + shared_s)

    fits = np.array([[fit(label, event) for event in events] for label in labels])
    fits = fits.reshape(len(labels), len(events))
    pairs = {a: b for a, b in zip(*linear_sum_assignment(fits, True), strict=True) if fits[a, b]}
    for number, label in enumerate(labels):
        if label["labelled"] == "before":
            tallies[label["kind"]].update(labelled=1, found=int(number in pairs))
            if number not in pairs:
                print(f"missed: {clip} {label['kind']} at {label['start_s']} s, {label['note']}")
    for number, event in enumerate(events):
        tallies[event["kind"]].update(raised=1, real=int(number in pairs.values()))
        if number not in pairs.values():
            print(f"false: {clip} {event['kind']} {event['start']:.1f}-{event['end']:.1f} s")


if __name__ == "__main__":
    main()

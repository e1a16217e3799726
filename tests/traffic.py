"""Seeded random traffic at one camera, which can be cut into files anywhere."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from tests.builders import FPS, analysis, put_video, tracklet

START = datetime(2026, 3, 14, 8, 59)
DURATION_S = 150
LINES = {"far": ((0, 0.35), (1, 0.35)), "near": ((0, 0.7), (1, 0.7))}
ZONES = {"gate": ((0, 0), (0.8, 0), (0.8, 0.28), (0, 0.28))}
SIZES = {"Car": (0.05, 0.08), "Truck": (0.06, 0.1), "Person": (0.025, 0.11)}


class Traffic:
    """Two lanes, a lay-by, a queue, a wrong-way driver, a parked car and people on a pavement.

    What goes along one verge is doubtful.
    """

    def __init__(self, seed):
        self.random, self.actors = np.random.default_rng(seed), []
        some_s = self.random.uniform
        for x, ys in (0.28, (0.12, 0.95)), (0.62, (0.95, 0.12)):
            starts_s = np.cumsum(some_s(6, 12, 20))
            for number, at_s in enumerate(starts_s[starts_s < DURATION_S - 6]):
                top, bottom = ys[::-1] if (x, number) == (0.28, 9) else ys
                concept = self.random.choice(["Car", "Car", "Truck"])
                self._add(str(concept), (at_s, x, top), (at_s + some_s(3, 5), x, bottom))
        self._stand("Car", some_s(5, 60), some_s(8, 70), 0.1, 0.55)
        queue_s, waited_s = some_s(5, 70), some_s(20, 60)
        for number in range(5):
            self._stand("Car", queue_s + 2 * number, waited_s, 0.45, 0.85 - 0.11 * number)
        self._add("Car", (0, 0.93, 0.16), (DURATION_S, 0.93, 0.16))
        meeting_s, stayed_s = some_s(5, 70), some_s(15, 50)
        for number in range(4):
            spot = 0.76 + 0.045 * number, 0.52 + 0.03 * (number % 2)
            self._stand("Person", meeting_s + number, stayed_s, *spot, way_s=8, top=0.3)
        self._sure = len(self.actors)
        for number, at_s in enumerate(np.cumsum(some_s(8, 14, 10))):
            top, bottom = (0.95, 0.12) if number % 3 else (0.12, 0.95)
            self._add("Car" if number % 2 else "Truck", (at_s, 0.19, top), (at_s + 5, 0.19, bottom))

    def cuts(self, shortest_s=4):
        """Whole seconds, as in the names of files."""
        lengths_s = self.random.integers(shortest_s, self.random.choice([15, 40, 80]), DURATION_S)
        ends_s = np.cumsum(lengths_s)
        return [0, *ends_s[ends_s <= DURATION_S - shortest_s].tolist(), DURATION_S]

    def add_to(self, library, cuts_s, at_once=True):
        """Unless `at_once`, they come one at a time and in any order, after the drawings."""
        files = list(pairwise(cuts_s))
        self.random.shuffle(files)
        library.folder.create()
        for number, batch in enumerate([files] if at_once else [[each] for each in files]):
            with library.index.editing() as catalogue:
                for from_s, until_s in batch:
                    start = START + timedelta(seconds=from_s)
                    file = self.between(from_s, until_s)
                    put_video(library, catalogue, file, f"{from_s}-{until_s}.mp4", start=start)
            for name, points in () if number else (LINES | ZONES).items():
                if name in LINES:
                    library.camera().add_line(name, *points)
                else:
                    library.camera().add_zone(name, points)
        return library

    def between(self, from_s, until_s):
        parts = []
        for number, (concept, frames, boxes) in enumerate(self.actors):
            own = (frames >= from_s * FPS) & (frames < until_s * FPS)
            if own.sum() > 1:  # one frame makes no tracklet
                first_s, last_s = frames[own][[0, -1]] / FPS - from_s
                sure = 0.999 if number < self._sure else 0.3
                made = tracklet(first_s, last_s, concept=concept, look=number % 16, confidence=sure)
                key = f"t{round(first_s * 1000)}-{number}"
                parts.append(replace(made, key=key, boxes_xyxy=boxes[own]))
        return analysis(*sorted(parts, key=lambda p: p.times_s[0]), duration_s=until_s - from_s)

    def _stand(self, concept, start_s, stays_s, x, y, way_s=3, top=0.12):
        """It comes from the top at an even pace, and leaves at the bottom."""
        there_s = start_s + way_s * (y - top) / 0.5
        gone_s = there_s + stays_s + way_s * (0.97 - y) / 0.5
        waypoints = (start_s, x, top), (there_s, x, y), (there_s + stays_s, x, y), (gone_s, x, 0.97)
        self._add(concept, *waypoints)

    def _add(self, concept, *waypoints):
        """Its feet pass through each (time_s, x, y)."""
        at_s, x, y = np.transpose(waypoints)
        frames = np.arange(round(at_s[0] * FPS), min(round(at_s[-1] * FPS), DURATION_S * FPS))
        x, y = (np.interp(frames / FPS, at_s, each) for each in (x, y))
        width, height = SIZES[concept]
        boxes = np.stack([x - width / 2, y - height, x + width / 2, y], -1)
        boxes += self.random.normal(0, 0.004 * height, boxes.shape)
        self.actors.append((concept, frames, boxes.astype(np.float32)))

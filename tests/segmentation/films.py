"""Small made-up videos whose true masks are known."""

from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core.records import Shot, Track
from vidkg.media import VideoWriter, probe

SIZE = (192, 128)
FPS = 20


def texture(seed, colour, size=SIZE):
    noise = np.random.default_rng(seed).normal(0, 70, size[::-1])
    return (cv2.GaussianBlur(noise, (0, 0), 1.5)[..., None] + colour).clip(0, 255).astype(np.uint8)


@dataclass
class Actor:
    concept: str
    colour: tuple
    radii: tuple
    stops: list  # (frame, x, y); it goes straight from each to the next

    def centre(self, index):
        frames, xs, ys = zip(*self.stops, strict=True)
        return round(np.interp(index, frames, xs)), round(np.interp(index, frames, ys))

    def pixels(self, index):
        blank = np.zeros(SIZE[::-1], np.uint8)
        return cv2.ellipse(blank, self.centre(index), self.radii, 0, 0, 360, 1, -1).astype(bool)


class Film:
    def __init__(self, path, actors, frames=40, shadows=False, shake=0, pan=0):
        self.path, self.actors, self.truth, self._shifts = path, actors, [], []
        ground = texture(0, (120, 140, 135), (SIZE[0] + 20 + pan * frames, SIZE[1] + 20))
        skins = [texture(seed, actor.colour) for seed, actor in enumerate(actors, 1)]
        rng = np.random.default_rng(0)
        with VideoWriter(path, SIZE) as video:
            for index in range(frames):
                shift = rng.integers(-shake, shake + 1, 2)
                x, y = 10 - shift + (pan * index, 0)
                picture = ground[y : y + SIZE[1], x : x + SIZE[0]].copy()
                owners = np.zeros(SIZE[::-1], np.uint8)
                for actor in actors if shadows else []:
                    foot = np.add(actor.centre(index), (22, actor.radii[1] - 2)) + shift
                    shade = cv2.ellipse(0 * owners, foot.tolist(), (28, 6), 0, 0, 360, 1, -1) > 0
                    picture[shade] = picture[shade] * (0.4, 0.33, 0.3)
                for number, (actor, skin) in enumerate(zip(actors, skins, strict=True), 1):
                    pixels = np.roll(actor.pixels(index), shift[::-1], (0, 1))
                    moved = np.roll(skin, (actor.centre(index) + shift)[::-1], (0, 1))
                    picture[pixels], owners[pixels] = moved[pixels], number
                video.write(picture, index / FPS)
                self.truth.append(owners)
                self._shifts.append(shift)
        self.truth = np.stack(self.truth)
        self.info = probe(path)
        self.shots = [Shot(0, self.info.duration_s, bool(pan), "start")]

    @property
    def tracks(self):
        indices = range(len(self.truth))
        tracks = []
        for actor in self.actors:
            centres = np.array([actor.centre(index) for index in indices]) + self._shifts
            path = np.hstack([centres - actor.radii, centres + actor.radii + 1]) / np.tile(SIZE, 2)
            tracks.append(Track((), np.array(indices) / FPS, path, actor.concept, 1.0))
        return tracks


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def car(stops=((0, 30, 40), (40, 160, 40))):
    return Actor("Car", (50, 50, 200), (22, 11), stops)


def person(stops=((0, 150, 90), (40, 30, 90))):
    return Actor("Person", (170, 70, 40), (7, 20), stops)

"""Made-up scenes, seen from straight above in a square picture, with jittering boxes."""

import zlib

import numpy as np

from vidkg.core.records import Track
from vidkg.events.flow import Flow
from vidkg.events.observation import Observation
from vidkg.events.paths import TrackedVideo
from vidkg.events.visibility import Visibility
from vidkg.graph.ontology import superclasses

SIZES = {"Person": (0.04, 0.1), "Bicycle": (0.08, 0.06), "Motorcycle": (0.08, 0.06)}
SIZES |= {"Suitcase": (0.03, 0.04), "Handbag": (0.02, 0.02), "Bus": (0.16, 0.1)}


def track(concept, *waypoints, size=None, jitter=0.01):
    """Its feet pass through each (time_s, x, y). `jitter` is a share of its size."""
    at_s, x, y = np.array(waypoints, float).T
    times_s = np.arange(round(at_s[0] * 10), round(at_s[-1] * 10) + 1) / 10
    width, height = size or SIZES.get(concept, (0.06, 0.06))
    x, y = np.interp(times_s, at_s, x), np.interp(times_s, at_s, y)
    boxes = np.stack([x - width / 2, y - height, x + width / 2, y], -1)
    random = np.random.default_rng(zlib.crc32(repr(waypoints).encode()))
    boxes += random.normal(0, jitter * height, boxes.shape)
    return Track((), times_s, boxes.clip(0, 1), concept, 0.9)


def observe(*tracks, visibility=None, **setup):
    duration_s = max((each.end_s for each in tracks), default=0) + 1
    lineages = [superclasses(each.concept) for each in tracks]
    return Observation(
        TrackedVideo(tracks, lineages, visibility or Visibility.clear(duration_s), 1), **setup
    )


def learn(observation):
    return Flow.learn([(0, observation.survey())], observation.zones, 1, observation.limits.flow)


def events(*tracks, **setup):
    observation = observe(*tracks, **setup)
    return observation.conduct() + observation.against_the_usual(learn(observation))


def kinds(*tracks, **setup):
    return sorted(event.kind for event in events(*tracks, **setup))


def relations(kind, *tracks):
    return [each.tracks for each in observe(*tracks).relations() if each.kind == kind]


def lane(count, start_s=0, x=0.5, down=True, every_s=4):
    """Cars, one after another, along a straight lane."""
    ys = (0.1, 0.95) if down else (0.95, 0.1)
    starts_s = start_s + every_s * np.arange(count)
    return [track("Car", (at_s, x, ys[0]), (at_s + 3, x, ys[1])) for at_s in starts_s.tolist()]

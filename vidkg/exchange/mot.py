"""One video's tracks as MOTChallenge rows."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import BinaryIO

import numpy as np

from vidkg.derivation.footage import Footage
from vidkg.errors import VidkgError
from vidkg.graph import ontology

_SLACK_S = 1e-4  # a track's first and last times are frame times, up to rounding
_COLUMNS = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1"


def concepts_under(classes: Iterable[str]) -> frozenset[str]:
    """The named classes and those below them; with none named, every object."""
    known = {name.casefold(): name for name in ontology.subclasses("Object")}
    concepts: set[str] = set()
    for given in list(classes) or ["Object"]:
        wanted = given.strip().removeprefix("vk:").replace(" ", "").casefold()
        if wanted not in known:
            close = get_close_matches(wanted, known, n=1)
            hint = f"did you mean {known[close[0]]}?" if close else "try Person or Vehicle"
            raise VidkgError(f"{given!r} is not a class of object; {hint}")
        concepts.update(ontology.subclasses(known[wanted]))
    return frozenset(concepts)


def write_mot(footage: Footage, output: BinaryIO, concepts: frozenset[str]) -> None:
    """Frame (from 1), object (from 1), left, top, width, height in pixels, confidence."""
    frames_s = footage.analysis().frame_times_s
    size = np.array([footage.video.width, footage.video.height] * 2)
    objects = sorted(footage.objects(), key=lambda seen: (seen.track.start_s, seen.track.key))
    blocks = [np.empty((0, 7))]
    numbers: dict[object, int] = {}  # merged objects share an IRI
    for seen in objects:
        number = numbers.setdefault(seen.iri, len(numbers) + 1)
        if seen.concept in concepts:
            track = seen.track
            ends_s = track.start_s - _SLACK_S, track.end_s + _SLACK_S
            frames = np.arange(*np.searchsorted(frames_s, ends_s))
            rows = np.empty((len(frames), 7))
            rows[:, 0], rows[:, 1], rows[:, 6] = frames + 1, number, track.confidence
            rows[:, 2:6] = track.boxes_at(frames_s[frames]) * size
            rows[:, 4:6] -= rows[:, 2:4]
            blocks.append(rows)
    table = np.concatenate(blocks)
    np.savetxt(output, table[table[:, 0].argsort(kind="stable")], fmt=_COLUMNS)

"""Staged footage made from real pictures, and perception run on it."""

from itertools import chain

import cv2
import numpy as np

from vidkg.graph.ontology import load_vocabulary
from vidkg.media import VideoWriter, frames_between, plan_spans, probe
from vidkg.tracking.merge import merge_spans
from vidkg.tracking.settings import Settings
from vidkg.tracking.span import analyse_span
from vidkg.tracking.stitching import stitch

SIZE = (480, 270)


def picture_at(shared, clip, time_s, size=SIZE):
    info = probe(next(shared.glob(f"*/{clip}/video.*")))
    return next(frames_between(info, time_s, info.duration_s)).bgr(size)


def film(path, pictures, fps=12.5):
    pictures = iter(pictures)
    first = next(pictures)
    with VideoWriter(path, first.shape[1::-1]) as writer:
        for index, picture in enumerate(chain([first], pictures)):
            writer.write(np.ascontiguousarray(picture), index / fps)
    return path


def pasted(scene, thing, x, y):
    """With the thing's top left corner at that pixel, which may be outside the picture."""
    move = np.float32([[1, 0, x], [0, 1, y]])
    size = scene.shape[1::-1]
    return cv2.warpAffine(thing, move, size, scene.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def perceive(path, spans=None):
    info, vocabulary = probe(path), load_vocabulary()
    results = [analyse_span(info, s, Settings(), vocabulary) for s in spans or plan_spans(info)]
    analysis = merge_spans(result.analysis for result in results)
    return analysis, [track for track in stitch(analysis, vocabulary) if not track.doubtful]

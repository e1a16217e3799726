"""Riders who are tracked as one with their bicycle or motorcycle."""

from dataclasses import replace

from vidkg.events.paths import Paths, TrackedVideo
from vidkg.events.riders import Riders
from vidkg.graph.ontology import superclasses

MACHINES = {"Cyclist": "Bicycle", "Motorcyclist": "Motorcycle"}  # by rider
COUNTED_AS = {"Bicycle": "Cyclist", "Motorcyclist": "Motorcycle"}  # one stands for both


def as_machines(video: TrackedVideo) -> TrackedVideo:
    """Returns the video with each rider whose machine has no track taken for that machine.

    So the detectors see a vehicle that stops, turns or overtakes, and not a person who runs.
    """
    if not video.are(*MACHINES).any():
        return video
    mounted = {ride.tracks[0] for ride in Riders.of(Paths.within(video)).rides}
    lineages = [
        superclasses(MACHINES[own[0]]) if own[0] in MACHINES and track not in mounted else own
        for track, own in enumerate(video.lineages)
    ]
    return replace(video, lineages=lineages)

"""Taking the detector's jitter out of a track's boxes."""

from vidkg.core.records import Track


def smoothed(track: Track) -> Track:
    return track

"""The evidence on the classes of one video's tracks, as the class model weighs it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from vidkg.core.records import UNKNOWN, Flags, Floats, Shot, Track, Vocabulary
from vidkg.tracking.moments import Moments

RIDERS = {"Cyclist": "Bicycle", "Motorcyclist": "Motorcycle"}  # and their machines
PARENTS = ("MotorVehicle", "Vehicle")  # stated only for want of a finer class
OTHER_SPECIES = "Animal"

DETECTOR_FLOOR, ENCODER_FLOOR = 0.02, 0.01  # neither can rule a class out alone
LEAST_FAMILY_SHARE = 0.05  # of the votes; a driver behind a windscreen looks like a car
CLEAR_TRAVEL = 1.0  # in box sizes
CARRIED = 0.2  # the share of a thing that its bearer's box covers
PLAUSIBLE = 0.1  # the encoder's probability that a rolling ball, say, is one
WALKING, RIDING = 0.8, 8.0  # heights a second
FEW_WALKERS = 3  # it takes more to show that a video runs too fast
STEP = 0.25  # of a share or a log ratio; it brings their weights to the size of the others


class Evidence:
    """Its tables have a row for each track and a column for each of `names`."""

    def __init__(
        self, tracks: Sequence[Track], shots: Sequence[Shot], vocabulary: Vocabulary
    ) -> None:
        self._tracks, self._shots = tracks, shots
        votes = [_votes(track) for track in tracks]
        mobile = {name for name, each in vocabulary.concepts.items() if each.mobile} - {UNKNOWN}
        self.names = sorted(mobile.union([UNKNOWN], *votes))
        self._concepts = [vocabulary.concepts[name] for name in self.names]
        self._mobile = np.isin(self.names, list(mobile))
        totals = self._table(votes)
        self.votes: Floats = totals / totals.sum(axis=1, keepdims=True)  # the detector's shares
        self.embedded = np.array([bool(encoder_scores(track)) for track in tracks])
        self._sure = np.array([not track.doubtful for track in tracks])

    @cached_property
    def possible(self) -> Flags:
        """The classes that each track may have."""
        fine = self._mobile & ~np.isin(self.names, PARENTS)
        voted = (self.votes > 0) | (fine & (self._family_votes > LEAST_FAMILY_SHARE))
        return np.where(self._misnamed[:, None], fine, voted)

    @cached_property
    def unnamed(self) -> Floats:
        """For a misnamed track, the probability that it is none of the things that move.

        That goes to the detector's class if the encoder finds it plausible, and else to UNKNOWN.
        """
        rows = np.flatnonzero(self._misnamed)
        leader = (self.votes[rows] * ~self._mobile).argmax(axis=1)
        plausible = self._encoder[rows, leader] >= PLAUSIBLE
        found = np.zeros_like(self.votes)
        columns = np.where(plausible, leader, self.names.index(UNKNOWN))
        found[rows, columns] = (1 - self._encoder[rows] @ self._mobile).clip(0)
        return found

    @cached_property
    def cues(self) -> dict[str, Floats]:
        """What the weights multiply, by name."""
        cues = self._opinions() | self._sizes() | self._riding() | {"bias": np.ones(1)}
        return {name: np.broadcast_to(cue, self.votes.shape) for name, cue in cues.items()}

    def _opinions(self) -> dict[str, Floats]:
        animals = tuple(each.name for each in self._concepts if OTHER_SPECIES in each.above)
        aliases = {each.name: each.seen_as for each in self._concepts} | {OTHER_SPECIES: animals}
        labels = [np.isin(self.names, (name, *aliases[name])) for name in self.names]
        heeded = ~self._misnamed[:, None]
        return {
            "family": heeded * np.log(self._family_votes + DETECTOR_FLOOR),
            "detector": heeded * np.log(self.votes @ np.transpose(labels) + DETECTOR_FLOOR),
            "encoder": np.log(self._encoder + ENCODER_FLOOR),
            "no label": np.array([bool(aliases[name]) for name in self.names], float),
        }

    def _sizes(self) -> dict[str, Floats]:
        car = self.names.index("Car")
        looks = self._encoder[:, car] / (self._encoder @ self._mobile).clip(ENCODER_FLOOR)
        cars = self._sure * self.votes[:, car] * np.where(self.embedded, looks, 0.5)
        # The size of a car says nothing about a track that the detector never took for a vehicle.
        ratios = self._moments.size_against(cars) * self._family_votes[:, [car]] / STEP
        width, height = np.hsplit(ratios, 2)
        return {"width": width, "height": height, "lower than a car": -np.minimum(height, 0)}

    def _riding(self) -> dict[str, Floats]:
        people = self.votes[:, self.names.index("Person")]
        confidence = np.array([track.confidence for track in self._tracks])
        travels = self._moments.travel.clip(0, CLEAR_TRAVEL) / CLEAR_TRAVEL
        over, voted, share = np.zeros((3, *self.votes.shape))
        for rider, machine in RIDERS.items():
            column, machines = self.names.index(rider), self.votes[:, self.names.index(machine)]
            wanted = self.embedded & (people > LEAST_FAMILY_SHARE)
            over[:, column] = self._moments.overlapped(wanted, confidence * machines)
            voted[:, column] = np.sqrt(machines)
            ridden = self._sure @ (machines * travels)
            share[:, column] = ridden / (ridden + self._sure @ people + 2) / STEP
        return {
            "speed": speed_cue(self._moments.speed / self._haste(people * travels))[:, None],
            "over a machine": over,
            "travels over a machine": over * travels[:, None],
            "votes for the machine": voted,
            "machines in the video": share,
        }

    def _haste(self, moving_people: Floats) -> float:
        """How many times too fast the video's walkers go, as they do in time-lapse footage."""
        on_foot = self._encoder[:, self.names.index("Person")]
        riding = self._encoder[:, [self.names.index(name) for name in RIDERS]].sum(axis=1)
        walkers = self._sure & (moving_people > 0.5) & (on_foot > 3 * riding + ENCODER_FLOOR)
        paces = np.r_[self._moments.speed[walkers] / WALKING, np.ones(FEW_WALKERS)]
        return max(float(np.median(paces)), 1.0)

    @cached_property
    def _misnamed(self) -> Flags:
        """The bare blobs, and what moves by itself though the detector names a thing that cannot.

        Seen from above, a car is a "cell phone".
        """
        mobile = self.votes @ self._mobile
        moving = self.embedded & (mobile < 0.5) & (self._moments.travel > CLEAR_TRAVEL)
        alone = self._moments.overlapped(moving, self._sure * mobile) < CARRIED
        return np.asarray((moving & alone) | (self.votes[:, self.names.index(UNKNOWN)] > 0))

    @cached_property
    def _moments(self) -> Moments:
        return Moments.of(self._tracks, self._shots)

    @cached_property
    def _encoder(self) -> Floats:
        return self._table([encoder_scores(track) for track in self._tracks])

    @cached_property
    def _family_votes(self) -> Floats:
        families = [each.family for each in self._concepts]
        return np.asarray(self.votes @ np.equal.outer(families, families))

    def _table(self, rows: Sequence[Mapping[str, float]]) -> Floats:
        return np.array([[row.get(name, 0.0) for name in self.names] for row in rows], float)


def speed_cue(heights_a_second: Floats) -> Floats:
    return np.asarray(np.log(heights_a_second.clip(WALKING, RIDING) / WALKING))


def encoder_scores(track: Track) -> Mapping[str, float]:
    """Returns those of the best view that the encoder has seen, if any."""
    best = max(track.parts, key=lambda part: (bool(part.encoder_scores), part.best_quality))
    return best.encoder_scores


def _votes(track: Track) -> Mapping[str, float]:
    """Pieces in which it was a bare blob do not count against a named object."""
    votes: dict[str, float] = {}
    for part in track.parts:
        for name, vote in part.votes.items():
            if name != UNKNOWN and vote > 0:
                votes[name] = votes.get(name, 0) + vote
    return votes or {UNKNOWN: 1.0}

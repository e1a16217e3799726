"""The lines, zones and ground calibration that users draw on a view.

Points are fractions of the picture. `checked` refuses what a user cannot have meant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import cv2
import numpy as np
import shapely

from vidkg.core.arrays import cross, dot, length, project
from vidkg.core.records import Flags, Floats
from vidkg.errors import VidkgError

Point = tuple[float, float]

MAX_POINTS = 200
MAX_NAME_LENGTH = 200
SHORTEST_SIDE = 0.005  # of the picture


@dataclass(frozen=True)
class Line:
    """A finite segment. Forward is from its left to its right, looking from `start` to `end`."""

    name: str
    start: Point
    end: Point
    forward: str
    backward: str

    def checked(self) -> Self:
        for name in (self.name, self.forward, self.backward):
            _check_name(name)
        _check_in_picture(self.points)
        if length(np.subtract(self.end, self.start)) < SHORTEST_SIDE:
            raise VidkgError(f"line {self.name!r} has no length; give two points that lie apart")
        if self.forward == self.backward:
            raise VidkgError(f"both directions are named {self.forward!r}; give two names")
        return self

    @classmethod
    def between(
        cls, name: str, start: Point, end: Point, directions: Sequence[str] | None = None
    ) -> "Line":
        """Directions that are not named are called after the way they point in the picture."""
        across_x, across_y = start[1] - end[1], end[0] - start[0]
        if directions is None and abs(across_y) >= abs(across_x):
            directions = ("down", "up") if across_y > 0 else ("up", "down")
        elif directions is None:
            directions = ("right", "left") if across_x > 0 else ("left", "right")
        if len(directions) != 2:
            raise VidkgError("a line has two directions; give two names, such as north,south")
        return cls(name, start, end, *directions)

    @property
    def points(self) -> tuple[Point, ...]:
        return self.start, self.end

    def moved(self, homography: Floats) -> Self:
        start, end = _moved(self.points, homography)
        return replace(self, start=start, end=end)

    def share_in_picture(self) -> float:
        segment = shapely.LineString(self.points)
        return float(segment.intersection(shapely.box(0, 0, 1, 1)).length / segment.length)


@dataclass(frozen=True)
class Zone:
    name: str
    points: tuple[Point, ...]
    # Its class, as a local name in vk: or the IRI of a user's class, then the vk: classes above.
    lineage: tuple[str, ...] = ("Zone",)
    flow: tuple[Point, Point] | None = None  # traffic may go only the way of this arrow
    speed_limit_kmh: float | None = None

    def checked(self) -> Self:
        _check_name(self.name)
        if not 3 <= len(self.points) <= MAX_POINTS:
            raise VidkgError(f"a zone takes 3 to {MAX_POINTS} points, not {len(self.points)}")
        _check_in_picture((*self.points, *(self.flow or ())))
        if self._polygon.convex_hull.area < SHORTEST_SIDE**2:
            raise VidkgError(f"zone {self.name!r} has no area; give points that are not in a row")
        if not self._polygon.is_valid:
            raise VidkgError(
                f"the outline of zone {self.name!r} crosses itself; give the points in order "
                "around it"
            )
        if self.flow and length(np.subtract(*self.flow)) < SHORTEST_SIDE:
            raise VidkgError("the flow arrow has no length; give two points that lie apart")
        if self.speed_limit_kmh is not None and not 0 < self.speed_limit_kmh < np.inf:
            raise VidkgError(f"{self.speed_limit_kmh} is no speed limit; give km/h above 0")
        return self

    def moved(self, homography: Floats) -> Self:
        arrow = _moved(self.flow, homography) if self.flow else None
        return replace(
            self,
            points=_moved(self.points, homography),
            flow=(arrow[0], arrow[1]) if arrow else None,
        )

    def is_a(self, *kinds: str) -> bool:
        return any(kind in self.lineage for kind in kinds)

    def share_in_picture(self) -> float:
        return float(shapely.clip_by_rect(self._polygon, 0, 0, 1, 1).area / self._polygon.area)

    @cached_property
    def _polygon(self) -> shapely.Polygon:
        return shapely.Polygon(self.points)

    def contains(self, points_xy: Floats) -> Flags:
        """Points on the outline are inside, as are those of boxes cut off by the picture's edge."""
        shapely.prepare(self._polygon)
        return np.asarray(shapely.intersects_xy(self._polygon, *points_xy.T), bool)

    def distance_to_outline(self, points_xy: Floats, aspect: float) -> Floats:
        """In picture heights."""
        corners = np.multiply(self.points, (aspect, 1))
        points_xy = points_xy * (aspect, 1)
        nearest = np.full(len(points_xy), np.inf)
        for corner, side in zip(corners, np.roll(corners, -1, 0) - corners, strict=True):
            along = np.clip(dot(points_xy - corner, side) / max(side @ side, 1e-12), 0, 1)
            nearest = np.minimum(nearest, length(points_xy - corner - along[:, None] * side))
        return nearest


@dataclass(frozen=True)
class Calibration:
    """Four or more points on flat ground, in the picture and in metres."""

    picture: tuple[Point, ...]
    ground_m: tuple[Point, ...]

    def checked(self) -> Self:
        if not 4 <= len(self.picture) == len(self.ground_m) <= MAX_POINTS:
            raise VidkgError(
                f"a calibration takes 4 to {MAX_POINTS} points, each in the picture and in metres"
            )
        _check_in_picture(self.picture)
        if not np.isfinite(self.ground_m).all():
            raise VidkgError("a ground position is not a number; give metres, such as 3.5,12")
        for where, points in (("picture", self.picture), ("ground", self.ground_m)):
            if not _in_general_position(np.array(points)):
                raise VidkgError(
                    f"the points lie in a row in the {where}; choose four corners of an area"
                )
        if not self.sees(np.array(self.picture)).all():
            raise VidkgError(
                "the points do not match: they go round in a different order in the picture and "
                "on the ground; check which belongs to which"
            )
        return self

    def moved(self, homography: Floats) -> Self:
        return replace(self, picture=_moved(self.picture, homography))

    @cached_property
    def _homography(self) -> Floats:
        picture, ground = np.array(self.picture, float), np.array(self.ground_m, float)
        # Survey coordinates run to millions of metres, beyond the solver's single precision.
        found = cv2.findHomography(picture, ground - ground[0])[0]
        shifted = np.array([[1, 0, ground[0, 0]], [0, 1, ground[0, 1]], [0, 0, 1]]) @ found
        return np.asarray(shifted * np.sign(shifted[2] @ (*picture[0], 1)))

    def sees(self, points_xy: Floats) -> Flags:
        """Whether each point lies below the horizon."""
        return np.asarray(points_xy @ self._homography[2, :2] + self._homography[2, 2] > 1e-9)

    def to_ground_m(self, points_xy: Floats) -> Floats:
        return project(self._homography, points_xy)

    def error_m(self) -> float:
        """The worst misfit of a point. Four points always fit exactly."""
        return float(length(self.to_ground_m(np.array(self.picture)) - self.ground_m).max())


Shape = Line | Zone | Calibration


def shape_of(kind: str, values: Mapping[str, Any]) -> Shape:
    """From the plain values that `dataclasses.asdict` gives."""
    kinds: dict[str, type[Shape]] = {"line": Line, "zone": Zone, "calibration": Calibration}
    return kinds[kind](**{name: _frozen(value) for name, value in values.items()})


@dataclass(frozen=True)
class Layout:
    """The shapes that one view shows, in its own coordinates."""

    lines: tuple[Line, ...] = ()
    zones: tuple[Zone, ...] = ()
    calibration: Calibration | None = None

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> "Layout":
        return cls(
            tuple(shape for shape in shapes if isinstance(shape, Line)),
            tuple(shape for shape in shapes if isinstance(shape, Zone)),
            next((shape for shape in shapes if isinstance(shape, Calibration)), None),
        )

    @property
    def places(self) -> tuple[Line | Zone, ...]:
        return *self.lines, *self.zones

    def place(self, name: str) -> Line | Zone | None:
        return next((place for place in self.places if place.name == name), None)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _moved(points: Sequence[Point], homography: Floats) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in project(homography, np.array(points, float)).tolist())


def _check_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise VidkgError(
            f"{name[:40]!r} is not a name; use 1 to {MAX_NAME_LENGTH} printable characters"
        )


def _check_in_picture(points: Sequence[Point]) -> None:
    for x, y in points:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise VidkgError(
                f"the point {x:g},{y:g} is outside the picture; use fractions from 0,0 (top left) "
                "to 1,1 (bottom right), as `vidkg camera snapshot` shows"
            )


def _in_general_position(points: Floats) -> bool:
    """Whether four of the points span an area, with no three of the four in a row."""
    hull = shapely.MultiPoint(points).convex_hull
    if hull.area == 0:
        return False
    corners = shapely.get_coordinates(hull)[:-1]
    # A hull of four corners or more settles it; a triangle needs a fourth point off its sides.
    choices = [corners] if len(corners) > 3 else [np.vstack([corners, p]) for p in points]
    return any(
        all(abs(cross(b - a, c - a)) > 0.01 * hull.area for a, b, c in combinations(four, 3))
        for choice in choices
        for four in combinations(choice[:: len(choice) // 12 + 1], 4)
    )

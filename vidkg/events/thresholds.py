"""Every detector's thresholds together, and their names for users, such as "stop.min_s"."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from math import isfinite
from typing import Any, TypeVar

from vidkg.errors import VidkgError

Group = TypeVar("Group")

MAX_VALUE = 1e6


@dataclass(frozen=True)
class Thresholds:
    groups: Mapping[str, Any]  # each detector's dataclass, by the detector's name

    def __getitem__(self, kind: type[Group]) -> Group:
        return next(group for group in self.groups.values() if isinstance(group, kind))

    def by_name(self) -> dict[str, float]:
        return {
            f"{group}.{name}": value
            for group, values in self.groups.items()
            for name, value in vars(values).items()
        }

    def changed(self, values: Mapping[str, float]) -> "Thresholds":
        known, groups = self.by_name(), dict(self.groups)
        for name, value in values.items():
            if name not in known:
                close = get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]}?" if close else "`vidkg camera show` lists them"
                raise VidkgError(f"there is no threshold {name!r}; {hint}")
            whole = isinstance(known[name], int)
            if not (isfinite(value) and whole <= value <= MAX_VALUE) or (whole and value % 1):
                wanted = "a whole number from 1" if whole else "a number from 0"
                raise VidkgError(f"{name} cannot be {value:g}; give {wanted} to {MAX_VALUE:,.0f}")
            group, _, member = name.partition(".")
            groups[group] = replace(groups[group], **{member: int(value) if whole else value})
        return Thresholds(groups)

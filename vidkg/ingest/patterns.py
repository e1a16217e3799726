"""The user's own pattern for recorders' names, such as "{camera}_%d-%m-%Y_%H%M%S"."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vidkg.errors import VidkgError
from vidkg.ingest.naming import camera_name, source_of

MAX_LENGTH = 200
MAX_WILDCARDS = 3  # in one name; each multiplies the work of a match that fails

_EXAMPLE = "write it like '{camera}_%d-%m-%Y_%H%M%S'"
_FIELDS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    **dict.fromkeys(("%m", "%d", "%H", "%I"), r"\d\d?"),
    **dict.fromkeys(("%M", "%S"), r"\d\d"),
    "%j": r"\d{3}",
    "%f": r"\d{1,6}",
    "%b": r"[a-z]{3}",
    "%p": r"[ap]m",
    "%z": r"Z|[-+]\d\d:?\d\d",
    "%s": r"\d{9,10}",
    "{camera}": r"[^/]+?",
    "{channel}": r"\d{1,4}",
}
_LITERALS = {"*": r"[^/]*?", "%%": "%"}
_NEEDED = (("%Y", "%y"), ("%m", "%b", "%j"), ("%d", "%j"), ("%H", "%I"), ("%M",))


class NameMatch(NamedTuple):
    time: datetime | None = None
    camera: str | None = None


class NamePattern:
    """It matches the end of a path, from the start of a name, with or without the extension."""

    def __init__(self, text: str) -> None:
        tokens = re.findall(r"%.?|\{[^{}]*\}|.", text.replace("\\", "/").lstrip("/"))
        self._fields = [token for token in tokens if len(token) > 1 or token == "%"]
        self._fields = [token for token in self._fields if token not in _LITERALS]
        if problem := self._problem(text):
            raise VidkgError(f"the name pattern {problem}; {_EXAMPLE}")
        parts = (
            f"({_FIELDS[token]})" if token in _FIELDS else _LITERALS.get(token, re.escape(token))
            for token in tokens
        )
        *folders, name = re.split(r"(?<!\[\^)/", "".join(parts))
        start = "".join(f"(?>{folder}/)" for folder in folders)  # atomic, so none is tried twice
        self._regex = re.compile(rf"/{start}{name}(?:\.[^./]*)?$", re.IGNORECASE | re.ASCII)

    def _problem(self, text: str) -> str | None:
        fields = set(self._fields)
        wildcards = max(
            name.count("*") + name.count("{camera}") for name in re.split(r"[/\\]", text)
        )
        if len(text) > MAX_LENGTH or wildcards > MAX_WILDCARDS:
            each = f"{MAX_WILDCARDS} of * and {{camera}} in each name"
            return f"may have {MAX_LENGTH} characters, and {each}"
        if unknown := sorted(fields - set(_FIELDS)):
            return f"has {unknown[0]}, which is none of {' '.join(_FIELDS)}"
        if not fields:
            return "names no time and no camera"
        lacking = [either for either in _NEEDED if fields.isdisjoint(either)]
        if lacking and fields - {"{camera}", "{channel}", "%s", "%f"}:
            return f"lacks {' or '.join(lacking[0])}"
        return "has %I without %p" if "%I" in fields and "%p" not in fields else None

    def require_match(self, paths: Collection[Path]) -> None:
        if all(self.read(path) == NameMatch() for path in paths):
            raise VidkgError(
                f"the name pattern fits no file, such as {next(iter(paths)).name}; it must cover "
                "the whole name, in which * stands for any text"
            )

    def read(self, path: Path) -> NameMatch:
        """Empty if it does not match. Of a field that occurs twice, the first counts."""
        found = self._regex.search(path.as_posix())
        if found is None:
            return NameMatch()
        values = dict(reversed(list(zip(self._fields, found.groups(), strict=True))))
        camera, channel = values.pop("{camera}", None), values.pop("{channel}", None)
        if camera:
            camera = camera_name(camera) + (f"-ch{int(channel)}" if channel else "")
        elif channel:
            camera = source_of(path, int(channel)).place
        return NameMatch(_time(values), camera)


@cache
def name_pattern(text: str) -> NamePattern:
    return NamePattern(text)


def _time(values: dict[str, str]) -> datetime | None:
    if "%s" in values:
        return datetime.fromtimestamp(float(f"{values['%s']}.{values.get('%f', 0)}"), UTC)
    if "%M" not in values:
        return None
    try:
        return datetime.strptime(" ".join(values.values()), " ".join(values))
    except ValueError:
        return None

"""Limiting a query to some footage.

A group that opens with `{  # limited` is matched only in the graphs of the chosen videos. The rest
of the query sees everything, so a car that began in an earlier file keeps its class. With
`# limited: ?thing`, that thing must also start inside the time range.
"""

import re
from collections.abc import Sequence
from itertools import count

from vidkg.core.times import ALWAYS
from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.graph.syntax import MAX_LENGTH, tokens
from vidkg.graph.terms import VK
from vidkg.storage.folder import LibraryFolder
from vidkg.storage.selection import Portion, Selection

_MARK = re.compile(r"\{[ \t]*#[ \t]*limited\b(?::[ \t]*(\?\w+))?")
_FAR_S = 1e9  # stands for no limit


def limited_to(folder: LibraryFolder, selection: Selection, text: str) -> str:
    if selection.is_everything:
        return text
    with folder.reading() as catalogue:
        return limited(text, selection.portions(catalogue))


def limited(text: str, portions: Sequence[Portion]) -> str:
    """Still standard SPARQL, and each line keeps its number."""
    braces = {token.start() for token in tokens(text) if token[0] == "{"}
    numbers = count()

    def rewritten(mark: re.Match[str]) -> str:
        if mark.start() not in braces:  # inside a string or a comment
            return mark[0]
        return f"{_opening(portions, f'?vidkg{next(numbers)}', mark[1])} #"

    result = _MARK.sub(rewritten, text)
    if result == text:
        raise VidkgError(
            "the query does not say which patterns a camera, video or time limits; put them in a "
            "group that opens with `{ # limited`, as the named queries do"
        )
    if len(result) > MAX_LENGTH:
        raise VidkgError(
            f"{len(portions):,} videos are too many to limit a query to; shorten the time range"
        )
    return result


def _opening(portions: Sequence[Portion], name: str, thing: str | None) -> str:
    if thing is None or all(each.interval == ALWAYS for each in portions):
        graphs = " ".join(str(iris.video(each.video.id)) for each in portions)
        return f"VALUES {name} {{ {graphs} }} GRAPH {name} {{"
    rows = " ".join(
        f"({iris.video(video.id)} {max(from_s, 0):.3f} {min(until_s, _FAR_S):.3f})"
        for video, (from_s, until_s) in portions
    )
    return (
        f"VALUES ({name} {name}from {name}until) {{ {rows} }} "
        f"FILTER ({name}at >= {name}from && {name}at < {name}until) "
        f"GRAPH {name} {{ {thing} {VK.start} {name}at ."
    )

"""Which pictures in a folder are the numbered frames of one video."""

import os
import re
from collections import defaultdict
from pathlib import Path

_STILL = re.compile(r"(?!\.)(.*?)(\d+)(\D*\.(?:jpe?g|png|bmp|tiff?|webp))", re.I | re.ASCII)


def numbered_stills(folder: Path) -> dict[int, Path]:
    """The longest series whose names differ only in their last number, in its order."""
    series: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    with os.scandir(folder) as entries:
        for name in sorted(entry.name for entry in entries if entry.is_file()):
            if found := _STILL.fullmatch(name):
                series[found[1], found[3].lower()][int(found[2])] = name
    longest = max(series.values(), key=len, default={})
    return {number: folder / longest[number] for number in sorted(longest)}

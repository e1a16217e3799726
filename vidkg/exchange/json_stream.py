"""JSON too long to hold in memory."""

import json
from collections.abc import Iterable
from typing import BinaryIO


def encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def write_array(output: BinaryIO, items: Iterable[object]) -> int:
    """One item a line. Returns how many there were."""
    count = 0
    output.write(b"[")
    for count, item in enumerate(items, 1):
        output.write((b",\n" if count > 1 else b"\n") + encoded(item))
    output.write(b"\n]")
    return count

"""Following folders that a recorder writes to."""

import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from vidkg.ingest.finding import Found
from vidkg.storage.files import FileState

LOOK_EVERY_S = 1.0
MAX_LOOKING_SHARE = 0.05  # of the time; a large tree is looked through less often
SETTLE_S = 5.0  # a file that has not changed for this long is taken to be complete


def arrivals(look: Callable[[], Found], stop: threading.Event) -> Iterator[Found]:
    """Each batch of files that are new or changed, and that nothing is writing to any more.

    Whether a file has settled is judged by our own clock, since a recorder's may be wrong.
    """
    since_s: dict[tuple[Path, FileState], float] = {}
    done: set[tuple[Path, FileState]] = set()
    told: set[Path] = set()
    while not stop.is_set():
        began_s = time.monotonic()
        found, now_s = look(), time.monotonic()
        since_s = {file: since_s.get(file, now_s) for file in found.files.items()}
        settled = [file for file, at_s in since_s.items() if now_s - at_s >= SETTLE_S]
        ready = dict(file for file in settled if file not in done)
        failed = {path: why for path, why in found.failed.items() if path not in told}
        done, told = set(settled), set(found.failed)
        if ready or failed:
            yield Found(ready, failed)
        stop.wait(max(LOOK_EVERY_S, (now_s - began_s) / MAX_LOOKING_SHARE))

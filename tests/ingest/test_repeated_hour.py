"""In Berlin, 02:00 to 03:00 came twice on 25 October 2026: at 00:00 and at 01:00 UTC."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.builders import analysis, put_video
from vidkg.ingest.placing import settle_repeated_hours
from vidkg.storage.files import FileState

MIDNIGHT_S = datetime(2026, 10, 25, tzinfo=UTC).timestamp()
COPIED = 10**6


@pytest.mark.parametrize(
    "files",  # the clock, the minutes from midnight UTC when it was written, and when it began
    [
        [("02:10", 90, 70), ("02:30", 50, 30)],
        [("02:20", COPIED, 20), ("02:20", COPIED + 1, 80)],
        [("02:40", COPIED, 40), ("02:00", COPIED + 1, 60)],
        [("02:40", COPIED, 100), ("03:00", COPIED, 120)],
        [
            (clock, COPIED, began)
            for clock, began in (
                ("01:45", -15),
                ("02:05", 5),
                ("02:05", 65),
                ("02:25", 25),
                ("02:25", 85),
                ("02:45", 45),
                ("02:45", 105),
                ("03:05", 125),
            )
        ],
    ],
)
def test_each_file_finds_its_pass(library, files):
    library.folder.create()
    with library.folder.writing() as catalogue:
        for number, (clock, written, _) in enumerate(files):
            start, empty = f"2026-10-25 {clock}", analysis(duration_s=1200)
            video = put_video(
                library, catalogue, empty, f"{number}", "gate", start, "Europe/Berlin"
            )
            state = FileState(1, round(MIDNIGHT_S + 60 * written) * 10**9)
            catalogue.put_file(Path(video.name), state, video.id)
        settle_repeated_hours(catalogue, video.camera)
    began = [library.video(f"{n}").started_at.timestamp() - MIDNIGHT_S for n in range(len(files))]
    assert began == [60 * minutes for *_, minutes in files]

from pathlib import Path

import pytest

from vidkg import VidkgError
from vidkg.ingest.patterns import NamePattern


@pytest.mark.parametrize(
    ("pattern", "path", "time", "camera"),
    [
        ("{camera}_%d-%m-%Y_%H%M%S", "东门_01-02-2026_083005.MP4", "2026-02-01T08:30:05", "东门"),
        ("%m-%d-%y %I.%M %p*", "2-1-26 1.30 pm (2).avi", "2026-02-01T13:30:00", None),
        ("{camera}/%d%b%Y/%H%M.dav", "gate/01FEB2026/0830.dav", "2026-02-01T08:30:00", "gate"),
        (
            r"%Y\%m\%d\[{channel}]%H%M%z",
            "2026/02/01/[07]0830Z.ts",
            "2026-02-01T08:30:00+00:00",
            "nvr-ch7",
        ),
        ("*-%s", "a-1769934605.mp4", "2026-02-01T08:30:05+00:00", None),
        ("{camera}-{channel}-*", "yard-2-x.mp4", None, "yard-ch2"),
        ("%d%m%Y%H%M", "310220260830.mp4", None, None),
        ("%d%m%Y%H%M", "x010220260830.mp4", None, None),
    ],
)
def test_what_a_pattern_reads(pattern, path, time, camera):
    read = NamePattern(pattern).read(Path("/nvr") / path)
    assert (read.time and read.time.isoformat(), read.camera) == (time, camera)


def test_each_name_of_a_path_may_have_its_wildcards():
    pattern = NamePattern("{camera}/*/*-%Y%m%d-%H%M%S-*")
    read = pattern.read(Path("/ss/Gate/20260314AM/Gate-20260314-083000-1773477000.mp4"))
    assert (read.camera, read.time.isoformat()) == ("Gate", "2026-03-14T08:30:00")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("%Y%m%d", "lacks %H"),
        ("%Y%m%d%I%M", "without %p"),
        ("{cam}_%s", "has {cam}"),
        ("100%", "has %,"),
        ("video", "no time and no camera"),
        ("*a*b*c*%s", "may have"),
    ],
)
def test_a_bad_pattern_is_refused(pattern, cause):
    with pytest.raises(VidkgError, match=cause):
        NamePattern(pattern)

from pathlib import Path

import pytest

from vidkg.ingest.naming import camera_in, time_in


@pytest.mark.parametrize(
    ("path", "time"),
    [
        ("2026-03-14_08-30-05.mp4", "2026-03-14T08:30:05"),
        ("gate_20260314083005.MP4", "2026-03-14T08:30:05"),
        ("VID_20260314_083005250.mp4", "2026-03-14T08:30:05.250000"),
        ("2026-03-14T08:30:05.250+08:00.mkv", "2026-03-14T08:30:05.250000+08:00"),
        ("2026-03-14T083005-0500.mkv", "2026-03-14T08:30:05-05:00"),
        ("20260314T083005Z.ts", "2026-03-14T08:30:05+00:00"),
        ("2026.03.14 08.30.05 (copy).avi", "2026-03-14T08:30:05"),
        ("2026-03-14_08h30m05s.mp4", "2026-03-14T08:30:05"),
        ("2026-03-14 08-30.mp4", "2026-03-14T08:30:00"),
        ("Recording 2026-03-14 at 1.30.05 PM.mov", "2026-03-14T13:30:05"),
        ("Cars_FR20_2020-01-01_00-00-00.264", "2020-01-01T00:00:00"),
        ("NVR_ch3_main_20260314083005_20260314093005.dav", "2026-03-14T08:30:05"),
        ("RecM01_20260314_083005_083505_6D28808_1A468F9.mp4", "2026-03-14T08:30:05"),
        ("20260314-083005-0830.mp4", "2026-03-14T08:30:05"),
        ("2026-03-14/001/dav/08/08.30.05-09.00.00[R][0@0][0].dav", "2026-03-14T08:30:05"),
        ("2026/03/14/08-30-05.mp4", "2026-03-14T08:30:05"),
        ("recordings/2026-03-14/08/gate/30.05.mp4", "2026-03-14T08:30:05+00:00"),
        ("2026-03-14.mp4", None),
        ("20260314_0001.mp4", None),
        ("2026-03-14/000001.mp4", None),
        ("03-04-2026_08-30-05.mp4", None),
        ("2026-02-30_08-30-05.mp4", None),
        ("2026-03-14_25-30-05.mp4", None),
        ("00000001234000000.mp4", None),
    ],
)
def test_the_time_is_read_or_left_unknown(path, time):
    found = time_in(Path("/footage") / path)
    assert (found and found.isoformat()) == time


@pytest.mark.parametrize(
    ("path", "camera"),
    [
        ("/footage/gate/a.mp4", "gate"),
        ("/footage/gate/2026-03-14/a.mp4", "gate"),
        ("/footage/gate/2026/03/14/08/a.mp4", "gate"),
        ("/footage/gate/14.03.2026/a.mp4", "gate"),
        ("/footage/东门/2026年3月14日/a.mp4", "东门"),
        ("/footage/12/20260314/a.mp4", "12"),
        ("/2026-03-14/08/gate/30.05.mp4", "gate"),
        ("/nvr/NVR_ch3_main_20260314083005.dav", "nvr-ch3"),
        ("/nvr/CH03-2026-03-14.mp4", "nvr-ch3"),
        ("/nvr/Camera 3_20260314083005.mp4", "nvr-ch3"),
        ("/nvr/cam_3-2026-03-14.mp4", "nvr-ch3"),
        ("/nvr/D03_20260314083005.mp4", "nvr-ch3"),
        ("/nvr/cam_2026-03-14_08-30-05.mp4", "nvr"),
        ("/nvr/cam20260314083005.mp4", "nvr"),
        ("/nvr/cam_08-30-05.mp4", "nvr"),
        ("/nvr/beach1.mp4", "nvr"),
        ("/a.mp4", "camera"),
    ],
)
def test_the_camera_is_the_folder_and_the_channel(path, camera):
    assert camera_in(Path(path)) == camera

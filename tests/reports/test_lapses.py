"""Where the scene could not be judged, each report says for how long and why."""

import json

import pytest
from openpyxl import load_workbook

from tests.builders import add_video, analysis
from vidkg import Library
from vidkg.core.times import Gap
from vidkg.events.visibility import COVERED, FROZEN, SHIFTED
from vidkg.ingest.report import IngestReport
from vidkg.reports.count_request import Unseen


@pytest.fixture
def faulty(library):
    """Two minutes that are frozen from 49.5 to 70.5 s, covered at 80 s and damaged at 100 s."""
    minutes = analysis(duration_s=120, gaps=(Gap(100, 106, "damaged"),))
    minutes.signals.change[:] = 0.8
    minutes.signals.change[50:70] = 0
    minutes.signals.contrast[80:84] = 0.003
    video = add_video(library, minutes, start="2026-03-14 08:00")
    add_video(library, analysis(duration_s=60), "b.mp4", start="2026-03-14 08:02")
    library.camera().add_line("main", (0, 0.6), (1, 0.6))
    return video


def test_a_count_gives_each_interval_its_reasons(library, faulty, caplog, tmp_path):
    rows = library.count(line="main", every="1m", output=tmp_path / "a.xlsx")
    second = Unseen(FROZEN, 10.5), Unseen(COVERED, 4), Unseen("damaged", 6)
    assert [row.unseen for row in rows[::2]] == [(Unseen(FROZEN, 10.5),), second, ()]
    for row in rows:
        lost_s = sum(each.duration_s for each in row.unseen)
        assert row.coverage == pytest.approx(1 - lost_s / 60, abs=1e-4)
    assert f"did not see main for 21 s ({FROZEN}), 4.0 s ({COVERED});" in caplog.text
    headings, *lines = load_workbook(tmp_path / "a.xlsx")["Not seen"].values
    assert headings == ("camera", "place", "start", "end", "reason", "seconds")
    assert [(line[2].minute, *line[4:]) for line in lines] == [
        (0, FROZEN, 10.5),
        *((1, each.reason, each.duration_s) for each in second),
    ]


def test_a_count_warns_only_of_the_time_asked_for(library, faulty, caplog):
    library.count(line="main", every="1h", since="2026-03-14 08:02")
    assert not caplog.text
    library.count(line="main", every="1h", since="2026-03-14 08:01:05", until="2026-03-14 08:01:15")
    assert f"for 5.5 s ({FROZEN});" in caplog.text


def test_a_line_of_another_view_is_not_seen(library):
    add_video(library, analysis(duration_s=60), start="2026-03-14 08:00")
    library.camera().add_line("main", (0, 0.6), (1, 0.6))
    add_video(library, analysis(view=1), "b.mp4", start="2026-03-14 08:01")
    assert library.count(line="main")[0].unseen == (Unseen(SHIFTED, 10),)
    assert not any(library.lapses(library.videos()).values())


def test_videos_tells_what_was_not_judged_from_what_was_not_analysed(vidkg, faulty):
    first, second = json.loads(vidkg("videos", "--format", "json").out)
    assert (first["coverage"], first["judged"], len(first["gaps"])) == (0.95, 0.742, 1)
    assert [Gap(**each) for each in first["not_judged"]] == [
        (49.5, 70.5, FROZEN),
        (80, 84, COVERED),
    ]
    assert (second["judged"], second["not_judged"]) == (1, [])
    assert f"49.5-70.5 s ({FROZEN})" in vidkg("videos").out


def test_an_ingest_ends_with_what_was_not_judged(vidkg, faulty, monkeypatch):
    monkeypatch.setattr(Library, "ingest", lambda *_, **__: IngestReport(indexed=[faulty]))
    told = vidkg("ingest", "a.mp4")
    assert f"Could not judge 21 s ({FROZEN}), 4.0 s ({COVERED});" in told.out
    assert f"a.mp4: not judged: 49.5-70.5 s ({FROZEN}), 80.0-84.0 s" in told.err

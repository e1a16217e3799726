import csv
import io
import json
from collections import Counter
from datetime import datetime

import cv2
import numpy as np
import pytest
from openpyxl import load_workbook

from tests.builders import add_video, analysis, scene, tracklet
from vidkg.core.records import Background
from vidkg.core.times import Gap
from vidkg.media import encode_jpeg


def going_down(start_s, concept="Car", x=0.5, look=0):
    """Its foot crosses y = 0.55 two seconds after `start_s`."""
    return tracklet(start_s, start_s + 4, (x, 0.1), (x, 0.9), concept, look=look)


def totals(rows):
    found = Counter()
    for row in rows:
        found[row.direction, row.concept] += row.count or 0
    return +found


def draw_line(library):
    library.camera().add_line("gate", (0, 0.55), (1, 0.55), ("south", "north"))


def test_rows_by_interval_with_zeros_and_coverage(library, vidkg):
    first = analysis(
        going_down(10),
        going_down(28, "Bus", look=1),  # crosses at 08:01:00 sharp
        tracklet(40, 44, (0.3, 0.9), (0.3, 0.1), look=2),
        duration_s=90,
        gaps=(Gap(60, 75, "damaged"),),
    )
    add_video(library, first, "a.mp4", start="2026-03-14 08:00:30", timezone="Asia/Shanghai")
    add_video(library, analysis(duration_s=60), "b.mp4", start="2026-03-14 08:03:00")
    assert (
        vidkg("line", "add", "gate", "0,0.55", "1,0.55", "--directions", "south,north").status == 0
    )
    out = vidkg("count", "--line", "Gate", "--every", "1m", "--format", "csv").out
    rows = list(csv.DictReader(io.StringIO(out)))
    table = {}
    for row in rows:
        table.setdefault((row["start"], row["coverage"]), []).append(row["count"])
    assert [(row["direction"], row["class"]) for row in rows[:4]] == [
        ("south", "Bus"), ("south", "Car"), ("north", "Bus"), ("north", "Car"),
    ]  # fmt: skip
    assert table == {
        ("2026-03-14T08:00:00+08:00", "0.5"): ["0", "1", "0", "0"],
        ("2026-03-14T08:01:00+08:00", "0.75"): ["1", "0", "0", "1"],
        ("2026-03-14T08:02:00+08:00", "0.0"): ["", "", "", ""],
        ("2026-03-14T08:03:00+08:00", "1.0"): ["0", "0", "0", "0"],
    }
    assert totals(library.count(line="gate", since="2026-03-14 08:01", classes=["car"])) == {
        ("north", "Car"): 1
    }
    (in_graph,) = library.query("SELECT (COUNT(*) AS ?n) { ?e a vk:LineCrossing }")
    assert in_graph["n"] == 3


@pytest.mark.parametrize(("signal", "margin"), [("contrast", 0), ("change", 0.05)])
def test_black_or_frozen_footage_is_not_zero_traffic(library, signal, margin):
    footage = analysis(going_down(2), duration_s=30)
    footage.signals.change[:] = 0.8
    getattr(footage.signals, signal)[10:25] = 0
    add_video(library, footage)
    draw_line(library)
    rows = [row for row in library.count(line="gate", every="10s") if row.direction == "south"]
    assert [(row.start, row.count, row.coverage) for row in rows] == [
        (0, 1, 1 - margin),
        (10, None, 0),
        (20, 0, 0.5 - margin),
    ]


@pytest.mark.parametrize("split_s", [1.5, 2.0, 2.5])
def test_a_car_that_crosses_at_the_join_of_two_files_counts_once(library, split_s):
    at_split = (0.5, 0.1 + 0.2 * split_s)
    before = tracklet(10 - split_s, 9.9, (0.5, 0.1), (0.5, at_split[1] - 0.02))
    add_video(library, analysis(before), "a.mp4", start="2026-03-14 08:00:00")
    after = tracklet(0, 4 - split_s, at_split, (0.5, 0.9))
    add_video(library, analysis(after), "b.mp4", start="2026-03-14 08:00:10")
    draw_line(library)
    assert totals(library.count(line="gate")) == {("south", "Car"): 1}


def test_footage_that_two_files_share_counts_once(library):
    add_video(
        library, analysis(going_down(14), duration_s=20), "a.mp4", start="2026-03-14 08:00:00"
    )
    later = analysis(going_down(4), going_down(14, look=1), duration_s=20)
    add_video(library, later, "b.mp4", start="2026-03-14 08:00:10")
    draw_line(library)
    rows = library.count(line="gate")
    assert (totals(rows), rows[0].coverage) == ({("south", "Car"): 2}, 1)


def test_a_line_follows_a_knocked_camera_or_else_the_time_is_uncovered(library):
    add_video(library, analysis(going_down(2), duration_s=20), "a.mp4", start="2026-03-14 08:00:00")
    draw_line(library)
    lower = cv2.warpAffine(scene(), np.array([[1, 0, 0], [0, 1, 36.0]]), (320, 180))
    short = tracklet(2, 6, (0.5, 0.6), (0.5, 0.9))  # crosses only where the line now is
    knocked = analysis(short, duration_s=20, backgrounds=(Background(0, 20, encode_jpeg(lower)),))
    add_video(library, knocked, "b.mp4", start="2026-03-14 08:00:20")
    add_video(
        library,
        analysis(going_down(2), duration_s=20, view=1),
        "c.mp4",
        start="2026-03-14 08:00:40",
    )
    rows = [row for row in library.count(line="gate", every="20s") if row.direction == "south"]
    assert [(row.count, row.coverage) for row in rows] == [(1, 1), (1, 1), (None, 0)]
    unseen = library.query(
        "SELECT ?name { ?n a vk:NotAssessed ; vk:line ?l ; vk:video/rdfs:label ?name }"
    )
    assert unseen == [{"name": "c.mp4"}]


def test_zones_and_movements_are_counted_and_plotted(library, vidkg, tmp_path):
    add_video(library, analysis(going_down(1), going_down(5, x=0.9, look=1)))
    vidkg("zone", "add", "top", "0,0", "0.7,0", "0.7,0.3", "0,0.3")
    vidkg("zone", "add", "$bottom$", "0,0.7", "1,0.7", "1,1", "0,1")
    assert totals(library.count(zone="$bottom$")) == {("in", "Car"): 2}
    assert totals(library.count(origin="top", destination="$bottom$")) == {
        ("top to $bottom$", "Car"): 1
    }
    assert totals(library.count(origin="$bottom$", destination="top")) == {}
    assert (
        vidkg("count", "--zone", "$bottom$", "--every", "2s", "--plot", tmp_path / "a.png").status
        == 0
    )
    blue = (cv2.imread(str(tmp_path / "a.png")) == (180, 119, 31)).all(-1)
    assert blue.mean() > 0.05


def test_a_class_that_only_the_graph_knows_has_rows_of_its_own(library, tmp_path):
    slow = tracklet(1, 9, (0.8, 0.1), (0.8, 0.9), "Truck", look=2)
    add_video(library, analysis(going_down(1), going_down(2, "Truck", x=0.2, look=1), slow))
    draw_line(library)
    (tmp_path / "slow.rq").write_text(
        "CONSTRUCT { ?o a vk:Van } { ?o a vk:Truck ; vk:duration ?s FILTER (?s > 6) }"
    )
    library.ontology.add(tmp_path / "slow.rq")
    assert totals(library.count(line="gate", classes=["van"])) == {("south", "Van"): 1}
    assert totals(library.count(line="gate", classes=["lorry"])) == {("south", "Truck"): 2}
    assert totals(library.count(line="gate", classes=["Vehicle", "Van"])) == {
        ("south", name): 1 for name in ("Car", "Truck", "Van")
    }


def test_a_workbook_has_real_dates_a_column_for_each_class_and_no_formula(library, vidkg, tmp_path):
    add_video(
        library,
        analysis(going_down(1), going_down(2, "Bus", 0.2, 1)),
        "a.mp4",
        start="2026-03-14 08:00",
        timezone="+08:00",
    )
    add_video(library, analysis(), "b.mp4", start="2026-03-14 08:00:20")
    library.camera().add_line("=东门", (0, 0.55), (1, 0.55))
    count = "count", "--line", "=东门", "--every", "10s"
    assert "2 counted" in vidkg(*count, "-o", tmp_path / "a.xlsx").out
    sheet = load_workbook(tmp_path / "a.xlsx", data_only=True).active
    headings, first, _, unseen, *_ = sheet.values
    assert headings[1:5] == ("place", "start", "end", "direction")
    assert headings[5:] == ("Bus", "Car", "total", "coverage", "doubtful")
    start, end = datetime(2026, 3, 14, 8), datetime(2026, 3, 14, 8, 0, 10)
    assert first[1:] == ("=东门", start, end, "down", 1, 1, 2, 1, 0)
    assert unseen[-5:] == (None, None, None, 0, None)
    assert "no footage" in vidkg(*count, "--since", "2027-01-01", "-o", tmp_path / "b.xlsx").out
    vidkg(*count, "-o", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8-sig") == vidkg(*count, "--format", "csv").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "say what to count"),
        (("--line", "gate", "--from", "a", "--to", "b"), "say what to count"),
        (("--line", "door"), "no line named 'door'; choose from gate"),
        (("--line", "gate", "--camera", "yard"), "no camera is named"),
        (("--line", "gate", "-o", "counts.ods"), ".xlsx or .csv"),
        (("--line", "gate", "--class", "Lorri"), "no kind of"),
        (("--line", "gate", "--since", "2026-03-15", "--until", "2026-03-14"), "must come before"),
    ],
)
def test_a_mistake_is_one_line(street, vidkg, arguments, cause):
    draw_line(street)
    outcome = vidkg("count", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err


def test_every_place_that_is_named_is_counted(library, vidkg):
    add_video(library, analysis(going_down(1)))
    for name, y in ("a", 0.45), ("b", 0.55):
        library.camera().add_line(name, (0, y), (1, y))
    rows = json.loads(vidkg("count", "--line", "a", "--line", "b", "--format", "json").out)
    assert [(row["place"], row["count"]) for row in rows if row["count"]] == [("a", 1), ("b", 1)]
    refused = vidkg("count", "--from", "a", "--from", "b", "--to", "b")
    assert (refused.status, "--from takes one value" in refused.err) == (2, True)


def test_a_workbook_tells_the_two_passes_of_a_repeated_hour_apart(library, tmp_path):
    for offset in "+02:00", "+01:00":
        start = f"2026-10-25 02:30{offset}"
        add_video(library, analysis(going_down(1)), offset, start=start, timezone="Europe/Berlin")
    library.camera().add_line("a", (0, 0.55), (1, 0.55))
    library.count(line="a", every="30m", output=tmp_path / "a.xlsx")
    headings, *rows = load_workbook(tmp_path / "a.xlsx").active.values
    counted = [(row[2].time().isoformat(), row[-2]) for row in rows if row[headings.index("total")]]
    assert counted == [("02:30:00", "+02:00"), ("02:30:00", "+01:00")]

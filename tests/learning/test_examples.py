import re

import pytest

from vidkg.core.times import parse_offset
from vidkg.errors import VidkgError
from vidkg.learning.examples import Example, Labelled, read_examples, read_labelled

EXPECTED = [Example("a b.mp4", "positive", 83.5, 90.0), Example("c.mp4", "related")]


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "examples.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,relevance\na b.mp4,83.5,90,positive\nc.mp4,,,related\n",
        "\ufeffFILE;Start (s);End;Relevance;;\r\na b.mp4;83,5;90;positive;;\r\nc.mp4;;;related",
        "Fights, March\n\nsep=;\nRelevance;File;start;end\npositive;a b.mp4;1:23.5;0:01:30\n"
        ";;;\nrelated;c.mp4\n",
        'file\tnote\tstart\tend\trelevance\r"a b.mp4"\t"x\ty"\t01:23,5\t1:30\tpositive\r'
        "c.mp4\t\t\t\trelated\r",
        'file, start, end, relevance\n "a b.mp4", 83.5 s, 90 , positive\nc.mp4, , , related\n',
    ],
)
def test_spreadsheets_spell_the_same_examples_in_many_ways(tmp_path, text):
    assert read_examples(saved(tmp_path, text)) == EXPECTED


@pytest.mark.parametrize("row", ['a.jpg;"sky;sea"', "a.jpg;sky, sea", "a.jpg;sky;sea;"])
def test_labels_with_any_separator(tmp_path, row):
    found = read_labelled(saved(tmp_path, f"File;Labels\n{row}\nb.jpg\n"))
    assert found == [Labelled("a.jpg", ["sky", "sea"]), Labelled("b.jpg", [])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nfile,relevance,start\n\na.mp4,positive,1:75\n", "row 4: '1:75' is not a time"),
        ("file,relevance,start\na.mp4,positive,83,5\n", "row 2 has more cells"),
        ("file,relevance\n,positive\n", "row 2 names no file"),
        ("file,labels\na.mp4,x\n", "no header row with the columns file and relevance"),
        ("file,path,relevance\n", "two columns that mean file"),
        ("file,relevance\ncafé.mp4,positive\n", "not UTF-8"),
    ],
)
def test_mistakes_name_their_row(tmp_path, text, message):
    with pytest.raises(VidkgError, match=message):
        read_examples(saved(tmp_path, text, "cp1252"))


@pytest.mark.parametrize("text", ["83.5", "1:23,500", "0:01:23.5", "8.35E+01", "\uff18\uff13.5"])
def test_times_in_a_video(text):
    assert parse_offset(text) == 83.5


@pytest.mark.parametrize(
    "text", ["", "-1", "nan", "1e3", "1:2:3:4", "1.2.3", "1:60", "1,234.5", "1,203"]
)
def test_what_is_no_time_in_a_video(text):
    with pytest.raises(VidkgError):
        parse_offset(text)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("start_sec,end_sec", "90,120"),
        ("In,Out", "1:30,2:00"),
        ("start,duration", "90,30"),
        ("Start (min),End (min)", "1.5,2"),
        ("start [ms],end_ms", "90000,120000"),
        ("StartTimeInSeconds,Stop Time (mm:ss)", "90,2:00"),
        ("onset,offset", "90,120"),
        ("t_start,t_end,duration (frames),score", "90,120,750,1"),
    ],
)
def test_times_are_read_under_any_usual_heading(tmp_path, headings, cells):
    (tmp_path / "a.csv").write_text(f"file,{headings},relevance\na.mp4,{cells},positive\n")
    assert read_examples(tmp_path / "a.csv") == [Example("a.mp4", "positive", 90, 120)]


@pytest.mark.parametrize(
    ("headings", "cells", "named"),
    [
        ("start (frame),end (frame)", "2250,3000", "start (frame)"),
        ("start_frame,end_frame", "2250,3000", "start_frame"),
        ("frame", "2250", "frame"),
        ("start (min),end", "1:30,120", "start (min)"),
        ("start (hh:mm),end", "1:30,120", "start (hh:mm)"),
        ("von,bis", "90,120", "von"),
        ("start,bis", "90,120", "bis"),
        ("when", "1:30", "when"),
    ],
)
def test_times_that_cannot_be_read_are_named(tmp_path, headings, cells, named):
    (tmp_path / "a.csv").write_text(f"file,{headings},relevance\na.mp4,{cells},positive\n")
    with pytest.raises(VidkgError, match=re.escape(f"column {named!r}")):
        read_examples(tmp_path / "a.csv")

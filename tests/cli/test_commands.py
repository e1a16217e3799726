import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rdflib import Graph
from typer.main import get_command

from tests.builders import add_video, analysis, write_quiet_video
from vidkg.cli import app

CLASSES = "SELECT ?class (COUNT(*) AS ?n) { ?o a vk:Vehicle ; vk:class ?class } GROUP BY ?class"
COMMON_OPTIONS = {"--library", "--format"}


def commands(command, words=("vidkg",)):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*words, name))


def test_every_command_and_option_is_documented():
    pages = [page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md")]
    for words, command in commands(get_command(app)):
        assert command.help, words
        shown = " ".join(words.split()[-2:])  # "vidkg query", or "camera list"
        text = "".join(page for page in pages if shown in page)
        assert text, f"no page shows `{words}`"
        for names in (set(each.opts) for each in command.params if each.opts[0].startswith("-")):
            assert names & COMMON_OPTIONS or any(name in text for name in names), (words, names)


def test_help_cuts_no_summary_short(vidkg, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for group in {tuple(words.split()[1:-1]) for words, _ in commands(get_command(app))}:
        assert "..." not in vidkg(*group, "--help").out.partition("Commands:")[2]


@pytest.mark.parametrize("arguments", [["--help"], ["query", "ASK {}"], ["videos"]])
def test_light_commands_import_nothing_heavy(street, arguments):
    street.query("ASK {}")
    program = "import sys, vidkg.cli; vidkg.cli.run(sys.argv[1:]); print(*sys.modules)"
    environment = os.environ | {"VIDKG_LIBRARY": str(street.folder.path)}
    modules = subprocess.check_output([sys.executable, "-c", program, *arguments], env=environment)
    assert not {b"numpy", b"av", b"cv2", b"rdflib", b"torch"} & set(modules.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ingst"], "ingest"),
        (["videos", "--format", "yaml"], "csv"),
        (["videos", "--camera", "gat"], "did you mean 'gate'"),
        (["videos", "--library", "nowhere"], "no library at"),
        (["remove", "street.mp4", "other.mp4"], "no video 'other.mp4'"),
        (["query", "SELECT * {"], "line 1"),
        (["query"], "--list"),
        (["export"], "--output"),
        (["ingest", "gone.mp4"], "gone.mp4: No such file"),
        (["ingest", "a.mp4", "--timezone", "Mars"], "not a time zone"),
        (["ingest", "a.mp4", "--jobs", "0"], "1 or more"),
        (["ingest", __file__, sys.executable, "--start", "2026-01-01 12:00"], "one file"),
        (["camera", "show", "gate", "--camera", "yard"], "name one camera"),
        (["search", "car", "--limit", "-1"], "0. See `vidkg search --help`"),
        (["camera", "rename", "gate", " "], "cannot be a name"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(street, vidkg, arguments, cause):
    before = street.videos()
    outcome = vidkg(*arguments)
    assert outcome.status != 0
    assert [cause in line for line in outcome.err.splitlines()] == [True]
    assert street.videos() == before


def test_query_prints_the_w3c_formats_and_a_table(street, vidkg):
    query = f"{CLASSES} ORDER BY ?class"
    assert vidkg("query", query).out == "class   n\n------  -\nvk:Bus  1\nvk:Car  1\n"
    vk = "https://w3id.org/vidkg/ontology#"
    assert vidkg("query", query, "--format", "CSV").out == f"class,n\r\n{vk}Bus,1\r\n{vk}Car,1\r\n"
    results = json.loads(vidkg("query", query, "--format", "json").out)
    assert results["results"]["bindings"][0]["class"] == {"type": "uri", "value": f"{vk}Bus"}
    assert vidkg("query", "ASK { ?o a vk:Truck }").out == "false\n"
    assert len(Graph().parse(data=vidkg("query", "CONSTRUCT WHERE { ?o a vk:Car }").out)) == 1
    assert "objects-by-class" in vidkg("query", "--list").out
    assert "Bus" in vidkg("query", "objects-by-class").out


def test_names_stay_text(library, vidkg):
    add_video(library, analysis(), "=cmd|'x'!A1 \x1b[2J[bold].mp4")
    for arguments in (["videos"], ["query", "SELECT ?name { ?v a vk:Video ; rdfs:label ?name }"]):
        (row,) = csv.DictReader(io.StringIO(vidkg(*arguments, "--format", "csv").out))
        assert row["name"].startswith("'=cmd")
        assert r"\x1b[2J[bold].mp4" in vidkg(*arguments).out


def test_videos_cameras_check_and_remove(street, vidkg):
    (video,) = json.loads(vidkg("videos", "--format", "json").out)
    assert (video["coverage"], video["started_at"]) == (0.9, "2026-03-14T08:30:58+08:00")
    assert "90.0%  8.0-9.0 s (damaged)" in vidkg("videos").out
    assert vidkg("camera", "rename", "GATE", "东门").status == 0
    (camera,) = json.loads(vidkg("camera", "list", "--format", "json").out)
    assert (camera["name"], camera["views"], camera["duration"]) == ("东门", 1, 10)
    leftover = street.folder.layers_dir / ".half-written.tmp"
    leftover.touch()
    checked = vidkg("check")
    assert (checked.status, leftover.exists()) == (0, False)
    assert "street.mp4 is not there" in checked.err
    assert vidkg("remove", video["id"]).status == 0
    assert json.loads(vidkg("videos", "--format", "json").out) == []


def test_a_bad_file_gets_one_line_and_the_rest_is_indexed(library, vidkg, tmp_path):
    folder = write_quiet_video(tmp_path / "gate" / os.fsdecode(b"good \xff.mp4")).parent
    (folder / "bad.mp4").write_text("not a video")
    (folder / "notes.txt").write_text("nor this")
    planned = vidkg("ingest", folder, "--dry-run", "--format", "json")
    assert [(row["camera"], row["action"]) for row in json.loads(planned.out)] == [
        ("gate", "index")
    ]
    assert (planned.status, library.folder.path.exists()) == (1, False)

    outcome = vidkg("ingest", folder, "--profile")
    assert outcome.status == 1
    assert (outcome.out + outcome.err).count("bad.mp4") == 1
    assert "notes.txt" in outcome.err
    assert "Indexed 1 video (1.0 s) from gate" in outcome.out
    assert "ms per second of video" in outcome.out
    assert "bad.mp4" in vidkg("videos", "--failed").out
    assert "skip" in vidkg("ingest", folder, "--dry-run").out


def test_the_demo_answers_its_questions_and_then_makes_way(demo_library, library, vidkg, tmp_path):
    shutil.copytree(demo_library.folder.path, library.folder.path)
    outcome = vidkg("demo")
    assert outcome.status == 0
    assert all(word in outcome.out for word in ("vk:Person", "vk:Car", "vk:Bicycle", "#t="))
    assert "demo's clip" in vidkg("ingest", write_quiet_video(tmp_path / "gate" / "own.mp4")).err
    assert [video.name for video in library.videos()] == ["own.mp4"]
    assert [camera.name for camera in library.cameras()] == ["gate"]


def started(library, *arguments):
    command = [
        sys.executable,
        "-m",
        "vidkg",
        *map(str, arguments),
        "--library",
        library.folder.path,
    ]
    if os.name != "posix":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as from a terminal
    )


def interrupted(process):
    try:
        process.send_signal(signal.SIGINT)
        return process.communicate(timeout=30)[1]
    finally:
        process.kill()


def test_ctrl_c_stops_an_endless_query(street):
    # The filter needs all four patterns, or the optimiser applies it first and the query ends.
    never = "FILTER (CONCAT(STR(?a), STR(?d), STR(?g), STR(?j)) = '')"
    endless = f"SELECT * {{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l {never} }}"
    process = started(street, "query", endless, "--format", "csv")
    assert process.stdout.readline().startswith("a,b,c")
    assert process.poll() is None
    assert interrupted(process) == ""
    assert process.returncode == -signal.SIGINT


def test_ctrl_c_stops_an_ingest_and_leaves_a_sound_library(library, shared):
    process = started(library, "ingest", shared / "clips/room-one-by-one/video.mp4")
    assert any(line.startswith("Analysing") for line in process.stderr)
    assert "Traceback" not in interrupted(process)
    assert process.returncode == 130
    assert library.check().videos == 0

"""Kills, Ctrl-C, a full disk and two ingests at once."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.kills import run_kills
from tests.builders import quads, scene, write_quiet_video
from vidkg import Library
from vidkg.ingest.report import Progress

ROOT = Path(__file__).parents[1]


def test_a_few_kills_lose_nothing(tmp_path):
    summary = run_kills(tmp_path, [scene(n // 5 % 4, (96, 64)) for n in range(20)], 3, {})
    assert summary.startswith("3 kills")


def test_ctrl_c_keeps_finished_videos(library, tmp_path):
    class Impatient(Progress):
        def analysing(self, path):
            if path == files[1]:
                interrupted.set()
                raise KeyboardInterrupt  # a real signal is ignored in a shell's background job

        def advance(self, size_bytes):
            advanced.append(size_bytes)
            if sum(advanced) > 1.01 * files[0].stat().st_size:  # the second file cannot finish
                assert interrupted.wait(120)

    interrupted, advanced = threading.Event(), []

    files = [write_quiet_video(tmp_path / f"{n}.mp4", 1 + 20 * n, view=n) for n in range(2)]
    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        library.ingest(*files, progress=Impatient(), jobs=1)
    assert [video.name for video in library.videos()] == ["0.mp4"]
    assert all(thread.daemon for thread in set(threading.enumerate()) - threads)
    assert len(library.ingest(*files).indexed) == 1


def test_two_ingests_at_once_analyse_each_file_once(library, tmp_path):
    files = [write_quiet_video(tmp_path / f"{view}.mp4", view=view) for view in range(3)]
    with ThreadPoolExecutor() as pool:
        shares = files[:2], files[1:]
        reports = list(pool.map(lambda some: Library(library.folder.path).ingest(*some), shares))
    assert sorted(video.path for report in reports for video in report.indexed) == files
    graph = quads(library)
    assert (library.check().lost, quads(library)) == ([], graph)


ON_A_SMALL_DISK = """
import contextlib, io, shutil, sys
from pathlib import Path
from tests.builders import quads
from vidkg import Library
from vidkg.cli import run

disk, source, video = map(Path, sys.argv[1:])
library = Library(shutil.copytree(source, disk / "library"))
graph, ballast, failures = quads(library), disk / "ballast", 0
for free_kb in (0, 30, 100, 200, 350, 600, 1000, 20_000):
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(max(shutil.disk_usage(disk).free - 1024 * free_kb, 0)))
    with contextlib.redirect_stderr(io.StringIO()) as told:
        status = run(["ingest", str(video), "--library", str(disk / "library")])
    assert graph <= quads(library)
    if status:
        failures += 1
        assert "disk is full" in told.getvalue().splitlines()[-1], told.getvalue()
assert (status, failures > 1, len(library.query("videos"))) == (0, True, 2)
assert not library.check().lost
with ballast.open("ab") as file:
    file.write(bytes(shutil.disk_usage(disk).free))
assert run(["remove", "street.mp4", "--library", str(disk / "library")]) == 0
left = [file.read_bytes() for file in library.folder.path.rglob("*") if file.is_file()]
assert not any(b"street.mp4" in data for data in left) and len(library.videos()) == 1
ballast.unlink()
assert len(library.query("videos")) == 1
"""


def test_a_full_disk_is_named_and_loses_nothing(street_library, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=24m none {tmp_path / 'disk'}"
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, mount], check=False).returncode:
        pytest.skip("a small disk of the test's own needs user namespaces")
    given = tmp_path / "disk", street_library.folder.path, write_quiet_video(tmp_path / "a.mp4")
    command = [
        *private,
        f'{mount} && exec "$@"',
        "-",
        sys.executable,
        "-c",
        ON_A_SMALL_DISK,
        *given,
    ]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce it")
def test_too_low_a_memory_limit_is_named_at_once(library, tmp_path):
    ingest = sys.executable, "-m", "vidkg", "ingest", write_quiet_video(tmp_path / "a.mp4")
    command = [
        "sh",
        "-c",
        'ulimit -v 1000000; exec "$@"',
        "-",
        *ingest,
        "--library",
        tmp_path / "l",
    ]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (outcome.returncode, outcome.stderr.count("\n")) == (1, 1)
    assert "ulimit -v" in outcome.stderr

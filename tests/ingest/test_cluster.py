"""`ingest --cluster`, on a real Dask scheduler and two workers on loopback."""

import shutil
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest
from distributed import KilledWorker, get_worker

from tests.builders import quads, write_quiet_video
from tests.servers import HOST, START_TIMEOUT_S, Server, free_port
from vidkg import Library, VidkgError
from vidkg.errors import UnreadableVideo
from vidkg.ingest import cluster as module
from vidkg.ingest.recipe import Recipe
from vidkg.media import VideoWriter, frames_between, plan_spans, probe
from vidkg.media.sample import sample_clip
from vidkg.tracking.settings import Settings


class Cluster(NamedTuple):
    address: str
    scheduler: Server
    workers: dict[str, Server]  # by address


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    def started(program, option, *arguments):
        port = free_port()
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments]
        command += [
            "--host",
            HOST,
            option,
            port,
            "--no-dashboard",
            "--dashboard-address",
            f"{HOST}:0",
        ]
        server = Server(tmp_path_factory.mktemp(program), port, command)
        return f"tcp://{HOST}:{port}", running.enter_context(server)

    with ExitStack() as running:
        address, scheduler = started("scheduler", "--port")
        options = address, "--nthreads", 1, "--no-nanny"
        yield Cluster(
            address, scheduler, dict(started("worker", "--worker-port", *options) for _ in "ab")
        )


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """Three consecutive files of a real street."""
    folder = tmp_path_factory.mktemp("street")
    info = probe(sample_clip())
    for second in range(3):
        with VideoWriter(folder / f"2026031408000{second}.mp4", (320, 136)) as writer:
            for frame in frames_between(info, 3 + second, 4 + second):
                writer.write(frame.bgr((320, 136)), frame.time_s - 3 - second)
    return folder


@pytest.fixture(scope="module")
def local_graph(footage, tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("local"))
    library.ingest(footage)
    assert library.query("objects-by-class")
    return quads(library)


@pytest.fixture
def busy_worker(cluster, tmp_path, monkeypatch):
    """Waits for a worker to begin a span. No span goes on until the block has ended."""
    (begun := tmp_path / "begun").mkdir()
    released = tmp_path / "released"

    def held_up(task):  # local, so that it travels by value
        from vidkg.ingest.cluster import analyse_on_worker

        (begun / get_worker().address.rpartition(":")[2]).touch()
        while not released.exists():
            time.sleep(0.05)
        return analyse_on_worker(task)

    @contextmanager
    def waiting():
        deadline = time.monotonic() + START_TIMEOUT_S
        try:
            while not (port := next(begun.iterdir(), None)):
                assert time.monotonic() < deadline, "no worker got a span"
                time.sleep(0.02)
            yield cluster.workers[f"tcp://{HOST}:{port.name}"]
        finally:
            released.touch()

    monkeypatch.setattr(module, "analyse_on_worker", held_up)
    return waiting


def test_the_graph_is_that_of_a_local_run(cluster, footage, local_graph, library, vidkg):
    assert vidkg("ingest", footage, "--cluster", cluster.address).status == 0
    assert quads(library) == local_graph


def test_also_when_a_worker_is_killed(cluster, busy_worker, footage, local_graph, library):
    with ThreadPoolExecutor() as pool:
        ingest = pool.submit(library.ingest, footage, cluster=cluster.address)
        with busy_worker() as worker:
            worker.kill()
        assert not ingest.result().failed
    assert quads(library) == local_graph


def test_a_run_that_has_lost_every_worker_says_so_and_waits(
    cluster, busy_worker, footage, library, caplog
):
    with ThreadPoolExecutor() as pool:
        ingest = pool.submit(library.ingest, next(footage.iterdir()), cluster=cluster.address)
        with busy_worker() as worker:
            worker.kill()
            deadline = time.monotonic() + START_TIMEOUT_S
            while "Every worker has left" not in caplog.text and time.monotonic() < deadline:
                time.sleep(0.1)
        worker.start()
        assert ingest.result().indexed
    assert "Every worker has left" in caplog.text


def test_a_lost_scheduler_is_one_line_and_the_run_resumes(
    cluster, busy_worker, footage, local_graph, library
):
    with ThreadPoolExecutor() as pool:
        ingest = pool.submit(library.ingest, footage, cluster=cluster.address)
        with busy_worker():
            cluster.scheduler.kill()
        with pytest.raises(VidkgError, match="went away"):
            ingest.result()
    assert not library.failures()
    library.ingest(footage)
    assert quads(library) == local_graph


def test_a_wrong_address_is_one_line(library, footage, monkeypatch):
    monkeypatch.setattr(module, "CONNECT_TIMEOUT_S", 0.2)
    for address in (f"tcp://{HOST}:{free_port()}", f"ftp://{HOST}:1"):
        with pytest.raises(VidkgError, match="no Dask scheduler answers"):
            library.ingest(footage, cluster=address)


def test_a_worker_refuses_other_models_and_files_that_it_cannot_see(tmp_path):
    info, recipe = probe(write_quiet_video(tmp_path / "gate" / "a.mp4")), Recipe(Settings())
    job = info, plan_spans(info)[0], recipe.settings, None
    with pytest.raises(VidkgError, match="the same vidkg and model cache"):
        module.analyse_on_worker(module._Task(*job, {**recipe.provenance, "version": "0"}))
    task = module._Task(*job, recipe.provenance)
    shutil.rmtree(tmp_path / "gate")
    with pytest.raises(UnreadableVideo, match="mount the footage"):
        module.analyse_on_worker(task)


def test_a_worker_asks_for_the_librarys_revision_of_a_model():
    provenance = Recipe(Settings()).provenance
    assert module._pinned(Settings(), provenance) == Settings()
    older = f"{Settings().models.detector}@0123abc"
    assert module._pinned(Settings(), {**provenance, "detector": older}).models.detector == older


def test_a_span_that_kills_its_workers_is_put_down_to_memory(tmp_path):
    remote, outcome = Future(), Future()
    remote.set_exception(KilledWorker("span", None, 3))
    module._finish(outcome, print, "scheduler", tmp_path / "a.mp4", remote)
    with pytest.raises(UnreadableVideo, match=r"a\.mp4.*--memory-limit"):
        outcome.result()

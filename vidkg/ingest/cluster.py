"""Analysing spans on a Dask cluster. Workers read the footage, and never touch the library."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from socket import gethostname
from typing import Any

from vidkg.core.records import SpanResult, Vocabulary
from vidkg.errors import UnreadableVideo, VidkgError
from vidkg.graph.ontology import load_vocabulary
from vidkg.ingest.recipe import Recipe
from vidkg.ingest.spans import Advance, Workers
from vidkg.media import Span, VideoInfo
from vidkg.models.store import model_folder, stored_model
from vidkg.tracking.settings import Settings
from vidkg.tracking.span import analyse_span

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 10.0
LOOK_EVERY_S = 2.0


@contextmanager
def cluster_workers(address: str, slots: int | None) -> Iterator[Workers]:
    """Without `slots`, as many spans run as the cluster has threads now."""
    with _connect(address) as client:
        if not client.nthreads():
            log.warning("Waiting for a worker to join %s", address)
            client.wait_for_workers(1)
        _check_installed(client)
        executor = client.get_executor(pure=False)

        def analyse(
            info: VideoInfo, span: Span, recipe: Recipe, advance: Advance
        ) -> Future[SpanResult]:
            if client.status != "running":
                raise _lost(address)
            task = _Task(info, span, recipe.settings, load_vocabulary(), recipe.provenance)
            outcome: Future[SpanResult] = Future()
            finish = partial(
                _finish, outcome, partial(advance, span.end_s - span.start_s), address, info.path
            )
            executor.submit(analyse_on_worker, task).add_done_callback(finish)
            return outcome

        with _noticing_no_workers(client, address):
            yield Workers(slots or sum(client.nthreads().values()), analyse)


@contextmanager
def _noticing_no_workers(client: Any, address: str) -> Iterator[None]:
    """Dask keeps the spans for whichever worker comes next, and says nothing."""
    over = threading.Event()

    def watch() -> None:
        had_workers = True
        with suppress(OSError, RuntimeError, CancelledError):  # the spans tell of a lost scheduler
            while not over.wait(LOOK_EVERY_S):
                if not (has_workers := bool(client.nthreads())) and had_workers:
                    log.warning("Every worker has left; waiting for one to join %s", address)
                had_workers = has_workers

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()


class _Task:
    """Not a tuple or a dataclass, which Dask would take apart in search of other tasks."""

    def __init__(
        self,
        info: VideoInfo,
        span: Span,
        settings: Settings,
        vocabulary: Vocabulary,
        provenance: Mapping[str, str],
    ) -> None:
        self.arguments = info, span, settings, vocabulary
        self.provenance = provenance
        self.size_bytes = _size_bytes(info)


def analyse_on_worker(task: _Task) -> SpanResult:
    """Refuses to work on another file, or in another way, than the library will record."""
    info, span, settings, vocabulary = task.arguments
    settings = _pinned(settings, task.provenance)
    for name, own in Recipe(settings).provenance.items():
        if own != task.provenance.get(name):
            raise VidkgError(
                f"the worker on {gethostname()} has {name} {own}, and this machine "
                f"{task.provenance.get(name)}; give them the same vidkg and model cache"
            )
    if _size_bytes(info) != task.size_bytes:
        raise UnreadableVideo(
            f"{info.path}: the worker on {gethostname()} does not see this file; "
            "mount the footage at the same path on every machine"
        )
    return analyse_span(info, span, settings, vocabulary)


def _pinned(settings: Settings, provenance: Mapping[str, str]) -> Settings:
    """A worker that lacks the library's revision of a model fetches that one, not the newest."""
    names = {}
    for kind in ("detector", "encoder"):
        name, wanted = getattr(settings.models, kind), provenance[kind]
        is_here = (
            model_folder(name, kind).exists() and stored_model(name, kind).provenance == wanted
        )
        names[kind] = name if is_here or Path(name).is_absolute() else wanted
    return replace(settings, models=replace(settings.models, **names))


def _size_bytes(info: VideoInfo) -> int | None:
    """None for what is missing. A folder of stills has no size that machines agree on."""
    with suppress(OSError):
        return 0 if info.path.is_dir() else info.path.stat().st_size
    return None


def _finish(
    outcome: Future[SpanResult],
    advance: partial[None],
    address: str,
    path: Path,
    remote: Future[SpanResult],
) -> None:
    from distributed import KilledWorker

    if not outcome.set_running_or_notify_cancel():
        return
    try:
        result = remote.result()
        advance()
    except CancelledError:
        outcome.set_exception(_lost(address))
    except KilledWorker:
        outcome.set_exception(
            UnreadableVideo(
                f"{path}: it ended each worker that tried it, most likely for lack of memory; "
                "start them with a higher --memory-limit, 3GB at least"
            )
        )
    except Exception as error:
        outcome.set_exception(error)
    else:
        outcome.set_result(result)


def _lost(address: str) -> VidkgError:
    return VidkgError(f"the scheduler at {address} went away; run the ingest again to resume")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise VidkgError('--cluster needs Dask; install vidkg with its "cluster" extra') from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError):
        raise VidkgError(
            f"no Dask scheduler answers at {address}; give one that runs, as tcp://HOST:8786"
        ) from None


def _check_installed(client: Any) -> None:
    """Dask's own message for this speaks only of a graph that it could not deserialise."""

    def has_vidkg() -> bool:  # local, so that it travels by value
        from importlib.util import find_spec

        return find_spec("vidkg") is not None

    found = client.run(has_vidkg) | {"the scheduler": client.run_on_scheduler(has_vidkg)}
    if lacking := [name for name, installed in found.items() if not installed]:
        raise VidkgError(f"vidkg is not installed on {', '.join(lacking)}; install it there")

    def is_windows() -> bool:
        import os

        return os.name == "nt"

    if others := [name for name, it in client.run(is_windows).items() if it != (os.name == "nt")]:
        raise VidkgError(
            f"{', '.join(others)} and this machine cannot see footage at the same paths; a cluster "
            "runs on Windows alone, or without it"
        )

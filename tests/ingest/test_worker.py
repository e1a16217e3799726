"""The worker process."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from vidkg.ingest.worker import Worker
from vidkg.processes import WorkerCrashed


@pytest.fixture
def worker():
    yield (worker := Worker())
    worker.stop()


@pytest.mark.skipif(os.name != "posix", reason="Windows has no signals")
def test_a_crash_is_blamed_on_the_call_that_caused_it(worker):
    with ThreadPoolExecutor() as pool:
        bystanders = [pool.submit(worker.call, time.sleep, 0.3) for _ in range(2)]
        with pytest.raises(WorkerCrashed, match=f"signal {signal.SIGKILL}"):
            worker.call(signal.raise_signal, signal.SIGKILL)
        assert [each.result() for each in bystanders] == [None, None]
    assert worker.call(abs, -2) == 2


def test_a_worker_that_is_killed_once_costs_nothing(worker):
    first = worker.call(os.getpid)
    os.kill(first, signal.SIGTERM)
    assert worker.call(os.getpid) not in (first, os.getpid())


def test_errors_progress_and_printing_reach_the_right_place(worker):
    with pytest.raises(ValueError, match="invalid literal"):
        worker.call(int, "x")
    worker.call(os.write, 1, b"noise")
    told = []
    assert worker.call(count_to, 3, tell=told.append) == 3
    assert told == [0, 1, 2]


def count_to(number, tell):
    for each in range(number):
        tell(each)
    return number


def test_a_released_worker_has_no_process_until_its_next_call():
    worker = Worker()
    first = worker.call(os.getpid)
    worker.release()
    assert not psutil.pid_exists(first)
    assert worker.call(os.getpid) != first
    worker.stop()


def test_libraries_find_standard_input_empty(worker):
    """On Windows, SciPy's loading would wait behind a read of the channel."""
    assert worker.call(os.read, 0, 1) == b""

"""Real triple stores on loopback, which tests start, kill and start again."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

HOST = "127.0.0.1"
START_TIMEOUT_S = 180


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class Server:
    """A process that listens on `port`, and keeps its files in `folder`."""

    def __init__(self, folder, port, command, environment=None):
        self.folder, self.port, self.command = folder, port, [str(word) for word in command]
        self.environment = os.environ | (environment or {})
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "output.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=output, stderr=output, env=self.environment
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, self.port), timeout=1):
                return
            time.sleep(0.1)
        self.kill()
        pytest.fail(f"{self.command[0]} did not start:\n{log.read_text()[-2000:]}")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Oxigraph(Server):
    credentials = ()

    def __init__(self, folder, union=True):
        port, program = free_port(), Path(sys.executable).with_name("oxigraph")
        command = [program, "serve", "--bind", f"{HOST}:{port}", "--location", folder / "data"]
        super().__init__(folder, port, command + ["--union-default-graph"] * union)
        self.graph_url = f"http://{HOST}:{port}/store"
        self.query_url = f"http://{HOST}:{port}/query"


class Virtuoso(Server):
    credentials = (("VIDKG_STORE_USER", "dba"), ("VIDKG_STORE_PASSWORD", "dba"))  # a new database's
    MAX_ROWS = 1000

    def __init__(self, folder):
        if not shutil.which("virtuoso-t"):
            missing = "Debian's virtuoso-opensource-7-bin is not installed"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
        port = free_port()
        (folder / "virtuoso.ini").write_text(
            "[Database]\nDatabaseFile = v.db\nTransactionFile = v.trx\nErrorLogFile = v.log\n"
            "LockFile = v.lck\nxa_persistent_file = v.pxa\nTempStorage = TempDatabase\n"
            "[TempDatabase]\nDatabaseFile = temp.db\nTransactionFile = temp.trx\n"
            f"[Parameters]\nServerPort = {HOST}:{free_port()}\nDisableUnixSocket = 1\n"
            "NumberOfBuffers = 10000\nCaseMode = 2\n"
            f"[HTTPServer]\nServerPort = {HOST}:{port}\nServerThreads = 5\n"
            "MaxKeepAlives = 5\nKeepAliveTimeout = 10\n"
            f"[SPARQL]\nResultSetMaxRows = {self.MAX_ROWS}\n"
        )
        super().__init__(folder, port, ["virtuoso-t", "+foreground", "+configfile", "virtuoso.ini"])
        self.graph_url = f"http://{HOST}:{port}/sparql-graph-crud-auth"
        self.query_url = f"http://{HOST}:{port}/sparql"

    def kill(self):
        super().kill()
        (self.folder / "v.lck").unlink(missing_ok=True)

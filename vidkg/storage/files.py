"""Writing files so that a crash leaves the old one or the new one, and naming things by content."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary name, which becomes `path` once the block has written it without error."""
    temporary = path.with_name(f".{token()}.tmp")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
        sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def sync(path: Path) -> None:
    if path.is_dir() and os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*values: object) -> str:
    """A short name for plain values. Others, such as times and frozen records, count by `str`."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def token() -> str:
    return os.urandom(8).hex()


def absolute(path: str | Path) -> Path:
    """Links are not followed: the folder that the user sees is the one that names a camera."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def printable(name: str | Path) -> str:
    """A file's name as valid text, even if the file system holds it in another encoding."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")

"""Writing files so that a crash leaves the old one or the new one, and naming things by content."""

import errno
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

from vidkg.errors import VidkgError

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700

_STILL = re.compile(r"(?!\.)(.*?)(\d+)(\D*\.(?:jpe?g|png|bmp|tiff?|webp))", re.I | re.ASCII)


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


class DiskFull(VidkgError):
    pass


@contextmanager
def noticing_full_disk(library: Path) -> Iterator[None]:
    """Python, SQLite and RocksDB each say it in their own way, and all but Python only in words."""
    try:
        yield
    except Exception as error:
        told = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")
        if not any(words in str(error) for words in told):
            raise
        raise DiskFull(
            f"the disk is full at {library}; finished work is kept, so free some space and run "
            "the command again"
        ) from error


def sync(path: Path) -> None:
    if path.is_dir() and os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class FileState(NamedTuple):
    """Of a file, or of a folder's numbered stills together."""

    size_bytes: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> "FileState":
        files = numbered_stills(path).values() if path.is_dir() else [path]
        statuses = [file.stat() for file in files]
        modified_ns = max((each.st_mtime_ns for each in statuses), default=0)
        return cls(sum(each.st_size for each in statuses), modified_ns)


def file_sha256(path: Path) -> str:
    """For a folder, that of its numbered stills' hashes in order, as hexadecimal text."""
    if path.is_dir():
        hashes = "".join(map(file_sha256, numbered_stills(path).values()))
        return hashlib.sha256(hashes.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def begins_with(path: Path, size_bytes: int, sha256: str) -> bool:
    """Whether the first bytes of a file have this hash."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while size_bytes and (block := file.read(min(size_bytes, 1 << 20))):
            digest.update(block)
            size_bytes -= len(block)
    return digest.hexdigest() == sha256


def fingerprint(*values: object) -> str:
    """A short name for plain values. Others, such as times and frozen records, count by `str`."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def token() -> str:
    return os.urandom(8).hex()


def absolute(path: str | Path) -> Path:
    """Links are not followed: the folder that the user sees is the one that names a camera."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def file_url(path: PurePath) -> str:
    """A Windows network path goes after an empty host, since SQLite refuses any other."""
    url = path.as_uri()
    return url if url.startswith("file:///") else url.replace("file:", "file://", 1)


def printable(name: str | Path) -> str:
    """A file's name as valid text, even if the file system holds it in another encoding."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")


def numbered_stills(folder: Path) -> dict[int, Path]:
    """The longest series whose names differ only in their last number, in its order."""
    series: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    with os.scandir(folder) as entries:
        for name in sorted(entry.name for entry in entries if entry.is_file()):
            if found := _STILL.fullmatch(name):
                series[found[1], found[3].lower()][int(found[2])] = name
    longest = max(series.values(), key=len, default={})
    return {number: folder / longest[number] for number in sorted(longest)}

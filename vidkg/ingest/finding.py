"""Which files the paths on a command line stand for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from vidkg.storage.files import FileState, absolute

# In a folder we pass over what is plainly not footage and try all the rest. A list of video
# extensions would silently miss some recorder's own.
_COMPANIONS = """
    bak bmp cfg conf css csv db dll doc docx exe gif heic htm html idx inf ini jpeg jpg js json
    jsonld lnk log md md5 nfo nq nt ods odt pdf png py rdf rq rtf sh sha256 smi sqlar sqlite srt
    svg thm tif tiff toml trig tsv ttl txt url vtt webp xls xlsx xml xmp yaml yml
"""
COMPANION_SUFFIXES = frozenset(f".{suffix}" for suffix in _COMPANIONS.split())
_SYSTEM_FOLDERS = ("@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX")


@dataclass
class Found:
    files: dict[Path, FileState] = field(default_factory=dict)  # by absolute path
    failed: dict[Path, str] = field(default_factory=dict)
    passed_over: list[Path] = field(default_factory=list)


def find_files(paths: Iterable[str | Path], library: Path) -> Found:
    found, visited = Found(), {library.resolve()}
    for path in map(absolute, paths):
        if not path.is_dir():
            _add_file(found, path)
            continue
        _add_folder(found, path, visited)
        if not any(each.is_relative_to(path) for each in (*found.files, *found.failed)):
            found.failed[path] = f"{path}: the folder holds no video files"
    return found


def _add_folder(found: Found, folder: Path, visited: set[Path]) -> None:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        found.failed[folder] = f"{folder}: {error.strerror}"
        return
    for path in entries:
        if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            _add_folder(found, path, visited)
        elif path.suffix.lower() in COMPANION_SUFFIXES:
            found.passed_over.append(path)
        else:
            _add_file(found, path)


def _add_file(found: Found, path: Path) -> None:
    try:
        state = FileState.of(path)
    except OSError as error:
        found.failed[path] = f"{path}: {error.strerror}"
        return
    if path.is_file():
        found.files[path] = state
    else:
        found.failed[path] = f"{path}: not a regular file; save the stream to one first"

"""Which files the paths on a command line stand for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from vidkg.storage.files import FileState, absolute, numbered_stills

# In a folder we pass over what is plainly not footage and try all the rest. A list of video
# extensions would silently miss some recorder's own.
_COMPANIONS = """
    bak bmp cfg conf css csv db dll doc docx exe gif heic htm html idx inf ini jpeg jpg js json
    jsonld lnk log md md5 nfo nq nt ods odt pdf png py rdf rq rtf sh sha256 smi sqlar sqlite srt
    svg thm tif tiff toml trig tsv ttl txt url vtt webp xls xlsx xml xmp yaml yml
"""
COMPANION_SUFFIXES = frozenset(f".{suffix}" for suffix in _COMPANIONS.split())
MIN_STILLS = 10
_SYSTEM_FOLDERS = ("@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX")


@dataclass
class FoundFiles:
    files: dict[Path, FileState] = field(default_factory=dict)  # by absolute path
    failed: dict[Path, str] = field(default_factory=dict)
    passed_over: list[Path] = field(default_factory=list)
    named: set[Path] = field(default_factory=set)  # given themselves, not found in a folder


def find_files(
    paths: Iterable[str | Path], library: Path, may_be_empty: bool = False
) -> FoundFiles:
    found, visited = FoundFiles(), {library.resolve()}
    for path in map(absolute, paths):
        found.named.add(path)
        if not path.is_dir():
            _add_file(found, path)
            continue
        _add_folder(found, path, visited, named=True)
        held = (each.is_relative_to(path) for each in reversed([*found.failed, *found.files]))
        if not may_be_empty and not any(held):
            found.failed[path] = f"{path}: the folder holds no video files"
    return found


def _add_folder(found: FoundFiles, folder: Path, visited: set[Path], named: bool = False) -> None:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        found.failed[folder] = f"{folder}: {error.strerror}"
        return
    companions, has_footage, proxies = [], False, _proxies(entries)
    for path in entries:
        if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
            continue
        if path in proxies:
            found.passed_over.append(path)
        elif path.is_dir():
            _add_folder(found, path, visited)
        elif path.suffix.lower() in COMPANION_SUFFIXES:
            companions.append(path)
        else:
            has_footage = True
            _add_file(found, path)
    stills = _stills_in(folder, named) if companions and not has_footage else set()
    if stills:
        _add_file(found, folder)
    found.passed_over += [path for path in companions if path not in stills]


def _proxies(entries: list[Path]) -> set[Path]:
    """The small copies that GoPro and DJI write beside a recording, and Frigate's previews."""

    def recording(path: Path) -> str:
        return re.sub(r"^G[HXL](?=\d{6}$)", "", path.stem.upper())

    small = {path for path in entries if path.suffix.lower() in (".lrv", ".lrf")}
    full = {recording(path) for path in entries if small and path.suffix.lower() == ".mp4"}
    previews = {path for path in entries if path.parts[-2:] == ("clips", "previews")}
    return previews | {path for path in small if recording(path) in full}


def _stills_in(folder: Path, named: bool) -> set[Path]:
    """A folder that is only come across needs a long, close series: most hold mere snapshots."""
    stills = numbered_stills(folder)
    close = len(stills) >= MIN_STILLS and max(stills) - min(stills) < 2 * len(stills)
    return set(stills.values()) if close or (named and len(stills) > 1) else set()


def _add_file(found: FoundFiles, path: Path) -> None:
    try:
        state = FileState.of(path)
    except OSError as error:
        found.failed[path] = f"{path}: {error.strerror}"
        return
    if path.is_file() or path.is_dir():
        found.files[path] = state
    else:
        found.failed[path] = f"{path}: not a regular file; save the stream to one first"

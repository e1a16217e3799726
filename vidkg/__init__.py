"""Turns video archives into a knowledge graph. docs/python.md describes the public names."""

from importlib import import_module
from typing import TYPE_CHECKING

from vidkg.errors import NameTaken, VidkgError

if TYPE_CHECKING:
    from vidkg.ingest.report import IngestReport, Progress
    from vidkg.library import Library
    from vidkg.reports.count_request import Count
    from vidkg.storage.entries import Camera, Video
else:  # hidden from type checkers, which would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        """Imports on first use, so that `vidkg --help` need not."""
        if name not in _HOMES:
            raise AttributeError(f"module 'vidkg' has no attribute {name!r}")
        return getattr(import_module(f"vidkg.{_HOMES[name]}"), name)


__all__ = [
    "Camera",
    "Count",
    "IngestReport",
    "Library",
    "NameTaken",
    "Progress",
    "Video",
    "VidkgError",
]

_HOMES = {
    "Camera": "storage.entries",
    "Count": "reports.count_request",
    "IngestReport": "ingest.report",
    "Library": "library",
    "Progress": "ingest.report",
    "Video": "storage.entries",
}

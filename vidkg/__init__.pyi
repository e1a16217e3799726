from .errors import NameTaken, VidkgError
from .ingest.report import IngestReport, Progress
from .library import Library
from .reports.count_request import Count
from .storage.entries import Camera, Video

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

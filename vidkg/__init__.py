"""Turns video archives into a knowledge graph."""

from typing import TYPE_CHECKING

from vidkg.errors import VidkgError

if TYPE_CHECKING:
    from vidkg.library import Library

__all__ = ["Library", "VidkgError"]


def __getattr__(name: str) -> object:
    """Imports the library on first use, so that `vidkg --help` need not."""
    if name == "Library":
        from vidkg.library import Library

        return Library
    raise AttributeError(f"module 'vidkg' has no attribute {name!r}")

"""Masks of single objects, cheap enough for ingest, and the cues that all masks are made from."""

from vidkg.masks.mask import Mask
from vidkg.masks.objects import object_mask
from vidkg.masks.unnamed import main_mover

__all__ = ["Mask", "main_mover", "object_mask"]

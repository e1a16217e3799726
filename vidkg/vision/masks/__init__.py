"""Masks of single objects, cheap enough for ingest, and the cues that all masks are made from."""

from vidkg.vision.masks.mask import Mask
from vidkg.vision.masks.objects import main_mover, object_mask

__all__ = ["Mask", "main_mover", "object_mask"]

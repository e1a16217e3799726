"""Labelling every pixel of a video: by concept, or as its main object."""

from vidkg.segmentation.job import segment
from vidkg.segmentation.output import Segmentation

__all__ = ["Segmentation", "segment"]

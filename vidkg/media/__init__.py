"""The only code that touches PyAV. It owns time and picture geometry."""

from vidkg.media.frames import Frame, Size, fit_area, frames_between, read_frames
from vidkg.media.images import decode_image, encode_jpeg
from vidkg.media.info import Span, VideoInfo, plan_spans
from vidkg.media.probe import probe
from vidkg.media.writer import VideoWriter

__all__ = [
    "Frame",
    "Size",
    "Span",
    "VideoInfo",
    "VideoWriter",
    "decode_image",
    "encode_jpeg",
    "fit_area",
    "frames_between",
    "plan_spans",
    "probe",
    "read_frames",
]

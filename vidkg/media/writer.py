"""Writing H.264 video that browsers and desktop players can play."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from vidkg.core.records import Image
from vidkg.media.colour import Bt709
from vidkg.media.frames import Size

TIME_BASE = Fraction(1, 90_000)


class VideoWriter:
    """Writes an MP4 whose first frame is at time zero and whose frames keep their spacing."""

    def __init__(self, path: Path, size: Size, comment: str = "") -> None:
        self._container = av.open(
            f"file:{path.absolute()}", "w", format="mp4", options={"movflags": "+faststart"}
        )
        if comment:
            self._container.metadata["comment"] = comment
        self._stream: av.VideoStream = self._container.add_stream(
            "libx264", options={"preset": "veryfast", "crf": "20"}
        )
        self._stream.width, self._stream.height = (side + side % 2 for side in size)
        self._stream.codec_context.time_base = TIME_BASE
        self._colours = Bt709(self._stream)
        self._first_s: float | None = None

    def write(self, image: Image, time_s: float) -> None:
        if self._first_s is None:
            self._first_s = time_s
        frame = self._colours.frame(image)
        frame.pts, frame.time_base = round((time_s - self._first_s) / TIME_BASE), TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))

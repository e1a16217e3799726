"""The matrices between a video's luma and chroma and RGB, on the way in and on the way out."""

import av
import cv2
import numpy as np
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from vidkg.core.records import Image

# The quick conversion truncates, which darkens by a grey level or two. This takes thrice as long.
EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT

_BT709, _UNSPECIFIED, _YCGCO, _BT2020 = 1, 2, 8, 9  # as ITU-T H.273 numbers them
_CONVERTIBLE = (0, 1, 2, 4, 5, 6, 7, 9)
_YCGCO_TO_BGR = np.array([(1, -1, -1), (1, 1, 0), (1, -1, 1)], float)


def convertible(frame: av.VideoFrame) -> av.VideoFrame:
    """Returns the frame in a colour space that FFmpeg's scaler takes."""
    if frame.colorspace == _YCGCO:
        return _from_ycgco(frame)
    if frame.colorspace not in _CONVERTIBLE:  # the rest are near BT.2020's, or are no matrix
        frame.colorspace = _BT2020 if frame.colorspace > _BT2020 else _UNSPECIFIED
    return frame


def _from_ycgco(frame: av.VideoFrame) -> av.VideoFrame:
    frame.colorspace = _UNSPECIFIED
    planes = frame.reformat(format="yuv444p", dst_color_range=ColorRange.JPEG).to_ndarray()
    matrix = np.c_[_YCGCO_TO_BGR, -128 * _YCGCO_TO_BGR[:, 1:].sum(axis=1)]
    bgr = np.asarray(cv2.transform(np.dstack(list(planes)), matrix), np.uint8)
    return av.VideoFrame.from_ndarray(bgr, format="bgr24")


class Bt709:
    """Prepares pictures for an H.264 stream, and tags it, so that no player has to guess."""

    def __init__(self, stream: av.VideoStream, interpolation: int = EXACT) -> None:
        stream.pix_fmt = "yuv420p"
        codec = stream.codec_context
        codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        self._size = stream.width, stream.height
        self._interpolation = interpolation
        self._reformatter = VideoReformatter()

    def frame(self, image: Image) -> av.VideoFrame:
        return self._reformatter.reformat(
            av.VideoFrame.from_ndarray(image, format="bgr24"),
            *self._size,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=self._interpolation,
        )

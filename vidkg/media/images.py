"""Still pictures: to and from bytes, and resizing."""

import io

import cv2
import numpy as np

from vidkg.core.records import Image
from vidkg.errors import VidkgError

MAX_PICTURE_PIXELS = 80_000_000
_NOT_A_PICTURE = "not a picture; use a JPEG or PNG file"


def encode_jpeg(image: Image, quality: int = 80) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", image, options)[1].tobytes()


def decode_image(data: bytes) -> Image:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if image is None:
        raise VidkgError(_NOT_A_PICTURE)
    return np.asarray(image, np.uint8)


def decode_picture(data: bytes) -> Image:
    """As `decode_image`, for a user's file, which may claim to be of any size."""
    import PIL.Image

    try:
        width, height = PIL.Image.open(io.BytesIO(data)).size  # which reads only its header
    except PIL.Image.DecompressionBombError:
        width = height = MAX_PICTURE_PIXELS
    except OSError:
        raise VidkgError(_NOT_A_PICTURE) from None
    if width * height > MAX_PICTURE_PIXELS:
        raise VidkgError(
            f"the picture has over {MAX_PICTURE_PIXELS // 10**6} megapixels; scale it down"
        )
    return decode_image(data)


def resized(image: Image, size: tuple[int, int]) -> Image:
    if image.shape[1::-1] == size:
        return np.ascontiguousarray(image)
    # Area averaging is slow at odd ratios, and needed only when pixels would be skipped.
    method = cv2.INTER_AREA if image.shape[1] >= 2 * size[0] else cv2.INTER_LINEAR
    if image.shape[1] < size[0]:
        method = cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method), np.uint8)

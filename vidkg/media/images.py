"""Still pictures as bytes."""

import cv2
import numpy as np

from vidkg.errors import VidkgError
from vidkg.records import Image


def encode_jpeg(image: Image, quality: int = 80) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", image, options)[1].tobytes()


def decode_image(data: bytes) -> Image:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if image is None:
        raise VidkgError("not a picture; use a JPEG or PNG file")
    return np.asarray(image, np.uint8)

"""Converted networks in 8-bit integers, in the parts where that leaves their answers alone."""

import logging
import platform
from typing import Any

import numpy as np

from vidkg.core.records import Image
from vidkg.media import frames_between, probe
from vidkg.media.images import resized
from vidkg.media.sample import sample_clip

FAST_ON = ("x86_64", "AMD64")  # elsewhere OpenVINO may only simulate integers
SAMPLE_STEP = 16  # frames


def is_faster_here() -> bool:
    return platform.machine() in FAST_ON


def convolutions(model: Any) -> Any:
    """For a detector's backbone. In its transformer, integers would loosen the boxes."""
    nncf = _import_nncf()
    operations = model.get_ordered_ops()
    last = [each for each in operations if each.get_type_name() == "Convolution"][-1]
    others = {each.friendly_name for each in operations} - _names_up_to(last)
    pictures = _ordinary_pictures()
    usual_range = nncf.quantization.range_estimator.RangeEstimatorParametersSet.MEAN_MINMAX
    return nncf.quantize(
        model,
        nncf.Dataset([picture[None] for picture in pictures]),
        subset_size=len(pictures),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(names=sorted(others), validate=False),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            activations_range_estimator_params=usual_range
        ),
    )


def linear_layers(model: Any, token_count: int) -> Any:
    """For a vision transformer that takes a picture and a list of the tokens to compute."""
    from vidkg.models.int8_linear import quantise

    side_px = model.input(0).shape[1]
    pictures = [resized(each, (side_px, side_px))[None] for each in _ordinary_pictures()[::2]]
    return quantise(model, [[picture, np.arange(token_count)] for picture in pictures])


def _import_nncf() -> Any:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it misses CUDA
    import nncf

    nncf.set_log_level(logging.ERROR)
    return nncf


def _names_up_to(last: Any) -> set[str]:
    names, waiting = set(), [last]
    while waiting:
        operation = waiting.pop()
        if operation.friendly_name not in names:
            names.add(operation.friendly_name)
            waiting += [source.get_node() for source in operation.input_values()]
    return names


def _ordinary_pictures() -> list[Image]:
    """They set the range of each layer. None is the user's, so all machines convert alike."""
    from skimage import data

    info = probe(sample_clip())
    street = [frame.bgr() for frame in frames_between(info, 0, info.duration_s)][6::SAMPLE_STEP]
    photos = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    photos += [data.stereo_motorcycle()[0], np.dstack([data.camera()] * 3)]
    return [
        *(resized(picture[:, 150:450], (416, 384)) for picture in street[::2]),
        *(resized(picture, (608, 256)) for picture in street[1::2]),
        *(resized(np.ascontiguousarray(rgb[..., ::-1]), (448, 352)) for rgb in photos),
    ]

"""A transformer's linear layers as 8-bit convolutions, with a scale for each token.

A few of a transformer's values are huge, so no fixed range suits them all. Each input is centred,
evened out against the weights as in SmoothQuant, and mixed by a Hadamard matrix, which spreads
what is left of an outlier. The weights undo all three. They run as 1 x 1 convolutions, for which
OpenVINO has faster integer kernels than for a product of matrices.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from openvino import Core, Model
from openvino import opset13 as ops
from openvino.utils import replace_node
from scipy.linalg import hadamard

from vidkg.core.records import Floats

MIXED_TOGETHER = 32  # channels
LARGEST_WEIGHT = 63  # with more, the 16-bit sums of a processor without VNNI would overflow
LARGEST_INPUT = 127
_MIX = np.asarray(hadamard(MIXED_TOGETHER) / MIXED_TOGETHER**0.5, np.float32)


def quantise(model: Any, examples: Sequence[Sequence[NDArray[Any]]]) -> Any:
    """Returns the model with its linear layers replaced. `examples` are ordinary inputs."""
    layers_by_input = defaultdict(list)
    # The first reads the pixels, and rounding there moves the embedding by far the most.
    for layer in [*filter(_is_linear, model.get_ordered_ops())][1:]:
        layers_by_input[layer.input_value(0)].append(layer)
    inputs = _values(model, [*layers_by_input], examples)
    for layers, seen in zip(layers_by_input.values(), inputs, strict=True):
        weights = [layer.input_value(1).get_node().data.astype(np.float32) for layer in layers]
        centre = np.median(seen, axis=0)
        spread = _spread(seen - centre, np.vstack(weights))
        source = layers[0].input_value(0)
        integers, scales = _rounded(source, centre, spread)
        for layer, own in zip(layers, weights, strict=True):
            product = ops.reshape(
                _product(integers, _mixed(own * spread)), [1, -1, len(own)], False
            )
            replace_node(layer, product * scales + ops.constant(own @ centre))
    for operation in model.get_ordered_ops():
        if operation.get_attributes().get("approximation_mode") == "TANH":
            replace_node(operation, _gelu(operation.input_value(0).get_node()))
    model.validate_nodes_and_infer_types()
    return model


def _gelu(x: Any) -> Any:
    """The same function by a sigmoid, which is quicker than the hyperbolic tangent."""
    linear, cubic = (ops.constant((8 / np.pi) ** 0.5 * each, np.float32) for each in (1, 0.044715))
    return x * ops.sigmoid(x * (x * x * cubic + linear))


def _is_linear(operation: Any) -> bool:
    """Whether it multiplies a list of tokens by fixed weights."""
    if operation.get_type_name() != "MatMul" or not operation.get_transpose_b():
        return False
    tokens, weights = operation.input_values()
    listed = tokens.partial_shape[0].is_static and tokens.partial_shape[1].is_dynamic
    fixed = weights.get_node().get_type_name() == "Constant"
    return bool(listed and fixed and weights.shape[-1] % MIXED_TOGETHER == 0)


def _values(
    model: Any, sources: list[Any], examples: Sequence[Sequence[NDArray[Any]]]
) -> list[Floats]:
    """Returns what passes through each source, as a row for each token."""
    probe = Model([ops.result(source) for source in sources], model.get_parameters()).clone()
    run = Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    by_source = zip(*(run(list(inputs)).to_tuple() for inputs in examples), strict=True)
    return [np.vstack([each.reshape(-1, each.shape[-1]) for each in own]) for own in by_source]


def _spread(centred: Floats, weights: Floats) -> Floats:
    """Returns for each channel the divisor that evens out the input and the weights."""
    directions = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
    in_input, in_weights = (np.sqrt(np.square(each).mean(axis=0)) for each in (directions, weights))
    floors = (np.maximum(each, each.mean() / 10) for each in (in_input, in_weights))
    return np.asarray(np.sqrt(np.divide(*floors)), np.float32)


def _mixed(rows: Floats) -> Floats:
    return (rows.reshape(-1, len(_MIX)) @ _MIX).reshape(rows.shape)


def _rounded(source: Any, centre: Floats, spread: Floats) -> tuple[Any, Any]:
    """Returns the tokens as a picture one row high, in integers, and the scale of each."""
    even = ops.multiply(ops.subtract(source, centre), 1 / spread)
    mixed = ops.matmul(ops.reshape(even, [-1, len(_MIX)], False), _MIX, False, False)
    rows = ops.reshape(mixed, [1, -1, len(centre)], False)
    scales = ops.maximum(ops.reduce_max(ops.abs(rows), [2], True), np.float32(1e-3))
    picture = ops.transpose(
        ops.reshape(rows / scales, [1, 1, -1, len(centre)], False), [0, 3, 1, 2]
    )
    ends = np.float32(-1 - 1 / LARGEST_INPUT), np.float32(1)
    return ops.fake_quantize(picture, *ends, *ends, 256), scales


def _product(integers: Any, weights: Floats) -> Any:
    kernels = weights[..., None, None]
    steps = np.abs(kernels).max(axis=1, keepdims=True).clip(1e-9) / LARGEST_WEIGHT
    steps = steps.astype(np.float16).astype(np.float32).clip(1e-7)  # as they will be stored
    rounded = ops.constant(np.round(kernels / steps).astype(np.int8))
    restored = ops.multiply(ops.convert(rounded, np.float32), steps)
    picture = ops.convolution(integers, restored, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.transpose(picture, [0, 2, 3, 1])

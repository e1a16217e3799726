import numpy as np

from vidkg.models.runtime import import_openvino


def test_integer_layers_give_the_same_answers_though_one_channel_is_huge():
    openvino = import_openvino()
    from vidkg.models.int8_linear import quantise

    ops, random = openvino.opset13, np.random.default_rng(0)
    given = ops.parameter([1, -1, 64], np.float32)
    weights = random.normal(0, 0.1, (3, 64, 64)).astype(np.float32)
    weights[0, 5] *= 300
    weights[1, :, 5] /= 300
    hidden = ops.matmul(ops.matmul(given, weights[0], False, True), weights[1], False, True)
    output = ops.matmul(ops.gelu(hidden, "tanh"), weights[2], False, True)
    model = openvino.Model([output], [given])
    example, tokens = (random.normal(size=(1, count, 64)).astype(np.float32) for count in (200, 7))

    def run(network):
        settings = {"INFERENCE_PRECISION_HINT": "f32"}
        return openvino.Core().compile_model(network, "CPU", settings)([tokens])[0]

    expected, integers = run(model), quantise(model, [[example]])
    assert [each.get_type_name() for each in integers.get_ops()].count("Convolution") == 2
    assert np.linalg.norm(run(integers) - expected) < 0.04 * np.linalg.norm(expected)

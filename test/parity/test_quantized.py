"""Quantized ops against PyTorch's, within one quantization step.

PyTorch's int8 matmul saturates on processors without VNNI, so its inputs are limited to 7 bits.
"""

import pytest
import tensor
import torch
from bridge import assert_same, to_torch

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

TORCH_OPS, TENSOR_OPS = torch.ops.quantized, tensor.quantized
qdtypes = pytest.mark.parametrize("dtype", ["quint8", "qint8", "qint32"])


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


def call_both_libraries(name, *args, dtype):
    return tuple(getattr(lib, name)(*args, getattr(lib, dtype)) for lib in (tensor, torch))


def make_activations(*shape):
    return call_both_libraries("quantize_per_tensor", torch.rand(shape) * 2.5 - 1, 0.02, 50, dtype="quint8")


def make_weights(*shape, per_channel=True):
    w = torch.randn(shape) / 8
    if not per_channel:
        return call_both_libraries("quantize_per_tensor", w, 0.003, 5, dtype="qint8")
    scales, zero_points = torch.rand(shape[0]) / 500 + 0.002, torch.zeros(shape[0], dtype=torch.int64)
    return call_both_libraries("quantize_per_channel", w, scales, zero_points, 0, dtype="qint8")


def assert_int_repr_close(actual, expected, steps=1):
    assert actual.dtype.name == str(expected.dtype).removeprefix("torch.")
    torch.testing.assert_close(to_torch(actual.int_repr()).long(), expected.int_repr().long(), rtol=0, atol=steps)


@qdtypes
@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (41, 3, 50)])
def test_quantizing(dtype, shape):
    x, scales, zero_points = torch.randn(shape) * 9, torch.rand(3).double() / 5 + 0.01, torch.tensor([0, 17, 100])
    actual, expected = call_both_libraries("quantize_per_tensor", x, 0.07, 11, dtype=dtype)
    assert_int_repr_close(actual, expected, 0)
    assert (actual.q_scale(), actual.q_zero_point()) == (expected.q_scale(), expected.q_zero_point())
    reconstructed = tensor._make_per_tensor_quantized_tensor(expected.int_repr(), 0.07, 11)
    assert_same(to_torch(reconstructed.dequantize()), expected.dequantize())

    actual, expected = call_both_libraries("quantize_per_channel", x, scales, zero_points, 1, dtype=dtype)
    assert_int_repr_close(actual, expected)
    reconstructed = tensor._make_per_channel_quantized_tensor(expected.int_repr(), scales, zero_points, 1)
    for name in ["dequantize", "q_per_channel_scales", "q_per_channel_zero_points", "q_per_channel_axis"]:
        assert_same(to_torch(getattr(reconstructed, name)()), getattr(expected, name)())


@qdtypes
def test_empty(dtype):
    channels = {"scales": torch.ones(3).double(), "zero_points": torch.arange(3), "axis": 1}
    for name, keywords, query in [
        ("_empty_affine_quantized", {"scale": 0.5, "zero_point": 3}, "q_zero_point"),
        ("_empty_per_channel_affine_quantized", channels, "q_per_channel_zero_points"),
    ]:
        actual, expected = (
            getattr(lib, name)((2, 3), dtype=getattr(lib, dtype), **keywords) for lib in (tensor, torch)
        )
        assert_same(to_torch(actual.int_repr()), expected.int_repr(), values=False)
        assert_same(to_torch(getattr(actual, query)()), getattr(expected, query)())


@pytest.mark.parametrize("shape", [(0, 3), (500, 3)])
def test_fake_quantizing(shape):
    x, scales, zero_points = (
        torch.randn(shape) * 9,
        torch.rand(3) / 5 + 0.01,
        torch.tensor([0, 17, 100], dtype=torch.int32),
    )
    x[:1] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    for name, arguments in [
        ("tensor", (x, 0.07, 11, -20, 150)),
        ("channel", (x[1:], scales, zero_points, 1, -20, 150)),
    ]:
        actual, expected = (getattr(lib, f"fake_quantize_per_{name}_affine")(*arguments) for lib in (tensor, torch))
        assert_same(to_torch(actual), expected)


@qdtypes
def test_add_and_pool(dtype):
    (a, x), (b, y) = (
        call_both_libraries("quantize_per_tensor", torch.randn(2, 3, 9, 11), s, 9, dtype=dtype) for s in (0.02, 0.03)
    )
    assert_int_repr_close(TENSOR_OPS.add(a, b, 0.04, 60), TORCH_OPS.add(x, y, 0.04, 60))
    for settings in [([2, 2],), ([3, 2], [2, 1], [1, 1], [1, 2], True)]:
        assert_int_repr_close(tensor.quantized_max_pool2d(a, *settings), torch.quantized_max_pool2d(x, *settings), 0)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("batch", "inputs", "outputs"), [((0,), 5, 3), ((1,), 300, 70), ((3, 50), 129, 200)])
def test_linear(per_channel, batch, inputs, outputs):
    (a, x), (b, w), bias = (
        make_activations(*batch, inputs),
        make_weights(outputs, inputs, per_channel=per_channel),
        torch.randn(outputs),
    )
    our_weight, torch_weight = TENSOR_OPS.pack_weight(b, bias), TORCH_OPS.linear_prepack(w, bias)
    assert_int_repr_close(TENSOR_OPS.linear(a, our_weight, 0.03, 120), TORCH_OPS.linear(x, torch_weight, 0.03, 120))
    if x.numel():
        floats, weight = torch.randn(*batch, inputs), w.dequantize()
        step = (floats.max() - floats.min()).item() / 127 * weight.abs().max().item()
        actual = to_torch(TENSOR_OPS.linear_dynamic(floats, our_weight, True))
        torch.testing.assert_close(actual, TORCH_OPS.linear_dynamic(floats, torch_weight, True), rtol=0, atol=step)
        actual = to_torch(TENSOR_OPS.linear_fp16(floats, TENSOR_OPS.pack_weight(weight, bias, tensor.float16)))
        assert_same(actual, TORCH_OPS.linear_dynamic_fp16(floats, TORCH_OPS.linear_prepack_fp16(weight, bias)))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("batch", "weight", "settings"),
    [
        (2, (70, 12, 3, 3), ([1, 1], [1, 1], [1, 1], 1)),
        (1, (24, 6, 2, 3), ([2, 1], [0, 2], [1, 2], 2)),
        (3, (12, 1, 3, 3), ([2, 2], [1, 1], [1, 1], 12)),
        (0, (4, 12, 1, 1), ([1, 1], [0, 0], [1, 1], 1)),
    ],
)
def test_conv2d(per_channel, batch, weight, settings):
    (a, x), (b, w), bias = (
        make_activations(batch, 12, 11, 14),
        make_weights(*weight, per_channel=per_channel),
        torch.randn(weight[0]),
    )
    expected = TORCH_OPS.conv2d(x, TORCH_OPS.conv2d_prepack(w, bias, *settings), 0.02, 120)
    assert_int_repr_close(TENSOR_OPS.conv2d(a, TENSOR_OPS.pack_weight(b, bias, *settings), 0.02, 120), expected)


def make_packed_weights(gates, inputs):
    """Returns our packed weights, PyTorch's packed weights and the biases, for a hidden size of 8."""
    pairs, biases = [make_weights(8 * gates, size) for size in (inputs, 8)], torch.randn(2, 8 * gates) / 4
    our_weights = [TENSOR_OPS.pack_weight(pair[0], bias) for pair, bias in zip(pairs, biases, strict=True)]
    return (
        our_weights,
        [TORCH_OPS.linear_prepack(pair[1], bias) for pair, bias in zip(pairs, biases, strict=True)],
        biases,
    )


def assert_states_close(actual, expected):
    """The tolerance is one quantization step, 1/127 of an input's range, times a weight."""
    torch.testing.assert_close(to_torch(actual), expected, rtol=0, atol=6 / 127 * 0.4)


@pytest.mark.parametrize(("name", "gates"), [("rnn_relu", 1), ("rnn_tanh", 1), ("gru", 3), ("lstm", 4)])
def test_cells(name, gates):
    our_weights, torch_weights, biases = make_packed_weights(gates, 5)
    # Most values are in the lower half of their range, where no product saturates.
    x, h, c = (torch.rand(3, size).index_fill(1, torch.tensor(0), 2.5) for size in (5, 8, 8))
    state = (h, c) if name == "lstm" else h
    expected = getattr(TORCH_OPS, f"quantized_{name}_cell_dynamic")(x, state, *torch_weights, *biases)
    assert_states_close(getattr(tensor, f"quantized_{name}_cell")(x, state, *our_weights), expected)


@pytest.mark.parametrize(("name", "gates"), [("gru", 3), ("lstm", 4)])
def test_networks(name, gates):
    layers = [make_packed_weights(gates, inputs) for inputs in (5, 5, 16, 16)]
    x, h, c = torch.randn(3, 7, 5), torch.randn(4, 3, 8), torch.randn(4, 3, 8)
    state, settings = (h, c) if name == "lstm" else h, (True, 2, 0.0, False, True, True)
    torch_weights = [
        TORCH_OPS.make_quantized_cell_params_dynamic(*packed, *biases, True) for _, packed, biases in layers
    ]
    actual = getattr(tensor, f"quantized_{name}")(
        x, state, [TENSOR_OPS.cell_params(*our_weights, True) for our_weights, *_ in layers], *settings
    )
    assert_states_close(actual, getattr(torch, f"quantized_{name}")(x, state, torch_weights, *settings))

"""Nested tensors against PyTorch's."""

import pytest
import tensor
import torch
from bridge import assert_same, to_torch

pytestmark = pytest.mark.filterwarnings("ignore:The PyTorch API of nested")


def assert_same_components(actual, expected):
    assert_same(to_torch(tuple(actual.unbind())), expected.unbind())


@pytest.mark.parametrize("lengths", [[4], [0, 0], [3, 0, 40, 1, 700]])
@pytest.mark.parametrize("trailing_shape", [(), (6,), (2, 19)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_ops(lengths, trailing_shape, dtype):
    torch.manual_seed(0)
    parts = [torch.randint(-40, 40, (length, *trailing_shape)).to(dtype) / 8 for length in lengths]
    actual, expected = tensor.nested.nested_tensor(parts), torch.nested.nested_tensor(parts, layout=torch.jagged)
    assert_same(
        to_torch((tensor._nested_get_values(actual), actual.offsets())), (expected.values(), expected.offsets())
    )
    assert_same_components(tensor.nested.nested_tensor_from_jagged(expected.values(), expected.offsets()), expected)
    for name in ("sum", "mean"):
        assert_same(to_torch(getattr(actual, name)(1)), torch.stack([getattr(part, name)(0) for part in parts]))
    assert_same(to_torch(tuple(actual.softmax(1).unbind())), [part.softmax(0) for part in parts])
    if any(lengths):
        assert_same(to_torch(actual.to_padded_tensor(-2)), expected.to_padded_tensor(-2))
        size = (len(lengths), 800, *trailing_shape)
        assert_same(to_torch(actual.to_padded_tensor(-2, size)), expected.to_padded_tensor(-2, size))
    if trailing_shape and any(lengths):
        weight, bias = (torch.randint(-9, 9, shape).to(dtype) / 8 for shape in [(5, trailing_shape[-1]), (5,)])
        assert_same_components(actual.linear(weight, bias), torch.nn.functional.linear(expected, weight, bias))
        assert_same_components(actual.softmax(-1), expected.softmax(-1))
        assert_same_components(actual.sum(-1), expected.sum(-1))


def test_views():
    buffer, offsets, lengths = torch.arange(24.0), torch.tensor([0, 3, 8]), torch.tensor([2, 4])
    for values, dim in [(buffer.view(8, 3), 1), (buffer.view(3, 8), 2)]:
        actual, expected = (
            lib.nested.nested_tensor_from_jagged(values, offsets, lengths, dim) for lib in (tensor, torch)
        )
        assert_same_components(actual, expected)
    layout = torch.tensor([[2, 3], [0, 3], [3, 3]]), torch.tensor([[4, 1]] * 3), torch.tensor([1, 9, 13])
    assert_same_components(
        tensor._nested_view_from_buffer(buffer, *layout), torch._nested_view_from_buffer(buffer, *layout)
    )

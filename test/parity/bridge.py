"""Calls the package with PyTorch's arguments, and compares the results."""

import functools

import tensor
import torch


def get_package_attribute(name):
    return functools.reduce(getattr, name.split("."), tensor)


def convert_argument(value):
    """Tensors pass through DLPack unchanged. Only the enums need converting to the package's."""
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return getattr(tensor, str(value).removeprefix("torch."))
    if isinstance(value, torch.Tensor) and value.is_conj():  # DLPack has no such flag.
        return tensor.conj(value.conj())
    if isinstance(value, torch.Tensor) and value.requires_grad:
        return value.detach()
    return value


def to_torch(value):
    if isinstance(value, tensor.Tensor):
        return torch.from_dlpack(value)
    if isinstance(value, tuple):
        return tuple(map(to_torch, value))
    if isinstance(value, tensor.dtype):
        return getattr(torch, value.name)
    return value


def get_flat_storage(x):
    return torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())


def view_with_storage(x):
    """Returns `x` as a view of its entire storage, which `as_strided` can address but DLPack does not export."""
    view = tensor.as_strided(get_flat_storage(x), x.shape, x.stride(), x.storage_offset())
    return tensor.conj(view) if x.is_conj() else view


def call_op(name, *args, **kwargs):
    return to_torch(
        get_package_attribute(name)(
            *map(convert_argument, args), **{key: convert_argument(value) for key, value in kwargs.items()}
        )
    )


def assert_same(actual, expected, values=True):
    """Compares shape and dtype, and if `values`, the values within torch.testing's default tolerance for the dtype."""
    if isinstance(expected, tuple | list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same(actual_item, expected_item, values)
    elif not isinstance(expected, torch.Tensor):
        assert type(actual) is type(expected)
        assert actual == expected
    elif values:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    else:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)

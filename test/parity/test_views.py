"""Subscripts against NumPy, view inverses against a write through the view, lazy conj and neg views, and names."""

import itertools
import random

import numpy as np
import pytest
import tensor
import torch
from bridge import assert_same, call_op
from test_own_cases import SORTED_DTYPES

Mode = tensor.InverseReturnMode


def make_random_key(rng, shape, advanced):
    """PyTorch applies integer indices first and NumPy treats them as arrays, so a key never mixes the two."""
    key, count = [], rng.randrange(4)
    for size in shape[: rng.randint(0, len(shape))]:
        if rng.random() < 0.15:
            key.append(None)
        if size == 0 or rng.random() < 0.5:
            bounds = [rng.choice([None, rng.randint(-size - 1, size + 1)]) for _ in range(2)]
            key.append(slice(*bounds, rng.choice([None, 1, 2, 3, -1, -2])))
        elif not advanced:
            key.append(rng.randrange(-size, size))
        elif count <= size and rng.random() < 0.4:
            key.append(np.isin(np.arange(size), rng.sample(range(size), count)))
        else:
            key.append(np.array([rng.randrange(-size, size) for _ in range(count)], rng.choice(["i4", "i8"])))
    return (*key, ...) if advanced or rng.random() < 0.5 else tuple(key)


def choose_random_view(rng, x):
    """Returns one random view op, as a function for NumPy and a function for the package."""
    order = rng.sample(range(x.ndim), x.ndim)
    key = make_random_key(rng, x.shape, False)
    steps = [
        (lambda a: a[key if ... in key else (*key, ...)], lambda a: a[key]),
        (lambda a: a.transpose(order), lambda a: a.permute(order)),
        (np.squeeze, tensor.squeeze),
    ]
    if x.ndim > 1:
        steps.append((lambda a: np.moveaxis(a, order[0], order[1]), lambda a: a.movedim(order[0], order[1])))
    if x.ndim > 0:
        steps.append((lambda a: np.array_split(a, 2, order[0])[0], lambda a: a.tensor_split(2, order[0])[0]))
    return rng.choice(steps)


def test_indexing_and_view_inverses_agree_with_numpy_on_random_chains():
    rng = random.Random(0)
    for _ in range(3000):
        shape = [rng.randint(1, 5) for _ in range(rng.randint(0, 4))]
        expected_view = expected_base = np.arange(np.prod(shape), dtype="f8").reshape(shape)
        actual_view = base = tensor.clone(expected_base)
        for _ in range(rng.randint(0, 3)):
            numpy_op, tensor_op = choose_random_view(rng, expected_view)
            expected_view, actual_view = numpy_op(expected_view), tensor_op(actual_view)
        key = make_random_key(rng, expected_view.shape, True)
        np.testing.assert_array_equal(np.asarray(actual_view[key]), expected_view[key], strict=True)

        values = np.array(-expected_view[key] - 1)
        expected_view[key] = values
        inverse = tensor.view_inverse(
            base,
            actual_view,
            actual_view.index_put(key, values),
            rng.choice([Mode.NeverView, Mode.ViewOrScatterInverse]),
        )
        np.testing.assert_array_equal(np.asarray(inverse), expected_base, strict=True)
        actual_view[key] = values
        np.testing.assert_array_equal(np.asarray(base), expected_base, strict=True)


def test_indexing_follows_pytorch_where_numpy_differs():
    x = torch.arange(24).view(2, 3, 4)
    for key in [(0, slice(None), [1, 2]), (True, 1), (torch.tensor(1), ..., [0]), ([[0], [1]], [0, 2]), [], False]:
        assert_same(torch.from_dlpack(tensor.from_dlpack(x)[key]), x[key])


def test_indexing_as_a_python_sequence():
    x = tensor.arange(6).view(2, 3)
    x[0] += 10
    x[1, 1:] = [7, 8]
    x[x == 3] = -1
    assert [row.tolist() for row in x] == [[10, 11, 12], [-1, 7, 8]]
    assert x[: 10**30, np.int32(1)].tolist() == [11, 7]
    for key in [2, (0, [3]), (0, 0, 0), np.ones(3, bool), np.ones(2)]:
        with pytest.raises(IndexError):
            x[key]


def test_views_alias_detach_and_dtype():
    x = torch.arange(32, dtype=torch.uint8).view(2, 16) % 2
    assert (
        call_op("alias", x).data_ptr()
        == call_op("detach", x).data_ptr()
        == call_op("detach_", x).data_ptr()
        == x.data_ptr()
    )
    for first, second in itertools.product(SORTED_DTYPES, repeat=2):
        assert_same(call_op("view_dtype", x.view(first), second), x.view(first).view(second))
        assert call_op("view", x.view(first), second).data_ptr() == x.data_ptr()


def test_views_of_a_read_only_array_are_read_only():
    array = np.ones((2, 3))
    array.flags.writeable = False
    x = tensor.from_dlpack(array)
    for view in (x[0], x.t(), x.chunk(2)[1], x.view(tensor.int64), x.real, tensor.broadcast_tensors(x, x)[0]):
        with pytest.raises(tensor.Error, match="read-only"):
            view[...] = 0
    for copy in (x[[0]], x.t().reshape(6), x.flip(0)):
        copy.zero_()
    assert array.all()


def test_views_with_lazy_conj_and_neg():
    z = torch.tensor([[1 + 2j, 3 + 4j], [5 + 6j, 7 + 8j]])
    base = tensor.from_dlpack(z)
    chains = [
        lambda a: a.conj(),
        lambda a: a._neg_view().t(),
        lambda a: a.conj()[1].imag,
        lambda a: a._neg_view().conj().real,
        lambda a: a.conj().conj()[0],
    ]
    for chain in chains:
        view, expected = chain(base), chain(z).resolve_conj().resolve_neg()
        assert view.data_ptr() == chain(z).data_ptr()
        assert_same(torch.from_dlpack(view), expected)
        assert_same(call_op("add", view, 1), expected + 1)
        written = z.clone()
        chain(written).copy_(expected * 3 + 1)
        assert_same(call_op("view_inverse", base, view, expected * 3 + 1), written)
    with pytest.raises(tensor.Error, match="lazy conjugate or negative view"):
        base.conj().zero_()


def test_view_inverses_alias_or_copy():
    base, updated = torch.arange(6.0).view(2, 3), torch.ones(3, 2)
    assert call_op("view_inverse", base, base.t(), updated, Mode.AlwaysView).data_ptr() == updated.data_ptr()
    assert call_op("view_inverse", base, base.t(), updated, Mode.NeverView).data_ptr() != updated.data_ptr()
    assert_same(
        call_op("view_inverse", base, base.view(torch.int32)[1], torch.zeros(3, dtype=torch.int32)), base * (base < 3)
    )


def test_names():
    x = tensor.ones(2, 3, 4, names=("N", "C", None))
    assert tensor.names(x) == (x * 2).names == x.to(tensor.int8).names == x.clone().names == ("N", "C", None)
    assert x.refine_names(..., "W").align_to("W", ...).shape == (4, 2, 3)
    assert x.rename(C="K").transpose("N", "K")[0].names == ("N", None)
    assert x.rename(None).names == (None, None, None)
    assert x.flatten(["N", "C"], "F").unflatten("F", (("A", 3), ("B", 2))).names == ("A", "B", None)
    assert tensor.cat([x, x], "C").size("C") == 6
    assert x.index_select("C", np.array([0])).squeeze("C").names == ("N", None)
    scale = tensor.tensor([1, 2, 3], names=["C"])
    assert scale.align_as(x).shape == tensor.align_tensors(scale, x)[0].shape == (1, 3, 1)

    out = tensor.empty(2, 3, 4)
    assert (
        tensor.neg(x, out=out).names == out.rename_(None).add_(x).names == out.rename_(None).copy_(x).names == x.names
    )
    for statement in (
        lambda: x[..., :3] + scale,
        lambda: x.select("H", 0),
        lambda: x.refine_names("B", ...),
        lambda: x.rename("a b", ...),
    ):
        with pytest.raises(tensor.Error, match="name"):
            statement()

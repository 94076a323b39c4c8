"""Sparse tensors against PyTorch and SciPy, on seeded entries that are unsorted and have duplicates."""

import numpy as np
import pytest
import scipy
import tensor
import torch
from bridge import assert_same, to_torch

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

LAYOUTS = ["to_sparse", "to_sparse_csr", "to_sparse_csc"]
COMPONENTS = {
    "to_sparse": ["indices", "values"],
    "to_sparse_csr": ["crow_indices", "col_indices", "values"],
    "to_sparse_csc": ["ccol_indices", "row_indices", "values"],
}
matrices = pytest.mark.parametrize(
    ("shape", "count"), [((0, 3), 0), ((4, 0), 0), ((5, 6), 0), ((1, 1), 4), ((30, 20), 70), ((200, 300), 30000)]
)
dtypes = pytest.mark.parametrize("dtype", [torch.int64, torch.float32, torch.float64, torch.complex128], ids=str)
layouts = pytest.mark.parametrize("layout", LAYOUTS)


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


def make_values(*shape, dtype=torch.float64):
    """In float32 the values are multiples of 1/8, so that the summation order does not matter."""
    if dtype in (torch.int64, torch.float32):
        return torch.randint(-9, 10, shape) / 8 if dtype == torch.float32 else torch.randint(-9, 10, shape)
    return torch.randn(shape, dtype=dtype)


def make_sparse_pair(shape, count, dtype=torch.float64, sparse_dim=2):
    indices = torch.stack([(torch.rand(count) ** 2 * size).long() for size in shape[:sparse_dim]])
    values = make_values(count, *shape[sparse_dim:], dtype=dtype)
    expected = torch.sparse_coo_tensor(indices, values, shape, check_invariants=True)
    return tensor.sparse_coo_tensor(indices, values, shape), expected


def assert_same_entries(actual, expected, layout="to_sparse"):
    actual, expected = actual.coalesce(), expected.coalesce() if expected.is_sparse else expected
    assert actual.shape == expected.shape
    for name in COMPONENTS[layout]:
        assert_same(to_torch(getattr(actual, name)()), getattr(expected, name)())


def assert_same_dense(actual, expected):
    assert_same(to_torch(actual.to_dense() if isinstance(actual, tensor.SparseTensor) else actual), expected.to_dense())


@matrices
@dtypes
@layouts
def test_conversions(shape, count, dtype, layout):
    actual, expected = make_sparse_pair(shape, count, dtype)
    assert_same(to_torch((actual._indices(), actual._values())), (expected._indices(), expected._values()))
    for via in LAYOUTS:
        assert_same_entries(getattr(getattr(actual, via)(), layout)(), getattr(expected, layout)(), layout)
    assert_same_dense(getattr(actual, layout)(), expected)
    assert_same_entries(getattr(tensor, layout)(expected.to_dense()), getattr(expected.to_dense(), layout)(), layout)


@pytest.mark.parametrize("name", ["csr", "csc"])
def test_compressed_factories(name):
    source = scipy.sparse.random_array((40, 25), density=0.1, format=name, rng=0)
    make = getattr(tensor, f"sparse_{name}_tensor")
    assert np.array_equal(make(source.indptr, source.indices, source.data, source.shape).to_dense(), source.toarray())
    expected = getattr(torch, f"sparse_{name}_tensor")(
        source.indptr, source.indices, source.data, check_invariants=True
    )
    assert make(source.indptr, source.indices, source.data).shape == expected.shape
    with pytest.raises(tensor.Error, match="out of range"):
        make(source.indptr, source.indices + 1, source.data, source.shape)
    empty_sparse = tensor.zeros(2, 3, layout=getattr(tensor, f"sparse_{name}"))
    assert_same_entries(empty_sparse, torch.zeros(2, 3, layout=getattr(torch, f"sparse_{name}")), f"to_sparse_{name}")


@pytest.mark.parametrize("sparse_dim", [1, 2, 3])
@pytest.mark.parametrize("count", [0, 50])
def test_dense_dimensions(sparse_dim, count):
    actual, expected = make_sparse_pair((4, 1, 5), count, sparse_dim=sparse_dim)
    assert_same_entries(actual, expected)
    assert_same_entries(tensor.to_sparse(expected.to_dense(), sparse_dim), expected.to_dense().to_sparse(sparse_dim))
    assert_same_dense(
        tensor._sparse_broadcast_to(actual, (2, 4, 3, 5)), torch._sparse_broadcast_to(expected, (2, 4, 3, 5))
    )
    for dim in [None, 0, 2, (0, 1), (1, 2), (0, 1, 2)]:
        actual_sum, expected_sum = tensor.sparse.sum(actual, dim), torch.sparse.sum(expected, dim)
        assert isinstance(actual_sum, tensor.SparseTensor) == expected_sum.is_sparse
        assert_same_dense(actual_sum, expected_sum)


@matrices
@dtypes
@layouts
def test_arithmetic(shape, count, dtype, layout):
    (a, x), (b, y), dense = (
        make_sparse_pair(shape, count, dtype),
        make_sparse_pair(shape, count // 2, dtype),
        make_values(*shape, dtype=dtype),
    )
    a = getattr(a, layout)()
    assert_same_entries((a + b).to_sparse(), x + y)
    assert_same_entries((a - b).to_sparse(), x - y)
    assert_same_dense(a * b, x * y)
    assert_same_dense(a * dense, x * dense)


@matrices
@dtypes
@layouts
def test_products(shape, count, dtype, layout):
    (a, x), (b, y) = make_sparse_pair(shape, count, dtype), make_sparse_pair((shape[1], 17), min(count, 300), dtype)
    a = getattr(a, layout)()
    for width in (0, 1, 37):
        right, left = make_values(shape[1], width, dtype=dtype), make_values(width, shape[0], dtype=dtype)
        addend = make_values(shape[0], width, dtype=dtype)
        assert_same_dense(tensor.sparse.mm(a, right), torch.sparse.mm(x, right))
        assert_same_dense(tensor.sparse.mm(left, a), left @ x.to_dense())
        assert_same_dense(
            tensor.sparse.addmm(addend, a, right, 2, 3), torch.sparse.addmm(addend, x, right, beta=2, alpha=3)
        )
    scipy_operands = [scipy.sparse.coo_array((z._values().numpy(), z._indices().numpy()), z.shape) for z in (x, y)]
    assert_same_dense(tensor.sparse.mm(a, b), torch.from_numpy((scipy_operands[0] @ scipy_operands[1]).toarray()))


@pytest.mark.parametrize("count", [0, 25])
def test_products_with_sparse_results(count):
    (a, x), (c, z), dense = make_sparse_pair((30, 8), count), make_sparse_pair((30, 5), 9), make_values(8, 5)
    assert_same_entries(tensor.hspmm(a, dense), torch.hspmm(x, dense))
    assert_same_entries(tensor.smm(a, dense), torch.smm(x, dense))
    assert_same_entries(tensor.sspaddmm(c, a, dense, 2, 3), torch.sspaddmm(z, x, dense, beta=2, alpha=3))

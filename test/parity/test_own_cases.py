"""The ops that OpInfo lacks, and the arguments that its samples leave out, against PyTorch."""

import itertools
import re

import pytest
import torch
from bridge import assert_same, call_op, get_package_attribute
from families import FAMILY_BY_OP, IN_PLACE
from test_opinfo import DTYPES, INFOS, get_op_name

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
SORTED_DTYPES = sorted(DTYPES, key=str)
WINDOWS = [f"{kind}_window" for kind in ("bartlett", "blackman", "hamming", "hann", "kaiser")]
QUERIES = ["numel", "is_complex", "is_floating_point", "is_signed", "is_contiguous", "is_pinned"]
OTHER_TESTED_OPS = ["tensor", "range", "fft.fftfreq", "fft.rfftfreq", "from_blob", "from_file", "copy_", "pin_memory"]
OTHER_TESTED_OPS += ["is_nonzero", "is_same_size", "can_cast", "promote_types", "result_type"]
# These are in test_views.py.
OTHER_TESTED_OPS += ["alias", "detach", "_neg_view", "view_dtype", "view_inverse"]
OTHER_TESTED_OPS += [name for name, family in FAMILY_BY_OP.items() if family == "names"]
# And these in test_random.py.
OTHER_TESTED_OPS += ["manual_seed", "Generator", "rand", "randperm", "uniform_", "random_", "exponential_", "poisson"]
OTHER_TESTED_OPS += ["_standard_gamma", "_standard_gamma_grad", "_sample_dirichlet", "_dirichlet_grad"]
OTHER_TESTED_OPS += ["AliasSampler", "SobolEngine", "frobenius_norm", "norm_except_dim"]
# And these in test_linalg.py.
OTHER_TESTED_OPS += ["chain_matmul", "matrix_power", "linalg.matrix_exp", "nuclear_norm", "orgqr"]
# And these in test_layers.py and test_sequences.py.
OTHER_TESTED_OPS += [
    "convolution",
    "conv_tbc",
    "affine_grid",
    "_weight_norm",
    "embedding_renorm_",
    "feature_dropout",
    "native_dropout",
]
OTHER_TESTED_OPS += [
    name for name in FAMILY_BY_OP if re.search("_backward|_with_indices|^batch_norm_|^gru|^lstm|^rnn_|_sequence$", name)
]


def get_torch_function(name):
    module, _, last = name.rpartition(".")
    scopes = [getattr(torch, module)] if module else [torch, torch.nn.functional, torch.Tensor]
    return next(getattr(scope, last) for scope in scopes if hasattr(scope, last))


def compare_with_torch(name, *args, **kwargs):
    assert_same(call_op(name, *args, **kwargs), get_torch_function(name)(*args, **kwargs))


def test_every_op_exists_and_has_cases():
    for name in [*FAMILY_BY_OP, *(name + "_" for name in IN_PLACE)]:
        assert callable(get_package_attribute(name))
    assert set(FAMILY_BY_OP) == {*map(get_op_name, INFOS), *WINDOWS, *QUERIES, *OTHER_TESTED_OPS}


@pytest.mark.parametrize("name", WINDOWS)
def test_factories_windows(name):
    extras = {"hamming_window": [(0.6,), (0.6, 0.3)], "kaiser_window": [(0.0,), (30.0,)]}.get(name, [])
    for length, periodic, extra in itertools.product([0, 1, 2, 5, 64, 301], [False, True], [(), *extras]):
        # PyTorch computes a window in the requested dtype, which loses precision in the narrow dtypes.
        exact = get_torch_function(name)(length, periodic, *extra, dtype=torch.float64)
        for dtype in FLOATS:
            assert_same(call_op(name, length, periodic, *extra, dtype=dtype), exact.to(dtype))
    compare_with_torch(name, 9)


@pytest.mark.parametrize("name", ["fft.fftfreq", "fft.rfftfreq"])
def test_factories_frequencies(name):
    for n, dtype in itertools.product([1, 2, 5, 64, 301], [None, torch.float64]):
        compare_with_torch(name, n, dtype=dtype)
        compare_with_torch(name, n, d=0.3, dtype=dtype)


@pytest.mark.filterwarnings("ignore:torch.range")
def test_factories_range():
    for range_args, dtype in itertools.product(
        [(1, 4), (0, 0), (5, -3, -2), (0, 10, 3)], [None, torch.int32, torch.float64]
    ):
        compare_with_torch("range", *range_args, dtype=dtype)
    compare_with_torch("range", 1, 4, 0.5)


def test_factories_tensor():
    for data in [3, 2.5, True, 1j, [], [[]], [1, 2], [[1, 2.5], [True, 4]], ([1j], [2]), range(3)]:
        compare_with_torch("tensor", data)
        compare_with_torch("tensor", data, dtype=torch.complex128)
    with pytest.raises(ValueError, match="different lengths"):
        call_op("tensor", [[1, 2], [3]])


def test_factories_copy():
    source = torch.tensor([0, 1.5, 100, 7.25])
    for first, second in itertools.product(SORTED_DTYPES, [dtype for dtype in SORTED_DTYPES if not dtype.is_complex]):
        expected = torch.empty(4, 3, dtype=first).t().copy_(source.to(second))
        assert_same(call_op("copy_", torch.empty(4, 3, dtype=first).t(), source.to(second)), expected)


@pytest.mark.parametrize(
    "memory_format", [torch.channels_last, torch.contiguous_format, torch.preserve_format], ids=str
)
def test_factories_memory_formats(memory_format):
    for x in (torch.rand(2, 3, 4, 5), torch.rand(2, 4, 5, 3).permute(0, 3, 1, 2), torch.rand(2, 3, 5, 4).mT):
        for name in ("clone", "zeros_like", "empty_like"):
            assert (
                call_op(name, x, memory_format=memory_format).stride()
                == get_torch_function(name)(x, memory_format=memory_format).stride()
            )
        assert call_op("exp", x).stride() == x.exp().stride()
        if memory_format != torch.preserve_format:
            compare_with_torch("is_contiguous", x, memory_format=memory_format)


def test_factories_from_memory_and_files(tmp_path):
    buffer = bytearray(torch.arange(6.0).numpy().tobytes())
    assert_same(
        call_op("from_blob", buffer, (3, 2), (1, 3)), torch.frombuffer(buffer, dtype=torch.float32).view(2, 3).t()
    )
    with pytest.raises(get_package_attribute("Error"), match="outside the buffer"):
        call_op("from_blob", buffer, (7,))
    path = str(tmp_path / "mapped")
    call_op("from_file", path, shared=True, size=5, dtype=torch.int16).copy_(torch.arange(5))
    assert_same(torch.from_file(path, size=5, dtype=torch.int16), torch.arange(5, dtype=torch.int16))
    compare_with_torch("from_file", path, size=2)
    with pytest.raises(get_package_attribute("Error"), match="pinned memory needs CUDA"):
        call_op("pin_memory", torch.ones(2))


def test_queries():
    for dtype in SORTED_DTYPES:
        for name in QUERIES:
            compare_with_torch(name, torch.ones(2, 3, dtype=dtype).t())
        for value in (0, 1):
            compare_with_torch("is_nonzero", torch.full((1, 1), value, dtype=dtype))
        for other in SORTED_DTYPES:
            compare_with_torch("can_cast", dtype, other)
            compare_with_torch("promote_types", dtype, other)
            compare_with_torch("result_type", torch.ones(1, dtype=dtype), torch.ones(1, dtype=other))
        # For a half type and a complex number, PyTorch has complex types of 32 bits.
        for number in (True, 2, 2.5) if dtype in FLOATS[:2] else (True, 2, 2.5, 1j):
            compare_with_torch("result_type", torch.ones(1, dtype=dtype), number)
    for shape in [(2, 3), (3, 2), (6,)]:
        compare_with_torch("is_same_size", torch.ones(2, 3), torch.ones(shape))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_pointwise_and_activations_parameters(dtype):
    x = torch.tensor([-torch.inf, -30, -2.5, -0.3, 0, 0.3, 0.9, 2.5, 30, torch.inf, torch.nan], dtype=dtype)
    compare_with_torch("nan_to_num", x, nan=2.0, neginf=-7)
    compare_with_torch("clamp", x, max=0.5)
    compare_with_torch("logit", x, eps=0.125)
    compare_with_torch("elu", x, alpha=0.3)
    compare_with_torch("celu", x, 2.0)
    compare_with_torch("leaky_relu", x, 0.2)
    compare_with_torch("softplus", x, beta=-2, threshold=3)
    compare_with_torch("threshold", x, 0.3, -5)
    compare_with_torch("hardshrink", x, 0.3)
    compare_with_torch("rsub", x, 2, alpha=3)
    for exponent in (-2, -1, 0, 1, 2, 3, 2.5):
        compare_with_torch("pow", x, exponent)


@pytest.mark.parametrize("name", ["add", "mul", "div", "eq", "maximum", "pow", "where"])
def test_pointwise_mixed_dtypes(name):
    first = [torch.tensor([True, False, True])] if name == "where" else []
    for a, b in itertools.product(SORTED_DTYPES, repeat=2):
        x, y = torch.tensor([1, 2, 3]).to(a), torch.tensor([[2], [1]]).to(b)
        try:
            expected = get_torch_function(name)(*first, x, y)
        except RuntimeError:
            with pytest.raises(TypeError):
                call_op(name, *first, x, y)
        else:
            assert_same(call_op(name, *first, x, y), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
def test_reductions_of_slices_and_matrices(dtype):
    x = torch.randn(3, 4, 5, dtype=dtype, generator=torch.Generator().manual_seed(0))
    for power, dim in itertools.product([1, 2, 3], [-1, 0, 1, 2]):
        compare_with_torch("norm_except_dim", x, power, dim)
        compare_with_torch("norm_except_dim", x[0, 0], power, min(dim, 0))
    for dims, keepdim in itertools.product([(0,), (0, 2), (-1, 1)], [False, True]):
        assert_same(call_op("frobenius_norm", x, dims, keepdim), torch.linalg.vector_norm(x, 2, dims, keepdim))
    for matrix in (
        x.view(12, 5),
        x[0, :, :1] * x[1, 0],
        x[0, :1],
        torch.zeros(3, 3, dtype=dtype),
        torch.eye(4, dtype=dtype),
    ):
        compare_with_torch("norm", matrix, "nuc")


def test_sorting_results_are_named_tuples():
    x = torch.tensor([[3.0, 1.0, 2.0]])
    assert get_package_attribute("sort")(x).indices.tolist() == [[1, 2, 0]]
    assert (get_package_attribute("aminmax")(x).max.item(), get_package_attribute("var_mean")(x).mean.item()) == (3, 2)
    for number in (2, 2.5, 300):
        compare_with_torch("searchsorted", torch.tensor([1, 2, 3]), number)
        compare_with_torch("isin", x, number)
        compare_with_torch("isin", number, x)

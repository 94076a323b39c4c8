"""Products, linear algebra and transforms where OpInfo has no inputs."""

import numpy as np
import pytest
import scipy
import tensor
import torch
from bridge import assert_same, call_op
from statsmodels.datasets import longley

DTYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


def test_linalg_lstsq_matches_certified_longley_coefficients():
    # From NIST's Statistical Reference Datasets, with the intercept first.
    certified = [
        *(-3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683),
        *(-1.03322686717359, -0.511041056535807e-01, 1829.15146461355),
    ]
    data = longley.load()
    design = np.column_stack([np.ones(16), data.exog])
    for driver in (None, "gels", "gelsd"):
        fit = tensor.linalg.lstsq(design, np.array(data.endog), driver=driver)
        np.testing.assert_allclose(np.asarray(fit.solution), certified, rtol=1e-9)


@pytest.mark.parametrize("dtype", DTYPES)
def test_linalg_ops_missing_from_opinfo(dtype):
    torch.manual_seed(0)
    for shape in [(0, 0), (1, 1), (3, 3), (2, 0, 4, 4), (2, 3, 5, 5), (20, 20)]:
        a = torch.randn(shape, dtype=dtype)
        wide = a.to(torch.promote_types(dtype, torch.float64))
        for scale in (1e-3, 1, 4):
            assert_same(
                call_op("linalg.matrix_exp", a * scale), torch.linalg.matrix_exp((a * scale).to(wide.dtype)).to(dtype)
            )
        q = torch.linalg.qr(a).Q
        for n in (-3, 0, 1, 2, 7):
            assert_same(call_op("matrix_power", q, n), torch.matrix_power(q, n))
        assert_same(call_op("nuclear_norm", a, (-2, -1), True), torch.linalg.matrix_norm(a, "nuc", keepdim=True))
        reflectors = torch.geqrf(a[..., :3])
        assert_same(call_op("orgqr", *reflectors), torch.orgqr(*reflectors))
        assert_same(
            call_op("orgqr", reflectors[0], reflectors[1][..., :1]), torch.orgqr(reflectors[0], reflectors[1][..., :1])
        )
        assert_same(call_op("linalg.eigvalsh", a), torch.linalg.eigvalsh(a))


@pytest.mark.parametrize("dtype", [*DTYPES, torch.int8, torch.int64])
def test_matmul_chains_and_the_operator(dtype):
    torch.manual_seed(0)
    matrices = [torch.randint(-3, 4, shape).to(dtype) for shape in [(3, 9), (9, 2), (2, 7), (7, 5)]]
    for count in range(1, 5):
        expected = matrices[0] if count == 1 else torch.linalg.multi_dot(matrices[:count])
        assert_same(call_op("chain_matmul", *matrices[:count]), expected)
    assert_same(torch.from_dlpack(tensor.clone(matrices[0]) @ matrices[1]), matrices[0] @ matrices[1])


def test_fft_agrees_with_scipy_in_long_double():
    rng = np.random.default_rng(0)
    for shape in [(7919,), (3, 30030), (67, 131), (12, 1009, 5)]:
        x = rng.standard_normal(shape)
        expected = scipy.fft.rfftn(x.astype(np.longdouble))
        error = np.linalg.norm(np.asarray(tensor.fft.rfftn(x)) - expected) / np.linalg.norm(expected)
        assert error < np.finfo(float).eps * (1 + np.log2(x.size) / 4)

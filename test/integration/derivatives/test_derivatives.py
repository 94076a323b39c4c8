"""Compares jvp and vjp of every differentiable pointwise op with PyTorch's."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

CPP_TYPES = {"float32": "float", "float64": "double", "complex128": "std::complex<double>"}
# Non-differentiable points, ties and domain boundaries.
SPECIAL_VALUES = [-3, -1, 0, 0.75, 1, 1.5, 3, 6]
# Each accepts the three inputs and the mask. Ops that are not listed receive one input per argument.
REFERENCE_OVERRIDES = {
    **{name: lambda a, b, c, m, name=name: getattr(torch, name)(a, b, alpha=1.5) for name in ["add", "sub", "rsub"]},
    **{
        name: lambda a, b, c, m, name=name: getattr(torch, name)(a, b, c, value=2.25) for name in ["addcmul", "addcdiv"]
    },
    **{
        name: lambda a, b, c, m, name=name: getattr(F, name)(a, 0.75)
        for name in ["leaky_relu", "hardshrink", "softshrink", "elu", "celu"]
    },
    **{
        name: lambda a, b, c, m, name=name: getattr(F, name)(a, 0.75, 1.5)
        for name in ["hardtanh", "threshold", "softplus"]
    },
    "floor_divide": lambda a, b, c, m: torch.div(a, b, rounding_mode="floor"),
    "round": lambda a, b, c, m: torch.round(a, decimals=1),
    "where": lambda a, b, c, m: torch.where(m, b, c),
    "masked_fill": lambda a, b, c, m: a.masked_fill(m, 0.75),
    "nan_to_num": lambda a, b, c, m: a * 1 if a.is_complex() else torch.nan_to_num(a, 0.75, 1.5, 2.25),
    "logit": lambda a, b, c, m: torch.logit(a, 0.75),
    "plain_logit": lambda a, b, c, m: torch.logit(a),
    "narrow_logit": lambda a, b, c, m: torch.logit(a, 0.2),
    "polygamma": lambda a, b, c, m: torch.polygamma(1, b),
    "mvlgamma": lambda a, b, c, m: torch.lgamma(a),  # for p = 1, without the check of the domain
    "silu": lambda a, b, c, m: a * a.sigmoid() if a.is_complex() else F.silu(a),
    "log_sigmoid": lambda a, b, c, m: F.logsigmoid(a),
    "gelu": lambda a, b, c, m: F.gelu(a, approximate="tanh"),
    "exact_gelu": lambda a, b, c, m: F.gelu(a),
    "scalar_clamps": lambda a, b, c, m: a.clamp(-1, 1) + b.clamp_min(0) + c.clamp_max(0),
    # PyTorch's derivatives of these are wrong, in order: 1/6 is rounded to float; an error of 1e-9; the sign for a
    # negative magnitude; NaN at 0 in forward mode.
    "hardsigmoid": lambda a, b, c, m: F.relu6(a + 3) / 6,
    "digamma": lambda a, b, c, m: a.digamma().detach() + (a - a.detach()) * trigamma(a),
    "polar": lambda a, b, c, m: torch.complex(a * b.cos(), a * b.sin()),
    "atan2": lambda a, b, c, m: torch.where((a == 0) & (b == 0), 0, torch.atan2(a, b + ((a == 0) & (b == 0)))),
    "cube": lambda a, b, c, m: a**3 + 2**b,
    "chain": lambda a, b, c, m: (a * b.conj()).abs() * c.sin() + c.angle(),
}
BINARY_OPS = """mul copysign div fmod remainder clamp_min clamp_max maximum minimum fmax fmin complex polar hypot pow
    ldexp logaddexp xlogy atan2 special.xlog1py""".split()  # noqa: SIM905


def trigamma(x):
    """Computes trigamma from the Hurwitz zeta function, with the reflection formula for x <= 0."""
    x = x.detach()
    tail = torch.special.zeta(2.0, torch.where(x > 0, x, 1 - x))
    return torch.where(x > 0, tail, (torch.pi / torch.sin(torch.pi * (x - x.round()))) ** 2 - tail)


def get_reference_op(name):
    if name in REFERENCE_OVERRIDES:
        return REFERENCE_OVERRIDES[name]
    base_name = name.removeprefix("special.")
    op = getattr(torch.special if base_name != name else torch if hasattr(torch, name) else F, base_name)
    count = 3 if name in ("lerp", "clamp") else 2 if name in BINARY_OPS else 1
    return lambda *arguments: op(*arguments[:count])


def draw_inputs(dtype, rows, count, generator):
    scale = torch.tensor([0.05, 0.5, 3]).repeat(count // 3)
    return torch.randn(rows, count, dtype=getattr(torch, dtype), generator=generator) * scale


@pytest.mark.parametrize("dtype", CPP_TYPES)
def test_derivatives_match_pytorch(tools, tmp_path, dtype):
    generator = torch.Generator().manual_seed(0)
    inputs = draw_inputs(dtype, 3, 600, generator)
    if not inputs.is_complex():
        inputs = torch.cat([inputs, torch.tensor(list(itertools.product(SPECIAL_VALUES, repeat=3))).t()], 1)
    tangents = torch.randn(4, inputs.shape[1], dtype=inputs.dtype, generator=generator)
    mask = torch.rand(inputs.shape[1], generator=generator) < 0.5
    for name, values in {f"{dtype}-inputs": inputs, f"{dtype}-tangents": tangents, "mask": mask}.items():
        np.save(tmp_path / f"{name}.npy", values.numpy())
    program = tools.build(
        "test/integration/derivatives/differentiate.cpp", "-march=native", f"-DELEMENT={CPP_TYPES[dtype]}"
    )
    tools.run(program, tmp_path)

    # PyTorch always computes in double, so that the tolerance bounds only this library's error.
    reference_dtype = torch.complex128 if inputs.is_complex() else torch.float64
    inputs, tangents = inputs.to(reference_dtype), tangents.to(reference_dtype)
    tolerance = 2e-5 if dtype == "float32" else 1e-11
    names = [path.name.split("-")[1] for path in sorted(tmp_path.glob("*-jvp.npy"))]
    assert len(names) > (40 if inputs.is_complex() else 100)
    failures = []
    for name in names:

        def f(a, b, c, name=name):
            return get_reference_op(name)(a, b, c, mask)

        output, pullback = torch.func.vjp(f, *inputs)
        cotangent = tangents[3].to(output.dtype) if output.is_complex() else tangents[3].real
        gradients = torch.stack(pullback(cotangent))
        expected_by_mode = {"vjp": gradients, "jvp": torch.func.jvp(f, tuple(inputs), tuple(tangents[:3]))[1]}
        for mode, expected in expected_by_mode.items():
            actual = torch.from_numpy(np.load(tmp_path / f"{dtype}-{name}-{mode}.npy")).to(expected.dtype)
            is_close = torch.isclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
            # An op has no derivative outside its domain or at a pole.
            is_close |= ~output.to(getattr(torch, dtype) if not output.is_complex() else reference_dtype).isfinite()
            if not is_close.all():
                index = tuple((~is_close).nonzero()[0].tolist())
                location = f"{(~is_close).sum()}x at {inputs[:, index[-1]].tolist()} {index[:-1]}"
                failures.append(f"{name} {mode} {location}: expected {expected[index]}, got {actual[index]}")
    assert not failures, "\n".join(failures)

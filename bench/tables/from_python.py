"""The statements of table.hpp. Usage: python -m bench.tables.from_python torch|numpy|tensor PROGRAM"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import torch

from bench.harness.torch_harness import BenchmarkContext, Variants, run_worker_loop
from bench.tables import quantized, sparse

SCOPE_BUILDERS = {"sparse-tensor": sparse.build_scopes, "quantized-tensor": quantized.build_scopes}
LIBRARY, PROGRAM = sys.argv[1:]
LINES = [line.split("\t") for line in subprocess.check_output([PROGRAM, "--list"], text=True).splitlines()]
STATEMENTS = {name: (torch_code, numpy_code) for name, _, torch_code, numpy_code in LINES}
lib = importlib.import_module(LIBRARY)
FUNCTIONAL = torch.nn.functional if LIBRARY == "torch" else lib


def copy_to_library(x: torch.Tensor) -> Any:
    """Returns a copy of `x` in memory that the library under test has allocated."""
    return x.numpy().copy("K") if LIBRARY == "numpy" else lib.clone(x)


def load_shaped_operand(context: BenchmarkContext, text: str) -> torch.Tensor:
    """Creates the operand that `text` specifies, as operands.hpp describes."""
    shape, _, upper_bound = text.partition("i")
    x = context.load_operand(*map(int, shape.rstrip("dctpsu").split("x")))
    if upper_bound:
        return ((x.double() - 0.5) * 0.999 * int(upper_bound)).long()
    x = (x - (0.5 if "u" in text else 1)) / (8 if "s" in text else 1)
    x = x.double() if "d" in text else x.cfloat() if "c" in text else x
    if "p" in text:
        x = (x + x.mT) / 2 + torch.eye(x.size(-1)) * x.size(-1) ** 0.5
    return x.mT.contiguous().mT if "t" in text else x


def load_default_operands(context: BenchmarkContext) -> dict[str, Any]:
    n, a, b = context.n, context.load_operand(), context.load_operand()
    uniform = (context.load_operand().double() - 0.5) * 0.999
    j, points = (uniform * n).long(), n * n // 3
    shapes = {"v": (-1,), "p": (-1, 3), "c": (n // 6, 6, n), "image": (n, -1, 3), "planes": (3, n // 3, n)}
    return {
        **{name: a.view(shape) for name, shape in shapes.items()},
        **{"a": a, "b": b, "j": j, "i": j[0], "k": (uniform.flatten() * (n * n)).long()},
        **{"rows": (uniform.flatten()[:points] * points).long(), "m": b > 1, "few": b > 1.49, "lines": b[0] > 1},
        "edges": torch.linspace(0.5, 1.5, n, dtype=torch.float64).float(),
    }


def load_variety_operands(name: str, context: BenchmarkContext) -> dict[str, torch.Tensor]:
    """As in variety.cpp, except that the caller applies the layout to `a`."""
    dtype = getattr(torch, name.split("/")[1].split(",")[0])
    a, b = ((context.load_operand() * (100 if "int" in name else 1)).to(dtype) for _ in range(2))
    return {"a": a, "b": apply_layout(name, b).contiguous()}


def apply_layout(name: str, x: Any) -> Any:
    layout = name.split(",")[1]
    return (
        x.swapaxes(0, 1)
        if layout == "transposed"
        else x[:, 1:-2]
        if layout == "inner"
        else x[:, :: 1 + (layout == "step")]
    )


def build_layer_variants(name: str, context: BenchmarkContext) -> Variants:
    """As in layers.cpp."""
    _, shapes, *numbers = name.split("/")
    inputs = {key: load_shaped_operand(context, text) for key, text in zip("abc", shapes.split(","), strict=False)}
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    layouts = {"new": inputs}
    if inputs["a"].ndim in formats and not name.startswith("attention"):
        layouts["last"] = {
            key: x.contiguous(memory_format=formats.get(x.ndim, torch.contiguous_format))
            if x.is_floating_point()
            else x
            for key, x in inputs.items()
        }
    scope: dict[str, Any] = dict(zip("pqr", map(int, numbers[0].split(",") if numbers else []), strict=False))
    scope |= {"lib": lib, "F": FUNCTIONAL, "A": torch.ops.aten if LIBRARY == "torch" else lib}
    return {
        variant: eval("lambda: " + STATEMENTS[name][0], scope | {key: copy_to_library(x) for key, x in tensors.items()})
        for variant, tensors in layouts.items()
    }


def build_variants(name: str, context: BenchmarkContext) -> Variants:
    torch_code, numpy_code = STATEMENTS[name]
    if not (numpy_code if LIBRARY == "numpy" else torch_code):
        return {}
    if "layers" in Path(PROGRAM).name:
        return build_layer_variants(name, context)
    if make_scope := SCOPE_BUILDERS.get(Path(PROGRAM).name):
        code = "lambda: " + (numpy_code if LIBRARY == "numpy" else torch_code)
        return {variant: eval(code, scope) for variant, scope in make_scope(lib, name, context).items()}
    is_variety_suite = "variety" in Path(PROGRAM).name
    shapes = zip("ab", name.partition("/")[2].split(","), strict=False)
    inputs = (
        {key: load_shaped_operand(context, text) for key, text in shapes}
        if "algebra" in Path(PROGRAM).name
        else load_variety_operands(name, context)
        if is_variety_suite
        else load_default_operands(context)
    )
    texts = dict(
        zip(["new", "out"], map(str.strip, (numpy_code if LIBRARY == "numpy" else torch_code).split(";")), strict=False)
    )
    used_names = compile("\n".join(texts.values()), name, "exec").co_names
    scope = {key: copy_to_library(value) for key, value in inputs.items() if key in used_names}
    if is_variety_suite:
        inputs["a"], scope["a"] = apply_layout(name, inputs["a"]), apply_layout(name, scope["a"])
    scope |= {
        "n": context.n,
        "rng": np.random.default_rng(0),
        "np": np,
        "scipy": scipy,
        "lib": lib,
        "F": FUNCTIONAL,
    }
    if "o" in used_names:
        result = eval(torch_code.split(";")[0], {"n": context.n, "lib": torch, "F": torch.nn.functional, **inputs})
        scope["o"] = copy_to_library(result.contiguous())
    return {variant: eval("lambda: " + text, scope) for variant, text in texts.items() if text}


run_worker_loop(build_variants)

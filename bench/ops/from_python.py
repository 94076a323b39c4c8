"""Every op, called from Python. Usage: python -m bench.ops.from_python torch|numpy|tensor"""

import importlib
import math
import sys
from functools import partial
from typing import Any

import numpy as np
import torch

from bench.harness.torch_harness import BenchmarkContext, Variants, run_worker_loop

LIBRARY = sys.argv[1]

# NumPy's names, where they differ from PyTorch's. np.zeros and np.eye are omitted: they defer work to the first access.
NUMPY_NAMES = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "clamp": "clip", "round": "rint"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
    **{"sgn": "sign", "conj_physical": "conjugate", "clamp_min": "maximum", "clamp_max": "minimum"},
    **{"clone": "copy", "copy_": "copyto", "fill_": "copyto", "zeros": "", "eye": "", "ldexp": ""},
}


def find_function(name: str) -> Any:
    """Returns the library's function `name`, or None if it has none."""
    scopes: list[Any]
    if LIBRARY == "numpy":
        scopes, name = [np], NUMPY_NAMES.get(name, name)
    elif LIBRARY == "torch":
        scopes, name = [torch, torch.nn.functional, torch.Tensor], name.replace("log_sigmoid", "logsigmoid")
    else:
        scopes = [importlib.import_module("tensor")]
    for attribute in scopes:
        for part in name.split("."):
            attribute = getattr(attribute, part, None)
        if callable(attribute):
            return attribute
    return None


def copy_to_library(x: torch.Tensor) -> Any:
    """Returns a copy of `x` in memory that the library under test has allocated."""
    return x.numpy().copy() if LIBRARY == "numpy" else find_function("clone")(x)


def build_variants(statement: str, context: BenchmarkContext) -> Variants:
    case, low, high, *kinds = statement.split(",")
    name, dtype = case.split(":")
    function, n = find_function(name), context.n
    if function is None or (LIBRARY, dtype) == ("numpy", "bfloat16"):
        return {}

    def make_argument(kind: str) -> Any:
        if kind == "m":
            return copy_to_library(context.load_operand(n) > 1)
        if kind in "tw":
            numbers = (context.load_operand(n if kind == "t" else 1) - 0.5) * (float(high) - float(low)) + float(low)
            return copy_to_library(numbers.to(getattr(torch, dtype)))
        return {"n": n, "s": (n,), "r": math.isqrt(n)}.get(kind) or (float(kind) if "." in kind else int(kind))

    options = {"dtype": getattr(importlib.import_module(LIBRARY), dtype)} if "d" in kinds else {}
    call_op = partial(function, *(make_argument(kind) for kind in kinds if kind != "d"), **options)
    variants: Variants = {}
    # A library may lack the dtype, or the out form.
    try:
        out = call_op()
        variants["new"] = call_op
        if "d" not in kinds and not name.endswith("_"):
            call_op(out=out)
            variants["out"] = partial(call_op, out=out)
    except (TypeError, RuntimeError, ValueError):
        pass
    return variants


run_worker_loop(build_variants)

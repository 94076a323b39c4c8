"""Where the package differs from PyTorch on OpInfo's inputs, and why. docs/guide/coming-from.md lists them for users.

No tolerance changes. Where PyTorch's result is the less accurate one, the reference is PyTorch in a wider dtype.
"""

import torch
from families import FAMILY_BY_OP

HALF_DTYPES = (torch.float16, torch.bfloat16)
ATTENTION = "scaled_dot_product_attention"

# Their result would be complex32, a dtype that the library does not have.
UNSUPPORTED_CASES = {("complex", torch.float16), ("polar", torch.float16), ("view_as_complex", torch.float16)}

REFERENCE_DTYPE = {
    # PyTorch also rounds intermediates to the half type in these: alpha, the quotient, the step, 1 - x or erf.
    **{(name, half): torch.float32 for name in ("add", "sub", "div", "logit", "special.ndtr") for half in HALF_DTYPES},
    **{(name, half): torch.float32 for name in ("linspace", "logspace") for half in HALF_DTYPES},
    # PyTorch's sin(πx) loses precision near the poles, and so does its w log z where that is large.
    ("polygamma", torch.float32): torch.float64,
    ("pow", torch.complex64): torch.complex128,
    # PyTorch rounds a bin's position and the sum of exponentials to the half type; in trapz, y[i] + y[i + 1] overflows.
    **{(name, half): torch.float32 for name in ("histc", "log_softmax") for half in HALF_DTYPES},
    ("trapz", torch.uint8): torch.int64,
    # PyTorch rounds each product, or each matrix of the batch, to the half type before it adds.
    **{
        (name, half): torch.float32
        for name in ("addbmm", "addr", "cross", "cosine_similarity", "linear", "bilinear")
        for half in HALF_DTYPES
    },
    # In these, PyTorch rounds sums, statistics, weights or terms to the half type, where we round only the result.
    **{
        (name, half): torch.float32
        for name, family in FAMILY_BY_OP.items()
        if family in ("convolution", "resampling", "normalization", "losses") or "avg_pool" in name
        for half in HALF_DTYPES
    },
    **{(name, half): torch.float32 for name in ("embedding_bag", ATTENTION) for half in HALF_DTYPES},
    # In PyTorch, a difference of uint8 values wraps around.
    **{(name, torch.uint8): torch.float32 for name in ("margin_ranking_loss", "triplet_margin_loss")},
    (ATTENTION, torch.float32): torch.float64,
    # PyTorch's mean error is a third larger than ours, and its low-order bits vary from run to run.
    ("linalg.lstsq", torch.float32): torch.float64,
    ("linalg.lstsq", torch.complex64): torch.complex128,
}


def round_for_exact_sums(name, args):
    """Rounds `args` to multiples of 1/8, which makes every summation order exact. Otherwise, where products cancel, two
    orders of a float32 sum differ by more than the tolerance."""
    has_long_sums = name in ("matmul", "addbmm", "baddbmm", ATTENTION) or FAMILY_BY_OP[name] == "convolution"
    if not has_long_sums or args[0].dtype not in (torch.float32, torch.complex64):
        return args
    for x in filter(torch.is_tensor, args):
        parts = torch.view_as_real(x.conj() if x.is_conj() else x) if x.is_complex() else x
        parts.copy_((parts * 8).round() / 8)
    return args


def wrap_in_wider_dtype(op, dtype, wider):
    def widen(value):
        if isinstance(value, torch.Tensor) and value.dtype == dtype:
            return value.to(wider)
        return wider if value is dtype else value

    def narrow(wide, like):
        return tuple(map(narrow, wide, like)) if isinstance(wide, tuple) else wide.to(like.dtype)

    def reference(*args, **kwargs):
        wide_args, wide_kwargs = list(map(widen, args)), {key: widen(value) for key, value in kwargs.items()}
        if kwargs.get("max_norm") is not None:  # That rescales the table in place, and so rounds it.
            op(*wide_args, **wide_kwargs)
            wide_args[0], wide_kwargs["max_norm"] = widen(wide_args[0].to(dtype)), None
        return narrow(op(*wide_args, **wide_kwargs), op(*args, **kwargs))

    return reference


def uses_fixed_point(name, dtype, kwargs):
    """PyTorch resizes uint8 in fixed point, clamping after each dimension. test_layers.py checks ours in float64."""
    return (name, dtype) == ("interpolate", torch.uint8) and kwargs["mode"] in ("bilinear", "bicubic")


def wrap_with_infinite_poles(op):
    """At a negative integer PyTorch's trigamma is large but finite, because it rounds πx."""

    def reference(x, n):
        return op(x, n).masked_fill((x < 0) & (x.double() % 1 == 0) & (n == 1), torch.inf)

    return reference


def wrap_with_stable_indices(name, op):
    """For ties PyTorch returns an arbitrary index. Ours are those of a stable sort."""

    def reference(x, *args, **kwargs):
        result = op(x, *args, **kwargs)
        if x.ndim == 0 or (name in ("median", "nanmedian") and not isinstance(result, tuple)):
            return result
        if name in ("sort", "argsort"):
            return op(x, **dict(zip(["dim", "descending"], args, strict=False)) | kwargs | {"stable": True})
        names = {"topk": ["k", "dim", "largest"], "kthvalue": ["k", "dim"]}.get(name, ["dim"])
        arguments = dict(zip(names, args, strict=False)) | kwargs
        dim = arguments.get("dim", -1)
        values, order = x.sort(dim=dim, descending=name == "topk" and arguments.get("largest", True), stable=True)
        if name == "topk":
            return result.values, order.narrow(dim, 0, arguments["k"])
        if name == "mode":
            mode_values = result.values if result.values.ndim == x.ndim else result.values.unsqueeze(dim)
            indices = order.gather(dim, (values <= mode_values).sum(dim, keepdim=True) - 1)
        else:
            indices = order.select(dim, arguments["k"] - 1 if name == "kthvalue" else (x.size(dim) - 1) // 2)
        return result.values, indices.view(result.indices.shape)

    return reference


def get_reference_op(name, dtype, op):
    if name in ("sort", "argsort", "topk", "kthvalue", "median", "nanmedian", "mode"):
        return wrap_with_stable_indices(name, op)
    if name == "einsum":  # PyTorch's integers become int64 if a label that one operand alone has is summed over.
        return lambda *args: op(*args).to(dtype)
    if (name, dtype) in REFERENCE_DTYPE:
        op = wrap_in_wider_dtype(op, dtype, REFERENCE_DTYPE[name, dtype])
    return wrap_with_infinite_poles(op) if name == "polygamma" else op


def accepts_error_input(name, args, kwargs, message):
    # An `out` may overlap the inputs, which are read first. It may not overlap itself.
    outs = kwargs.get("out", ())
    outs = outs if isinstance(outs, tuple) else (outs,)
    if outs and all(0 not in out.stride() for out in outs) and ("unsupported" in message or "single memory" in message):
        return True
    # Any operand may be a number, though PyTorch lacks some of those overloads.
    if not message and not all(isinstance(arg, torch.Tensor) for arg in args):
        return True
    # The parts are promoted and the result is cast, as in any other op, whereas PyTorch requires matching dtypes.
    return name == "complex" and "Expected" in message

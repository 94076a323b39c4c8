"""PyTorch's own test inputs, from its OpInfo database, through the package."""

import functools

import pytest
import torch
from bridge import assert_same, call_op, get_flat_storage, get_package_attribute, view_with_storage
from differences import UNSUPPORTED_CASES, accepts_error_input, get_reference_op, round_for_exact_sums, uses_fixed_point
from factors import INVARIANTS, compute_invariants
from families import FAMILY_BY_OP, IN_PLACE
from torch.testing._internal.common_methods_invocations import op_db

DTYPES = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128),
}
RENAMED = {"logsigmoid": "log_sigmoid", "fill": "fill_", "__getitem__": "index"}


def get_op_name(info):
    name = info.name.removeprefix("nn.functional.")
    if (name, info.variant_test_name) == ("normal", "in_place"):
        return "normal_"
    return RENAMED.get(name, name)


def get_torch_op(info):
    """Returns the torch function. The `info.op` of some variants wraps or replaces it."""
    is_wrapped = info.variant_test_name in ("singular", "grad_oriented", "triton_optimized")
    return functools.reduce(getattr, info.name.split("."), torch) if is_wrapped else info.op


def make_test_id(info):
    return "-".join(filter(None, [FAMILY_BY_OP[get_op_name(info)], get_op_name(info), info.variant_test_name]))


INFOS = [info for info in op_db if get_op_name(info) in FAMILY_BY_OP and info.name != "nn.functional.unfold"]
CASES = [
    pytest.param(info, dtype, id=f"{make_test_id(info)}-{str(dtype).removeprefix('torch.')}")
    for info in INFOS
    for dtype in sorted(info.supported_dtypes("cpu") & DTYPES, key=str)
    if (get_op_name(info), dtype) not in UNSUPPORTED_CASES
]


def generate_samples(info, dtype):
    """Yields the arguments of each sample, contiguous and non-contiguous."""
    torch.manual_seed(0)
    for sample in info.sample_inputs("cpu", dtype):
        # PyTorch also rejects view_as_complex when the real and imaginary parts are not adjacent.
        for variant in [sample] if info.name == "view_as_complex" else [sample, sample.noncontiguous()]:
            args = round_for_exact_sums(get_op_name(info), [variant.input, *variant.args])
            # This variant's input is two factors, which it multiplies.
            yield [args[0] @ args[1].mT] if info.variant_test_name == "singular" else args, variant.kwargs


def copy_arguments(args):
    """Copies tensors with their strides and storage, so that an in-place op leaves the sample intact."""

    def copy_tensor(x):
        copied = get_flat_storage(x).clone().as_strided(x.shape, x.stride(), x.storage_offset())
        return copied.conj() if x.is_conj() else copied

    if isinstance(args, dict):
        return dict(zip(args, copy_arguments(args.values()), strict=True))
    return [copy_tensor(arg) if isinstance(arg, torch.Tensor) else arg for arg in args]


def reorder_arguments(name, args):
    """OpInfo puts the tensor first even for the functions whose tensor is the second parameter."""
    if name.startswith("as_strided"):
        return [view_with_storage(args[0]), *args[1:]]
    if name == "einsum":
        return [args[1], *args[0]]
    if name in ("embedding", "embedding_bag"):
        return [args[1], args[0], *args[2:]]
    if name == "index":  # Its key is a subscript, in which a list is one index.
        return [args[0], args[1] if isinstance(args[1], tuple) else (args[1],)]
    return [args[1], args[0], *args[2:]] if name in ("where", "polygamma") else args


def draws_random_numbers(name, kwargs):
    if FAMILY_BY_OP[name] == "dropout":
        return kwargs.get("training", name == "dropout") and kwargs.get("p") not in (0, 1)
    return kwargs.get("dropout_p", 0) > 0


def add_random_samples(name, x, kwargs):
    if not name.startswith("fractional"):
        return kwargs
    rank = int(name[-2])
    return {"_random_samples": torch.rand(*(1, *x.shape)[-rank - 2 : -rank], rank, dtype=x.dtype)} | kwargs


def assert_same_view(actual, expected):
    """Asserts the same data pointer and strides."""
    if isinstance(expected, tuple | list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_view(actual_item, expected_item)
    elif expected.numel() > 0 and not expected.is_conj():
        assert actual.data_ptr() == expected.data_ptr()
        assert all(
            size == 1 or a == b for size, a, b in zip(actual.shape, actual.stride(), expected.stride(), strict=True)
        )


def check_view(info, name, args, kwargs):
    expected = info.op(*args, **kwargs)
    first = expected[0] if isinstance(expected, tuple | list) and expected else expected
    if isinstance(first, torch.Tensor) and first.untyped_storage().data_ptr() == args[0].untyped_storage().data_ptr():
        assert_same_view(call_op(name, *reorder_arguments(name, args), **kwargs), expected)
    if name in IN_PLACE:
        target = view_with_storage(args[0])
        assert get_package_attribute(name + "_")(target, *args[1:], **kwargs) is target
        assert_same(torch.from_dlpack(target), expected)


@pytest.mark.parametrize(("info", "dtype"), CASES)
def test_samples(info, dtype):
    name = get_op_name(info)
    # test_random.py checks the distributions of the random ops.
    is_repeatable = "empty" not in name and "resize" not in name and FAMILY_BY_OP[name] != "random"
    count = 0
    for args, kwargs in generate_samples(info, dtype):
        count += 1
        has_values = (
            is_repeatable and not draws_random_numbers(name, kwargs) and not uses_fixed_point(name, dtype, kwargs)
        )
        kwargs = add_random_samples(name, args[0], kwargs)
        expected = get_reference_op(name, dtype, get_torch_op(info))(*copy_arguments(args), **copy_arguments(kwargs))
        if name in INVARIANTS:
            actual = call_op(name, *args, **kwargs)
            assert_same(actual, expected, values=False)
            assert_same(compute_invariants(name, args[0], actual), compute_invariants(name, args[0], expected))
            expected = actual  # The out form must return the same factors.
        if name.startswith("resize"):  # Only a tensor that owns its memory can grow.
            args[0] = get_package_attribute("clone")(args[0])
        assert_same(
            call_op(name, *reorder_arguments(name, copy_arguments(args)), **copy_arguments(kwargs)),
            expected,
            has_values,
        )

        if callable(getattr(torch.Tensor, name, None)) and isinstance(args[0], torch.Tensor) and name != "index":
            first, *other_args = copy_arguments(args)
            if not name.startswith("resize"):
                assert_same(
                    call_op("Tensor." + name, view_with_storage(first), *other_args, **kwargs), expected, has_values
                )

        if FAMILY_BY_OP[name] == "views":
            check_view(info, name, args, kwargs)
            continue

        if info.supports_out and isinstance(expected, tuple) and not kwargs.get("as_tuple"):
            outputs = tuple(map(torch.empty_like, expected))
            call_op(name, *copy_arguments(args), **kwargs, out=outputs)
            assert_same(outputs, expected)
        elif info.supports_out and isinstance(expected, torch.Tensor):
            for out in (torch.empty_like(expected), torch.empty((*expected.shape, 2), dtype=expected.dtype)[..., 0]):
                assert call_op(name, *reorder_arguments(name, args), **kwargs, out=out) is out
                assert_same(out, expected, has_values)
            resized = get_package_attribute("empty")(
                0, dtype=get_package_attribute(str(expected.dtype).removeprefix("torch."))
            )
            assert_same(call_op(name, *reorder_arguments(name, args), **kwargs, out=resized), expected, has_values)

        if name in IN_PLACE and isinstance(args[0], torch.Tensor) and has_values and not name.startswith("cum"):
            target, *other_args = copy_arguments(args)
            if "dropout" in name:  # As in torch.dropout_.
                kwargs = {key.replace("training", "train"): value for key, value in kwargs.items()}
            if target.shape == expected.shape and torch.can_cast(expected.dtype, target.dtype):
                assert call_op(name + "_", target, *other_args, **kwargs) is target
                assert_same(target, expected.to(target.dtype))
            else:
                with pytest.raises(get_package_attribute("Error")):
                    call_op(name + "_", target, *other_args, **kwargs)
                assert_same(target, args[0])
        elif name.startswith("cum") and name in IN_PLACE:  # These accumulate in the tensor's own dtype.
            assert_same(call_op(name + "_", *copy_arguments(args)), expected.to(dtype))
    assert count > 0


@pytest.mark.parametrize(
    "info", [pytest.param(info, id=make_test_id(info)) for info in INFOS if info.error_inputs_func]
)
def test_error_inputs(info):
    name = get_op_name(info)
    for error in info.error_inputs("cpu"):
        sample = error.sample_input
        if not accepts_error_input(name, [sample.input, *sample.args], sample.kwargs, error.error_regex):
            with pytest.raises((RuntimeError, TypeError, ValueError)):
                call_op(name, *reorder_arguments(name, [sample.input, *sample.args]), **sample.kwargs)
                print("accepted, though PyTorch says:", error.error_regex)

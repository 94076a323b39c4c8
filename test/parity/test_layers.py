"""Convolution, pooling, resampling, normalization and losses, on sizes that fill vectors and tiles, in both memory
formats, and the ops that OpInfo lacks. Gradients come from PyTorch's autograd."""

import itertools
import random

import pytest
import torch
import torch.nn.functional as F
from bridge import assert_same, call_op

FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
FLOATS = [torch.float32, torch.float64]


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)
    random.seed(0)


def make_eighths(*shape, dtype=torch.float32):
    """Returns multiples of 1/8, so that sums of their products are exact in any order."""
    return torch.randint(-8, 9, shape).to(dtype) / 8


def to_random_memory_format(x):
    return x.contiguous(memory_format=FORMATS[x.ndim]) if x.ndim in FORMATS and random.random() < 0.5 else x


def compare_with_torch(name, *args, **kwargs):
    """Compares with PyTorch in float64, where its rounding error is negligible, and on contiguous inputs, because in
    channels_last_3d it returns the wrong index for a window of -inf."""

    def widen(x):
        return x.double().contiguous() if isinstance(x, torch.Tensor) and x.is_floating_point() else x

    def narrow(x):
        return tuple(map(narrow, x)) if isinstance(x, tuple) else x.to(args[0].dtype) if x.is_floating_point() else x

    op = getattr(F, name, None) or getattr(torch, name)
    expected = op(*map(widen, args), **{key: widen(value) for key, value in kwargs.items()})
    assert_same(call_op(name, *args, **kwargs), narrow(expected))


def make_random_convolution(rank, transposed, dtype):
    groups = random.choice([1, 1, 1, 2, 5, 19, 70])
    inputs, outputs = (random.choice([1, 2, 3, 17, 70, 150] if groups < 5 else [1, 1, 2]) for _ in range(2))
    kernel, stride, dilation = (
        [random.choice(c) for _ in range(rank)] for c in ([1, 2, 3, 3, 5], [1, 1, 2, 3], [1, 1, 1, 2, 6])
    )
    padding = [random.choice([0, k // 2, k]) for k in kernel]
    output_padding = [random.randrange(max(s, d)) * transposed for s, d in zip(stride, dilation, strict=True)]
    max_size = [3000, 50, 9][rank - 1] // (3 if transposed else 1)
    sizes = [
        random.randint(1, max_size) + (2 * k if transposed else (k - 1) * d)
        for k, d in zip(kernel, dilation, strict=True)
    ]
    x = make_eighths(random.randint(1, 3), groups * inputs, *sizes, dtype=dtype)
    shape = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    weight, bias = make_eighths(*shape, *kernel, dtype=dtype), make_eighths(groups * outputs, dtype=dtype)
    return (
        to_random_memory_format(x),
        to_random_memory_format(weight),
        bias,
        (stride, padding, dilation, transposed, output_padding, groups),
    )


@pytest.mark.parametrize(
    ("rank", "transposed", "dtype"), list(itertools.product([1, 2, 3], [False, True], FLOATS)), ids=str
)
def test_convolution_and_its_gradients(rank, transposed, dtype):
    for _ in range([40, 40, 12][rank - 1]):
        x, weight, bias, settings = make_random_convolution(rank, transposed, dtype)
        leaves = [leaf.double().contiguous().requires_grad_() for leaf in (x, weight, bias)]
        expected = torch.convolution(*leaves, *settings)
        assert torch.equal(call_op("convolution", x, weight, bias, *settings), expected.detach().to(dtype))
        grad = to_random_memory_format(make_eighths(*expected.shape, dtype=dtype))
        actual = call_op("convolution_backward", grad, x, weight, bias.shape, *settings, [True] * 3)
        for actual_grad, expected_grad in zip(
            actual, torch.autograd.grad(expected, leaves, grad.double()), strict=True
        ):
            assert torch.equal(actual_grad, expected_grad.to(dtype))
    masked = call_op("convolution_backward", grad, x, weight, None, *settings, [False, True, False])
    assert [item is None for item in masked] == [True, False, True]


def test_convolution_formats():
    compare_with_torch("conv_tbc", make_eighths(40, 3, 5), make_eighths(3, 5, 20), make_eighths(20), 2)
    x, weight = make_eighths(2, 4, 6, 6), make_eighths(3, 4, 2, 2)
    assert call_op("conv2d", x, weight).is_contiguous()
    assert call_op("conv2d", x.to(memory_format=torch.channels_last), weight).is_contiguous(
        memory_format=torch.channels_last
    )


def make_random_input(rank, dtype, min_size=1):
    sizes = [random.randint(min_size, [9000, 70, 20][rank - 1]) for _ in range(rank)]
    return to_random_memory_format(
        torch.randn(random.randint(1, 2), random.choice([1, 3, 7, 8, 40, 100]), *sizes, dtype=dtype)
    )


@pytest.mark.parametrize(("rank", "dtype"), list(itertools.product([1, 2, 3], FLOATS)), ids=str)
def test_pooling(rank, dtype):
    for _ in range(25):
        x = make_random_input(rank, dtype, 9)
        kernel, stride, dilation = ([random.randint(1, max_value) for _ in range(rank)] for max_value in (5, 4, 2))
        padding, ceil_mode = [random.randint(0, k // 2) for k in kernel], random.random() < 0.5
        sizes = [random.choice([1, 1, 7, random.randint(1, 2 * size)]) for size in x.shape[2:]]
        compare_with_torch(f"avg_pool{rank}d", x, kernel, stride, padding, ceil_mode, random.random() < 0.5)
        compare_with_torch(f"adaptive_avg_pool{rank}d", x, sizes)
        # Ties, NaN and -inf decide the indices.
        x = x.round().masked_fill_(x > 2.5, torch.nan).masked_fill_(x < -0.5, -torch.inf)
        for name in (f"max_pool{rank}d", f"max_pool{rank}d_with_indices"):
            compare_with_torch(name, x, kernel, stride, padding, dilation, ceil_mode)
        compare_with_torch(f"adaptive_max_pool{rank}d", x, sizes)
        compare_with_torch(f"adaptive_max_pool{rank}d", x, sizes, True)


@pytest.mark.parametrize(
    "mode", ["nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic", "lanczos"]
)
def test_resampling_by_interpolate(mode):
    for dtype, _ in itertools.product(FLOATS, range(20)):
        rank = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}.get(mode, random.randint(1, 3))
        x = make_random_input(rank, dtype, 4)
        options = random.choice(
            [
                {"size": [random.randint(2, 2 * n) for n in x.shape[2:]]},
                {"scale_factor": random.choice([0.3, 0.5, 1.5, 2])},
            ]
        )
        if mode == "linear":  # Even for float64 PyTorch computes the source indices in float, which fails in long rows.
            x, options = x[..., :200], {"size": 317} if "size" in options else options
        if mode.startswith("nearest"):  # The source indices are rounded as PyTorch rounds them for float32.
            x = x.float()
            assert_same(
                call_op("interpolate", x.to(dtype), mode=mode, **options),
                F.interpolate(x, mode=mode, **options).to(dtype),
            )
            continue
        if mode != "area":
            options["antialias"] = mode == "lanczos" or (rank == 2 and random.random() < 0.5)
            options["align_corners"] = mode != "lanczos" and random.random() < 0.5
        compare_with_torch("interpolate", x, mode=mode, **options)


@pytest.mark.parametrize(("mode", "antialias"), list(itertools.product(["bilinear", "bicubic"], [False, True])))
def test_resampling_rounds_uint8_to_nearest(mode, antialias):
    x = torch.randint(256, (2, 3, 40, 50), dtype=torch.uint8)
    exact = F.interpolate(x.double(), (31, 77), mode=mode, antialias=antialias).clamp(0, 255)
    assert (
        call_op("interpolate", x, (31, 77), mode=mode, antialias=antialias) - exact
    ).abs().max() <= 0.5 + 255 * 2**-21


@pytest.mark.parametrize("align_corners", [False, True])
def test_resampling_on_grids(align_corners):
    for rank, padding in itertools.product([2, 3], ["zeros", "border", "reflection"]):
        x, theta = make_random_input(rank, torch.float64)[:1], torch.randn(1, rank, rank + 1, dtype=torch.float64)
        size = (1, 1, *[1, 23, 31][-rank:])
        compare_with_torch("affine_grid", theta, size, align_corners)
        compare_with_torch("affine_grid", theta.float(), size, align_corners)
        for mode in ["nearest", "bilinear", "bicubic"][: 5 - rank]:
            compare_with_torch(
                "grid_sample", x, F.affine_grid(theta, size, align_corners), mode, padding, align_corners
            )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normalization_with_large_mean(dtype):
    for shape in [(3, 6, 70), (2, 40, 9, 13), (2, 4, 80, 90), (2, 6, 3, 4, 5)]:
        for x in (
            torch.randn(shape, dtype=dtype) + 1000,
            to_random_memory_format(torch.randn(shape, dtype=dtype) + 1000),
        ):
            weight, bias = torch.randn(2, shape[1], dtype=dtype)
            compare_with_torch("group_norm", x, 2, weight, bias)
            compare_with_torch("instance_norm", x, None, None, weight, bias)
            compare_with_torch("batch_norm", x, None, None, weight, bias, True)
            compare_with_torch("layer_norm", x, shape[2:], *torch.randn(2, *shape[2:], dtype=dtype))
            compare_with_torch("rms_norm", x, shape[-1:], torch.randn(shape[-1], dtype=dtype), 1e-6)
    compare_with_torch("layer_norm", torch.randn(3, 50, dtype=dtype) * 1e25, (50,))
    compare_with_torch("layer_norm", torch.randn(3, 50, dtype=dtype) * 1e-25, (50,), eps=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, *FLOATS], ids=str)
def test_normalization_updates_running_statistics(dtype):
    x = torch.randn(4, 5, 6) * 2 + 1
    for name, flag in [("batch_norm", "training"), ("instance_norm", "use_input_stats")]:
        actual_stats, expected_stats = torch.ones(2, 5, dtype=dtype), torch.ones(2, 5, dtype=torch.float64)
        call_op(name, x.to(dtype), *actual_stats, **{flag: True}, momentum=0.3)
        getattr(F, name)(x.to(dtype).double(), *expected_stats, **{flag: True}, momentum=0.3)
        assert_same(actual_stats, expected_stats.to(dtype))
    actual_stats, expected_stats = torch.ones(2, 2, 5)
    assert_same(
        call_op("batch_norm_update_stats", x, *actual_stats, 0.3),
        torch.batch_norm_update_stats(x, *expected_stats, 0.3),
    )
    assert_same(actual_stats, expected_stats)


def compute_gradients(op, grad, *inputs):
    leaves = [x.double().requires_grad_() for x in inputs]
    return tuple(g.to(grad.dtype) for g in torch.autograd.grad(op(*leaves), leaves, grad.double()))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normalization_gradients(dtype):
    x, grad = torch.randn(2, 3, 6, 5, 7, dtype=dtype)
    weight, bias = torch.randn(2, 5, 7, dtype=dtype)
    _, mean, rstd = call_op("native_layer_norm", x, (5, 7), weight, bias, 1e-5)
    actual = call_op("native_layer_norm_backward", grad, x, (5, 7), mean, rstd, weight, bias, [True] * 3)
    assert_same(actual, compute_gradients(lambda x, *args: F.layer_norm(x, (5, 7), *args), grad, x, weight, bias))
    actual = call_op("native_layer_norm_backward", grad, x, (5, 7), mean, rstd, None, None, [True, False, False])
    assert_same(actual, (*compute_gradients(lambda x: F.layer_norm(x, (5, 7)), grad, x), None, None))

    weight, bias = torch.randn(2, 6, dtype=dtype)
    _, mean, rstd = call_op("native_group_norm", x, weight, bias, 3, 6, 35, 2, 1e-5)
    actual = call_op("native_group_norm_backward", grad, x, mean, rstd, weight, 3, 6, 35, 2, [True] * 3)
    assert_same(actual, compute_gradients(lambda x, *args: F.group_norm(x, 2, *args), grad, x, weight, bias))

    for approximate in ("none", "tanh"):
        expected = compute_gradients(lambda x: F.gelu(x, approximate=approximate), grad, x * 4)  # noqa: B023
        assert_same(call_op("gelu_backward", grad, x * 4, approximate=approximate), expected[0])
    for name, dim in itertools.product(["softmax", "log_softmax"], [0, 2, -1]):
        op = getattr(torch, name)
        expected = compute_gradients(lambda x: op(x, dim), grad, x)  # noqa: B023
        assert_same(call_op(f"_{name}_backward_data", grad, op(x, dim), dim, dtype), expected[0])
    for dim in (0, 1, -1):
        compare_with_torch("_weight_norm", x, torch.rand_like(torch.norm_except_dim(x, 2, dim)), dim)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normalization_synchronized_across_workers(dtype):
    """PyTorch has these ops only on CUDA. Composed, they must equal batch_norm of the whole batch."""
    x, grad = torch.randn(2, 7, 4, 5, dtype=dtype)
    weight, bias = torch.randn(2, 4, dtype=dtype)
    parts, grads = x.split([2, 0, 5]), grad.split([2, 0, 5])
    counts = torch.tensor([10, 0, 25])
    actual_stats, expected_stats = torch.ones(2, 2, 4, dtype=dtype)
    means, invstds = map(torch.stack, zip(*(call_op("batch_norm_stats", part, 1e-5) for part in parts), strict=True))
    statistics = call_op("batch_norm_gather_stats_with_counts", x, means, invstds, *actual_stats, 0.1, 1e-5, counts)
    actual = torch.cat([call_op("batch_norm_elemt", part, weight, bias, *statistics, 1e-5) for part in parts])
    assert_same((actual, actual_stats), (F.batch_norm(x, *expected_stats, weight, bias, True), expected_stats))

    pairs = list(zip(grads, parts, strict=True))
    partial_sums = [
        call_op("batch_norm_backward_reduce", *pair, *statistics, weight, True, True, True) for pair in pairs
    ]
    sums = [sum(column) for column in zip(*partial_sums, strict=True)]
    actual = torch.cat(
        [call_op("batch_norm_backward_elemt", *pair, *statistics, weight, *sums[:2], counts) for pair in pairs]
    )
    expected = compute_gradients(lambda x, *args: F.batch_norm(x, None, None, *args, True), grad, x, weight, bias)
    assert_same((actual, *sums[2:]), expected)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_losses_with_weights_and_smoothing(reduction):
    x, y, weight = torch.rand(3, 5, 37, 3)
    classes, class_weight = torch.randint(37, (5, 3)), torch.rand(37)
    for name in ("l1_loss", "mse_loss", "huber_loss"):
        compare_with_torch(name, x * 3, y, reduction=reduction, weight=weight)
    for optional_weight, smoothing in itertools.product([None, class_weight], [0, 0.2]):
        compare_with_torch(
            "cross_entropy",
            x * 9,
            classes,
            optional_weight,
            ignore_index=classes[0, 0].item(),
            reduction=reduction,
            label_smoothing=smoothing,
        )
        compare_with_torch(
            "cross_entropy", x * 9, y.softmax(1), optional_weight, reduction=reduction, label_smoothing=smoothing
        )
    labels = torch.rand(5, 37).argsort(1).masked_fill(torch.rand(5, 37) < 0.2, -1)
    compare_with_torch("multilabel_margin_loss", x[..., 0], labels, reduction=reduction)
    for name, invalid_index in [
        ("nll_loss", 37),
        ("cross_entropy", -1),
        ("multi_margin_loss", 37),
        ("multilabel_margin_loss", 37),
    ]:
        with pytest.raises(RuntimeError, match=f"{name}: index {invalid_index}"):
            call_op(name, x[..., 0], torch.full((5, 37) if "label" in name else (5,), invalid_index))


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_losses_ctc(reduction):
    log_probs, targets = torch.randn(60, 6, 4).log_softmax(2), torch.randint(3, (6, 40))
    frames, counts = [60, 0, 5, 33, 60, 1], [16, 0, 9, 17, 40, 1]
    concatenated_targets = torch.cat([row[:count] for row, count in zip(targets, counts, strict=True)])
    for target_labels, zero_infinity in itertools.product([targets, concatenated_targets], [False, True]):
        compare_with_torch("ctc_loss", log_probs, target_labels, frames, counts, 3, reduction, zero_infinity)
    compare_with_torch("ctc_loss", log_probs[:, 0], targets[0, :9], torch.tensor(60), torch.tensor(9), 3, reduction)

"""The package's guarantees besides values: no copies, errors as exceptions, and the GIL released."""

import gc
import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tensor
import torch


def test_dlpack_is_zero_copy_and_keeps_memory_alive():
    array = np.arange(12.0).reshape(3, 4)[::-1, ::2]
    x = tensor.from_dlpack(array)
    assert (x.data_ptr(), x.stride(), x.dtype) == (array.ctypes.data, (-4, 2), tensor.float64)
    exported_array = np.from_dlpack(x.add_(1))
    assert np.shares_memory(exported_array, array)
    assert not np.shares_memory(np.from_dlpack(x, copy=True), array)
    del array, x
    gc.collect()
    assert exported_array.tolist() == [[9, 11], [5, 7], [1, 3]]


def test_an_exported_tensor_outlives_a_resize():
    x = tensor.arange(3)
    exported = torch.from_dlpack(x)
    x.resize_(1000).zero_()
    assert exported.tolist() == [0, 1, 2]


def test_read_only_arrays_are_read_and_never_written():
    array = np.ones(3)
    array.flags.writeable = False
    assert tensor.neg(array).tolist() == [-1, -1, -1]
    assert not np.from_dlpack(tensor.contiguous(array)).flags.writeable
    for write in (tensor.neg_, tensor.zero_, lambda x: tensor.exp(x, out=x), lambda x: tensor.to(x, "cpu").fill_(2)):
        with pytest.raises(tensor.Error, match="read-only"):
            write(array)


def test_methods_operators_and_keywords():
    x = tensor.tensor([-1.0, 2.0])
    assert (3 - x * np.float32(2)).abs().where(x > 0, 0).tolist() == [0, 1]
    assert tensor.clamp(input=x, max=1).tolist() == [-1, 1]
    assert tensor.relu(x, inplace=True) is x
    x //= 2
    assert repr(x) == "[0. 1.]"
    assert (len(x), float(tensor.full((), 2.5)), np.asarray(x).tolist()) == (2, 2.5, [0, 1])
    assert "approximate='none'" in tensor.gelu.__doc__


def test_scalar_operand_rules():
    small = tensor.tensor([10, 200], dtype=tensor.uint8)
    assert [(small < 300).tolist(), (small > -1).tolist(), (small == 266).tolist()] == [[1, 1], [1, 1], [0, 0]]
    assert (tensor.tensor([2**62 + 1]) > 2.0**62).item()
    half = torch.tensor([2000.0], dtype=torch.float16)
    assert tensor.div(half, 1e5).tolist() == (half.float() / 1e5).half().tolist()


@pytest.mark.parametrize(
    ("statement", "error", "text"),
    [
        (lambda x: x + tensor.ones(2), tensor.Error, r"add: the shapes \[3\] and \[2\]"),
        (lambda x: x // 0, tensor.Error, "division by zero"),
        (lambda x: x.div_(2), tensor.Error, "result dtype float32 to the destination dtype int64"),
        (lambda x: tensor.neg(x, out=tensor.ones(2)), tensor.Error, r"destination of shape \[3\], got \[2\]"),
        (lambda x: tensor.frac(x), TypeError, "frac: unsupported dtype int64"),
        (lambda x: tensor.add(x, x, beta=2), TypeError, "unexpected keyword argument 'beta'"),
        (lambda x: tensor.add(x), TypeError, "'other' is missing"),
        (lambda x: tensor.clamp(x), TypeError, "at least one"),
        (lambda x: tensor.exp("1"), TypeError, "expected a tensor, got str"),
        (lambda x: tensor.exp(np.ones(2, np.uint32)), TypeError, "unsupported DLPack dtype"),
        (lambda x: x + 2**70, OverflowError, "too"),
        (lambda x: tensor.exp(torch.ones(2, dtype=torch.complex64).conj()), BufferError, "conjugate"),
        (lambda x: tensor.exp(torch.ones(2, dtype=torch.complex64).conj().imag), TypeError, "lazy negation"),
        (lambda x: tensor.zeros(-1), tensor.Error, "zeros: .* negative size"),
    ],
)
def test_errors(statement, error, text):
    with pytest.raises(error, match=text):
        statement(tensor.arange(3))


def test_other_threads_run_during_an_op():
    x, ticks = tensor.linspace(1, 9, 2**22, dtype=tensor.float64), []
    span = []
    worker = threading.Thread(target=lambda: span.extend([time.monotonic(), tensor.mvlgamma(x, 20), time.monotonic()]))
    worker.start()
    while worker.is_alive():
        ticks.append(time.monotonic())
        time.sleep(0.001)
    start, _, end = span
    assert any(0.25 < (tick - start) / (end - start) < 0.75 for tick in ticks)


def test_the_snippets_in_the_docs_run():
    page = (Path(__file__).resolve().parents[2] / "docs/guide/python.md").read_text()
    snippets = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert snippets
    for snippet in snippets:
        exec(snippet, {})

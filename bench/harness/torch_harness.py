"""harness.cpp for PyTorch: serves the commands listed in worker.py."""

import ctypes
import math
import os
import shlex
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch

# The variants of one statement, by name. Each returns the result.
Variants: TypeAlias = dict[str, Callable[[], torch.Tensor]]

DEVICE = torch.device(os.environ.get("BENCH_DEVICE", "cpu"))
DTYPE = torch.float64 if os.environ.get("BENCH_FLOAT64") else torch.float32
MIN_BATCH_SECONDS = 200e-6 if DEVICE.type == "cpu" else 2e-3


class BenchmarkContext:
    """The inputs of one statement at one size."""

    def __init__(self, n: int, inputs: Path) -> None:
        self.n = n
        self._inputs = inputs
        self._operands_read = 0

    def load_operand(self, *shape: int) -> torch.Tensor:
        """Returns the next operand, n×n by default, in memory that PyTorch has allocated."""
        shape = shape or (self.n, self.n)
        numbers = np.memmap(self._inputs / str(self._operands_read), np.float32, "c", shape=math.prod(shape))
        self._operands_read += 1
        return torch.from_numpy(numbers).view(shape).to(DEVICE, DTYPE, copy=True)


def enable_inductor_vectorization() -> None:
    """conda-forge's PyTorch keeps SLEEF in a library that torch.compile does not link its kernels to. Its probe
    kernel then fails to load, and it silently generates scalar code, which is many times slower."""
    for sleef in Path(sys.prefix).glob("lib/libsleef.so"):
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"


def measure_median_seconds(variant: Callable[[], torch.Tensor], budget_seconds: float) -> float:
    timer, call_count, start = timeit.Timer(variant), 1, time.perf_counter()
    samples: list[float] = []
    while not samples or time.perf_counter() - start < budget_seconds:
        elapsed = timer.timeit(call_count)
        if DEVICE.type == "cuda":
            elapsed += timeit.timeit(torch.cuda.synchronize, number=1)
        if elapsed < MIN_BATCH_SECONDS:
            call_count *= 2
            samples.clear()
        else:
            samples.append(elapsed / call_count)
    return statistics.median_low(samples)


def run_worker_loop(build_variants: Callable[[str, BenchmarkContext], Variants]) -> None:
    enable_inductor_vectorization()
    variants: Variants = {}
    with torch.inference_mode():
        for line in sys.stdin:
            reply: object = ""
            match shlex.split(line):
                case ["begin", name, n, inputs]:
                    variants = build_variants(name, BenchmarkContext(int(n), Path(inputs)))
                    reply = " ".join(variants)
                case ["result", index, path]:
                    result = torch.from_dlpack(list(variants.values())[int(index)]()).float().cpu().contiguous()
                    with open(path, "r+b") as file:
                        file.write(result.numpy().tobytes())
                    reply = result.numel()
                case ["time", index, budget_seconds]:
                    reply = measure_median_seconds(list(variants.values())[int(index)], float(budget_seconds))
                case ["end"]:
                    variants = {}
            print(reply, flush=True)

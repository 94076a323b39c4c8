"""the time to compile the twelve statements, beside xtensor, and to include the header, beside Eigen."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.harness import markdown

FILTERS: list[str] = []
ROUND_COUNT = 5
BENCH_DIRECTORY = Path(__file__).resolve().parent
FLAGS = ["-std=c++23", "-O3", "-march=native", "-fopenmp", "-DNDEBUG", "-DXTENSOR_USE_XSIMD", "-DBENCH_SINGLE_VARIANT"]

# For each comparison: our file, the baseline's name and its file. Each file is included in an empty translation unit.
COMPARISONS = {
    "twelve statements": ("headline/tensor.cpp", "xtensor", "headline/xtensor.cpp"),
    "include and use nothing": ("tensor/tensor.hpp", "Eigen/Dense", "Eigen/Dense"),
}


def measure_compile_time(command: list[str], file: str) -> float:
    start = time.perf_counter()
    environment = os.environ | {"CCACHE_DISABLE": "1"}
    if subprocess.run(command, input=f"#include <{file}>\n", text=True, env=environment).returncode:
        sys.exit(f"{file} does not compile")
    return time.perf_counter() - start


def run(options: argparse.Namespace) -> None:
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    includes = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "xsimd", "eigen3"], text=True))
    includes += [f"-I{BENCH_DIRECTORY}", f"-I{BENCH_DIRECTORY.parent / 'include'}"]
    arguments = [*FLAGS, *includes, "-w", "-c", "-x", "c++", "-", "-o", os.devnull]
    command = [*compiler, *arguments]
    baseline_command = [*compiler, f"-I{os.environ['XTENSOR_INCLUDE']}", *arguments]

    rows = []
    for name, (our_file, baseline, baseline_file) in COMPARISONS.items():
        samples = [
            (measure_compile_time(command, our_file), measure_compile_time(baseline_command, baseline_file))
            for _ in range(options.rounds or ROUND_COUNT)
        ]
        our_seconds, baseline_seconds = map(statistics.median, zip(*samples, strict=True))
        rows.append(
            [
                name,
                f"{our_seconds:.2f} s",
                baseline,
                f"{baseline_seconds:.2f} s",
                f"{our_seconds / baseline_seconds:.2f}",
            ]
        )
    print(f"Median compile time with `{' '.join(compiler + FLAGS[:4])}`:\n")
    print(markdown.format_table(["unit", "tensor", "baseline", "baseline's time", "ours / baseline's"], rows))

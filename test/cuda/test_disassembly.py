"""Checks the SASS that nvcc generates for the benchmark's twelve statements."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = (ROOT / "bench/headline/tensor.cpp").read_text()
PRELUDE, *STATEMENTS = re.split(r"(?=^void headline::)", SOURCE, flags=re.MULTILINE)
STATEMENTS_BY_NAME = {re.match(r"void headline::(\w+)", text)[1]: text for text in STATEMENTS}
# The kernel that each statement launches at the benchmark's sizes: the body type, and one op in its template arguments.
KERNELS = {
    "triad": ("ElementwiseKernel", "Add"),
    "select": ("ElementwiseKernel", "Where"),
    "gate": ("ElementwiseKernel", "Tanh"),
    "option": ("ElementwiseKernel", "Erf"),
    "haversine": ("ElementwiseKernel", "Asin"),
    "broadcast": ("ElementwiseKernel", "Relu"),
    "transposed": ("ElementwiseKernel", "Add"),
    "narrow": ("ElementwiseKernel", "Sub"),
    "stencil": ("ElementwiseKernel", "Add"),
    "distance": ("ReduceKernel", "Square"),
    "columns": ("ReduceKernel", "Mul"),
    "softmax": ("RowKernel", "SoftmaxRows"),
}


def run_command(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", STATEMENTS_BY_NAME)
def test_one_kernel_with_wide_accesses_and_no_local_memory(name, architecture, tmp_path):
    source, binary = tmp_path / "statement.cu", tmp_path / "statement.cubin"
    source.write_text(PRELUDE + STATEMENTS_BY_NAME[name])
    flags = ["-std=c++20", "-O2", "-DBENCH_SINGLE_VARIANT", f"-I{ROOT}/include", f"-I{ROOT}/bench"]
    run_command(
        "nvcc", *flags, *os.environ["TENSOR_INCLUDES"].split(), f"-arch={architecture}", "-cubin", source, "-o", binary
    )

    functions = re.split(r"Function : ", run_command("cuobjdump", "-sass", binary))[1:]
    names = run_command("c++filt", *(text.split()[0] for text in functions)).splitlines()
    body, op_name = KERNELS[name]
    # An elementwise statement also has a variant with 64-bit indices. Only one of the two is launched.
    [code] = [
        text
        for text, function in zip(functions, names, strict=True)
        if f"gpu::{body}<" in function and re.search(rf"::{op_name}\b", function) and "Grid<long" not in function
    ]
    assert re.search(r"LDG\.E\.128", code)
    assert not re.search(r"(LDG|STG)\.E\.U8", code)
    assert body == "ReduceKernel" or re.search(r"STG\.E\.128", code)
    assert not re.search(r"\b(LDL|STL)\b", code)

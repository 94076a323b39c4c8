"""Every public header compiles alone and without a warning, on each compiler."""

import os
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

INCLUDE = Path(__file__).resolve().parents[3] / "include"
PUBLIC = [
    *(
        path.relative_to(INCLUDE)
        for directory in ["tensor", "tensor/interop"]
        for path in (INCLUDE / directory).glob("*.hpp")
    ),
    "tensor/io/npz.hpp",
    "tensor/io/safetensors.hpp",
]
CXX, NVCC = os.environ["CXX"], os.environ["NVCC"]
NEWEST_NVCC = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
NVCC_FLAGS = ["-x", "cu", "-arch=sm_80", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror,-fopenmp", "-c"]
needs_nvcc = pytest.mark.skipif(not NVCC, reason="needs nvcc")


@pytest.mark.parametrize("compiler", [CXX, "clang++", pytest.param(NVCC, marks=needs_nvcc, id="nvcc")])
def test_each_header_compiles_alone(tools, compiler):
    toolkit = ["-isystem", Path(NVCC).resolve().parent.parent / "include"] if NVCC else []
    if compiler == NVCC:
        flags = ["-std=c++20", *NVCC_FLAGS]
    else:
        flags = ["-std=c++23", *tools.warnings, "-march=native", "-fopenmp", "-fsyntax-only", *toolkit]

    def check(header):
        source = tools.directory / f"{str(header).replace('/', '-')}.cpp"
        source.write_text(f"#include <{header}>\n")
        mpi = ["-isystem", tools.directory] if "mpi" in str(header) else []
        tools.run(compiler, *flags, *tools.includes, *mpi, source, "-o", source.with_suffix(".o"))

    for header in Path(os.environ["MPI_INCLUDE"]).glob("mpi*.h"):
        shutil.copy(header, tools.directory)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(check, [header for header in PUBLIC if NVCC or "cuda" not in str(header)]))


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([NVCC, "-std=c++20"], marks=needs_nvcc, id="installed"),
        pytest.param([NEWEST_NVCC, "-std=c++23", "-ccbin", CXX], id="newest"),
    ],
)
def test_nvcc_accepts_using_namespace_tensor_and_avx(tools, command):
    source = tools.root / "test/integration/compilers/using_namespace.cu"
    tools.run(
        *command, *NVCC_FLAGS, "-Xcompiler=-march=x86-64-v3", *tools.includes, source, "-o", tools.directory / "a.o"
    )


@pytest.mark.parametrize("command", [[CXX], ["clang++"], pytest.param([NVCC, "-x", "cu"], marks=needs_nvcc)])
def test_a_comma_in_a_subscript_does_not_compile_as_cpp20(tools, command):
    source = tools.directory / "comma.cpp"
    source.write_text("#include <tensor/tensor.hpp>\nvoid set(tensor::Tensor<> x, int i) { x[i++, 1] = 2; }\n")
    arguments = ["-std=c++20", "-c", *tools.includes, source, "-o", os.devnull]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert any("error" in line and "comma " in line for line in result.stderr.splitlines())

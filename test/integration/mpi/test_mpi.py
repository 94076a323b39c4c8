"""Runs the MPI programs with MPICH's mpiexec, on the local machine only."""

import os
import shutil
from pathlib import Path

import pytest

PREFIX = Path(shutil.which("mpiexec")).parent.parent
LINK_FLAGS = [f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lmpi"]
# Transfers use shared memory, and startup uses the loopback interface.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}


def run_mpiexec(tools, rank_count, *command, **variables):
    local = ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
    return tools.run("mpiexec", *local, "-n", rank_count, *command, env=os.environ | ENVIRONMENT | variables)


@pytest.fixture(scope="module")
def collectives(tools):
    return tools.build(
        "test/integration/mpi/collectives.cpp", "-O1", "-idirafter", PREFIX / "include", link=tools.catch2 + LINK_FLAGS
    )


@pytest.fixture(scope="module")
def heat(tools):
    flags = ["-O2", "-march=native", "-fopenmp", "-idirafter", PREFIX / "include"]
    return tools.build("examples/heat_mpi.cpp", *flags, link=LINK_FLAGS)


@pytest.mark.parametrize("rank_count", [1, 2, 3, 4])
def test_collectives(tools, collectives, rank_count):
    assert run_mpiexec(tools, rank_count, collectives).count("All tests passed") == rank_count


def test_collectives_under_sanitizers(tools):
    source = shutil.copy(tools.root / "test/integration/mpi/collectives.cpp", tools.directory / "sanitized.cpp")
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-idirafter", PREFIX / "include"]
    program = tools.build(source, *flags, link=tools.catch2 + LINK_FLAGS)
    # In MPI_Init, MPICH reads past the end of a UCX address.
    suppressions = tools.directory / "suppressions"
    suppressions.write_text("interceptor_via_fun:MPIDI_UCX_comm_addr_exchange\n")
    output = run_mpiexec(tools, 2, program, ASAN_OPTIONS=f"detect_leaks=0:suppressions={suppressions}")
    assert output.count("All tests passed") == 2


def test_counts_above_int_max(tools, collectives):
    assert run_mpiexec(tools, 2, collectives, "[.large]").count("All tests passed") == 2


@pytest.mark.parametrize("rank_count", [1, 2, 4])
def test_heat_is_bitwise_identical_to_one_process(tools, heat, rank_count):
    assert "the results are bitwise identical" in run_mpiexec(tools, rank_count, heat)


def test_guide_example(tools):
    source = tools.directory / "page.cpp"
    source.write_text(
        tools.run("python", tools.root / "tools/check_docs.py", "--print", tools.root / "docs/guide/mpi.md")
    )
    assert (
        run_mpiexec(tools, 2, tools.build(source, "-idirafter", PREFIX / "include", link=LINK_FLAGS)).strip()
        == "[3. 3.]"
    )

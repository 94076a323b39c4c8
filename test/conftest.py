"""What the tests that build programs of their own share. ./dev sets the variables."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def run(*command, **options):
    """Returns the output, which a failure shows."""
    result = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=1200, **options
    )
    assert result.returncode == 0, f"{shlex.join(map(str, command))}\n{result.stdout[-6000:]}"
    return result.stdout


class Tools:
    root = ROOT
    run = staticmethod(run)
    warnings = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror")

    def __init__(self, directory):
        self.directory = directory
        self.includes = [f"-I{ROOT}/include", f"-I{ROOT}/test", *shlex.split(os.environ["TENSOR_INCLUDES"])]
        self.catch2 = shlex.split(os.environ["TENSOR_CATCH2"])

    def build(self, source, *flags, link=(), compiler=None):
        compiler = compiler or os.environ.get("CXX", "c++")
        program = self.directory / Path(source).stem
        run(compiler, "-std=c++23", *self.warnings, *self.includes, *flags, ROOT / source, *link, "-o", program)
        return program


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return Tools(tmp_path_factory.mktemp("build"))

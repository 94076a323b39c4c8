"""What the compile_fail and docs runners share: the tests' compile command, and TAP output for Meson."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A name, and a function that returns an error message, or None.
Check = tuple[str, Callable[[], str | None]]


class Compiler:
    """The command that Meson compiles the unoptimized tests with, wherever it found the dependencies."""

    def __init__(self, build: Path) -> None:
        units = json.loads((build / "compile_commands.json").read_text())
        words = shlex.split(next(unit["command"] for unit in units if "native-O0.a.p/unit_ops_views" in unit["output"]))
        self.command = [*words[: words.index("-MD")], "-fdiagnostics-color=never"]
        self.build = build

    def run(self, *arguments: str | Path) -> str | None:
        """Runs the compiler; returns its messages if it fails."""
        return run_command([*self.command, *arguments], self.build)


def run_command(command: Sequence[str | Path], directory: Path) -> str | None:
    """Runs a command in a directory; returns its output if it fails."""
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    return f"{result.stdout}{result.stderr}exit status {result.returncode}" if result.returncode else None


def run_checks(checks: Sequence[Check]) -> None:
    print(f"1..{len(checks)}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = list(pool.map(lambda check: check[1](), checks))
    for (name, _), problem in zip(checks, problems, strict=True):
        print(f"{'not ok' if problem else 'ok'} - {name}")
        if problem:
            print(f"{name}: {problem}", file=sys.stderr)

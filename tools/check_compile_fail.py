"""Checks that misuse fails to compile, with a readable sentence first. Usage: check_compile_fail.py BUILD_DIRECTORY

Each file in test/compile_fail/ must compile as it stands, and holds cases that must not:

    #if CASE == 1
      // error: words that the compiler's first error must contain,
      // which may go on over more lines
      y = x;
    #elif CASE == 2
      ...
    #endif
"""

import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from compile_checks import ROOT, Check, Compiler, run_checks

CASE = re.compile(r"^#\s*(?:el)?if CASE == (\d+).*\n(?:\s*// error:(.*\n(?: *//.*\n)*))?", re.MULTILINE)


def check_case(compiler: Compiler, path: Path, number: str, expected_message: str) -> str | None:
    errors = compiler.run("-fsyntax-only", "-Wfatal-errors", "-w", f"-DCASE={number}", path)
    if errors is None:
        return "compiled, but must not"
    first = next((line.partition("error: ")[2] for line in errors.splitlines() if "error: " in line), "")
    return None if expected_message in first else f"the first error does not say '{expected_message}':\n{errors}"


def list_checks(compiler: Compiler, path: Path) -> Iterator[Check]:
    cases = CASE.findall(path.read_text())
    if not cases or len(dict(cases)) != len(cases):
        sys.exit(f"{path} needs cases, each with a number of its own")
    yield f"{path.stem} with no case", partial(compiler.run, "-fsyntax-only", "-w", path)
    for number, comment in cases:
        expected_message = " ".join(comment.replace("//", " ").split())
        if not expected_message:
            sys.exit(f"{path}: case {number} does not start with '// error: ...'")
        yield f"{path.stem} case {number}", partial(check_case, compiler, path, number, expected_message)


def main() -> None:
    compiler = Compiler(Path(sys.argv[1]))
    run_checks(
        [check for path in sorted(ROOT.glob("test/compile_fail/*.cpp")) for check in list_checks(compiler, path)]
    )


if __name__ == "__main__":
    main()

"""Compiles and runs the C++ in README.md and docs/. Usage: check_docs.py BUILD_DIRECTORY LINKER_ARGUMENT...

The ```cpp blocks of a page make one program, which starts with PRELUDE and runs in an empty directory:

- A block holds statements. It sees the names of the blocks above it, and may declare them again.
- A block fenced as ```cpp global goes outside main: functions, templates, namespaces.
- A block that defines main is a program of its own, with no prelude.

`#include` lines may appear in any block. A page that includes tensor/cuda.hpp or mpi.hpp is left to their suites, which
get its program from: check_docs.py --print PAGE
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from compile_checks import ROOT, Compiler, run_checks, run_command

PRELUDE = "#include <iostream>\n#include <tensor/tensor.hpp>\nusing namespace tensor;\n"
BLOCK = re.compile(r"^ *```(cpp|c\+\+)(.*)\n((?s:.*?))^ *```", re.MULTILINE)
INCLUDE = re.compile(r"^ *#include.*", re.MULTILINE)


def extract_programs(page: Path) -> Iterator[tuple[str, str]]:
    """The name and source of each program on a page."""
    name, text = page.relative_to(ROOT).as_posix(), page.read_text()
    includes: list[str] = []
    outside_main: list[str] = []
    inside_main: list[str] = []
    for block in BLOCK.finditer(text):
        kind, line = block[2].strip(), text.count("\n", 0, block.start(3)) + 1
        code = f'#line {line} "{name}"\n{block[3]}'
        if kind not in ("", "global"):
            sys.exit(f"{name}:{line - 1}: a block is fenced as ```cpp or ```cpp global")
        if "int main(" in code:
            yield f"{name}:{line}", code
        else:
            includes += INCLUDE.findall(code)
            (outside_main if kind else inside_main).append(INCLUDE.sub("", code))
    if outside_main or inside_main:
        nested = "".join("{\n" + code for code in inside_main) + "}" * len(inside_main)
        yield name, "\n".join([PRELUDE, *includes, *outside_main, "int main() {", nested, "}\n"])


def check_program(compiler: Compiler, name: str, source: str) -> str | None:
    # A stable path, and a separate link, let ccache skip the pages that have not changed.
    program = compiler.build.resolve() / "docs" / re.sub(r"\W", "_", name)
    unit, compiled = program.with_suffix(".cpp"), program.with_suffix(".o")
    program.parent.mkdir(exist_ok=True)
    unit.write_text(source)
    with tempfile.TemporaryDirectory() as directory:
        return (
            compiler.run("-Wno-unused", "-c", unit, "-o", compiled)
            or compiler.run(
                compiled, *(word if word[0] == "-" else Path(word).resolve() for word in sys.argv[2:]), "-o", program
            )
            or run_command([program], Path(directory))
        )


def main() -> None:
    if sys.argv[1] == "--print":
        print(next(extract_programs(Path(sys.argv[2]).resolve()))[1])
        return
    compiler = Compiler(Path(sys.argv[1]))
    programs = [
        program
        for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
        for program in extract_programs(page)
    ]
    programs = [(name, source) for name, source in programs if not re.search("tensor/(cuda|interop/mpi).hpp", source)]
    if "-lzip" not in sys.argv:
        programs = [(name, source) for name, source in programs if "tensor/io/npz.hpp" not in source]
    run_checks([(name, partial(check_program, compiler, name, source)) for name, source in programs])


if __name__ == "__main__":
    main()

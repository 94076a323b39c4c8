"""Rewrites the table in sobol_directions.hpp from Joe and Kuo's numbers, as SciPy ships them."""

import re
from pathlib import Path

import numpy as np
import scipy

DIMENSIONS = 1111
HEADER = Path(__file__).resolve().parents[1] / "include/tensor/ops/random/sobol_directions.hpp"


def main() -> None:
    data = np.load(Path(scipy.__file__).parent / "stats/_sobol_direction_numbers.npz")
    numbers = []
    for polynomial, first in zip(data["poly"][1:DIMENSIONS], data["vinit"][1:], strict=False):
        numbers += [polynomial, *first[: int(polynomial).bit_length() - 1]]
    table = "\n".join(re.findall(r".{1,119},", "".join(f"{number}," for number in numbers)))
    text = re.sub(
        r"(?s)(kSobolTable\[\] = \{\n).*?(\n\};)", lambda found: found[1] + table + found[2], HEADER.read_text()
    )
    HEADER.write_text(re.sub(r"kSobolDimensions = \d+", f"kSobolDimensions = {DIMENSIONS}", text))


if __name__ == "__main__":
    main()

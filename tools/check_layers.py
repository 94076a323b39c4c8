"""Checks that the includes between the directories of include/tensor/ point one way."""

import re
import sys
from pathlib import Path

HEADERS = Path(__file__).resolve().parent.parent / "include/tensor"

# Each layer may include itself and the earlier ones. The backends are beside dispatch/: no later layer includes them.
LAYERS = [["core"], ["lane"], ["expr"], ["plan"], ["dispatch"], ["ops"]]
LAYERS += [["autodiff", "fixed", "nested", "quantized", "sparse"], ["io"]]
BACKENDS = ["cpu", "cuda"]
# These have algorithms that exist only on the CPU, and call them directly.
CPU_CALLERS = ["quantized", "sparse"]


def get_allowed_directories(directory: str) -> set[str]:
    last_layer = "plan" if directory in BACKENDS else directory
    layer_count = next(index for index, layer in enumerate(LAYERS, 1) if last_layer in layer)
    allowed = {directory, *(name for layer in LAYERS[:layer_count] for name in layer)}
    return allowed | {"cpu"} if directory in CPU_CALLERS else allowed


def main() -> None:
    errors = []
    for path in sorted(HEADERS.glob("*/**/*.hpp")):
        directory = path.relative_to(HEADERS).parts[0]
        if directory == "interop":  # public headers, which join ops to backends
            continue
        for included in re.findall(r'^#include "tensor/(\w+)/', path.read_text(), re.MULTILINE):
            if included not in get_allowed_directories(directory):
                errors.append(f"{path.relative_to(HEADERS)}: {directory}/ must not include {included}/")
    sys.exit("\n".join(errors) or None)


if __name__ == "__main__":
    main()

"""Runs a program that needs a GPU. Exits with Meson's skip code if it reports that CUDA is not available."""

import subprocess
import sys

SKIP_EXIT_CODE = 77

result = subprocess.run(sys.argv[1:], stderr=subprocess.PIPE, text=True)
print(result.stderr, file=sys.stderr)
sys.exit(SKIP_EXIT_CODE if "CUDA is not available" in result.stderr else result.returncode)

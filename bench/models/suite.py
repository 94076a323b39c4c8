"""GPT-2 and ResNet-18 end to end, beside PyTorch. It downloads their weights."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from bench.harness import markdown, race
from bench.harness.worker import Worker, select_choices

ROUND_COUNT = 5
SIZES = {"logits": [16, 128, 1024], "generate": [50], "resnet": [1, 16]}
LABELS = {
    "logits": "GPT-2, logits of {} tokens",
    "generate": "GPT-2, {} new tokens",
    "resnet": "ResNet-18, batch of {}",
}
FILTERS = list(SIZES)


def run(options: argparse.Namespace) -> None:
    from bench.models import reference  # Only this suite's environment has what it imports.

    subprocess.run(["ninja", "-C", options.build, "--quiet", "bench/models-tensor"], stdout=sys.stderr, check=True)
    commands: dict[str, Sequence[str | Path]] = {
        "tensor": [options.build / "bench/models-tensor", *map(reference.download_weights, reference.REPOSITORIES)],
        "PyTorch": [sys.executable, "-P", "-m", "bench.models.pytorch"],
    }
    lines = []
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        race.write_inputs(directory, max(SIZES["resnet"]) * 3 * 224 * 224)
        threads = os.process_cpu_count() or 1
        workers = [stack.enter_context(closing(Worker(name, threads, command))) for name, command in commands.items()]
        for name in select_choices(SIZES, options.words):
            for size in SIZES[name]:
                entries = [
                    entry for worker in workers for entry in race.register_variants(worker, name, size, directory)
                ]
                float_entries = [entry for entry in entries if entry.variant != "int8"]
                race.check_results(float_entries, 1e-4, directory)
                race.run_interleaved_timing(entries, options.rounds or ROUND_COUNT)
                our_seconds, torch_seconds = (
                    min(entry.seconds for entry in float_entries if entry.worker is worker) for worker in workers
                )
                int8 = [
                    f"{entry.seconds * 1e3:.1f} ({our_seconds / entry.seconds:.2f}×)"
                    for entry in entries
                    if entry not in float_entries
                ]
                lines.append(
                    [
                        LABELS[name].format(size),
                        f"{our_seconds * 1e3:.1f}",
                        f"{torch_seconds * 1e3:.1f}",
                        f"{torch_seconds / our_seconds:.2f}",
                        "".join(int8),
                    ]
                )
                for worker in workers:
                    worker.end()
    print(markdown.format_table(["model", "tensor, ms", "PyTorch, ms", "ratio", "with --int8, ms"], lines))

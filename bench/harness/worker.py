"""A worker process, which runs one library. It reads one command per line, and replies to each with one line:

begin STATEMENT N "DIRECTORY"  creates the operands from the files 0, 1, ... of raw floats; replies with variant names
result VARIANT "FILE"          runs a variant, by index, once; overwrites FILE with raw floats; replies with their count
time VARIANT SECONDS           runs the variant for about SECONDS; replies with the median seconds per call
end                            frees the operands
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path


def select_choices(choices: Iterable[str], words: Sequence[str]) -> list[str]:
    """Returns the `choices` that occur in the command line's `words`, or all of them if none does."""
    return [choice for choice in choices if choice in words] or list(choices)


class Worker:
    """The process is suspended between commands, so that its spinning threads do not disturb other workers' timings."""

    def __init__(self, name: str, threads: int, command: Sequence[str | Path]) -> None:
        self.name, self.threads = name, threads
        environment = os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
        # A setting for another processor would slow OpenBLAS down.
        environment = {key: value for key, value in environment.items() if not key.startswith("OPENBLAS_")}
        if threads > 1:
            # Threads that wake together may be scheduled on one core, where each spins through the other's time slice.
            environment.setdefault("OMP_PROC_BIND", "spread")
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def begin(self, statement: str, n: int, inputs: Path) -> list[str]:
        return self._send_command(f'begin {statement} {n} "{inputs}"').split()

    def write_result(self, variant: int, path: Path) -> int:
        return int(self._send_command(f'result {variant} "{path}"'))

    def time(self, variant: int, budget_seconds: float) -> float:
        return float(self._send_command(f"time {variant} {budget_seconds}"))

    def end(self) -> None:
        self._send_command("end")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _send_command(self, command: str) -> str:
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        print(command, file=self._process.stdin, flush=True)
        reply: str = self._process.stdout.readline()
        if not reply:
            sys.exit(f"{self.name} exited with status {self._process.wait()} during the command: {command}")
        self._process.send_signal(signal.SIGSTOP)
        return reply

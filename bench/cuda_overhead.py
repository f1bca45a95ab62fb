#!/usr/bin/env python3
"""Measures what gpuwhy costs a CUDA program, beside Nsight Systems in the same run.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
MB = 1e6
MOST_ADDED_MB = 64

Tool = Callable[[Path], list[object]]


class Worker:
    """A running program, which does a round of work when asked and sleeps otherwise."""

    def __init__(self, tool: Tool, command: list[object], folder: Path) -> None:
        folder.mkdir()
        self.pipes = [folder / "requests", folder / "answers"]
        for pipe in self.pipes:
            os.mkfifo(pipe)
        words = [str(word) for word in (*tool(folder / "result"), *command, *self.pipes)]
        self.process = subprocess.Popen(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self.times_us: list[float] = []
        self.rss_bytes = 0

    def connect(self) -> None:
        self.requests = self.pipes[0].open("w")
        self.answers = self.pipes[1].open()

    def ask(self, count: int) -> None:
        print(count, file=self.requests, flush=True)

    def ends_by(self, deadline: float) -> bool:
        try:
            self.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            return False
        return True

    def answer(self) -> float:
        words = self.answers.readline().split()
        if not words:
            sys.exit(f"this ended early: {self.process.args!r}")
        self.rss_bytes = int(words[1])
        return float(words[0])


def compare(
    tools: dict[str, Tool], command: list[object], count: int, args: argparse.Namespace
) -> bool:
    """Processes differ in speed by luck, so each tool gets several, and they all take turns."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        workers = {
            (name, copy): Worker(tool, command, Path(scratch, f"{name}{copy}"))
            for copy in range(args.copies)
            for name, tool in tools.items()
        }
        for worker in workers.values():
            worker.connect()
            worker.ask(count // 10)
        for worker in workers.values():
            worker.answer()
        for _ in range(args.rounds):
            for worker in workers.values():
                worker.ask(count)
                worker.times_us.append(worker.answer())
        met = judge(workers)
        for worker in workers.values():
            worker.requests.close()
        deadline = time.monotonic() + args.patience
        for (name, _), worker in workers.items():
            if not worker.ends_by(deadline):
                print(f"  {name} was slow to end, and was stopped")
    return met


def judge(workers: dict[tuple[str, int], Worker]) -> bool:
    times: dict[str, list[float]] = {name: [] for name, _ in workers}
    rss_mb: dict[str, float] = {}
    for (name, _), worker in workers.items():
        times[name] += worker.times_us
        rss_mb[name] = max(rss_mb.get(name, 0), worker.rss_bytes / MB)
    median = {name: statistics.median(values) for name, values in times.items()}
    for name, values in times.items():
        print(
            f"  {name:<8}{median[name]:8.2f} us ({min(values):.2f} to {max(values):.2f})"
            f"{median[name] / median['plain']:7.2f}x{rss_mb[name] - rss_mb['plain']:7.0f} MB added"
        )
    met = median["gpuwhy"] <= median["nsys"] and rss_mb["gpuwhy"] - rss_mb["plain"] <= MOST_ADDED_MB
    print(f"  no slower than nsys, and at most {MOST_ADDED_MB} MB: {'met' if met else 'MISSED'}")
    return met


def find_nsys() -> str | None:
    bundled = sorted(Path("/opt/nvidia").glob("nsight-*/*/*/target-linux-x64/nsys"))
    return shutil.which("nsys") or (str(bundled[-1]) if bundled else None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=HERE.parent / "build/bin/gpuwhy")
    parser.add_argument("--nsys", default=find_nsys())
    parser.add_argument("--copies", type=int, default=3, help="processes for each tool")
    parser.add_argument("--rounds", type=int, default=5, help="for each process")
    parser.add_argument("--launches", type=int, default=100_000, help="in each round")
    parser.add_argument("--steps", type=int, default=300, help="in each round")
    parser.add_argument("--patience", type=float, default=10, help="seconds for the tools to end")
    args = parser.parse_args()
    if args.nsys is None:
        parser.error("Nsight Systems was not found: pass --nsys")
    tools: dict[str, Tool] = {
        "plain": lambda _: [],
        "gpuwhy": lambda result: [args.gpuwhy, "run", "-q", "-o", result, "--"],
        "nsys": lambda result: [args.nsys, "profile", "-t", "cuda", "-s", "none", "-o", result],
    }
    with tempfile.TemporaryDirectory() as scratch:
        storm = Path(scratch, "storm")
        subprocess.run(
            ["nvcc", "-O2", "-g", "-arch=native", HERE / "cuda_storm.cu", "-o", storm], check=True
        )
        print("An empty kernel", flush=True)
        met = compare(tools, [storm], args.launches, args)
    print("A PyTorch training step", flush=True)
    met &= compare(tools, [sys.executable, HERE / "training_step.py"], args.steps, args)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Sets the kernel times that gpuwhy estimates from bursts beside those of --timing all.

It needs a device whose kernels take the same time in every run, which a shared CPU is not.
Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import BENCH, ROOT, Table, measure


def kernels_of(gpuwhy: Path, timing: str, command: list[object]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result")
        measure(gpuwhy, "run", "-q", "-o", result, "--timing", timing, "--", *command)
        report = json.loads(measure(gpuwhy, "report", result, "--format", "json").output)
    return {kernel["name"].split("(")[0]: kernel for kernel in report["kernels"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("api", choices=["cuda", "opencl"])
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--varied", type=Path, default=ROOT / "build/bench/varied")
    parser.add_argument("--launches", type=int, default=50_000, help="of each pattern")
    parser.add_argument("--loops", type=int, default=400, help="about a microsecond's worth")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        program = args.varied
        if args.api == "cuda":
            program = Path(scratch, "varied")
            measure("nvcc", "-O2", "-g", "-arch=native", BENCH / "varied.cu", "-o", program)
        command = [program, args.launches, args.loops]
        runs = {
            timing: [kernels_of(args.gpuwhy, timing, command) for _ in range(args.rounds)]
            for timing in ("all", "auto")
        }
    table = Table()
    print("The error of each kernel's total, against the median with --timing all")
    for name, first in sorted(runs["auto"][0].items()):
        exact_ns = statistics.median(run[name]["total_ns"] for run in runs["all"])
        errors = {
            timing: [100 * abs(run[name]["total_ns"] / exact_ns - 1) for run in runs[timing]]
            for timing in runs
        }
        mean_us, timed = exact_ns / first["calls"] / 1e3, first["timed_calls"] / first["calls"]
        table.show(f"{name}: {mean_us:.0f} us, {timed:.0%} timed", errors["auto"], "%", 5)
        table.show("  the worst run with --timing all", [max(errors["all"])], "%")
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

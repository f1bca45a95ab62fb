#!/usr/bin/env python3
"""Sets each hint's estimated saving beside what its example's fix really saves.

Exits 1 if an estimate is off by more than a factor of two, or a fixed example gets its hint.
docs/performance.md has the method and the current figures.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import ROOT, Table, measure


def loop_s(program: Path, *arguments: str) -> float:
    return float(measure(program, *arguments).output.split()[-2])


def estimate_s(gpuwhy: Path, hint: str, program: Path, *arguments: str) -> float:
    """0 if the hint is not given."""
    with tempfile.TemporaryDirectory() as result:
        measure(gpuwhy, "run", "-q", "-o", result, "--", program, *arguments)
        report = json.loads(measure(gpuwhy, "report", result, "--format", "json").output)
    savings_ns = [f["evidence"]["saving_ns"] for f in report["findings"] if f["id"] == hint]
    return float(sum(savings_ns)) / 1e9


def built(source: Path, examples: Path, scratch: Path) -> Path | None:
    if source.suffix == ".c":
        return examples / source.stem
    if not shutil.which("nvcc") or not Path("/dev/nvidiactl").exists():
        return None
    subprocess.run(["nvcc", "-g", "-arch=native", source, "-o", scratch / source.stem], check=True)
    return scratch / source.stem


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--examples", type=Path, default=ROOT / "build/examples")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted((ROOT / "examples/slow").iterdir()):
            hint = source.stem.replace("_", "-")
            program = built(source, args.examples, Path(scratch))
            print(hint if program else f"{hint}: skipped, since it needs an NVIDIA GPU and nvcc")
            if program is None:
                continue
            saved, estimated = [], []
            for _ in range(args.rounds):
                saved.append(loop_s(program) - loop_s(program, "--fixed"))
                estimated.append(estimate_s(args.gpuwhy, hint, program))
            table.show("saved by the fix", saved, " s")
            table.show("estimated", estimated, " s")
            ratio = statistics.median(estimated) / statistics.median(saved)
            table.show("off by", [max(ratio, 1 / ratio) if ratio > 0 else float("inf")], "x", 2)
            table.show(
                "estimated for the fixed one",
                [estimate_s(args.gpuwhy, hint, program, "--fixed")],
                " s",
                0,
            )
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

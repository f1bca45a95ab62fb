#!/usr/bin/env python3
"""Measures what gpuwhy adds to a malloc and free of a small block, beside heaptrack.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import shutil
import sys
from pathlib import Path

from measuring import ROOT, Table
from turns import PLAIN, Tool, add_options, contest, under


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--storm", type=Path, default=ROOT / "build/bench/heap_storm")
    parser.add_argument("--pairs", type=int, default=256_000, help="in each round")
    parser.add_argument("--bytes", type=int, default=64, help="in each block")
    args = parser.parse_args()
    tools: dict[str, Tool] = {"gpuwhy": under(args.gpuwhy)}
    if shutil.which("heaptrack"):
        tools["heaptrack"] = lambda program, result: ["heaptrack", "-o", result, *program]
    else:
        print("heaptrack is not installed, and is left out")
    table = Table()
    for threads in (1, 2):
        flags = ["--two"] if threads == 2 else []
        print(f"CPU time of a malloc and free, on {threads} thread{'s' * (threads - 1)}")
        with contest(tools, [args.storm, *flags], args) as storms:
            figures = storms.run(args.pairs, args.bytes, cores=threads)
        table.show("alone", [1e3 * us for us in figures.pop(PLAIN).times_us], " ns")
        for name, tool in figures.items():
            added_ns = [1e3 * us for us in tool.added_us]
            table.show(f"added by {name}", added_ns, " ns", 10 if name == "gpuwhy" else None)
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measures what gpuwhy costs, against the plain program in the same run.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import MB, ROOT, Table, Usage, measure


class Bench(Table):
    def __init__(self, gpuwhy: Path, storm: Path, scratch: Path) -> None:
        super().__init__()
        self.gpuwhy = gpuwhy
        self.storm = storm
        self.result = scratch / "result"

    def plain(self, launches: int) -> Usage:
        return measure(self.storm, launches)

    def traced(self, launches: int) -> Usage:
        shutil.rmtree(self.result, ignore_errors=True)
        return measure(self.gpuwhy, "run", "-q", "-o", self.result, "--", self.storm, launches)

    def time_storm(self, launches: int, rounds: int) -> None:
        def floor(count: int) -> Usage:
            return measure(self.storm, count, "--floor")

        ways = [self.plain, floor, self.traced]
        runs = []
        for turn in range(rounds):  # Taking turns to go first cancels any drift.
            order = [(turn + step) % len(ways) for step in range(len(ways))]
            usages = {way: ways[way](launches) for way in order}
            runs.append((usages[0], usages[1], usages[2]))
        each_us = 1e6 / launches
        self.show("plain launch", [p.loop_s * each_us for p, _, _ in runs], " us")
        self.show("added to it", [(t.loop_s - p.loop_s) * each_us for p, _, t in runs], " us")
        self.show("the program's CPU time", [t.loop_s / p.loop_s for p, _, t in runs], "x", 1.3)
        self.show(
            "floor: profiling flag and two clock reads",
            [f.loop_s / p.loop_s for p, f, _ in runs],
            "x",
        )
        self.show("CPU time with gpuwhy's analysis", [t.cpu_s / p.cpu_s for p, _, t in runs], "x")
        added = [(t.program_rss_bytes - p.program_rss_bytes) / MB for p, _, t in runs]
        self.show("added RSS", added, " MB", 16)

    def run_long(self, launches: int) -> None:
        plain, traced = self.plain(launches), self.traced(launches)
        added = (traced.program_rss_bytes - plain.program_rss_bytes) / MB
        self.show("added RSS", [added], " MB", 16)
        analysis = measure(self.gpuwhy, "report", self.result, "--format", "json")
        counted = sum(kernel["calls"] for kernel in json.loads(analysis.output)["kernels"])
        if counted != launches:
            sys.exit(f"the report has {counted:,} launches, not {launches:,}")
        self.show("their analysis: peak RSS", [analysis.peak_rss_bytes / MB], " MB", 512)
        self.show("their analysis: share of the plain run", [analysis.wall_s / plain.wall_s], "x")
        stored = sum(file.stat().st_size for file in self.result.rglob("*") if file.is_file())
        self.show("stored, for each launch", [stored / launches], " bytes", 16)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--storm", type=Path, default=ROOT / "build/bench/storm")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--launches", type=int, default=500_000, help="in each round")
    parser.add_argument("--long", type=int, default=8_000_000, help="launches in the long run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.gpuwhy, args.storm, Path(scratch))
        bench.plain(1)  # fills the runtime's cache of compiled kernels
        print(f"On {len(os.sched_getaffinity(0))} cores")
        bench.time_storm(args.launches, args.rounds)
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        print("Pinned to one core")
        bench.time_storm(args.launches, args.rounds)
        print(f"{args.long:,} launches")
        bench.run_long(args.long)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())

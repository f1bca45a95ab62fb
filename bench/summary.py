#!/usr/bin/env python3
"""Measures gpuwhy's own work: starting and ending, and summing up millions of launches.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import MB, ROOT, Table, Usage, measure

WHOLE = ("--keep", "100G")  # so that every record is left to sum up


class Bench(Table):
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        super().__init__()
        self.gpuwhy: Path = args.gpuwhy
        self.storm: Path = args.storm
        self.rounds: int = args.rounds
        self.result = scratch / "result"
        self.requests = scratch / "requests"

    def trace(self, *command: object) -> Usage:
        shutil.rmtree(self.result, ignore_errors=True)
        return measure(self.gpuwhy, "run", "-q", "-o", self.result, *WHOLE, "--", *command)

    def storm_of(self, launches: int) -> list[object]:
        self.requests.write_text(f"{launches} 0\n")
        return [self.storm, self.requests, "/dev/stdout"]

    def sum_up(self, launches: int, plain: Usage, plain_launches: int) -> tuple[float, float]:
        """Gives the summary's time for each launch, and its peak RSS."""
        print(f"{launches:,} launches", flush=True)
        traced = self.trace(*self.storm_of(launches))
        added = (traced.program_rss_bytes - plain.program_rss_bytes) / MB
        report = [self.gpuwhy, "report", self.result, "--format", "json"]
        summaries = [measure(*report) for _ in range(self.rounds)]
        counted = sum(kernel["calls"] for kernel in json.loads(summaries[0].output)["kernels"])
        if counted != launches:
            sys.exit(f"the report has {counted:,} launches, not {launches:,}")
        stored = sum(file.stat().st_size for file in self.result.rglob("*") if file.is_file())
        times_s = [summary.wall_s for summary in summaries]
        peak_mb = max(summary.peak_rss_bytes for summary in summaries) / MB
        run_s = plain.wall_s * launches / plain_launches
        self.show("added to its RSS", [added], " MB", 16)
        self.show("stored, for each launch", [stored / launches], " bytes", 16)
        self.show("the summary, for each launch", [1e6 * s / launches for s in times_s], " us")
        self.show("the summary, against the run", [s / run_s for s in times_s], "x", 0.1)
        self.show("the summary's peak RSS", [peak_mb], " MB", 256)
        return statistics.median(times_s) / launches, peak_mb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--storm", type=Path, default=ROOT / "build/bench/storm")
    parser.add_argument("--rounds", type=int, default=3, help="of each summary")
    parser.add_argument("--launches", type=int, default=8_000_000)
    parser.add_argument("--times", type=int, default=10, help="as many in the longer run, or 1")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        print("A command that does nothing")
        bench.show("gpuwhy run", [1e3 * bench.trace("true").wall_s for _ in range(21)], " ms", 50)
        measure(*bench.storm_of(1))  # fills the runtime's cache of compiled kernels
        plain = measure(*bench.storm_of(args.launches))
        bench.show(f"{args.launches:,} launches with no gpuwhy", [plain.wall_s], " s")
        each_s, peak_mb = bench.sum_up(args.launches, plain, args.launches)
        if args.times > 1:
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # PoCL is quicker on one core
            pinned = measure(*bench.storm_of(args.launches))
            share = each_s * args.launches / pinned.wall_s
            bench.show("the summary, against a run on one core", [share], "x")
            longer = args.times * args.launches
            longer_each_s, longer_peak_mb = bench.sum_up(longer, plain, args.launches)
            bench.show("time for each, against the shorter", [longer_each_s / each_s], "x", 1.25)
            bench.show("peak RSS, against the shorter", [longer_peak_mb / peak_mb], "x", 1.25)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())

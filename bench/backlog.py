#!/usr/bin/env python3
"""Diagnoses a backlog of 8 million launches, and sets --fix backlog beside a hand-written window.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import MB, ROOT, Table, Usage, measure

KEEP_MB = 32


def traced(gpuwhy: Path, flags: list[str], *command: object) -> tuple[Usage, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as result:
        usage = measure(gpuwhy, "run", "-q", "-o", result, *flags, "--", *command)
        return usage, json.loads(measure(gpuwhy, "report", result, "--format", "json").output)


def check(report: dict[str, Any], sweeps: int, faults: list[str]) -> None:
    launches = sum(kernel["calls"] for kernel in report["kernels"])
    found = [finding["id"] for finding in report["findings"] if finding["severity"] == "fault"]
    if (launches, found) != (8000 * sweeps, faults):
        sys.exit(f"the report has {launches:,} launches, and the faults {found}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bench/replicas")
    parser.add_argument("--sweeps", type=int, default=1000, help="of 8,000 launches each")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    command = (args.program, args.sweeps)
    table = Table()
    measure(args.program, 1)  # fills the runtime's cache of compiled kernels

    print("As it is")
    unbounded, report = traced(args.gpuwhy, [], *command)
    check(report, args.sweeps, ["queue-backlog"])
    table.show("growth of RSS", [unbounded.program_rss_bytes / MB], " MB")
    table.show(
        "held by commands, as diagnosed",
        [report["findings"][0]["evidence"]["held_bytes"] / MB],
        " MB",
    )

    print("With --fix backlog")
    pairs = []
    for _ in range(args.rounds):
        by_hand = measure(*command, "--window")
        fixed, report = traced(args.gpuwhy, ["--fix", "backlog"], *command)
        check(report, args.sweeps, [])
        if len({usage.output.split()[2] for usage in (unbounded, by_hand, fixed)}) != 1:
            sys.exit("the checksums differ")
        pairs.append((by_hand, fixed))
    table.show("a hand-written window, untraced", [hand.loop_s for hand, _ in pairs], " s")
    table.show("time against that", [fix.loop_s / hand.loop_s for hand, fix in pairs], "x", 1.1)
    table.show("growth of RSS", [fix.program_rss_bytes / MB for _, fix in pairs], " MB", 32)

    print(f"With --keep {KEEP_MB}MB too")
    _, report = traced(args.gpuwhy, ["--fix", "backlog", "--keep", f"{KEEP_MB}MB"], *command)
    check(report, args.sweeps, [])
    table.show("peak disk", [report["results"][0]["peak_disk_bytes"] / MB], " MB", KEEP_MB)
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

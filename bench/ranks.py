#!/usr/bin/env python3
"""Measures the merging of a large job, made of copies of one real rank.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import json
import os
import shutil
import struct
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import MB, ROOT, Table, measure

# Python, NumPy and a kernel compiler make a heavy rank, and its leak gives a finding to merge.
RANK = ("/usr/bin/python3", ROOT / "tests/programs/reads_back.py", "arrays")
RANKS_PER_HOST = 8
# In the header of a recording: see src/format/layout.hpp.
PID_OFFSET = 16
HOST_OFFSET = 32


def record_rank(gpuwhy: Path, folder: Path, size: int) -> None:
    task = ("SLURM_JOB_ID=1", "SLURM_STEP_ID=0", "SLURM_PROCID=0", f"SLURM_STEP_NUM_TASKS={size}")
    # With no rank among its variables, each copy takes the one in its manifest.
    unranked = ("env", "-u", "SLURM_PROCID", *RANK)
    measure("env", *task, gpuwhy, "run", "-q", "-o", folder, "--", *unranked)


def copy_rank(job: Path, rank: int) -> None:
    folder = Path(shutil.copytree(job / "ranks/0", job / f"ranks/{rank}"))
    host = f"node{rank // RANKS_PER_HOST}"
    manifest = folder / "gpuwhy.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"rank": rank, "host": host}))
    for recording in (folder / "processes").iterdir():
        data = bytearray(recording.read_bytes())
        pids = (
            pid + rank % RANKS_PER_HOST * 1000
            for pid in struct.unpack_from("<II", data, PID_OFFSET)
        )
        struct.pack_into("<II", data, PID_OFFSET, *pids)
        struct.pack_into("72s", data, HOST_OFFSET, host.encode())
        recording.write_bytes(data)


def launches_in(report: dict[str, Any]) -> int:
    return sum(kernel["calls"] for kernel in report["kernels"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--ranks", type=int, default=4096)
    args = parser.parse_args()
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["POCL_CACHE_DIR"] = scratch  # empty, so that the rank compiles its kernel
        job = Path(scratch, "job")
        record_rank(args.gpuwhy, job, args.ranks)
        command = (args.gpuwhy, "report", job, "--format", "json")
        each = launches_in(json.loads(measure(*command).output))
        made, first_s = 1, 0.0
        for ranks in (args.ranks // 16, args.ranks // 4, args.ranks):
            for rank in range(made, ranks):
                copy_rank(job, rank)
            made = ranks
            usage = measure(*command)
            report = json.loads(usage.output)
            named = [
                finding["ranks"] for finding in report["findings"] if finding["severity"] == "fault"
            ]
            if launches_in(report) != ranks * each or named != [list(range(ranks))]:
                sys.exit(f"the report of {ranks} ranks lacks launches, or its one fault")
            first_s = first_s or usage.cpu_s / ranks
            print(f"{ranks:,} ranks")
            table.show("CPU time for each rank", [1e3 * usage.cpu_s / ranks], " ms")
            table.show("against the smallest job", [usage.cpu_s / ranks / first_s], "x", 1.3)
            table.show("peak RSS", [usage.peak_rss_bytes / MB], " MB", 1000)
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

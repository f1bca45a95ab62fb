#!/usr/bin/env python3
"""Runs a steady NumPy and OpenCL service at default settings, with a leak in its last minute.

Exits 1 unless the result and gpuwhy's memory level off, the launches are exact and the leak is
found at its line. docs/performance.md has the method and the current figures.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import BENCH, MB, ROOT, Table, measure

SERVICE = BENCH / "service.py"
LEAK_S = 60


def disk_bytes(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += 512 * file.stat().st_blocks
    return total


def resident_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("VmRSS:"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--python", default="/usr/bin/python3", help="one that has pyopencl")
    parser.add_argument("--minutes", type=int, default=10)
    args = parser.parse_args()
    seconds = 60 * args.minutes
    disk: list[list[int]] = [[] for _ in range(args.minutes)]
    memory: list[list[int]] = [[] for _ in range(args.minutes)]
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result")
        service = [args.python, SERVICE, str(seconds), str(LEAK_S)]
        command = [args.gpuwhy, "run", "-q", "-o", result, "--", *service]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            start_s = time.monotonic()
            while child.poll() is None and (elapsed_s := time.monotonic() - start_s) < seconds:
                disk[int(elapsed_s // 60)].append(disk_bytes(result))
                memory[int(elapsed_s // 60)].append(resident_bytes(child.pid))
                time.sleep(0.2)
            output = child.communicate()[0]
        if child.returncode != 0:
            sys.exit(f"the service exited with {child.returncode}")
        report = json.loads(measure(args.gpuwhy, "report", result, "--format", "json").output)

    table = Table()
    for name, minutes in (("the result", disk), ("gpuwhy's memory", memory)):
        peaks = [max(samples) / MB for samples in minutes]
        print(f"The most MB of {name} in each minute: {' '.join(f'{mb:.0f}' for mb in peaks)}")
        late = len(peaks) * 2 // 3
        table.show(
            "its last third, against the rest", [max(peaks[late:]) / max(peaks[:late])], "x", 1.1
        )
    counted = sum(kernel["calls"] for kernel in report["kernels"])
    print(f"{counted:,} launches of {int(output):,} were counted")
    faults = [finding for finding in report["findings"] if finding["severity"] == "fault"]
    for fault in faults:
        print(f"{fault['id']}: {fault['title']}, at {fault['site']['source'].strip()}")
    is_found = [fault["site"]["source"].endswith("# the leak") for fault in faults] == [True]
    return int(table.missed or counted != int(output) or not is_found or not report["complete"])


if __name__ == "__main__":
    sys.exit(main())

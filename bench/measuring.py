"""Runs a command and measures it, and prints figures beside their targets."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
MB = 1e6


@dataclass
class Usage:
    """What a command, with its children, printed and used."""

    output: str
    cpu_s: float
    wall_s: float
    peak_rss_bytes: int

    @property
    def loop_s(self) -> float:
        return float(self.output.split()[0])

    @property
    def program_rss_bytes(self) -> int:
        return int(self.output.split()[1])


def measure(*command: object) -> Usage:
    start = time.monotonic()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True)
    assert child.stdout is not None
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{command[0]} exited with {child.returncode}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Usage(output, cpu_s, time.monotonic() - start, usage.ru_maxrss * 1024)


class Table:
    def __init__(self) -> None:
        self.missed = False

    def show(self, name: str, values: list[float], unit: str, most: float | None = None) -> None:
        """Prints the median, with the quartiles of many values or the range of a few."""
        median = statistics.median(values)
        ends = statistics.quantiles(values) if len(values) >= 8 else sorted(values)
        digits = 3 if unit == "x" else 2
        spread = f" ({ends[0]:.{digits}f} to {ends[-1]:.{digits}f})" if len(values) > 1 else ""
        missed = most is not None and median > most
        verdict = "" if most is None else f"target {most:g}{unit}: {'MISSED' if missed else 'met'}"
        print(f"  {name:<42}{f'{median:.{digits}f}{unit}{spread}':<30}{verdict}", flush=True)
        self.missed |= missed

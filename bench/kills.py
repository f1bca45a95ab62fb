#!/usr/bin/env python3
"""Sends SIGKILL to a traced program, to gpuwhy or to both, at random moments.

Exits 1 unless every result opens, with every launch that had returned.
docs/robustness.md has the method and the current figures.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from measuring import ROOT

LAUNCHES = 50_000
KEEP_BYTES = 1_000_000
STARTING_S = 0.02
TIMEOUT_S = 120
VICTIMS = ("program", "gpuwhy", "both")
PHASES = ("starting", "running", "finishing")


@dataclass
class Trial:
    victim: str
    phase: str
    delay_s: float
    keeps: bool


class Run:
    """One traced run of the victim, in a process group of its own."""

    def __init__(self, build: Path, scratch: Path, keeps: bool) -> None:
        self.gpuwhy = build / "bin/gpuwhy"
        self.result = scratch / "result"
        self.tally = scratch / "tally"
        shutil.rmtree(self.result, ignore_errors=True)
        self.tally.write_bytes(bytes(8))
        command: list[object] = [self.gpuwhy, "run", "-q", "-o", self.result]
        command += ["--keep", f"{KEEP_BYTES // 1000}kB"] if keeps else []
        command += ["--", build / "bench/victim", LAUNCHES, self.tally]
        self.process = subprocess.Popen(
            [str(part) for part in command], stdout=subprocess.PIPE, start_new_session=True
        )

    def wait_for_last_line(self) -> None:
        assert self.process.stdout is not None
        if self.process.stdout.readline() != b"done\n":
            sys.exit("the program failed by itself")

    def kill_program(self) -> None:
        """As soon as there is one, unless gpuwhy ends first."""
        pid = self.process.pid
        while self.process.poll() is None:
            with contextlib.suppress(OSError):
                for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                    if Path(f"/proc/{child}/comm").read_text() == "victim\n":
                        os.kill(int(child), signal.SIGKILL)
                        return

    def kill(self, victim: str) -> None:
        if victim == "program":
            self.kill_program()
        else:
            (os.killpg if victim == "both" else os.kill)(self.process.pid, signal.SIGKILL)

    def wait(self) -> None:
        """The pipe closes once the program has gone too."""
        self.process.communicate(timeout=TIMEOUT_S)

    def state(self) -> str:
        if not (self.result / "gpuwhy.json").exists():
            return "no result yet"
        names = [file.name for file in (self.result / "processes").glob("*.rec*")]
        if not names:
            return "no recording yet"
        if any(".recz." in name for name in names):
            return "partly packed"
        return "raw" if any(name.endswith(".rec") for name in names) else "packed"

    def raw_bytes(self) -> int:
        return sum(512 * file.stat().st_blocks for file in self.result.glob("processes/*"))

    def complaint(self, has_lost_its_keeper: bool) -> str | None:
        """With no gpuwhy to make room, a recording must stop at its bound, and say so."""
        if self.process.returncode not in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return f"gpuwhy exited with {self.process.returncode}"
        returned = int.from_bytes(self.tally.read_bytes(), "little")
        if self.state() == "no result yet":
            return "the program ran with no result" if returned > 0 else None
        if has_lost_its_keeper and self.raw_bytes() > KEEP_BYTES:
            return f"the result took {self.raw_bytes()} bytes"
        # The first finishes the result, and the second reads what that left.
        for _ in range(2):
            done = subprocess.run(
                [self.gpuwhy, "report", self.result, "--format", "json"],
                capture_output=True,
                text=True,
                timeout=TIMEOUT_S,
                check=False,
            )
            if done.returncode != 0:
                return f"report exited with {done.returncode}: {done.stderr}"
            report = json.loads(done.stdout)
            recorded = sum(kernel["calls"] for kernel in report["kernels"])
            has_stopped = any("gpuwhy was killed or stopped" in note for note in report["notes"])
            least = 1 if has_lost_its_keeper and has_stopped else returned
            if not least <= recorded <= returned + 1:
                return f"{returned} launches had returned, and the report has {recorded}"
        return None


def lengths_of_phases_s(build: Path, scratch: Path) -> dict[str, float]:
    for _ in range(2):  # The first fills the driver's cache of kernels.
        start = time.monotonic()
        run = Run(build, scratch, keeps=False)
        run.wait_for_last_line()
        ended = time.monotonic()
        run.wait()
    return {"starting": STARTING_S, "running": ended - start, "finishing": time.monotonic() - ended}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    # A program that has ended cannot be killed.
    cases = [
        case for case in itertools.product(VICTIMS, PHASES) if case != ("program", "finishing")
    ]
    states: Counter[str] = Counter()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        lengths_s = lengths_of_phases_s(options.build, Path(scratch))
        while states.total() < options.kills:
            victim, phase = cases[states.total() % len(cases)]
            trial = Trial(victim, phase, chance.uniform(0, lengths_s[phase]), chance.random() < 0.3)
            run = Run(options.build, Path(scratch), trial.keeps)
            if phase == "finishing":
                run.wait_for_last_line()
            time.sleep(trial.delay_s)
            run.kill(victim)
            run.wait()
            if run.process.returncode == 0:  # It ended first, so that was no kill.
                lengths_s[phase] *= 0.9
                continue
            states[run.state()] += 1
            if complaint := run.complaint(trial.keeps and victim == "gpuwhy"):
                failures += 1
                print(f"{trial}: {complaint}", flush=True)
    for state, count in states.most_common():
        print(f"  {state:<20}{count:>5}")
    print(f"{failures} of {options.kills} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

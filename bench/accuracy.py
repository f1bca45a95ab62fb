#!/usr/bin/env python3
"""Runs generated programs under gpuwhy, and sets its faults beside the known ones.

Exits 1 if under 98% are found at the right line, or there is more than 1 false alarm in 200
programs. docs/accuracy.md has the method and the current figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from accuracy_programs.draft import Fault
from accuracy_programs.program import Program, generate
from measuring import ROOT

LEAST_FOUND_SHARE = 0.98
MOST_ALARMS_PER_PROGRAM = 1 / 200
TIMEOUT_S = 120

Finding = dict[str, Any]


@dataclass
class Verdict:
    program: Program
    missed: list[Fault]
    misnamed: list[tuple[Fault, Finding]]  # found, but with another cause or growth
    alarms: list[Finding]


def record(program: Program, gpuwhy: Path, stand_in: Path, folder: Path) -> bool:
    """Leaves the source and the result in the folder. False if the program fails by itself."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "app.c").write_text(program.source)
    driver = stand_in / "driver"
    libraries: dict[str, list[str]] = {
        "opencl": ["-lOpenCL"],
        "cuda": [f"-L{driver}", f"-Wl,-rpath,{driver}", "-lcuda"],
        "host": [],
    }
    flags = ["-g", "-w", program.optimisation, f'-DAPI_HEADER="{program.api}.h"', "-pthread"]
    # The vector intrinsics that OpenCL's header would include take most of the time to compile.
    flags += ["-U__SSE__", "-U__SSE2__", "-U__MMX__", f"-I{ROOT}/bench/accuracy_programs"]
    subprocess.run(
        ["cc", *flags, "app.c", "-o", "app", *libraries[program.api]], cwd=folder, check=True
    )
    done = subprocess.run(
        [gpuwhy, "run", "-q", "-o", "result", "--", "./app"],
        cwd=folder,
        env=os.environ | {"GPUWHY_CUPTI": str(stand_in / "toolkit/lib64/libcupti.so")},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        check=False,
    )
    if done.returncode == program.status:
        return True
    shutil.rmtree(folder / "result", ignore_errors=True)
    # The stand-in gives each block 2 MB, so that several leaks together can fill its card.
    alone = subprocess.run(
        ["./app"], cwd=folder, capture_output=True, timeout=TIMEOUT_S, check=False
    )
    if alone.returncode != done.returncode:
        raise RuntimeError(f"seed {program.seed} exited with {done.returncode}: {done.stderr}")
    print(f"seed {program.seed}: left out, as it fails with no gpuwhy too: {done.stderr.strip()}")
    return False


def faults_in(gpuwhy: Path, result: Path) -> list[Finding]:
    """A program with no kernels is rightly told so, and that is left out."""
    report = subprocess.check_output([gpuwhy, "report", result, "--format", "json"])
    findings: list[Finding] = json.loads(report)["findings"]
    return [f for f in findings if f["severity"] == "fault" and f["id"] != "empty-profile"]


def names(finding: Finding, fault: Fault, program: Program) -> bool:
    def is_at(frame: dict[str, Any] | None, tag: str) -> bool:
        return frame is not None and (
            Path(frame["file"] or "").name == "app.c" and frame["line"] == program.line_of(tag)
        )

    via = fault.via or fault.tag
    return (
        finding["id"] == fault.id
        and is_at(finding["site"], fault.tag)
        and any(is_at(frame, via) for frame in finding["stack"])
    )


def judge(program: Program, findings: list[Finding]) -> Verdict:
    verdict = Verdict(program, [], [], list(findings))
    for fault in program.faults:
        found = next((f for f in verdict.alarms if names(f, fault, program)), None)
        if found is None:
            verdict.missed.append(fault)
            continue
        verdict.alarms.remove(found)
        growth = found["evidence"].get("growth")
        if fault.habit == "leaks until full":  # The leak is true too, if it is seen.
            leak = replace(fault, id="device-leak")
            verdict.alarms = [f for f in verdict.alarms if not names(f, leak, program)]
        # Small blocks from earlier in the program may strand more than the last request.
        cause = "exhausted" if found["cause"] == "fragmentation" else found["cause"]
        if cause != fault.cause or fault.growth not in (None, growth):
            verdict.misnamed.append((fault, found))
    return verdict


def show_errors(verdict: Verdict) -> None:
    program = verdict.program
    errors = [f"missed {f.id}, {f.cause}, {f.habit} (@{f.via or f.tag})" for f in verdict.missed]
    errors += [
        f"misnamed {fault.cause}, {fault.habit} (@{fault.via or fault.tag}):"
        f" {found['cause']}, {found['evidence'].get('growth')}"
        for fault, found in verdict.misnamed
    ]
    errors += [
        f"false alarm {f['id']} at line {(f['site'] or {}).get('line')}: {f['title']}"
        for f in verdict.alarms
    ]
    for error in errors:
        print(f"seed {program.seed}: {error}")
    if errors:
        print(f"    {program.api}: {'; '.join(program.habits)}", flush=True)


def show_totals(verdicts: list[Verdict]) -> bool:
    """Whether the targets are met."""
    drawn = Counter((f.id, f.cause) for verdict in verdicts for f in verdict.program.faults)
    missed = Counter((f.id, f.cause) for verdict in verdicts for f in verdict.missed)
    for kind, count in sorted(drawn.items()):
        print(f"  {', '.join(kind):<44}{count - missed[kind]:>4} of {count}")
    found = drawn.total() - missed.total()
    misnamed = sum(len(verdict.misnamed) for verdict in verdicts)
    alarms = sum(len(verdict.alarms) for verdict in verdicts)
    healthy = sum(not verdict.program.faults for verdict in verdicts)
    print(
        f"{len(verdicts)} programs, {healthy} of them healthy\n"
        f"found at the right line: {found} of {drawn.total()}"
        f" ({found / max(drawn.total(), 1):.1%}), {misnamed} with another cause or growth\n"
        f"false alarms: {alarms}"
    )
    return found >= LEAST_FOUND_SHARE * drawn.total() and alarms <= MOST_ALARMS_PER_PROGRAM * len(
        verdicts
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--test-programs", type=Path, default=ROOT / "build/tests/programs")
    parser.add_argument("--first", type=int, default=900_000, help="the first seed")
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, help="keep sources and results here, and judge again those it has"
    )
    args = parser.parse_args()
    gpuwhy, stand_in = args.gpuwhy.resolve(), args.test_programs.resolve()
    programs = [generate(seed) for seed in range(args.first, args.first + args.count)]
    if not (stand_in / "driver/libcuda.so").exists():
        print(f"The CUDA programs are skipped: {stand_in} has no stand-in for the driver.")
        programs = [program for program in programs if program.api != "cuda"]

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:

        def try_out(program: Program) -> Verdict | None:
            folder = (args.keep or Path(scratch)) / str(program.seed)
            is_kept = (folder / "result").exists() and (
                folder / "app.c"
            ).read_text() == program.source
            if not is_kept and not record(program, gpuwhy, stand_in, folder):
                return None
            return judge(program, faults_in(gpuwhy, folder / "result"))

        verdicts = []
        for verdict in filter(None, pool.map(try_out, programs)):
            show_errors(verdict)
            verdicts.append(verdict)
    return int(not show_totals(verdicts))


if __name__ == "__main__":
    sys.exit(main())

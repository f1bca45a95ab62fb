#!/usr/bin/env python3
"""Runs the field trial's programs, each with its fixed twin, and saves what gpuwhy says of them.

README.md beside this file has the method. It prints nothing that gives a cause away.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3
MOST_SECONDS = 120


@dataclass
class Problem:
    folder: Path
    name: str
    kind: str
    source: str
    needs: list[str]
    build: list[str]
    run: str
    fixed: str
    fails: bool
    alone: bool
    cause: str
    at: str
    fix: str
    # Once its round has been graded: the id that it must get, and some of that finding's words.
    finding: str = ""
    says: str = ""


def problems_of(round_number: int | None) -> list[Problem]:
    """They are dealt out like cards, so that each round has the same mix."""
    problems = [
        Problem(file.parent, **entry)
        for file in HERE.glob("*/problems.toml")
        for entry in tomllib.loads(file.read_text())["problem"]
    ]
    problems.sort(key=lambda problem: (problem.folder, problem.kind, problem.name))
    return problems if round_number is None else problems[round_number - 1 :: ROUNDS]


def status_of(command: str, problem: Problem, binaries: str, log: Path) -> int | None:
    """None if it ran out of time."""
    env = {"PYTHON": sys.executable, **os.environ, "BIN": binaries}
    with (
        log.open("w") as file,
        subprocess.Popen(
            command,
            shell=True,
            cwd=problem.folder,
            env=env,
            stdout=file,
            stderr=file,
            start_new_session=True,
        ) as child,
    ):
        try:
            return child.wait(MOST_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return None


def is_diagnosed(problem: Problem, gpuwhy: Path, result: Path, is_faulty: bool) -> bool:
    report = json.loads(subprocess.check_output([gpuwhy, "report", result, "--format", "json"]))
    if not is_faulty:
        return bool(report["verdict"] != "faults")
    return any(
        each["id"] == problem.finding
        and problem.says in " ".join((each["title"], each["detail"], each["fix"]))
        for each in report["findings"]
    )


def attempt(problem: Problem, out: Path, gpuwhy: Path | None) -> bool:
    """Whether both twins ended as they should, and got any finding that is expected."""
    name = f"{problem.folder.name}-{problem.name.removeprefix(problem.folder.name + '-')}"
    with tempfile.TemporaryDirectory() as binaries:
        build = " && ".join(problem.build) or "true"
        if status_of(build, problem, binaries, out / f"{name}.build.txt") != 0:
            print(f"{name}: its build failed", flush=True)
            return False
        outcomes = []
        is_as_expected = True
        for twin, command in (("faulty", problem.run), ("fixed", problem.fixed)):
            if gpuwhy is not None:
                result = out / f"{name}.{twin}"
                command = shlex.join(
                    [str(gpuwhy), "run", "-o", str(result), "--", "sh", "-c", command]
                )
            start = time.monotonic()
            status = status_of(command, problem, binaries, out / f"{name}.{twin}.txt")
            ending = "ran out of time" if status is None else f"exited {status}"
            outcomes.append(f"{twin} {ending} after {time.monotonic() - start:.1f} s")
            should_fail = problem.fails and twin == "faulty"
            is_as_expected &= status is not None and (status != 0) == should_fail
            if gpuwhy is not None and problem.finding and status is not None:
                is_as_expected &= is_diagnosed(problem, gpuwhy, result, twin == "faulty")
    print(f"{name}: {', '.join(outcomes)}{'' if is_as_expected else '; UNEXPECTED'}", flush=True)
    return is_as_expected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the logs and the results")
    parser.add_argument("--gpuwhy", type=Path, help="without it, the programs run plainly")
    parser.add_argument("--round", type=int, choices=range(1, ROUNDS + 1))
    parser.add_argument("--needing", nargs="+", default=[], help="only those that need all these")
    parser.add_argument("--without", nargs="+", default=[], help="skip those that need any")
    parser.add_argument("--jobs", type=int, default=1, help="for those not marked `alone`")
    args = parser.parse_args()
    problems = [
        problem
        for problem in problems_of(args.round)
        if set(args.needing) <= set(problem.needs) and not set(args.without) & set(problem.needs)
    ]
    if not problems:
        sys.exit("no problem fits those options")
    args.out.mkdir(parents=True)
    out, gpuwhy = args.out.resolve(), args.gpuwhy and args.gpuwhy.resolve()
    sharing = [problem for problem in problems if not problem.alone]
    with ThreadPoolExecutor(args.jobs) as pool:
        outcomes = list(pool.map(lambda problem: attempt(problem, out, gpuwhy), sharing))
    outcomes += [attempt(problem, out, gpuwhy) for problem in problems if problem.alone]
    print(f"{sum(outcomes)} of {len(outcomes)} ended as expected")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())

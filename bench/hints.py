#!/usr/bin/env python3
"""Sets each hint's estimated saving beside what following its advice really saves.

Exits 1 if an estimate is off by more than a factor of 1.5, or if a fixed program gets its hint
for more than a tenth of what it had. docs/performance.md has the method and the current figures.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from measuring import BENCH, ROOT, Table, measure


@dataclass
class Trial:
    hint: str
    cause: str
    command: list[str]
    fixed: list[str]

    @property
    def name(self) -> str:
        return f"{self.hint}.{self.cause}.{Path(self.command[-1]).stem}"


def cost_of(command: list[str]) -> tuple[float, str]:
    """Each program ends its output with a figure and its unit, which is s or GB."""
    *_, figure, unit = measure(*command).output.split()
    return float(figure), unit


def estimate_of(trial: Trial, gpuwhy: Path, fixed: bool) -> float:
    """0 if the hint is not given."""
    result = f"{trial.name}{'.fixed' * fixed}.result"
    shutil.rmtree(result, ignore_errors=True)
    measure(gpuwhy, "run", "-q", "-o", result, "--", *(trial.fixed if fixed else trial.command))
    report = json.loads(measure(gpuwhy, "report", result, "--format", "json").output)
    # A finding that several ranks share gives their total, and they run at the same time.
    return 1e-9 * sum(
        float(finding["evidence"].get("saving_ns") or finding["evidence"]["saving_bytes"])
        / max(1, len(finding["ranks"]))
        for finding in report["findings"]
        if finding["id"] == trial.hint
        and trial.cause in (finding["cause"], finding["evidence"].get("reason"))
    )


def judge(trial: Trial, gpuwhy: Path, rounds: int, table: Table) -> None:
    costs, saved, estimated = [], [], []
    for _ in range(rounds):
        cost, unit = cost_of(trial.command)
        costs.append(cost)
        saved.append(cost - cost_of(trial.fixed)[0])
        estimated.append(estimate_of(trial, gpuwhy, fixed=False))
    table.show("as it is", costs, f" {unit}")
    table.show("saved by the fix", saved, f" {unit}")
    table.show("estimated", estimated, f" {unit}")
    estimate, saving = statistics.median(estimated), statistics.median(saved)
    off = max(estimate / saving, saving / estimate) if min(estimate, saving) > 0 else float("inf")
    table.show("off by", [off], "x", 1.5)
    left = estimate_of(trial, gpuwhy, fixed=True)
    table.show("estimated for the fixed one", [left], f" {unit}", round(estimate / 10, 3))


def main() -> int:
    plan = tomllib.loads((BENCH / "hints.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=plan["trials"])
    parser.add_argument("names", nargs="*", help="only these ids, causes or reasons")
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--examples", type=Path, default=ROOT / "build/examples")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--python", default="/usr/bin/python3", help="one with pyopencl, or with PyTorch and JAX"
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default=ROOT / "build/hints",
        help="for programs and results; a program that is there already is not built",
    )
    args = parser.parse_args()
    gpuwhy = args.gpuwhy.resolve()
    places = {
        "root": ROOT,
        "here": BENCH / "hint_programs",
        "examples": args.examples.resolve(),
        "python": args.python,
    }

    def words_of(command: str) -> list[str]:
        return [word.format(**places) for word in command.split()]

    args.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(args.folder)
    table = Table()
    for hint, cause, command, *fixed in plan["trials"][args.device]:
        if args.names and not {hint, cause} & set(args.names):
            continue
        trial = Trial(hint, cause, words_of(command), words_of(*fixed or [f"{command} --fixed"]))
        for name, build in plan["programs"].items():
            if f"./{name}" in trial.command + trial.fixed and not Path(name).exists():
                subprocess.run([*words_of(build), "-o", name], check=True)
        print(f"{hint}, {cause}: {command}", flush=True)
        judge(trial, gpuwhy, args.rounds, table)
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

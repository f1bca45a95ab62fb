#!/usr/bin/env python3
"""Measures what gpuwhy costs a CUDA program, beside Nsight Systems and a minimal CUPTI client.

Exits 1 if a figure misses its target. docs/performance.md has the method and the current figures.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import BENCH, Table, measure
from turns import Figures, Tool, add_options, contest, show, under

MOST_ADDED_MB = 64


def find_nsys() -> str | None:
    bundled = sorted(Path("/opt/nvidia").glob("nsight-*/*/*/target-linux-x64/nsys"))
    return shutil.which("nsys") or (str(bundled[-1]) if bundled else None)


def tools_of(args: argparse.Namespace, scratch: Path) -> dict[str, Tool]:
    client = scratch / "client.so"
    toolkit = Path(shutil.which("nvcc") or "").resolve().parent.parent
    flags: list[object] = ["-O2", "-shared", "-Xcompiler=-fPIC", "--cudart=none", "-lcupti"]
    for folder in (toolkit, toolkit / "extras/CUPTI"):
        flags += [f"-I{folder}/include", f"-L{folder}/lib64", f"-Xlinker=-rpath={folder}/lib64"]
    measure("nvcc", BENCH / "cupti_client.cpp", *flags, "-o", client)
    injected = ["env", f"CUDA_INJECTION64_PATH={client}"]
    nsys = [args.nsys, "profile", "-t", "cuda", "-s", "none", "-o"]
    return {
        "gpuwhy": under(args.gpuwhy),
        "Nsight Systems": lambda program, result: [*nsys, result, *program],
        "CUPTI's records alone": lambda program, _: [*injected, *program],
        "floor: CUPTI's callbacks and bursts": lambda program, _: [
            *injected,
            "CUPTI_CLIENT=bursts",
            *program,
        ],
    }


def show_against_nsys(table: Table, figures: dict[str, Figures], most_share: float) -> None:
    show(table, figures)
    ours, theirs = figures["gpuwhy"], figures["Nsight Systems"]
    share = ours.added_share / max(theirs.added_share, 1e-9)
    table.show("added time, against Nsight Systems'", [share], "x", most_share)
    table.show("added RSS: gpuwhy", [ours.added_mb], " MB", MOST_ADDED_MB)
    table.show("added RSS: Nsight Systems", [theirs.added_mb], " MB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--nsys", default=find_nsys())
    parser.add_argument("--launches", type=int, default=25_000, help="in each round")
    parser.add_argument("--steps", type=int, default=150, help="in each round")
    args = parser.parse_args()
    if args.nsys is None:
        parser.error("Nsight Systems was not found: pass --nsys")
    if shutil.which("nvcc") is None:
        parser.error("nvcc is not on PATH")
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        tools = tools_of(args, Path(scratch))
        storm = Path(scratch, "storm")
        measure("nvcc", "-O2", "-g", "-arch=native", BENCH / "cuda_storm.cu", "-o", storm)
        with contest(tools, [storm], args) as storms:
            print("An empty kernel", flush=True)
            show_against_nsys(table, storms.run(args.launches, cores=2), 0.7)
            print("A kernel of 100 us", flush=True)
            show(table, storms.run(args.launches // 50, storms.size_for(100), cores=2), 1.02)
        with contest(tools, [sys.executable, BENCH / "training_step.py"], args) as steps:
            print("A PyTorch training step", flush=True)
            show_against_nsys(table, steps.run(args.steps), 0.5)
    return int(table.missed)


if __name__ == "__main__":
    sys.exit(main())

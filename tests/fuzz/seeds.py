#!/usr/bin/env python3
"""usage: seeds.py FUZZ_SEEDS CORPUS

Makes each target's first inputs: from tests/fixtures, and with the compilers that are installed.
Those in tests/fuzz/mended made a target fail, in a way that only a sanitized build shows.
"""

import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
TARGETS = ("recording", "records", "checkpoint", "elf", "images", "jit_dump", "suppressions")
REGION = "void twice(int* a) {\n#pragma omp target map(a[:1])\n*a *= 2;\n}\n"
FLAGS = ("-shared", "-g", "-O1", "-Xlinker", "-znoseparate-code")
# scripts/install-runtimes has Clang's OpenMP runtime.
LLVM = Path(os.environ.get("GPUWHY_TEST_RUNTIMES", "/nonexistent"), "llvm19/usr/lib/llvm-19/lib")
CLANG = ("clang-19", "-fPIC", "-fopenmp", f"-L{LLVM}")
COMPILERS = {
    "gcc.c": ("gcc", "-fPIC", "-fopenmp", "-foffload=disable"),
    "clang.c": CLANG,
    "clang-cpu.c": (*CLANG, "-fopenmp-targets=x86_64-pc-linux-gnu"),
    "nvcc.cu": ("nvcc", "-Xcompiler=-fPIC", "-cudart=none", "-arch=sm_80"),
}
SUPPRESSIONS = """# Known
host-leak module:libvendor.so
handle-leak function:"Solver::*" # and a comment
* file:app.c:12\r
tiny-kernels
"""


def recordings(scratch):
    for number, archive in enumerate((TESTS / "fixtures").rglob("*.tar.*")):
        with tarfile.open(archive) as files:
            files.extractall(scratch / str(number))
    return [*scratch.rglob("*.rec"), *scratch.rglob("*.recz")]


def write_binaries(scratch, corpus):
    for name, compiler in COMPILERS.items():
        source, library = scratch / name, corpus / "elf" / name
        source.write_text("__global__ void k() {}" if name.endswith(".cu") else REGION)
        flags = [*FLAGS, source, "-o", library]
        try:
            subprocess.run([*compiler, *flags], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            print(f"seeds.py: no seed from {' '.join(compiler)}, which does not work here")
            continue
        for section in (".nv_fatbin", ".llvm.offloading"):
            dump = f"--dump-section={section}={corpus}/images/{name}"
            subprocess.run(
                ["objcopy", dump, library, scratch / "copy"], capture_output=True, check=False
            )
    (corpus / "images/ptx").write_text("\n.version 7.0\n.target sm_80\n")
    (corpus / "images/region").write_text("__omp_offloading_fe00_a728e8__Z5daxpyPd_l3.omp_outlined")


def jit_dump():
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 0) + body

    lines = struct.pack("<QQ", 0x1000, 2)
    for address, line, file in ((0x1040, 3, b"/work/app.jl"), (0x1050, 9, b"array.jl")):
        lines += struct.pack("<QII", address, line, 0) + file + b"\0"
    code = struct.pack("<IIQQQQ", 1, 1, 0x1000, 0x1000, 0x100, 1) + b"julia_step_12\0"
    return struct.pack("<III28x", 0x4A695444, 1, 40) + record(2, lines) + record(0, code)


def main():
    fuzz_seeds, corpus = sys.argv[1], Path(sys.argv[2])
    for target in TARGETS:
        (corpus / target).mkdir(parents=True)
    shutil.copytree(TESTS / "fuzz/mended", corpus, dirs_exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([fuzz_seeds, corpus, *recordings(Path(scratch))], check=True)
        write_binaries(Path(scratch), corpus)
    (corpus / "jit_dump/julia").write_bytes(jit_dump())
    (corpus / "suppressions/rules").write_text(SUPPRESSIONS)


if __name__ == "__main__":
    main()

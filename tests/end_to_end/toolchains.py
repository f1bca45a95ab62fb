"""Builds the offload programs with the real compilers, once for all the tests."""

import functools
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import PROGRAMS, RUNTIMES, SOURCES, execute

OFFLOAD = SOURCES / "offload"
DRIVES = ("/usr/bin/python3", OFFLOAD / "drives.py")
LLVM = RUNTIMES / "llvm19/usr/lib/llvm-19/lib"
CONDAS_LIBGOMP = RUNTIMES / "python3.12/lib/libgomp.so.1"
PLUGIN = Path("/usr/lib/x86_64-linux-gnu/libgomp-plugin-nvptx.so.1")
NVCC = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")

CLANG = ("clang-19", "-fopenmp", f"-I{LLVM}/clang/19/include", f"-L{LLVM}", f"-Wl,-rpath,{LLVM}")
CPU_DEVICE = "-fopenmp-targets=x86_64-pc-linux-gnu"
NVPTX = ("-fopenmp", "-foffload=nvptx-none", "-foffload-options=nvptx-none=-misa=sm_80")
# The command, and the files that it needs.
TOOLCHAINS = {
    "gcc-host": (("gcc", "-fopenmp", "-foffload=disable"), []),
    "gcc-nvptx": (("gcc", *NVPTX), [PLUGIN]),
    "gcc-openacc": (("gcc", "-fopenacc", *NVPTX[1:]), [PLUGIN]),
    "gfortran": (("gfortran", "-fopenmp", "-foffload=disable"), []),
    "clang-host": (CLANG, [LLVM]),
    "clang-cpu": ((*CLANG, CPU_DEVICE), [LLVM]),
    "clang-sm90": (
        (*CLANG, "--offload-arch=sm_90", f"--libomptarget-nvptx-bc-path={LLVM}"),
        [LLVM, NVCC],
    ),
    "clang14-cpu": (
        ("clang-14", "-fopenmp", CPU_DEVICE),
        [Path("/usr/lib/llvm-14/lib/libomptarget.so")],
    ),
}
SCRATCH = tempfile.TemporaryDirectory()


def need(*things):
    for thing in things:
        if not (thing.exists() if isinstance(thing, Path) else shutil.which(thing)):
            pytest.skip(f"{thing} is not installed: see .ci/run")


@functools.cache
def build(toolchain, *flags, source="regions.c"):
    command, files = TOOLCHAINS[toolchain]
    need(command[0], *files)
    output = Path(tempfile.mkdtemp(dir=SCRATCH.name), "model.so" if "-shared" in flags else "model")
    env = {"LIBRARY_PATH": str(LLVM)} if LLVM in files else {}
    done = execute(
        *command,
        "-O2",
        "-g",
        OFFLOAD / source,
        *flags,
        "-o",
        output,
        env=env,
    )
    assert done.returncode == 0, done.stderr
    return output


def library(toolchain, *flags, source="regions.c"):
    return build(toolchain, "-fPIC", "-shared", *flags, source=source)


def stand_in_gpu(**settings):
    """The variables that give a program, and gpuwhy, the stand-in for an NVIDIA driver."""
    need(PROGRAMS / "driver/libcuda.so.1")
    path = {"LD_LIBRARY_PATH": f"{PROGRAMS}/driver:{PROGRAMS}/toolkit/lib64"}
    return path | {f"FAKE_CUDA_{name.upper()}": str(value) for name, value in settings.items()}


def without_driver():
    if (
        execute("/usr/bin/python3", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')").returncode
        == 0
    ):
        pytest.skip("this machine has an NVIDIA driver")

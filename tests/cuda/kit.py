"""Builds the OpenMP and OpenCL programs that are run on an NVIDIA GPU, with their runtimes.

usage: kit.py FOLDER   so that a GPU machine with none of these compilers can run them from there

It needs CUDA 13's nvcc on the PATH, and GPUWHY_CUDA12 to name a conda prefix with cuda-nvcc 12.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).resolve().parents[1] / "end_to_end"))
from harness import EXAMPLES, PROGRAMS  # noqa: E402
from toolchains import CONDAS_LIBGOMP, LLVM, PLUGIN, build, library  # noqa: E402


def assembled_by_cuda12(source="regions.c"):
    """As the advice for an image that CUDA 13 assembled says."""
    prefix = os.environ["GPUWHY_CUDA12"]
    with mock.patch.dict(os.environ, PATH=f"{prefix}/bin:{os.environ['PATH']}"):
        return library("clang-sm90", f"--cuda-path={prefix}/targets/x86_64-linux", source=source)


def needed_by(binary):
    """The libraries that it loads, but for those that every machine has."""
    listed = re.findall(r"(\S+) => (/\S+)", subprocess.check_output(["ldd", binary], text=True))
    common = ("libc.", "libm.", "libstdc++.", "libgcc_s.")
    return {name: path for name, path in listed if not name.startswith(common)}


def fill(folder):
    offload = LLVM / "libomptarget.so.19.1"
    files = {
        "gcc-host.so": library("gcc-host"),
        "gcc-nvptx.so": library("gcc-nvptx"),
        "clang-host.so": library("clang-host"),
        "clang-cuda12.so": assembled_by_cuda12(),
        "clang-cuda13.so": library("clang-sm90"),
        "gcc-routines.so": library("gcc-nvptx", source="routines.c"),
        "clang-routines.so": assembled_by_cuda12("routines.c"),
        "openacc": build("gcc-openacc", source="openacc.c"),
        "gomp/libgomp.so.1": PLUGIN.with_name("libgomp.so.1"),
        f"gomp/{PLUGIN.name}": PLUGIN,
        "no-plugin/libgomp.so.1": CONDAS_LIBGOMP,
        f"llvm/{offload.name}": offload,
        **{f"llvm/{name}": path for name, path in needed_by(offload).items()},
        "objects": PROGRAMS / "objects",
        "bounded": PROGRAMS / "bounded",
        "throttled": PROGRAMS / "throttled",
        "late_out_of_memory": EXAMPLES / "late_out_of_memory",
    }
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    # A copy would be a second runtime, which the first refuses.
    (folder / "llvm/libomp.so").unlink(missing_ok=True)
    (folder / "llvm/libomp.so").symlink_to("libomp.so.5")


if __name__ == "__main__":
    fill(Path(sys.argv[1]))

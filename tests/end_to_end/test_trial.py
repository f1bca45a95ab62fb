"""The field trial's problems that need neither a GPU nor SYCL."""

import sys

import pytest
from harness import GPUWHY, ROOT, RUNTIMES, succeed
from test_mpi import VARIABLES
from toolchains import CLANG, LLVM, need

JULIA = RUNTIMES / "julia/bin/julia"


@pytest.mark.alone
@pytest.mark.parametrize("round_number", [1, 2, 3])
def test_each_problem_gets_its_finding_and_its_twin_no_fault(round_number, tmp_path):
    need(JULIA, LLVM, CLANG[0], "mpicc.openmpi")
    env = VARIABLES | {
        "PYTHON": "/usr/bin/python3",
        "JULIA": str(JULIA),
        "JULIA_DEPOT_PATH": f"{tmp_path}/depot:",
        "CLANG": " ".join(CLANG),
        "LIBRARY_PATH": str(LLVM),
    }
    runner = (sys.executable, ROOT / "tests/trial/run.py", "out", "--gpuwhy", GPUWHY)
    succeed(*runner, "--round", round_number, "--without", "gpu", "sycl", env=env)

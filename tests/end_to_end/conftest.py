import os
from pathlib import Path

import pytest
from harness import RUNTIMES

# Each is the variables that select it, and a file that scripts/install-runtimes makes for it.
OTHER_STACKS = {
    "intel": ({"OCL_ICD_VENDORS": f"{RUNTIMES}/intel/etc/OpenCL/vendors"}, "intel/etc"),
    "nvidia-loader": (
        {"LD_LIBRARY_PATH": f"{RUNTIMES}/nvidia-loader/targets/x86_64-linux/lib"},
        "nvidia-loader/targets",
    ),
    # PoCL 7 and this loader agree on cl_khr_icd 2.0, in which the loader owns the dispatch table.
    "pocl7": (
        {
            "LD_LIBRARY_PATH": f"{RUNTIMES}/pocl7/lib",
            "OCL_ICD_VENDORS": f"{RUNTIMES}/pocl7/etc/OpenCL/vendors",
        },
        "pocl7/etc",
    ),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "NO_COLOR", "LC_ALL", "LC_CTYPE", "LANG"):
        monkeypatch.delenv(name, raising=False)


def select(name, monkeypatch):
    if name != "system":
        variables, marker = OTHER_STACKS[name]
        if not (RUNTIMES / marker).exists():
            pytest.skip(f"{name} is not installed: see scripts/install-runtimes")
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
    return name


@pytest.fixture(params=["system", "intel"])
def runtime(request, monkeypatch):
    """Each driver."""
    return select(request.param, monkeypatch)


@pytest.fixture(params=["system", *OTHER_STACKS])
def stack(request, monkeypatch):
    """Each driver and each loader."""
    return select(request.param, monkeypatch)


@pytest.fixture
def two_drivers(monkeypatch, tmp_path):
    """Not the system's PoCL: Intel's driver cannot load beside the libstdc++ that it brings."""
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    for name in ("intel", "pocl7"):
        select(name, monkeypatch)
        for icd in Path(os.environ["OCL_ICD_VENDORS"]).glob("*.icd"):
            (vendors / icd.name).write_text(icd.read_text())
    monkeypatch.setenv("OCL_ICD_VENDORS", str(vendors))

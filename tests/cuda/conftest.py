import functools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import scenarios
from harness import Report, report


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Has each NAME.result. Set GPUWHY_CUDA_RESULTS to a folder to keep or reuse them."""
    folder = Path(os.environ.get("GPUWHY_CUDA_RESULTS") or tmp_path_factory.mktemp("cuda"))
    folder.mkdir(exist_ok=True)
    if scenarios.has_gpu():
        scenarios.run_all(folder.resolve())
    elif not any(folder.iterdir()):
        scenarios.unpack_recordings(folder)
    return folder.resolve()


@pytest.fixture(scope="session")
def result_of(folder):
    """Gives a scenario's report."""

    @functools.cache
    def read(name, status=0):
        result = folder / f"{name}.result"
        if name in scenarios.UNRECORDED and not result.exists():
            pytest.skip(f"there is no NVIDIA GPU, and no recording of {name}")
        if scenarios.SCENARIOS[name].needs and not result.exists():
            pytest.skip(f"{name} needs an NVIDIA GPU, and GPUWHY_GPU_KIT to name what kit.py built")
        outcome = SimpleNamespace(**json.loads((result / "outcome.json").read_text()))
        assert outcome.status == status, outcome.stderr
        return Report(report(result).json if scenarios.SCENARIOS[name].traced else {}, outcome)

    return read

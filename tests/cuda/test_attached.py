"""gpuwhy attach, on a PyTorch loop that has been running."""

import pytest
from judge import faults, summary


def test_the_second_attachment_has_the_kernels_and_the_leak(result_of):
    result = result_of("attached")
    assert summary(faults(result)) == {"attached-leak": ("device-leak", "pool")}
    (leak,) = faults(result)
    assert leak["evidence"]["bytes_per_iteration"] == pytest.approx(64 * 2048 * 4, rel=0.02)
    (loop,) = result.json["loops"]
    assert "gemm" in result.json["kernels"][0]["name"]
    assert loop["device_busy"] > 0.5
    # That is the count of torch.profiler, which has run afterwards.
    commands = sum(row["calls"] for row in result.json["kernels"] + result.json["transfers"])
    assert commands / loop["steps"] == pytest.approx(int(result.process.stdout), rel=0.03)

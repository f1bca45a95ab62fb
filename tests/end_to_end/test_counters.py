"""--counters on the stand-in for CUPTI. tests/cuda has real readings."""

import pytest
from harness import PROGRAMS, gpuwhy, trace

PROGRAM = PROGRAMS / "cuda_driver"


@pytest.fixture
def stand_in(monkeypatch):
    if not (PROGRAMS / "toolkit/has_range_profiler").exists():
        pytest.skip("the build has no CUDA collector, or CUPTI's headers are older than 12.6")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAMS / "toolkit/lib64"))


@pytest.mark.usefixtures("stand_in")
class TestOnCuda:
    @pytest.mark.parametrize(("timing", "timed"), [("auto", 100), ("off", 0)])
    def test_readings_thin_out_and_every_launch_keeps_its_time(self, timing, timed):
        result = trace(PROGRAM, "leak", flags=("--counters", "--timing", timing))
        (kernel,) = result.json["kernels"]
        assert (kernel["timed_calls"], kernel["total_ns"]) == (timed, timed * 1000)
        assert kernel["counters"]["launches_read"] == len([1, 2, 3, 4, 17, 66])
        assert kernel["counters"]["memory_bytes_per_second"] == 1e9
        assert "It uses 90% of device memory's" in result.process.stderr

    def test_none_is_read_while_paused(self):
        (kernel,) = trace(PROGRAM, "part", flags=("--counters", "--start-paused")).json["kernels"]
        assert kernel["counters"]["launches_read"] == len([1, 2, 3, 4, 17])

    @pytest.mark.parametrize(
        ("name", "is_read"),
        [("wor...", True), ("void work(float*)", True), ("rest", False), ("float", False)],
    )
    def test_a_chosen_kernel(self, name, is_read):
        cupti = f"GPUWHY_CUPTI={PROGRAMS}/toolkit/lib64/libcupti.so"
        result = trace("env", "-i", cupti, PROGRAM, "leak", flags=("--kernel", name))
        assert bool(result.json["kernels"][0]["counters"]) == is_read
        assert ("no kernel is called" in result.notes) != is_read

    @pytest.mark.parametrize(
        ("error", "says"),
        [
            (35, "NVreg_RestrictProfilingToAdminUsers=0"),
            (26, "another program had them"),
            (27, "CUPTI_ERROR_NOT_SUPPORTED to cuptiProfilerInitialize"),
        ],
    )
    def test_a_refusal_is_explained_and_the_rest_is_given(self, error, says):
        env = {"FAKE_CUPTI_COUNTERS_ERROR": str(error)}
        result = trace(PROGRAM, "leak", flags=["--counters"], env=env)
        (kernel,) = result.json["kernels"]
        assert (kernel["calls"], kernel["timed_calls"], kernel["counters"]) == (100, 100, None)
        assert says in result.notes
        assert result.finding["id"] == "device-leak"


def test_other_apis_have_none():
    result = trace(PROGRAMS / "objects", "events", flags=["--counters"])
    assert "only CUDA kernels have them" in result.notes
    assert result.launches == {"work": 100}


@pytest.mark.parametrize("name", ["", "<int>", "a\nb", "x" * 3000])
def test_what_is_no_name_is_refused(name):
    done = gpuwhy("run", "--kernel", name, "--", "true")
    assert (done.returncode, done.stderr.count("\n")) == (125, 1)
    assert "--kernel" in done.stderr

"""The CUDA collector, on a stand-in for the driver and CUPTI. tests/cuda has the real ones."""

import pytest
from harness import PROGRAMS, execute, gpuwhy, is_at, trace

PROGRAM = PROGRAMS / "cuda_driver"
OBJECTS = PROGRAMS / "cuda_objects"

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="the build has no CUDA collector")


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PROGRAMS / "toolkit/lib64"))


def test_a_leak_is_found_in_a_child_that_cleared_its_environment():
    result = trace(
        "env", "-i", f"GPUWHY_CUPTI={PROGRAMS}/toolkit/lib64/libcupti.so", PROGRAM, "leak"
    )
    assert (result.finding["id"], result.finding["cause"]) == ("device-leak", "driver")
    assert is_at(result.finding["site"], "cuda-leak")
    assert "cuMemFree" in result.finding["fix"]
    assert result.launches == {"work(float*)": 100}


def test_a_child_is_traced_though_a_guest_subscribed_before_the_fork():
    assert is_at(trace(PROGRAM, "leak-in-child").finding["site"], "cuda-leak")


@pytest.mark.parametrize("timing", ["auto", "all"])
def test_the_profiler_calls_steer_and_a_pause_spends_no_timing(timing):
    result = trace(PROGRAM, "part", flags=("--start-paused", "--timing", timing))
    (kernel,) = result.json["kernels"]
    assert (kernel["calls"], kernel["timed_calls"], kernel["total_ns"]) == (50, 50, 50_000)
    assert result.main["launches_while_paused"] == 5003


def test_the_autopsy_survives_sigkill():
    finding = trace(PROGRAM, "kill", status=137).finding
    assert finding["cause"] == "exhausted"
    assert is_at(finding["site"], "cuda-refused")
    assert finding["evidence"]["requested_bytes"] == 4e9
    assert "Would fit: Before this line, free the 5.0 GB" in gpuwhy("report", "result").stdout


@pytest.mark.parametrize(("timing", "timed"), [("all", 400_000), ("auto", None), ("off", 0)])
def test_counts_are_exact_however_many_are_timed(timing, timed):
    (kernel,) = trace(PROGRAM, "storm", flags=["--timing", timing]).json["kernels"]
    assert kernel["calls"] == 400_000
    assert kernel["total_ns"] == (0 if timing == "off" else 400_000_000)
    assert kernel["timed_calls"] == timed if timed is not None else kernel["estimated"]


@pytest.mark.parametrize("mode", ["guest", "early-guest"])
def test_a_profiler_inside_the_program_gets_what_it_would_alone(mode):
    result = trace(PROGRAM, mode)
    assert result.process.stdout == execute(PROGRAM, mode).stdout == "0 60 20\n"
    assert [(k["calls"], k["timed_calls"]) for k in result.json["kernels"]] == [(60, 10)]
    assert "asked for CUPTI's device times (cuda_driver)" in result.notes


@pytest.mark.parametrize(
    ("env", "cause", "words"),
    [
        (
            {"GPUWHY_CUPTI": "/nowhere/libcupti.so"},
            "collector-missing",
            "pip install nvidia-cuda-cupti or",
        ),
        ({"FAKE_CUPTI_IS_TAKEN": "1"}, "profiler-conflict", "Another profiler had it first"),
        (
            {"CUDA_INJECTION64_PATH": "/nowhere/other.so"},
            "profiler-conflict",
            "names /nowhere/other.so",
        ),
    ],
)
def test_the_program_runs_and_the_report_says_why_it_was_not_traced(env, cause, words):
    result = trace(PROGRAM, "leak", env=env)
    assert (result.empty_profile["cause"], result.notes, result.launches) == (cause, "", {})
    assert words in result.empty_profile["detail"] + result.empty_profile["fix"]
    beside_opencl = trace(
        "sh", "-c", f"{PROGRAM} leak; {PROGRAMS}/every_device", env=env, output="both"
    )
    assert beside_opencl.empty_profile is None
    assert words in beside_opencl.notes


def test_a_contexts_end_destroys_its_handles_and_hides_no_leak():
    assert trace(OBJECTS, "reset-often").findings == []
    assert trace(OBJECTS, "reset-last", output="last").finding["cause"] == "queue"


def test_a_graph_that_is_moved_into_another_ends_with_it():
    assert trace(OBJECTS, "moved-child").findings == []
    assert trace(OBJECTS, "copied-child", output="copied").finding["cause"] == "graph"


def test_a_file_that_was_written_again_is_another_module():
    assert trace(OBJECTS, "new-file").hint("repeated-build") is None
    assert trace(OBJECTS, "same-file", output="same").hint("repeated-build")


def test_memory_that_is_exported_or_behind_a_surface_is_used():
    assert trace(OBJECTS, "share").findings == []


def test_the_sizes_of_arrays():
    volume, layers, compressed = 4 * (64 + 8 + 1), 400 * (4 + 2 + 1), 400 * 400 // 2
    assert trace(OBJECTS, "arrays").main["peak_device_bytes"] == volume + layers + compressed


def test_a_graphs_nodes_keep_their_names_and_switches_through_an_update():
    result = trace(OBJECTS, "graph")
    assert result.launches == {"old child": 1, "new child": 10, "switched": 10}
    assert [(row["calls"], row["bytes"]) for row in result.json["transfers"]] == [(11, 1001)]

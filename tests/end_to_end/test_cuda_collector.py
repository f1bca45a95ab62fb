"""The CUDA collector, on a stand-in for the driver and CUPTI. tests/cuda has the real ones."""

import pytest
from harness import PROGRAMS, execute, gpuwhy, is_at, passes_through, trace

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
    assert "No command had used the 5.0 GB" in finding["detail"]


@pytest.mark.parametrize(("timing", "timed"), [("all", 400_000), ("auto", None), ("off", 0)])
def test_counts_are_exact_however_many_are_timed(timing, timed):
    (kernel,) = trace(PROGRAM, "storm", flags=["--timing", timing]).json["kernels"]
    assert kernel["calls"] == 400_000
    assert kernel["total_ns"] == (0 if timing == "off" else 400_000_000)
    assert kernel["timed_calls"] == timed if timed is not None else kernel["estimated"]


@pytest.mark.parametrize("mode", ["guest", "early-guest", "hasty-guest"])
def test_a_profiler_inside_the_program_gets_what_it_would_alone(mode):
    result = trace(PROGRAM, mode)
    assert result.process.stdout == execute(PROGRAM, mode).stdout == "0 60 20\n"
    assert [(k["calls"], k["timed_calls"]) for k in result.json["kernels"]] == [(60, 10)]
    assert "asked for CUPTI's device times (cuda_driver)" in result.notes


def test_a_signal_handler_may_exit_in_the_middle_of_a_launch():
    for turn in range(40):
        done = gpuwhy(
            "run",
            "-q",
            "-o",
            f"r{turn}",
            "--",
            "timeout",
            "-sKILL",
            "10",
            PROGRAM,
            "exit-on-signal",
        )
        assert done.returncode == 0


def test_a_guest_of_the_second_version_gets_cupti_to_itself():
    result = trace(PROGRAM, "new-guest")
    assert result.process.stdout == "0 60 20\n"
    assert [(k["calls"], k["timed_calls"]) for k in result.json["kernels"]] == [(60, 0)]


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"GPUWHY_CUPTI": "/nowhere/libcupti.so"}, "pip install nvidia-cuda-cupti or"),
        ({"FAKE_CUDA_SM": "70"}, "pip install nvidia-cuda-cupti-cu12 or"),
        ({"FAKE_CUPTI_IS_TAKEN": "1"}, "Another profiler was already using it"),
        ({"CUDA_INJECTION64_PATH": "/nowhere/other.so"}, "names /nowhere/other.so"),
    ],
)
def test_without_cupti_all_but_the_times_is_there(env, words):
    result = trace(PROGRAM, "leak", env=env)
    assert is_at(result.finding["site"], "cuda-leak")
    assert [(k["name"], k["calls"], k["timed_calls"]) for k in result.json["kernels"]] == [
        ("work(float*)", 100, 0)
    ]
    assert "counted, but not timed" in result.notes
    assert words in result.notes


def test_without_cupti_events_say_how_busy_the_device_is():
    result = trace(PROGRAM, "poll", env={"GPUWHY_CUPTI": "/nowhere/libcupti.so"})
    assert result.json["time"]["device_busy_ns"] == pytest.approx(1e6, rel=0.2)
    assert result.json["kernels"][0]["total_ns"] == 0


def test_a_copy_with_attributes_is_a_transfer():
    (row,) = trace(OBJECTS, "attributes").json["transfers"]
    assert (row["calls"], row["bytes"]) == (1, 1000)


@pytest.mark.parametrize(("mode", "gain"), [("first-card", 1.4), ("second-card", 6)])
def test_a_command_is_judged_by_the_card_of_its_stream(mode, gain):
    result = trace(OBJECTS, mode, env={"FAKE_CUDA_KERNEL_NS": "20000000"})
    saving_ns = result.hint("slow-precision")["evidence"]["saving_ns"]
    assert saving_ns / result.json["time"]["device_busy_ns"] == pytest.approx(
        1 - 1 / gain, rel=0.05
    )


def run_plugin(name, binding):
    env = {"LD_LIBRARY_PATH": f"{PROGRAMS}/driver:{PROGRAMS}/toolkit/lib64"}
    return trace(PROGRAMS / "runs_plugin", PROGRAMS / f"lib{name}.so", binding, env=env)


@pytest.mark.parametrize("binding", ["plain", "deep"])
def test_a_static_runtime_is_seen_under_its_own_names(binding):
    result = run_plugin("cuda_plugin", binding)
    assert result.launches == {"work": 100}
    assert result.calls == {"cudaMalloc": 101, "cudaLaunchKernel": 100}
    refused, leak = result.findings
    assert refused["evidence"]["error"] == "cudaErrorMemoryAllocation"
    assert is_at(leak["site"], "runtime-leak")
    assert "cudaFree" in leak["fix"]


@pytest.mark.parametrize("binding", ["plain", "deep"])
def test_a_library_that_is_linked_to_the_driver_is_seen(binding):
    assert run_plugin("cuda_linked_plugin", binding).launches == {"work": 100}


def test_cupti_is_detached_from_a_storm_and_comes_back_for_a_new_kernel():
    result = trace(PROGRAM, "long")
    launches, attachments = map(int, result.process.stdout.split())
    assert attachments >= 2
    assert result.launches == {"work(float*)": launches, "late": 1}
    assert {k["name"]: k["total_ns"] for k in result.json["kernels"]} == {
        "work(float*)": 1000 * launches,
        "late": 1000,
    }


@pytest.mark.parametrize(
    ("mode", "env", "flags"),
    [
        ("stuck", {}, ()),
        ("long", {"FAKE_CUDA_KERNEL_NS": "1000000"}, ()),
        (
            "long",
            {"FAKE_CUDA_VERSION": "12040", "GPUWHY_CUPTI": f"{PROGRAMS}/toolkit/lib64/libcupti.so"},
            (),
        ),
        ("long", {}, ("--timing", "all")),
    ],
    ids=["the device waits for the host", "it is the bottleneck", "an old driver", "all are timed"],
)
def test_cupti_stays_attached(mode, env, flags):
    assert trace(PROGRAM, mode, env=env, flags=flags).process.stdout.split()[1] == "1"


def test_a_loop_that_polls_is_one_wait():
    result = trace(PROGRAM, "poll")
    (call,) = [row for row in result.json["api_calls"] if row["name"] == "cuStreamQuery"]
    assert call["calls"] == 1
    assert result.json["time"]["all_waiting_ns"] > 0.5e9


def test_two_queries_are_no_wait():
    result = trace(PROGRAM, "check-twice")
    assert sum(result.launches.values()) == 100
    assert "cuStreamQuery" not in [row["name"] for row in result.json["api_calls"]]


def test_a_crash_is_at_the_launch_of_the_only_kernel_that_may_have_crashed():
    finding = trace(PROGRAM, "crash-alone").finding
    assert (finding["id"], finding["evidence"]["kernel"]) == ("api-error", "crash")
    assert passes_through(finding, "crashes")
    assert is_at(finding["related"][0]["site"], "told")


def test_a_crash_names_the_few_kernels_since_the_last_good_wait():
    finding = trace(PROGRAM, "crash").finding
    assert is_at(finding["site"], "told")
    assert [place["text"] for place in finding["related"]] == ["crash", "innocent"]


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


def test_a_context_on_a_card_that_is_never_used():
    result = trace(OBJECTS, "second-card")
    hint = result.hint("unused-allocation")
    assert hint["cause"] == "idle-context"
    assert "on GPU 0" in hint["title"]
    assert is_at(hint["site"], "first-context")
    assert [device["kernel_launches"] for device in result.main["devices"]] == [0, 100]
    assert "1: Stand-in H100" in gpuwhy("report", "result").stdout


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("empty-launch", "a grid of 0 and a block of 1. A grid needs"),
        ("block-too-large", "a grid of 4 x 4 and a block of 64 x 64. That is 4,096 threads"),
        ("grid-too-large", "a grid of 1 x 70,000 and a block of 16 x 16. The limit"),
        ("past-the-end", "The target has only 2,097,152 bytes, and the offset into it is 8."),
    ],
)
def test_a_refused_command_is_explained_by_its_sizes(reason, words):
    finding = trace(OBJECTS, reason).finding
    assert (finding["id"], finding["evidence"]["reason"]) == ("api-error", reason)
    assert words in finding["detail"]
    if reason == "past-the-end":
        assert is_at(finding["related"][0]["site"], "too-short")

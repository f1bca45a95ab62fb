"""Hardware counters through Level Zero's metrics API, on the test driver.

tests/programs/level_zero/metrics.cpp has what each kernel does to the device.
"""

import pytest
from harness import PROGRAMS, RUNTIMES, gpuwhy, trace
from toolchains import need

SCENARIOS = PROGRAMS / "level_zero_scenarios"
NEW_LOADER = RUNTIMES / "level-zero/lib"


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    monkeypatch.setenv("ZE_ENABLE_ALT_DRIVERS", str(PROGRAMS / "libze_test_driver.so"))
    monkeypatch.setenv("FAKE_ZE_FAMILY", "battlemage")
    need(NEW_LOADER)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(NEW_LOADER))


def counters_of(scenario, *flags):
    result = trace(SCENARIOS, scenario, flags=flags or ("--counters",))
    return result, {kernel["name"]: kernel["counters"] for kernel in result.json["kernels"]}


@pytest.mark.parametrize("lists", ["immediate", "synchronous", "regular", "fenced", "drained"])
def test_a_kernel_is_read_in_every_kind_of_list(lists):
    result, read = counters_of(f"add-{lists}")
    assert result.process.stdout == "76798\n"
    vadd = read["vadd"]
    assert (vadd["bound"], vadd["limit"], vadd["launches_read"]) == ("memory", "device-memory", 5)
    shares = {"active": 0.1, "stalled": 0.9, "idle": 0}
    assert vadd["vector_engines"] == pytest.approx(shares, abs=0.005)
    assert (vadd["occupancy"], vadd["memory"]) == pytest.approx((0.9, 0.8), abs=0.005)
    assert (result.json["kernels"][0]["calls"], result.json["kernels"][0]["total_ns"]) == (
        50,
        2_500_000,
    )
    assert "zeCommandListAppendBarrier" not in result.calls or lists == "immediate"


@pytest.mark.parametrize(
    ("family", "cache", "bound"),
    [
        ("max", 640e9, "memory"),
        ("battlemage", 640e9, "memory"),
        ("alchemist", None, "unknown"),
        ("tiger-lake", 640e9, "unknown"),
    ],
)
def test_each_family_has_its_names_and_what_it_lacks_is_not_guessed(
    family, cache, bound, monkeypatch
):
    monkeypatch.setenv("FAKE_ZE_FAMILY", family)
    vadd = counters_of("add-immediate")[1]["vadd"]
    assert vadd["memory_bytes_per_second"] == pytest.approx(400e9, rel=0.001)
    assert vadd["cache_bytes_per_second"] == pytest.approx(cache, rel=0.001)
    assert (vadd["bound"], vadd["memory"] is None, vadd["fp32"]) == (
        bound,
        bound == "unknown",
        None,
    )
    assert ("400 GB/s, and the driver does not give its peak" in vadd["reason"]) == (
        bound == "unknown"
    )


def test_the_verdicts_are_cudas_in_intels_words():
    result, read = counters_of("kinds")
    assert {name: (each["bound"], each["limit"]) for name, each in read.items()} == {
        "long": ("compute", "tensor"),
        "step": ("latency", "idle-multiprocessors"),
        "tick": ("latency", "short"),
        "chase": ("latency", "stalls"),
    }
    assert read["long"]["reason"] == "It uses 80% of the matrix engines (XMX)."
    assert read["step"]["reason"] == "The vector engines have no work 90% of the time."
    assert read["step"]["advice"].startswith("Launch more work-groups")
    text = " ".join(gpuwhy("report", "result").stdout.split())
    assert "Vector engines Bound by Active Stalled Idle Occupancy L3 cache Bandwidth" in text
    assert "step latency 2% 8% 90% 50% 64.0 GB/s 2.0 GB/s" in text


def test_only_the_chosen_kernel_is_read():
    read = counters_of("kinds", "--kernel", "chase")[1]
    assert [name for name, counters in read.items() if counters] == ["chase"]


def test_a_wait_for_the_host_is_kept_out_of_the_reading():
    long = counters_of("gated", "--counters", "--timing", "off")[1]["long"]
    assert long["activity"] > 0.95


def test_a_short_launch_with_no_time_is_not_read():
    read = counters_of("kinds", "--counters", "--timing", "off")[1]
    assert [name for name, counters in read.items() if counters] == ["long"]


def test_a_kernel_that_is_still_inside_another_threads_call_is_not_counted_in():
    read = counters_of("side-by-side")[1]
    speeds = {
        name: round(each["memory_bytes_per_second"] / 1e9, 1) for name, each in read.items() if each
    }
    assert speeds
    assert speeds.items() <= {"long": 20, "chase": 4}.items()


def test_a_query_that_the_driver_flags_is_left_out(monkeypatch):
    monkeypatch.setenv("FAKE_ZE_FAMILY", "lossy")
    assert counters_of("add-immediate")[1] == {"vadd": None}


def test_another_queues_kernel_spoils_a_reading():
    result, read = counters_of("gated-in-company")
    assert read == {"chase": None, "long": None}
    assert "while another queue has a kernel pending" in result.notes


def test_no_query_goes_into_a_graph():
    result, read = counters_of("graph")
    assert (result.launches, read["tick"]["launches_read"]) == ({"tick": 2}, 1)


def test_a_driver_with_no_metrics_libraries_still_runs_the_program(monkeypatch):
    monkeypatch.delenv("FAKE_ZE_FAMILY")
    result, read = counters_of("add-immediate")
    assert (result.process.stdout, read) == ("76798\n", {"vadd": None})
    assert "ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE" in result.notes
    assert "libigdml.so.1" in result.notes


def test_a_card_with_other_names_gets_no_figures(monkeypatch):
    monkeypatch.setenv("FAKE_ZE_FAMILY", "unknown")
    result, read = counters_of("add-immediate")
    assert (read, "no group ComputeBasic" in result.notes) == ({"vadd": None}, True)


def test_an_old_loader_needs_the_variable(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    result, read = counters_of("add-immediate")
    if read["vadd"] is not None:
        pytest.skip("this system's loader can switch metrics on by itself")
    assert "Run it with ZET_ENABLE_METRICS=1" in result.notes
    monkeypatch.setenv("ZET_ENABLE_METRICS", "1")
    again = trace(SCENARIOS, "add-immediate", flags=("--counters",), output="again")
    assert again.json["kernels"][0]["counters"]["bound"] == "memory"

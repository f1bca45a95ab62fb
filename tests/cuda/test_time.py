import csv

import pytest
from judge import faults

# With the part that limits each.
BOUNDS = {
    "stream_copy": ("memory", "device-memory"),
    "gemm": ("compute", "fp32"),
    "plain_product": ("compute", "load-store"),
    "pointer_chase": ("latency", "few-warps"),
    "double_sums": ("compute", "fp64"),
}


def kernel_called(result, part):
    (kernel,) = [kernel for kernel in result.json["kernels"] if part in kernel["name"]]
    return kernel


@pytest.mark.parametrize("name", BOUNDS)
def test_counters_say_what_bounds_a_kernel_and_agree_with_nsight_compute(result_of, name):
    kernel = kernel_called(result_of("counters-kinds"), name)
    counters = kernel["counters"]
    assert (counters["bound"], counters["limit"]) == BOUNDS[name]
    assert (kernel["calls"], kernel["timed_calls"], counters["launches_read"]) == (5, 5, 4)
    lines = result_of("counters-ncu").process.stdout.splitlines()
    reference = {
        row["Metric Name"].split("__")[0]: float(row["Metric Value"].replace(",", ""))
        for row in csv.DictReader(line for line in lines if line.startswith('"'))
        if name in row["Kernel Name"]
    }
    assert counters["memory_bytes_per_second"] == pytest.approx(reference["dram"], rel=0.1)
    assert 100 * counters["occupancy"] == pytest.approx(reference["sm"], rel=0.1)


def test_each_kernel_runs_once_and_no_hint_comes_of_the_readings(result_of):
    result = result_of("counters-kinds")
    assert result.process.stdout == "5\n"
    assert result.json["findings"] == []
    assert "held the program up" in result.notes
    assert kernel_called(result, "touch")["counters"]["limit"] == "short"


def test_counters_for_chosen_kernels(result_of):
    result = result_of("counters-chosen")
    (read,) = [kernel["name"] for kernel in result.json["kernels"] if kernel["counters"]]
    assert "pointer_chase" in read
    assert 'no kernel is called "absent"' in result.notes


def test_counters_beside_other_threads(result_of):
    result = result_of("counters-threads")
    assert result.process.stdout.split() == ["500"] * 4
    assert (result.launches, faults(result)) == ({"touch(float*)": 2000}, [])


def test_counters_leave_a_capture_alone_and_outlive_a_reset(result_of):
    result = result_of("counters-graph")
    assert result.process.stdout.split() == ["10", "10"]
    assert kernel_called(result, "double_sums")["counters"]["launches_read"] == 2
    assert kernel_called(result, "touch")["counters"] is None
    assert "no counters for 1 kernel" in result.notes


OUTLASTED = "the kernel did not end in time"
BEHIND = "the work before the kernel did not end in time"


@pytest.mark.parametrize(
    ("mode", "name", "readings", "says"),
    [
        *[(mode, "spin", 0, OUTLASTED) for mode in ("host", "every-step", "copy", "thread")],
        *[(mode, "touch", 0, BEHIND) for mode in ("value", "callback", "unread", "context")],
        ("kernel", "spin", 0, OUTLASTED),
        ("reset", "spin", 0, OUTLASTED),
        ("seventeenth", "spin", 4, OUTLASTED),
        ("free", "spin", 2, OUTLASTED),
    ],
)
def test_a_reading_is_given_up_for_work_that_waits(result_of, mode, name, readings, says):
    result = result_of(f"waits-{mode}")
    assert result.process.stdout == "in time\n"
    assert (kernel_called(result, name)["counters"] or {}).get("launches_read", 0) == readings
    assert any(name in note and says in note for note in result.json["notes"])
    assert kernel_called(result, "afterwards")["counters"]["limit"] == "device-memory"


def test_a_program_exits_while_its_kernel_still_waits(result_of):
    result = result_of("waits-exit")
    assert OUTLASTED in result.notes
    assert result.main["elapsed_ns"] < 10e9  # The kernel would stop by itself after 20 s.


def test_counters_of_a_long_kernel_that_is_launched_once(result_of):
    result = result_of("waits-second")
    kernel = kernel_called(result, "one_second")
    assert kernel["counters"]["limit"] == "fp64"
    assert kernel["total_ns"] == pytest.approx(1e9, rel=0.02)
    assert "given up" not in result.notes


def test_counters_of_a_kernel_behind_seconds_of_ordinary_work(result_of):
    result = result_of("waits-queue")
    assert kernel_called(result, "touch")["counters"]["launches_read"] == 1
    assert "given up" not in result.notes


def test_pytorchs_ranges_between_the_profilers_start_and_stop(result_of):
    result = result_of("marked")
    assert list(result.launches.values()) == [20, 20]
    assert result.main["launches_while_paused"] > 0
    assert result.json["marks"] == [{"name": "stepped", "domain": None, "calls": 20}]
    for name in ("forward", "backward"):
        assert (result.ranges[name]["calls"], result.ranges[name]["kernel_launches"]) == (20, 20)
    in_ranges_ns = sum(row["device_ns"] for row in result.ranges.values())
    in_kernels_ns = sum(kernel["total_ns"] for kernel in result.json["kernels"])
    assert in_ranges_ns == pytest.approx(in_kernels_ns, rel=0.02)


def test_counters_of_pytorchs_kernels(result_of):
    result = result_of("marked-counters")
    assert result.process.stdout == result_of("marked").process.stdout
    assert [kernel["counters"]["limit"] for kernel in result.json["kernels"]] == ["tensor"] * 2


def test_pageable_memory_gets_its_hint_and_pinned_none(result_of):
    assert result_of("pageable").hint("pageable-transfer")["cause"] == "host-to-device"
    assert result_of("pageable-fixed").hint("pageable-transfer") is None


def test_page_faults_whose_records_were_dropped_are_estimated(result_of):
    hint = result_of("faults-to-device").hint("page-migration")
    assert hint["cause"] == "to-device"
    assert hint["evidence"]["to_device_bytes"] == pytest.approx(13 * (64 << 20), rel=0.1)

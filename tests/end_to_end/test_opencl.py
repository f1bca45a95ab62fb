"""The collector sees every call, under every loader, and the program does not see it."""

import pytest
from harness import EXAMPLES, PROGRAMS, execute, trace


@pytest.mark.parametrize("timing", ["auto", "all", "off"])
@pytest.mark.usefixtures("stack")
def test_the_programs_queries_are_answered_as_without_gpuwhy(timing):
    plain = execute(PROGRAMS / "tour")
    assert plain.returncode == 0, plain.stderr
    traced = trace(PROGRAMS / "tour", flags=["--timing", timing])
    assert traced.process.stdout == plain.stdout
    assert traced.findings == []


@pytest.mark.usefixtures("stack")
def test_every_kind_of_command_is_counted():
    traced = trace(PROGRAMS / "tour")
    assert traced.launches == {"work": 14, "prepare": 1}
    assert {row["direction"]: (row["calls"], row["bytes"]) for row in traced.json["transfers"]} == {
        "host-to-device": (4, 100 + 256 + 1024 + 10),
        "device-to-host": (3, 256 + 1024 + 20),
        "device-to-device": (5, 1000 + 256 + 3 * 1024),
        "fill": (3, 4096 + 1024 + 4096),
        "map-for-reading": (2, 512 + 64),
        "map-for-writing": (1, 1024),
        "unmap": (3, 0),
    }
    assert traced.calls["clCreateCommandQueueWithProperties"] == 5
    assert traced.calls["clSVMFree"] == 1
    assert all(
        kernel["total_ns"] > 0 and not kernel["estimated"] for kernel in traced.json["kernels"]
    )


def test_calls_that_only_the_loader_answers_are_counted():
    assert trace(PROGRAMS / "loads_opencl").calls["clGetPlatformIDs"] == 1


@pytest.mark.usefixtures("stack")
def test_a_program_that_opens_the_loader_itself():
    assert trace(PROGRAMS / "loads_opencl").launches == {"idle": 25}


def test_a_loader_opened_with_deepbind(stack):
    if stack == "nvidia-loader":
        pytest.skip("a known limit: this loader has no layers, and RTLD_DEEPBIND hides its dlsym")
    assert trace(PROGRAMS / "loads_opencl", "deep").launches == {"idle": 25}


@pytest.mark.usefixtures("two_drivers")
def test_several_drivers_devices_and_threads():
    traced = trace(PROGRAMS / "every_device")
    devices = int(traced.process.stdout)
    assert devices == 2
    assert len(traced.main["devices"]) == devices
    assert traced.launches == {"idle": 100 * devices}


def test_timing_modes():
    def sweep(timing):
        traced = trace(
            EXAMPLES / "monte_carlo", "--fixed", flags=["--timing", timing], output=timing
        )
        assert traced.launches == {"sweep": 50000, "tally": 50000}
        return next(kernel for kernel in traced.json["kernels"] if kernel["name"] == "sweep")

    every, auto, off = sweep("all"), sweep("auto"), sweep("off")
    assert (every["timed_calls"], every["estimated"]) == (50000, False)
    assert 0 < auto["timed_calls"] < 50000
    assert auto["estimated"]
    assert auto["total_ns"] >= 50000 * auto["min_ns"]
    assert (off["timed_calls"], off["total_ns"]) == (0, 0)


def test_a_wait_for_one_of_many_queues_gives_the_times_of_all():
    (kernel,) = trace(PROGRAMS / "throttled", "many_queues", flags=("--timing", "all")).json[
        "kernels"
    ]
    assert kernel["calls"] == kernel["timed_calls"] == 2001

"""Ranges from the real ITT and NVTX, and pausing."""

import csv
import io
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, execute, gpuwhy, is_at, report, start_waiting, succeed, trace
from toolchains import build, need

ITT = PROGRAMS / "markers_itt"
WARM_UP = 7


@pytest.fixture(params=["itt", "nvtx"])
def program(request):
    need(PROGRAMS / f"markers_{request.param}")
    return PROGRAMS / f"markers_{request.param}"


@pytest.fixture
def itt():
    need(ITT)
    return ITT


def counts_in(result):
    return {name: (row["calls"], row["kernel_launches"]) for name, row in result.ranges.items()}


@pytest.mark.usefixtures("runtime")
def test_a_range_is_credited_with_work_that_finishes_after_it(program):
    result = trace(program, "nest")
    assert counts_in(result) == {
        "step": (WARM_UP, WARM_UP),
        "outer": (10, 20),
        "inner": (10, 10),
        "frame": (1, 1),
        "unfinished": (1, 0),
    }
    (slow,) = [kernel for kernel in result.json["kernels"] if kernel["name"] == "slow"]
    assert (
        result.ranges["outer"]["device_ns"]
        > result.ranges["inner"]["device_ns"]
        == slow["total_ns"]
        > 0
    )


@pytest.mark.parametrize(("timing", "more"), [("auto", []), ("all", ["Thunk:while"])])
def test_xlas_range_for_each_operation_is_left_out(timing, more):
    need(PROGRAMS / "markers_nvtx")
    result = trace(
        PROGRAMS / "markers_nvtx", "rest", env={"AS_XLA": "1"}, flags=("--timing", timing)
    )
    names = {name for name, row in result.ranges.items() if row["domain"] == "TSL"}
    assert names == {"XlaModule:step", "inner", *more}
    assert result.notes == ""


def test_domains_marks_and_thread_names(program):
    result = trace(program, "rest")
    assert result.process.stdout == execute(program, "rest").stdout
    assert counts_in(result) == {"step": (WARM_UP, WARM_UP), "load": (3, 0), "Δt→🌊": (1, 0)}
    assert result.ranges["load"]["domain"] == "io"
    assert [(mark["name"], mark["calls"]) for mark in result.json["marks"]] == [("checkpoint", 1)]
    assert result.main["threads"] == [{"tid": result.main["pid"], "name": "driver"}]
    assert result.notes == ""


def test_a_report_narrows_to_a_range(program):
    whole = trace(program, "nest")
    inner = report("result", "--range", "inner")
    assert (inner.launches, inner.calls) == ({"slow": 10}, {"clEnqueueNDRangeKernel": 10})
    assert list(inner.ranges) == ["inner"]
    assert (
        inner.json["time"]["device_busy_ns"]
        <= inner.json["time"]["elapsed_ns"]
        < whole.json["time"]["elapsed_ns"]
    )
    assert report("result", "--range", "outer").launches == {"slow": 10, "quick": 10}
    done = gpuwhy("report", "result", "--range", "iner")
    assert (done.returncode, done.stdout) == (2, "")
    assert 'no range is called "iner"; the program has "frame", "inner"' in done.stderr


def test_a_range_is_the_unit_of_a_leak(program):
    named = trace(program, "leak", flags=("--iteration", "epoch")).finding["evidence"]
    assert (named["iteration"], named["range"]) == ("range", "epoch")
    assert named["bytes_per_iteration"] == pytest.approx(400_000, rel=0.03)
    other = report("result", "--iteration", "step").finding["evidence"]
    assert other["bytes_per_iteration"] == pytest.approx(25_000, rel=0.03)


def test_an_iteration_that_is_never_marked_is_noted():
    assert (
        "--iteration had no effect"
        in trace(PROGRAMS / "every_device", flags=("--iteration", "x")).notes
    )


def test_an_end_with_no_start_is_noted(program):
    assert "ended a range that was not open" in trace(program, "unbalanced").notes


def test_a_name_stays_text(program):
    name = '=cmd|"a,b"\x1b[2J\n{}'
    assert name in trace(program, "named", name).ranges
    for flags in ((), ("--trace",)):
        assert "\x1b" not in gpuwhy("report", "result", *flags).stdout
        rows = list(
            csv.reader(io.StringIO(gpuwhy("report", "result", "--format", "csv", *flags).stdout))
        )
        assert len({len(row) for row in rows}) == 1
        assert any(cell.startswith("'=cmd") for row in rows for cell in row)


def test_the_trace_lists_every_command_in_order(program):
    trace(program, "nest")
    listed = json.loads(gpuwhy("report", "result", "--trace", "--format", "json").stdout)
    filled, *rows = listed["commands"]
    assert (filled["kind"], filled["queue"], filled["start_ns"]) == ("host-to-device", 0, None)
    assert [row["name"] for row in rows] == ["quick"] * WARM_UP + [
        "quick",
        "slow",
        "quick",
    ] * 10 + ["quick"]
    assert all(row["start_ns"] >= row["enqueue_ns"] for row in rows)
    assert [row["enqueue_ns"] for row in rows] == sorted(row["enqueue_ns"] for row in rows)
    assert rows[WARM_UP + 1]["ranges"] == ["outer", "inner"]
    assert gpuwhy("report", "result", "--trace", "--range", "inner").stdout.count("slow") == 10


def test_another_tools_library_is_left_in_place(program):
    env = dict.fromkeys(("INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH"), "/nonexistent.so")
    assert trace(program, "nest", env=env).ranges == {}


def test_only_what_is_between_a_resume_and_a_pause_is_counted(itt):
    result = trace(itt, "window", flags=("--start-paused",))
    assert counts_in(result) == {"step": (50, 50), "across": (1, 50)}
    assert result.calls == {"clEnqueueNDRangeKernel": 50, "clFinish": 50}
    assert (result.main["launches_while_paused"], result.json["time"]["compilation_ns"]) == (10, 0)
    assert result.ranges["across"]["total_ns"] == pytest.approx(
        result.json["time"]["elapsed_ns"], rel=0.05
    )


def test_never_resumed(itt):
    finding = trace(itt, "plain", flags=("--start-paused",)).empty_profile
    assert (finding["cause"], finding["evidence"]["launches_while_paused"]) == (
        "never-resumed",
        WARM_UP,
    )
    finding = trace(itt, "plain", flags=("--delay", "1h"), output="late").empty_profile
    assert "ended before the delay" in finding["detail"]


def test_a_fallback_is_found_while_paused():
    result = trace(build("gcc-host"), flags=("--start-paused",))
    assert [finding["cause"] for finding in result.json["findings"]] == [
        "no-device-image",
        "never-resumed",
    ]
    assert is_at(result.finding["site"], "twice")


def test_a_pause_causes_no_false_leak(itt):
    result = trace(itt, "straddle", flags=("--start-paused",))
    assert (result.findings, result.empty_profile, result.launches) == ([], None, {"quick": 150})


def test_a_child_takes_after_its_parent(itt):
    result = trace(itt, "parent", flags=("--start-paused",))
    assert (result.launches, result.main["launches_while_paused"]) == ({"quick": WARM_UP}, WARM_UP)


class Live:
    def __init__(self, *flags, command=(ITT, "obey")):
        self.child = start_waiting(*command, flags=flags, stdin=subprocess.PIPE)

    def steps(self, count):
        print(count, file=self.child.stdin, flush=True)
        assert self.child.stdout.readline() == "waiting\n"

    def end(self):
        self.child.communicate()
        return report("result")


def await_timer(state):
    """The control page has the last change after the boot's id, with the state in its low bits."""
    path = Path("result/processes/control")
    deadline = time.monotonic() + 60
    while not (word := int.from_bytes(path.read_bytes()[40:48], "little")) or word % 4 != state:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    time.sleep(0.2)


@pytest.mark.usefixtures("itt")
def test_pause_and_resume_from_outside():
    run = Live("--start-paused")
    for command, count in (("resume", 20), ("pause", 300), ("pause", 1), ("resume", 4)):
        assert gpuwhy(command).returncode == 0
        run.steps(count)
    assert run.end().launches == {"quick": 24}
    done = gpuwhy("pause", "result")
    assert (done.returncode, done.stderr) == (2, "gpuwhy: the run in result has ended\n")


def test_a_process_that_starts_after_a_resume_collects(itt):
    run = Live(
        "--start-paused", command=("sh", "-c", f"echo waiting; read x; {itt} plain; echo waiting")
    )
    assert gpuwhy("resume").returncode == 0
    run.steps(1)
    assert run.end().launches == {"quick": WARM_UP}


def test_a_delay(itt):
    run = Live(
        "--delay", "200ms", command=("sh", "-c", f"echo waiting; read x; {itt} plain; echo waiting")
    )
    await_timer(0)
    run.steps(1)
    result = run.end()
    assert (result.launches, result.main["paused_ns"] > 1e8) == ({"quick": WARM_UP}, True)


@pytest.mark.usefixtures("itt")
def test_a_duration_counts_from_the_resume_and_the_program_cannot_undo_its_end():
    run = Live("--start-paused", "--duration", "2")
    run.steps(0)
    run.steps(5)
    await_timer(2)
    run.steps(0)
    run.steps(9)
    result = run.end()
    assert result.launches == {"quick": 5}
    assert "--duration" in result.notes


@pytest.mark.parametrize("text", ["-1", "soon", "", "nan", "1e99", "5 s"])
def test_a_bad_time(text):
    done = gpuwhy("run", "--delay", text, "--", "true")
    assert (done.returncode, list(Path().iterdir())) == (125, [])
    assert "--delay" in done.stderr


def test_an_idle_device_is_laid_to_the_range_in_which_the_host_slept(itt):
    assert (
        trace(itt, "sleep", flags=("--start-paused",)).hint("device-idle")["evidence"]["range"]
        == "load"
    )


def test_work_that_is_out_of_view_keeps_the_device_from_being_idle(itt):
    paused = trace(itt, "sleep", "queued", flags=("--start-paused",), output="paused")
    trace(itt, "sleep", "queued")
    for result in (paused, report("result", "--range", "loop")):
        assert (result.launches, result.hint("device-idle")) == ({"quick": 20}, None)


def test_a_duration_that_ends_too_soon(itt):
    finding = trace("sh", "-c", f"sleep 1; {itt} plain", flags=("--duration", "0")).empty_profile
    assert (finding["cause"], "--duration" in finding["fix"]) == ("never-resumed", True)


POOL = """
#include <chrono>
#include <thread>
#include <vector>
extern "C" void gpuwhy_v1_push(const char*), gpuwhy_v1_pop();
extern "C" void work() {
  for (int task = 0; task < 40; ++task) {
    gpuwhy_v1_push("task");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    gpuwhy_v1_pop();
  }
}
extern "C" void work_in_pool() {
  std::vector<std::jthread> pool;
  for (int thread = 0; thread < 4; ++thread) pool.emplace_back(work);
}
"""
CALLS_POOL = """
import ctypes, sys
ctypes.CDLL(None).gpuwhy_v1_push(b"script")
getattr(ctypes.CDLL("./libpool.so"), sys.argv[1])()
ctypes.CDLL(None).gpuwhy_v1_pop()
"""


@pytest.mark.parametrize(("function", "steps"), [("work", [40]), ("work_in_pool", [])])
def test_ranges_on_a_librarys_own_threads_are_not_a_scripts_loop(function, steps):
    Path("pool.cpp").write_text(POOL)
    Path("script.py").write_text(CALLS_POOL)
    succeed("c++", "-std=c++20", "-shared", "-fPIC", "-s", "pool.cpp", "-olibpool.so")
    loops = trace(sys.executable, "script.py", function).json["loops"]
    assert [loop["steps"] for loop in loops] == steps

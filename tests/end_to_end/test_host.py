"""Sampled stacks: where the host's time goes, and why the device is idle meanwhile."""

import json
import os
import re
import sqlite3
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    EXAMPLE_SOURCES,
    GPUWHY,
    PROGRAMS,
    ROOT,
    SOURCES,
    gpuwhy,
    is_at,
    need_to_run,
    report,
    succeed,
    trace,
)
from test_mpi import VARIABLES, Mpi
from test_python import VERSIONS, python_of

pytestmark = pytest.mark.alone

PYTHON = "/usr/bin/python3"
REASONS = SOURCES / "host_reasons.py"
SPENDS_TIME = SOURCES / "spends_time.py"


def idle_hints(result):
    return {
        finding["evidence"]["reason"]: finding
        for finding in result.json["findings"]
        if finding["id"] == "device-idle"
    }


def check_shares(result, names):
    """Against the program's own clock. A share of 300 samples is seldom 8 points off."""
    spent_s = json.loads(result.process.stdout)
    rows = {row["function"]: row for row in result.json["host_functions"]}
    for name in names:
        assert rows[name]["self_ns"] / 1e9 == pytest.approx(spent_s[name], abs=0.15), name
    return rows


@pytest.mark.parametrize("version", ["system", *VERSIONS])
def test_each_function_gets_its_time(version):
    result = trace(sys.executable if version == "system" else python_of(version), SPENDS_TIME)
    rows = check_shares(result, ["counts", "compresses", "sleeps"])
    assert is_at(rows["compresses"], "compresses")
    assert rows["sleeps"]["blocked_ns"] > 0.8 * rows["sleeps"]["total_ns"]
    assert rows["counts"]["blocked_ns"] < 0.1 * rows["counts"]["total_ns"]


def test_on_an_old_kernel_a_script_is_still_sampled():
    old = ("setarch", "--uname-2.6")
    need_to_run(*old, "true")
    done = succeed(*old, GPUWHY, "run", "-q", "-o", "result", "--", sys.executable, SPENDS_TIME)
    rows = {
        row["function"]: row["self_ns"] / 1e9 for row in report("result").json["host_functions"]
    }
    assert rows["counts"] == pytest.approx(json.loads(done)["counts"], abs=0.2)


def test_on_an_old_kernel_native_host_work_is_placed_between_two_calls():
    old = ("setarch", "--uname-2.6")
    need_to_run(*old, "true")
    succeed(*old, GPUWHY, "run", "-q", "-o", "result", "--", BUILD / "bench/host_work")
    result = report("result")
    assert "clEnqueueNDRangeKernel" in idle_hints(result)["host-code"]["site"]["source"]
    assert "Linux 5.10" in result.notes


@pytest.mark.parametrize(
    ("reason", "source", "words"),
    [
        ("host-code", r"for value in frame|total \+= value", "centre"),
        ("input", "in fetchers.map", r"another thread is mostly asleep in fetch \(input.py"),
        ("sleep", "time.sleep", "wait for the event"),
        ("dispatch", "0.99 \\* v", "ElementwiseKernel"),
    ],
)
def test_each_example_gets_its_reason_alone(reason, source, words):
    script = EXAMPLE_SOURCES / "idle" / f"{reason.replace('-', '_')}.py"
    result = trace(PYTHON, script)
    hints = idle_hints(result)
    assert set(hints) - {"no-core"} == {reason}  # A CPU device may really take the cores.
    hint = hints[reason]
    assert re.search(source, hint["site"]["source"])
    assert re.search(words, hint["title"] + hint["detail"] + hint["fix"])
    loop = result.json["loops"][0]
    savings_ns = sum(
        f["evidence"].get("saving_ns", 0)
        for f in result.json["findings"]
        if f["id"] != "repeated-build"
    )
    assert 0.4 * loop["steps"] * loop["median_step_ns"] < savings_ns <= loop["total_ns"]


@pytest.mark.parametrize(
    ("scenario", "reason", "tags", "words"),
    [
        ("process", "input", ["gets-from-process"], "a child process is mostly in spin"),
        ("thread", "input", ["gets-from-thread"], "another thread is mostly asleep in"),
        ("full-queue", "input", ["puts"], "waiting for room in a full queue"),
        ("pipe", "input", ["reads-pipe"], "waiting for input"),
        ("socket", "input", ["gets-download"], "mostly waiting for a reply in"),
        ("joined", "host-code", ["joins"], "another thread is mostly in spin"),
        ("joined-sleeper", "input", ["joins"], "another thread is mostly asleep in"),
        ("framework", "host-code", ["reshapes"], "inside pyopencl's "),
        ("timeout", "sleep", ["times-out"], "No other thread or child process was seen to work"),
        ("gil", "host-code", ["spins", "sums"], "global interpreter lock"),
        ("collects", "host-code", ["collects"], "Python's garbage collector"),
        ("crowded", "no-core", ["spins", "sums"], "waiting for a free core"),
    ],
)
def test_a_wait_is_followed_to_what_it_waits_for(scenario, reason, tags, words):
    hints = idle_hints(trace(PYTHON, REASONS, scenario))
    assert next(iter(hints)) == reason
    assert any(is_at(hints[reason]["site"], tag) for tag in tags)
    assert words in hints[reason]["title"] + hints[reason]["detail"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the program needs two cores")
def test_a_thread_that_runs_between_the_ticks_of_a_crowded_core_is_sampled():
    hints = idle_hints(trace(PYTHON, ROOT / "bench/hint_programs/crowded.py"))
    assert next(iter(hints)) == "no-core"


def test_a_kernel_that_is_looked_up_for_each_launch():
    assert "new kernel object" in idle_hints(trace(PYTHON, REASONS, "looks-up"))["dispatch"]["fix"]


def test_a_wait_for_a_mutex_is_not_called_a_wait_for_input():
    hint = idle_hints(trace(PROGRAMS / "holdups", "behind_a_lock"))["input"]
    assert "waiting for a lock" in hint["title"]
    assert is_at(hint["site"], "takes-lock")


def test_a_thread_that_only_sleeps_is_no_source_of_input():
    assert list(idle_hints(trace(PYTHON, REASONS, "monitored"))) == ["sleep"]


def test_what_comes_now_and_then_is_not_said_of_each_step():
    title = idle_hints(trace(PYTHON, REASONS, "now-and-then"))["host-code"]["title"]
    assert re.match(r"One step in (9|10|11) spends 1\d\d ms in spin", title), title


def test_one_long_stall_is_no_fault_of_each_step():
    assert "sleep" not in idle_hints(trace(PYTHON, REASONS, "once"))


@pytest.mark.parametrize("scenario", ["late-rank", "even-ranks"])
def test_a_rank_that_is_late_for_its_host_work(scenario):
    result = trace(*Mpi("mpich").launcher(2), PYTHON, REASONS, scenario, env=VARIABLES)
    hint = result.hint("rank-imbalance")
    if scenario == "even-ranks":
        assert hint is None
    else:
        assert "other-rank" not in idle_hints(result)
        assert (hint["cause"], hint["evidence"]["busiest_rank"]) == ("host-work", 1)
        assert hint["site"]["function"] == "spin"


SINES = """
import numpy, pyopencl, pyopencl.array, pyopencl.clmath
queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
values = pyopencl.array.to_device(queue, numpy.ones(3_000_000, numpy.float32))
for _ in range(20):
    pyopencl.clmath.sin(3 * values)[:1].get()
"""


def test_kernels_whose_stacks_unwind_badly_are_no_host_functions():
    Path("sines.py").write_text(SINES)
    names = [row["function"] for row in trace(PYTHON, "sines.py").json["host_functions"]]
    assert "enqueue_copy" in names
    assert [name for name in names if "_pocl_" in name] == []


def test_the_summary_leads_with_the_step():
    result = trace(PYTHON, EXAMPLE_SOURCES / "idle/host_code.py")
    text = result.process.stderr
    assert re.search(r"Device busy \d+% in (5\d|60) steady steps of", " ".join(text.split()))
    assert re.search(r"device idle, host code: mostly centre \(host_code.py:\d+\)", text)
    assert "imports of libraries" in text
    assert "importlib" not in text
    assert not any("_pocl_kernel" in row["function"] for row in result.json["host_functions"])
    assert text.count("\n") < 80


def test_the_exports_have_the_samples():
    result = trace(sys.executable, SPENDS_TIME)
    (expected,) = [row for row in result.json["host_functions"] if row["function"] == "counts"]
    succeed(GPUWHY, "export", "--to", "folded", "-o", "folded")
    stacks = [line.rsplit(" ", 1) for line in Path("folded").read_text().splitlines()]
    counting_us = sum(int(us) for stack, us in stacks if ";counts (spends_time.py:" in stack)
    assert counting_us == pytest.approx(expected["total_ns"] / 1000, rel=0.01)
    assert any(re.search(r";compresses \(.*;deflate", stack) for stack, _ in stacks)
    assert any(re.search(r";sleeps \(.*;\[asleep]$", stack) for stack, _ in stacks)
    succeed(GPUWHY, "export", "--to", "sqlite", "-o", "db")
    rows = sqlite3.connect("db").execute("SELECT function, self_ns FROM host_functions")
    assert ("counts", expected["self_ns"]) in rows


def test_with_no_samples_only_the_gaps_are_known():
    result = trace(PYTHON, EXAMPLE_SOURCES / "idle/host_code.py", flags=("--host-stacks", "off"))
    assert result.json["host_functions"] == []
    assert result.hint("device-idle")["cause"] == "host-computing"
    done = gpuwhy("export", "--to", "folded", "-o", "folded")
    assert (done.returncode, Path("folded").exists()) == (2, False)
    assert "no sampled stacks" in done.stderr


def test_generated_code_is_never_a_site():
    Path("generates.py").write_text("""import ctypes, time
malloc = ctypes.CDLL(None).malloc
exec(compile("def made(): malloc(1 << 16)", "__init__", "exec"))
for step in range(600):
    made()
    exec("malloc(1 << 16)")
    time.sleep(0.001)
""")
    findings = trace(sys.executable, "generates.py").findings
    assert sorted((f["site"]["function"], f["site"]["line"]) for f in findings) == [
        ("<module>", 5),
        ("<module>", 6),
    ]


# Most of the time is in the outer library, but its commonest stack is in the inner one.
LIBRARIES = {
    "numpy": "def check():\n    for _ in range(6000): pass\ndef forward(call):\n    call()\n",
    "cupy": "import numpy\ndef add(launch):\n"
    + "    for _ in range(1000): pass\n" * 14
    + "    numpy.check()\n    numpy.forward(launch)\n",
}
CALLS_LIBRARIES = """
import sys, pyopencl as cl
del sys.modules["numpy"]
sys.path.insert(0, "site-packages")
import cupy
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, kernel = cl.CommandQueue(context), cl.Program(context, "kernel void k() {}").build().k
launch = __import__("functools").partial(cl.enqueue_nd_range_kernel, queue, kernel, (1,), None)
for _ in range(6000):
    cupy.add(launch)
queue.finish()
"""


def test_dispatch_is_put_on_the_library_with_most_of_the_time():
    for name, text in LIBRARIES.items():
        Path("site-packages", name).mkdir(parents=True)
        Path("site-packages", name, "__init__.py").write_text(text)
    Path("adds.py").write_text(CALLS_LIBRARIES)
    assert "CuPy's overhead" in trace(sys.executable, "adds.py").hint("device-idle")["title"]

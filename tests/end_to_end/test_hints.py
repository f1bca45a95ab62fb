"""Each hint about time on its slow example, and its silence on the fixed one."""

from pathlib import Path

import pytest
from harness import EXAMPLES, PROGRAMS, SOURCES, gone_between, is_at, succeed, trace

pytestmark = pytest.mark.alone

CALLS = {
    "blocking-sync": ("wait", "clFinish"),
    "device-idle": ("host-blocked", "nanosleep"),
    "low-occupancy": ("few-groups", "clEnqueueNDRangeKernel"),
    "redundant-transfer": ("same-data", "clEnqueueWriteBuffer"),
    "repeated-build": ("same-code", "clBuildProgram"),
    "tiny-kernels": ("launch-overhead", "clEnqueueNDRangeKernel"),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_example_gets_its_hint_and_the_fixed_one_does_not(name):
    program = EXAMPLES / name.replace("-", "_")
    # More threads than cores make even an empty kernel slow.
    env = {"POCL_MAX_PTHREAD_COUNT": "4" if name == "low-occupancy" else "2"}
    result = trace(program, env=env)
    cause, call = CALLS[name]
    hint = result.hint(name)
    assert (hint["severity"], hint["cause"]) == ("hint", cause)
    assert call in hint["site"]["source"]
    savings = [f["evidence"]["saving_ns"] for f in result.json["findings"]]
    assert savings == sorted(savings, reverse=True)
    assert trace(program, "--fixed", env=env, output="fixed").hint(name) is None
    assert name in gone_between("result", "fixed")


def test_the_parts_of_the_time_add_up():
    result = trace(EXAMPLES / "redundant_transfer", flags=("--timing", "all"))
    time = result.json["time"]
    parts = ("device_busy_ns", "transfer_ns", "compilation_ns", "host_waiting_ns", "device_idle_ns")
    assert sum(time[part] for part in parts) == time["elapsed_ns"] == result.main["elapsed_ns"]
    (upload,) = result.json["transfers"]
    assert time["transfer_ns"] == pytest.approx(upload["total_ns"], rel=0.05)
    # The buffer is also filled once as it is made, which has no time.
    timed_bytes = upload["bytes"] * upload["timed_calls"] / (upload["timed_calls"] + 1)
    assert upload["bytes_per_second"] == pytest.approx(1e9 * timed_bytes / upload["total_ns"])


def test_with_no_times_there_is_no_split():
    assert trace(PROGRAMS / "every_device", flags=("--timing", "off")).json["time"] is None


@pytest.mark.parametrize(("mode", "is_doubtful"), [("sampled", True), ("all", False)])
def test_a_sample_is_only_probable(mode, is_doubtful):
    hint = trace(EXAMPLES / "redundant_transfer", flags=("--compare", mode)).hint(
        "redundant-transfer"
    )
    assert ("probably" in hint["title"], hint["evidence"]["calls"]) == (is_doubtful, 99)


@pytest.mark.parametrize(
    "scenario", ["one_element", "reset", "filled", "alternating", "other_places", "gated"]
)
def test_uploads_that_are_needed(scenario):
    assert trace(PROGRAMS / "uploads", scenario).hint("redundant-transfer") is None


def test_two_halves_that_are_each_sent_again():
    assert (
        trace(PROGRAMS / "uploads", "halves").hint("redundant-transfer")["evidence"]["calls"] == 38
    )


def test_a_build_from_pyopencls_cache_is_a_build_too():
    Path("again.py").write_text("""import pyopencl as cl
context = cl.create_some_context(interactive=False)
for _ in range(200):
    cl.Program(context, "kernel void k() {}").build().k(cl.CommandQueue(context), (1,), None).wait()
""")
    result = trace("/usr/bin/python3", "again.py", env={"XDG_CACHE_HOME": str(Path.cwd())})
    assert result.hint("repeated-build")["site"]["line"] == 4


@pytest.mark.parametrize("rewrites", [False, True])
def test_a_build_whose_included_file_has_changed_is_no_repeat(rewrites):
    Path("headers").mkdir()
    Path("headers/outer.h").write_text('#pragma once\n # include "inner.h"\n#include "outer.h"\n')
    Path("again.py").write_text(f"""import pyopencl as cl
context = cl.create_some_context(interactive=False)
source = '#include "outer.h"\\nkernel void k(global int* x) {{ *x = N; }}'
for round in range(8):
    with open("headers/inner.h", "w") as header:
        header.write(f"#define N {{round * {rewrites}}}")
    program = cl._cl._Program(context, source)
    program._build(b'-DX=1 -I headers', None)
    kernel = cl.Kernel(program, "k")
    kernel(cl.CommandQueue(context), (1,), None, cl.Buffer(context, 0, 4)).wait()
""")
    result = trace("/usr/bin/python3", "again.py", env={"XDG_CACHE_HOME": str(Path.cwd())})
    assert (result.hint("repeated-build") is None) == rewrites


def test_a_wait_is_not_charged_with_the_time_of_new_buffers():
    findings = trace(PROGRAMS / "holdups", "new_buffer_in_each_step").json["findings"]
    savings = {finding["id"]: finding["evidence"].get("saving_ns") for finding in findings}
    assert savings.get("blocking-sync", 0) < savings["allocation-churn"] / 2


def test_a_wait_is_not_charged_with_a_compilation():
    result = trace(PROGRAMS / "holdups", "compiles_once_midway").json
    calls_ns = {row["name"]: row["total_ns"] for row in result["api_calls"]}
    (kernel,) = result["kernels"]
    idle_ns = calls_ns["clFinish"] + calls_ns["clEnqueueNDRangeKernel"] - kernel["total_ns"]
    saving_ns = sum(
        finding["evidence"]["saving_ns"]
        for finding in result["findings"]
        if finding["id"] == "blocking-sync"
    )
    assert saving_ns < idle_ns + calls_ns["clGetProgramInfo"] / 2


def test_a_sleep_that_outlasts_the_queue_gets_its_idle_time():
    loop = trace(PROGRAMS / "holdups", "sleeps_after_a_launch").json["loops"][0]
    sleep_ns = sum(row["ns"] for row in loop["idle"] if row["kind"] == "sleep")
    assert sleep_ns * loop["steps"] == pytest.approx(3 * 200e6, rel=0.3)


def test_a_script_that_only_waits_is_not_told_about_reads():
    Path("waits.py").write_text("""
import pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
kernel = cl.Program(context, "kernel void k() {}").build().k
for _ in range(20000):
    kernel(queue, (1,), None).wait()
""")
    assert (
        "Wait once after the loop"
        in trace("/usr/bin/python3", "waits.py").hint("blocking-sync")["fix"]
    )


def test_a_header_only_solver_that_waits_inside_itself():
    succeed("g++", "-g", "-O1", SOURCES / "vendored/main.cpp", "-lOpenCL", "-o", "solves")
    result = trace("./solves")
    finding = result.hint("blocking-sync")
    assert is_at(finding["site"], "calls-solver")
    assert finding["fix"].startswith("The waits are inside solver::solve.")
    assert "All of a step is inside solver::solve," in " ".join(result.process.stderr.split())

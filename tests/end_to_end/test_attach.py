"""gpuwhy attach, on processes that it did not start."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GPUWHY,
    PROGRAMS,
    ROOT,
    SOURCES,
    execute,
    gpuwhy,
    is_at,
    need_to_run,
    report,
    start_waiting,
    succeed,
)
from test_python import python_of
from toolchains import need, stand_in_gpu

PROGRAM = PROGRAMS / "long_running"
SCRIPT = SOURCES / "long_running.py"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_ptrace = pytest.mark.skipif(
    YAMA.exists() and int(YAMA.read_text()) > (2 if os.geteuid() == 0 else 1),
    reason="kernel.yama.ptrace_scope forbids ptrace",
)
pytestmark = [pytest.mark.alone, needs_ptrace]


@contextlib.contextmanager
def running(*command, says="done\n", status=0, env=None):
    """On the way out, it checks how the program ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    child = subprocess.Popen(command, env=os.environ | (env or {}), **pipes)
    try:
        assert child.stdout.readline() == "ready\n"
        yield child
        output = child.communicate(timeout=20)[0]
        assert (output, child.returncode) == (says, status)
    finally:
        child.kill()


def attach(child, seconds=1.5, output="result"):
    done = gpuwhy("attach", child.pid, "--duration", seconds, "-o", output)
    assert done.returncode == 0, done.stderr
    result = report(output)
    result.process = done
    return result


def begin_attaching(child, output="result"):
    command = (GPUWHY, "attach", str(child.pid), "-o", output)
    attacher = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "attached to" in attacher.stderr.readline()
    return attacher


def traces_in(pid, patience_s=2):
    """What is left of gpuwhy in a process with one thread of its own, once that has settled."""
    for _ in range(20 * patience_s):
        traces = sorted(os.listdir(f"/proc/{pid}/task"))[1:] + [
            line
            for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
            if "/processes/" in line
        ]
        if not traces:
            break
        time.sleep(0.05)
    return traces


def test_a_leak_in_c_again_and_again():
    with running(PROGRAM) as child:
        for output in ("first", "second"):
            result = attach(child, output=output)
            finding = result.finding
            assert (finding["id"], is_at(finding["site"], "running-leak")) == ("host-leak", True)
            assert finding["evidence"]["bytes_per_iteration"] == pytest.approx(1e5, rel=0.05)
            assert "compute" in [row["function"] for row in result.json["host_functions"]]
            assert (result.main["ended_by"], result.json["complete"]) == ("detached", True)
            assert result.json["results"][0]["attached_pid"] == child.pid
            assert "cannot know who owns" in result.notes
            assert traces_in(child.pid) == []


@pytest.mark.parametrize("version", ["system", "3.9", "3.13", "3.15"])
def test_a_leak_in_python(version):
    python = sys.executable if version == "system" else python_of(version)
    with running(python, SCRIPT, "leaks") as child:
        result = attach(child)
    finding = result.finding
    assert (finding["id"], is_at(finding["site"], "running-script")) == ("host-leak", True)
    assert "steps" in [row["function"] for row in result.json["host_functions"]]


def test_under_another_allocator():
    jemalloc = Path("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2")
    need(jemalloc)
    with running(PROGRAM, env={"LD_PRELOAD": str(jemalloc)}) as child:
        assert is_at(attach(child).finding["site"], "running-leak")


def test_an_executable_with_gaps_between_its_segments():
    with running(PROGRAMS / "long_running_with_gaps") as child:
        assert is_at(attach(child).finding["site"], "running-leak")


def test_a_wait_for_a_core_before_attaching_does_not_bend_the_growth():
    on_one_core = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    with running(*on_one_core, PROGRAM) as child:
        execute("timeout", "1.5", *on_one_core, "sh", "-c", "yes | cat | cat > /dev/null")
        finding = attach(child).finding
    assert finding["id"] == "host-leak"
    assert finding["evidence"]["bytes_per_iteration"] == pytest.approx(1e5, rel=0.05)


def test_a_full_queue_is_no_leak():
    with running(PROGRAM, "queue", says="") as child:
        result = attach(child)
    assert result.verdict == "clean"
    assert [each["evidence"]["reason"] for each in result.findings] == ["replacing"]


def test_nor_if_its_blocks_come_before_the_first_sample_of_resident_memory():
    succeed("tar", "xf", ROOT / "tests/fixtures/attached-queue.tar.xz")
    assert [each["evidence"]["reason"] for each in report("result").findings] == ["replacing"]


@pytest.mark.parametrize("mode", ["opencl", "timed"])
def test_opencl_objects_from_before(mode):
    with running(sys.executable, SCRIPT, mode) as child:
        for output in ("first", "second"):
            result = attach(child, output=output)
            (kernel,), (transfer,) = result.json["kernels"], result.json["transfers"]
            assert (kernel["name"], kernel["calls"] > 100) == ("add", True)
            assert transfer["calls"] == pytest.approx(kernel["calls"], abs=1)
            assert (kernel["timed_calls"] > 0, "not timed" in result.notes) == (
                mode == "timed",
                mode != "timed",
            )
            assert result.main["peak_pending"] <= 3
            leak = result.hint("device-leak")
            assert is_at(leak["site"], "running-buffer")


def test_cuda_through_pointers_that_were_taken_before():
    need(PROGRAMS / "cuda_running")
    with running(PROGRAMS / "cuda_running", env=stand_in_gpu()) as child:
        for output in ("first", "second"):
            result = attach(child, output=output)
            assert sum(result.launches.values()) > 100
            assert is_at(result.hint("device-leak")["site"], "running-cuda")


def test_children_are_taken_too():
    with running(PROGRAM, "parent") as child:
        result = attach(child)
    assert len(result.json["processes"]) == 2
    assert is_at(result.finding["site"], "running-leak")


def test_a_job_under_timeout():
    with running("timeout", "60", PROGRAM) as child:
        result = attach(child)
    assert is_at(result.finding["site"], "running-leak")


def test_a_child_that_cannot_be_interrupted_hides_no_other():
    script = f"exec 3<&0; cat /dev/zero | {PROGRAM} 4<&0 <&3"
    with running("sh", "-c", script) as child:
        result = attach(child)
    assert is_at(result.finding["site"], "running-leak")
    assert "could not attach to 1 child process" in result.process.stderr


def test_a_wait_for_a_whole_message_is_not_cut_short():
    script = (
        "import socket; s = socket.socket(fileno=0); print('ready', flush=True)\n"
        "print(len(s.recv(8, socket.MSG_WAITALL)))"
    )
    ours, theirs = socket.socketpair()
    child = subprocess.Popen((sys.executable, "-c", script), stdin=theirs, stdout=subprocess.PIPE)
    ours.send(b"half")
    child.stdout.readline()
    time.sleep(0.2)
    done = gpuwhy("attach", child.pid, "--duration", "10ms")
    ours.send(b"half")
    assert child.communicate()[0] == b"8\n"
    assert "safe to interrupt" in done.stderr


def test_ctrl_c_reports_and_leaves_it_running():
    with running(PROGRAM) as child:
        attacher = begin_attaching(child)
        second = gpuwhy("attach", child.pid, "--duration", "1ms", "-o", "second")
        assert (second.returncode, "another gpuwhy" in second.stderr) == (2, True)
        attacher.send_signal(signal.SIGINT)
        assert "host-leak" in attacher.communicate(timeout=20)[1]
        assert (attacher.returncode, Path("second").exists()) == (0, False)


@pytest.mark.parametrize(("ending", "says"), [("exit", "exited 3"), ("kill", "with no exit")])
def test_a_process_that_ends_badly_meanwhile(ending, says):
    outcome = {"status": 3} if ending == "exit" else {"status": -9, "says": ""}
    with running(PROGRAM, "fails", **outcome) as child:
        attacher = begin_attaching(child)
        if ending == "kill":
            child.kill()
    assert says in attacher.communicate(timeout=20)[1]
    assert report("result").verdict != "clean"


@pytest.mark.parametrize("call", ["usleep", "poll", "epoll"])
def test_a_wait_does_not_fail_or_end_early(call):
    command = (PROGRAM, "waits", call)
    child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    child.stdout.readline()
    for output in ("first", "second"):
        time.sleep(0.3)
        attach(child, "10ms", output)
    status, tenths = map(int, child.communicate()[0].split())
    # epoll_wait has no way to go on with the time that is left.
    assert (status, 20 <= tenths < (40 if call == "epoll" else 23)) == (0, True)


def test_a_threaded_program_is_unchanged_even_if_gpuwhy_is_killed():
    alone = succeed(PROGRAM, "churn", stdin=subprocess.DEVNULL).removeprefix("ready\n")
    chance = random.Random(1)
    with running(PROGRAM, "churn", says=alone) as child:
        for number in range(12):
            assert attach(child, "20ms", f"whole{number}").json["complete"]
        for number in range(6):
            command = (GPUWHY, "attach", "-q", str(child.pid), "-o", f"killed{number}")
            attacher = subprocess.Popen(command)
            time.sleep(chance.uniform(0, 0.04))
            attacher.kill()
            attacher.wait()
        assert attach(child, "20ms", "last").json["complete"]


def test_it_lets_go_when_gpuwhy_is_killed():
    with running(PROGRAM) as child:
        attacher = begin_attaching(child)
        time.sleep(1)
        attacher.kill()
        attacher.wait()
        assert traces_in(child.pid, patience_s=10) == []
    assert is_at(report("result").finding["site"], "running-leak")


def test_where_ptrace_is_refused_it_says_why_and_looks_from_outside():
    without_rights = ("setpriv", "--bounding-set=-sys_ptrace") if os.geteuid() == 0 else ()
    need_to_run(*without_rights, "true")
    with running(PROGRAM, "undumpable") as child:
        done = execute(*without_rights, GPUWHY, "attach", child.pid, "--duration", "0.5")
    assert (done.returncode, list(Path().glob("gpuwhy-*"))) == (2, [])
    assert "ptrace" in done.stderr
    (row,) = [line for line in done.stderr.splitlines() if line.startswith(f"  {child.pid}: ")]
    assert " +" in row


def test_root_attaches_to_another_users_process():
    as_nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    need_to_run(*as_nobody, "true")
    with tempfile.TemporaryDirectory() as prefix:
        os.chmod(prefix, 0o755)
        shutil.copytree(BUILD / "lib", f"{prefix}/lib")
        shutil.copytree(BUILD / "bin", f"{prefix}/bin")
        with running(*as_nobody, shutil.copy(PROGRAM, prefix)) as child:
            succeed(f"{prefix}/bin/gpuwhy", "attach", child.pid, "--duration", 1.5, "-o", "result")
    assert is_at(report("result").finding["site"], "running-leak")


def test_what_cannot_be_attached_to():
    def complaint(pid):
        done = gpuwhy("attach", pid, "--duration", "1ms", "-o", "refused")
        assert (done.returncode, Path("refused").exists()) == (2, False)
        return done.stderr

    assert "more than 0" in gpuwhy("attach", os.getpid(), "--duration", 0).stderr
    assert "there is no process" in complaint(2**22 + 1)
    with running(PROGRAM) as child:
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        assert "kill -CONT" in complaint(child.pid)
        child.send_signal(signal.SIGCONT)
    traced = start_waiting("sh", "-c", "echo waiting; echo $$; read line", stdin=subprocess.PIPE)
    assert "under gpuwhy already" in complaint(int(traced.stdout.readline()))
    traced.communicate()

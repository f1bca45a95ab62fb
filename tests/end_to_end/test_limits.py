"""--memory-limit and --keep."""

import json
import os
import signal
import sys
import tarfile
import time
from pathlib import Path

import pytest
from harness import (
    GPUWHY,
    PROGRAMS,
    ROOT,
    check_that_checkpoints_change_nothing,
    execute,
    gpuwhy,
    is_at,
    report,
    start_waiting,
    trace,
)

LONG_RUN = PROGRAMS / "long_run"
MB = 1_000_000


def test_a_runaway_is_killed_with_its_family_and_diagnosed():
    script = f"sleep 1000 & echo $! >sleeper; {LONG_RUN} 100; echo survived"
    result = trace("sh", "-c", script, flags=("--memory-limit", "350MB"), status=137)
    assert result.process.stdout == "waiting\n"
    assert not Path("/proc", Path("sleeper").read_text().strip()).exists()
    assert 350 * MB < result.json["results"][0]["stopped_at_bytes"] < 450 * MB
    assert is_at(result.hint("host-leak")["site"], "long-leak")
    assert "stopped at the memory limit" in " ".join(result.process.stderr.split())


def test_pages_that_workers_share_count_once():
    script = """import os, time
data = b"x" * 100_000_000
for _ in range(2): os.fork()
time.sleep(0.5)"""
    result = trace(sys.executable, "-c", script, flags=("--memory-limit", "0.2GiB"))
    assert sum(process["peak_rss_bytes"] for process in result.json["processes"]) > 400 * MB


def test_a_process_whose_main_thread_has_left_is_still_watched():
    result = trace(PROGRAMS / "main_leaves", flags=("--memory-limit", "350MB"), status=137)
    assert result.launches["work"] > 0
    assert is_at(result.hint("host-leak")["site"], "after-main")


def test_mapped_files_do_not_count():
    Path("data").write_bytes(bytes(120 * MB))
    script = """import mmap, time
with open("data") as file: pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
sum(pages[::4096]); time.sleep(0.2)"""
    result = trace(sys.executable, "-c", script, flags=("--memory-limit", "60MB"))
    assert result.main["peak_rss_bytes"] > 100 * MB


def test_a_child_that_lingers_is_killed_and_the_shells_tee_is_not():
    line = f"exec {GPUWHY} run --memory-limit 50M -- sh -c '{LONG_RUN} 100 &' 2> >(tee log)"
    done = execute("bash", "-c", line)
    assert (done.returncode, "--memory-limit" in done.stdout) == (137, True)


def test_one_large_block_is_not_called_a_leak():
    script = "import time; data = b'x' * 300_000_000; time.sleep(100)"
    result = trace(sys.executable, "-c", script, flags=("--memory-limit", "100m"), status=137)
    assert (result.findings, "may simply need more" in result.notes) == ([], True)


@pytest.mark.parametrize("flag", ["--memory-limit", "--keep"])
@pytest.mark.parametrize("size", ["500", "1,5G", "G", "-1G", "nan", "1e30"])
def test_a_bad_size_is_refused(flag, size):
    done = gpuwhy("run", f"{flag}={size}", "--", "true")
    assert (done.returncode, "is not a size" in done.stderr) == (125, True)


def steps_of(result):
    return [int(line) for line in result.process.stdout.split() if line != "waiting"]


def test_totals_and_growth_survive_the_dropping_of_detail():
    result = trace(LONG_RUN, 4, 2000, flags=("--keep", "4MB", "--iteration", "step"))
    (steps,) = steps_of(result)
    assert result.main["detail_from_ns"] > 0
    assert result.launches == {"work": 2000 * steps + 1}
    assert result.ranges["step"]["calls"] == steps
    leak = result.hint("host-leak")["evidence"]
    assert (leak["range"], leak["bytes_per_iteration"]) == ("step", pytest.approx(1e5, rel=0.1))
    assert sum(file.stat().st_size for file in Path("result").rglob("*")) < 4 * MB

    rows = json.loads(gpuwhy("report", "--trace", "--format", "json").stdout)["commands"]
    assert 0 < len(rows) < 2000 * steps
    assert rows[0]["enqueue_ns"] > 0.99 * result.main["detail_from_ns"]
    assert gpuwhy("export", "--to", "sqlite", "-o", "db").returncode == 0
    refused = gpuwhy("report", "result", "--iteration", "other")
    assert (refused.returncode, "a larger --keep" in refused.stderr) == (2, True)
    narrowed = report("result", "--range", "step")
    assert narrowed.launches == {"work": len(rows)}
    assert narrowed.ranges["step"]["calls"] == pytest.approx(len(rows) / 2000, abs=1)
    assert "leave that part out" in narrowed.notes

    checkpoint = next(Path("result").rglob("*.checkpoint"))
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    damaged = gpuwhy("report", "result")
    assert (damaged.returncode, checkpoint.name in damaged.stderr) == (2, True)


def test_processes_that_have_ended_make_room():
    script = f"for i in 1 2 3 4 5 6; do {PROGRAMS}/throttled user_event_in_each_step; done"
    result = trace("sh", "-c", script, flags=("--keep", "2MB", "--timing", "all"))
    assert result.launches == {"work": 6 * 30001}
    assert any(process["detail_from_ns"] for process in result.json["processes"])
    assert all(process["complete"] for process in result.json["processes"])
    assert sum(file.stat().st_size for file in Path("result").rglob("*")) < 2 * MB


def test_a_live_result_opens_while_detail_is_dropped_and_after_a_kill():
    child = start_waiting(LONG_RUN, "100", "2000", flags=("--keep", "2MB"))
    try:
        counts, dropped = [], set()
        for _ in range(2000):
            live = report("result")
            assert (live.main["ended_by"], live.main["truncated"]) == ("running", False)
            counts.append(live.launches["work"])
            dropped.add(live.main["detail_from_ns"])
            if len(dropped) > 8:
                break
    finally:
        os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
    assert (len(dropped), counts) == (9, sorted(counts))
    time.sleep(0.1)
    killed = report("result")
    assert (killed.main["truncated"], killed.launches["work"] >= counts[-1]) == (False, True)


@pytest.mark.parametrize(
    "archive",
    sorted((ROOT / "tests/fixtures").glob("format-1-*.tar.gz")),
    ids=lambda path: path.name,
)
def test_a_checkpoint_loses_nothing(archive):
    with tarfile.open(archive) as files:
        files.extractall()
    check_that_checkpoints_change_nothing(archive.name.removesuffix(".tar.gz"))

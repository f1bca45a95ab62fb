"""Loops, and the growth that is not one plain leak."""

import re
import sys
from pathlib import Path

import pytest
from harness import SOURCES, gpuwhy, is_at, passes_through, trace

MB = 1_000_000
SCRIPT = (sys.executable, SOURCES / "growing.py")


def test_training_and_validation_are_two_loops():
    result = trace(*SCRIPT, "epochs")
    training, validation = result.json["loops"]
    assert (training["steps"], validation["steps"]) == (300, 120)
    assert is_at(training["site"], "training")
    assert is_at(validation["site"], "validation")
    assert training["median_step_ns"] > 2e6
    assert "Warm-up" in result.process.stderr


def test_what_one_list_keeps_is_one_finding_with_one_forecast():
    finding = trace(*SCRIPT, "one_list").finding
    assert (finding["id"], finding["evidence"]["kept_by"]) == ("host-leak", "script")
    assert is_at(finding["site"], "largest-part")
    assert [is_at(place["site"], "other-part") for place in finding["related"]] == [True]
    assert finding["detail"].count("would run out") == 1


def test_a_cache_that_is_filling_is_a_hint_and_passes_a_gate_on_faults():
    finding = trace(*SCRIPT, "filling_cache", flags=("--fail-on", "fault")).finding
    assert (finding["id"], finding["evidence"]["reason"]) == ("memory-growth", "slowing")
    assert is_at(finding["site"], "cache-entry")
    assert gpuwhy("report", "result", "--fail-on", "memory-growth").returncode == 1


def test_a_reference_that_a_library_loses_is_not_blamed_on_the_script():
    finding = trace(*SCRIPT, "library_keeps_kernels").finding
    assert passes_through(finding, "all-kernels")
    assert finding["evidence"]["kept_by"] == "library"
    assert "pyopencl" in finding["fix"]


@pytest.mark.alone
def test_growth_that_is_mostly_not_resident_says_so():
    assert "under half as much" in trace(*SCRIPT, "reserves_more_than_it_writes").finding["detail"]
    assert (
        "under half as much" not in trace(*SCRIPT, "one_list", output="written").finding["detail"]
    )


@pytest.mark.alone
def test_a_wait_before_the_first_loop_is_part_of_the_start_up():
    script = "import time\ntime.sleep(1)\nfor _ in range(2000): bytearray(4_000_000)\n"
    Path("late.py").write_text(f"sum(range(3_000_000))\n{script}")
    parts = trace(sys.executable, "late.py").json["loops"][0]["start_up"]
    assert sum(part["ns"] for part in parts if part["kind"] in ("blocked", "sleep")) > 0.7e9


@pytest.mark.alone
def test_code_with_the_same_text_is_told_apart_by_its_file():
    assert trace(*SCRIPT, "cells").finding["site"]["file"].endswith("/cell_7.py")


def test_workers_that_copy_their_parents_pages():
    result = trace(*SCRIPT, "workers_read_objects")
    finding = result.finding
    assert (finding["cause"], finding["evidence"]["workers"]) == ("copy-on-write", 2)
    assert finding["evidence"]["grown_bytes"] == pytest.approx(200 * MB, rel=0.15)
    assert is_at(finding["site"], "shared-objects")
    assert result.json["peak_job_bytes"] > 2 * result.main["peak_rss_bytes"]


def test_copies_count_only_while_their_workers_live():
    evidence = trace(*SCRIPT, "new_workers_for_each_epoch").finding["evidence"]
    assert evidence["workers"] == 2
    assert evidence["grown_bytes"] == pytest.approx(200 * MB, rel=0.15)


def test_a_worker_is_not_blamed_for_what_its_parent_writes():
    assert trace(*SCRIPT, "parent_writes_beside_a_worker").findings == []


def test_pages_that_stay_shared_count_once():
    result = trace(*SCRIPT, "workers_read_bytes")
    assert result.findings == []
    assert result.json["peak_job_bytes"] == pytest.approx(result.main["peak_rss_bytes"], rel=0.2)


def test_growth_that_no_block_explains():
    finding = trace(*SCRIPT, "moves_the_break").finding
    assert finding["cause"] == "unattributed"
    assert finding["evidence"]["grown_bytes"] == pytest.approx(100 * MB, rel=0.25)


def test_growth_that_no_block_explains_is_not_put_on_one_of_two_loops_that_take_turns():
    detail = trace(*SCRIPT, "validation_moves_the_break").hint("memory-growth")["detail"]
    assert re.search(r"during the loops at growing.py:\d+ and growing.py:\d+", detail)


def test_blocks_that_outlive_their_threads_are_no_scratch_space():
    finding = trace(*SCRIPT, "thread_for_each_task").finding
    assert finding["id"] == "host-leak"
    assert is_at(finding["site"], "outlives-thread")

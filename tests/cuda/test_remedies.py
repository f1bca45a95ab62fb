"""Regions, --keep, --fix and diff, on an NVIDIA GPU."""

import json

import pytest
from harness import CHECKPOINT_AT, check_that_checkpoints_change_nothing, gone_between
from judge import faults


def test_a_region_waits_for_its_kernels_and_has_no_others(result_of):
    mixed, storm, products = json.loads(result_of("regions").process.stdout)
    assert [row[:2] for row in mixed] == [[5, 5], [3, 3]]
    assert [row[0] for row in storm] == [20_000]
    assert [row[:2] for row in products] == [[2, 2]]
    assert products[0][2] / 2 == pytest.approx(mixed[0][2] / 5, rel=0.3)


def test_counts_survive_the_dropping_of_detail(result_of):
    kept = result_of("kept")
    assert kept.main["detail_from_ns"] > 0
    assert (kept.launches, faults(kept)) == (result_of("threads").launches, [])


def test_opencl_queues_are_bounded(result_of):
    held = result_of("opencl-fix")
    assert held.process.stdout == "30001\n"
    assert (held.main["peak_pending"], held.main["backlog_fix"]["stood_aside"]) == (50, {})
    assert 0 < int(result_of("opencl-bounded").process.stdout) <= 100


def test_the_fix_stands_aside_for_a_user_event(result_of):
    gated = result_of("opencl-fix-gated")
    assert (gated.process.stdout, gated.launches) == ("30001\n", {"work": 30001})
    assert gated.main["backlog_fix"]["stood_aside"]["user-event"] > 0


@pytest.mark.parametrize(
    ("faulty", "mended", "finding"),
    [
        ("vector_growth", "vector_growth_fixed", "allocation-failed"),
        ("pool_fragmentation", "pool_fragmentation_fixed", "allocation-failed"),
        ("pageable", "pageable-fixed", "pageable-transfer"),
        ("gcc-no-plugin", "gcc-preloaded", "offload-fallback"),
        ("opencl-late", "opencl-late-fixed", "allocation-failed"),
    ],
)
def test_a_fix_shows_as_gone(folder, result_of, faulty, mended, finding):
    assert faults(result_of(mended)) == []
    assert finding in gone_between(folder / f"{faulty}.result", folder / f"{mended}.result")


@pytest.mark.skipif(not CHECKPOINT_AT.exists(), reason="it needs the build tree")
@pytest.mark.parametrize(
    "name",
    [
        *("graph", "transfers", "waste", "vector", "strand", "async", "neighbour", "slack"),
        *("pool_fragmentation", "pools-kept-graph", "pools-recovers", "marked-counters"),
        *("gcc-leaks", "clang-resident", "clang-cuda13"),
    ],
)
def test_a_checkpoint_loses_nothing(folder, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_that_checkpoints_change_nothing(folder / f"{name}.result")

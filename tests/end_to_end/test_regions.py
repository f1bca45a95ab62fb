"""Regions in Python. test_package.py has those in C and C++, and test_julia.py those in Julia."""

import sys
from pathlib import Path

import pytest
from harness import ROOT, RUNTIMES, SOURCES, execute, trace
from toolchains import need

SCRIPT = SOURCES / "regions.py"
PAUSED = ("--start-paused",)
NOTHING = "import gpuwhy\nwith gpuwhy.profile('idle') as p: pass\n"


def test_each_region_has_its_own_kernels():
    result = trace(sys.executable, SCRIPT, flags=PAUSED)
    headline, counts = result.process.stdout.splitlines()
    assert headline.startswith('gpuwhy: "region" took')
    assert counts == "[('first', 3), ('second', 4)] {'second': 5} True"
    assert (result.launches, result.findings) == ({"first": 3, "second": 9}, [])
    assert result.ranges["launch"]["calls"] == 3
    assert not any("sum-up-region" in process["command"] for process in result.json["processes"])


def test_alone_it_marks_nothing_and_says_how_to_start():
    done = execute(sys.executable, SCRIPT, env={"PYTHONPATH": str(ROOT / "modules/python")})
    assert done.stdout.startswith("There is no profile")
    assert "NoProfile" in done.stderr
    assert "gpuwhy run --start-paused" in done.stderr


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_a_repl_shows_the_summary(version):
    python = RUNTIMES / f"python{version}/bin/python"
    need(python)
    result = trace(python, "-i", flags=PAUSED, input=f"{NOTHING}\np\n")
    assert "It gave no device any work" in result.process.stdout


def test_a_forked_child_is_told_that_the_region_is_its_parents():
    script = f"{NOTHING}import os\nos.wait() if os.fork() else print(p)"
    assert "another process" in trace(sys.executable, "-c", script, flags=PAUSED).process.stdout


def test_regions_keep_their_summaries_when_their_detail_is_dropped():
    result = trace(sys.executable, SOURCES / "long_regions.py", flags=(*PAUSED, "--keep", "6MB"))
    short, long, latest, lost = result.process.stdout.splitlines()
    assert short == "{'first': 3} True"
    assert long == "{'first': 200000, 'second': 5} True"
    assert latest == "{'second': 7} True"
    assert "its start was dropped" in lost
    assert result.main["detail_from_ns"] > 0
    assert result.main["host_memory"]["gpuwhy_bytes"] < 8e6, "its chunks have shrunk meanwhile"
    assert not list(Path("result").rglob("*.region"))

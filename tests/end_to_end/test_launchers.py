"""Ranks under torchrun and PALS."""

import sqlite3
import subprocess

import pytest
from harness import GPUWHY, PROGRAMS, RUNTIMES, execute, need_to_run, report, succeed, trace
from toolchains import need

pytestmark = pytest.mark.alone


def ranks_in(result):
    return sorted(p["rank"] for p in result.json["processes"] if p["rank"] is not None)


@pytest.mark.parametrize("variables", [{}, {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}])
def test_torchrun(variables):
    need(python := RUNTIMES / "pytorch2.13/bin/python")
    launcher = (python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--no-python")
    result = trace(*launcher, "--nproc-per-node", "2", "sleep", "0.1", env=variables)
    assert ranks_in(result) == [0, 1]
    done = execute(*launcher, "--nproc-per-node", "2", GPUWHY, "run", "-o", "inside", "--", "true")
    assert (done.returncode, done.stderr.count("Saved in ")) == (0, 1)
    assert ranks_in(report("inside")) == [0, 1]


def test_pals_gives_no_size_for_the_job():
    ranks = [
        subprocess.Popen(
            [
                *("env", f"PALS_RANKID={rank}", "PALS_LOCAL_SIZE=1", "PALS_APID=7"),
                *(GPUWHY, "run", "-q", "-o", "result", "--", "sleep", "0.5"),
            ]
        )
        for rank in range(3)
    ]
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    assert ranks_in(report("result")) == [0, 1, 2]


@pytest.mark.parametrize("lead_s", [0, 90, -90])
def test_a_host_whose_clock_is_wrong_is_set_right(lead_s):
    need_to_run("unshare", "-ru", "true")
    ranks = []
    for rank, lead in enumerate([0, lead_s]):
        variables = f"PMI_RANK={rank} PMI_SIZE=2 SLURM_JOB_ID=7 CLOCK_LEAD_S={lead}"
        script = f"""hostname node{rank}; sleep {rank}
            exec env {variables} LD_PRELOAD={PROGRAMS}/libwrong_clock.so "$@" """
        run = (GPUWHY, "run", "-q", "-o", "result", "--", "sleep", "1.5")
        ranks.append(subprocess.Popen(["unshare", "-ru", "sh", "-c", script, "sh", *run]))
    assert [rank.wait() for rank in ranks] == [0, 0]
    assert ("The clock of node1 was" in report("result").notes) == (lead_s != 0)
    succeed(GPUWHY, "export", "--to", "sqlite", "-o", "db", "result")
    starts = dict(sqlite3.connect("db").execute("SELECT rank, start_ns FROM processes"))
    assert 0.5e9 < starts[1] - starts[0] < 5e9

"""Segmentation faults and Python's exceptions. tests/cuda has those that need a GPU."""

import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, RUNTIMES, gpuwhy, is_at, succeed, tagged, trace
from toolchains import DRIVES, library, need

FAULTS = PROGRAMS / "faults"
# PoCL's compiler installs a handler, so the program might have gone on.
FIRST_FAULT = "had its first segmentation fault at faults.c"


def text_of_report():
    return " ".join(gpuwhy("report", "result").stdout.split())


def test_a_crash_in_host_code_gets_its_line_and_no_finding():
    assert trace(FAULTS, "in_host_code", status=139).verdict == "program-failed"
    assert f"It {FIRST_FAULT}:{tagged('writes-to-null')[1]}." in text_of_report()


def test_threads_that_crash_together():
    trace(FAULTS, "in_two_threads", status=139)
    assert f"It {FIRST_FAULT}:{tagged('writes-together')[1]}." in text_of_report()


def test_a_childs_crash_is_not_called_its_parents():
    trace("sh", "-c", f"{FAULTS} in_host_code; exit 2", status=2)
    assert f"(faults) {FIRST_FAULT}" in text_of_report()


def test_a_kernel_that_crashes_on_a_cpu_device():
    finding = trace(FAULTS, "in_kernel", status=139).finding
    assert (finding["id"], finding["cause"]) == ("crash", "in-kernel")
    assert finding["evidence"]["kernel"] == "stray"
    assert is_at(finding["site"], "strays")


def test_a_target_region_that_crashes():
    finding = trace(*DRIVES, library("clang-cpu"), "strays", status=139).finding
    assert (finding["id"], finding["cause"]) == ("crash", "in-kernel")
    assert is_at(finding["site"], "region-strays")


def test_a_map_that_is_longer_than_its_array():
    finding = trace(*DRIVES, library("clang-cpu"), "maps_past_the_end", status=139).finding
    assert finding["cause"] == "bad-map"
    assert is_at(finding["site"], "maps-too-much")


def test_a_map_that_extends_an_earlier_one():
    finding = trace(*DRIVES, library("clang-cpu"), "extends", status=134).finding
    assert finding["cause"] == "overlapping-map"
    assert is_at(finding["site"], "twice")
    assert is_at(finding["related"][0]["site"], "maps-a-part")


@pytest.mark.parametrize(
    "scenario",
    [
        *("handled", "handled_once", "sent", "ignored", "reset_in_child"),
        *("passed_on", "in_iso_c", "read_meanwhile", "small_signal_stack"),
    ],
)
def test_the_programs_own_handling_is_unchanged(scenario):
    result = trace(FAULTS, scenario)
    assert result.process.stdout == succeed(FAULTS, scenario)
    assert result.verdict == "clean"


def test_a_fault_that_was_handled_is_not_called_a_crash():
    assert trace(FAULTS, "handled_and_then_fails", status=3).verdict == "program-failed"
    assert "faults.c" not in text_of_report().partition("Checked for")[0]


@pytest.fixture(params=["2.8", "2.13"])
def python(request):
    need(path := RUNTIMES / f"pytorch{request.param}/bin/python")
    return path


TO_NUMPY = """import torch
class Loud(TypeError):
    def __str__(self):
        print("asked")
        return "loud"
raise Loud(open("message").read())
"""


def test_only_a_known_phrase_of_an_exception_is_read(python):
    Path("message").write_text("job hunter2: can't convert cuda:0 device type tensor to numpy")
    Path("mixes.py").write_text(TO_NUMPY)
    result = trace(python, "mixes.py", status=1)
    finding = result.hint("crash")
    assert (finding["cause"], finding["site"]["line"]) == ("wrong-device", 6)
    assert ".cpu().numpy()" in finding["fix"]
    assert "hunter2" not in str(result.json)
    assert result.process.stdout == "asked\n"


def test_a_checkpoint_from_a_gpu(python):
    loads = "import torch; torch.serialization.default_restore_location(None, 'cuda:0')"
    Path("loads.py").write_text(loads)
    assert trace(python, "loads.py", status=1).hint("crash")["cause"] == "missing-device"


AS_PYTEST_DOES = """import sys, torch
def test():
    try:
        raise RuntimeError("Expected all tensors to be on the same device")
    except RuntimeError as error:
        sys.last_value = error
test()
sys.exit(1)
"""


@pytest.mark.parametrize(
    "script", [AS_PYTEST_DOES, "import torch; torch.ones(3, device='meta').numpy()"]
)
def test_an_exception_that_did_not_end_the_script_or_is_not_about_a_gpu(python, script):
    Path("fails.py").write_text(script)
    assert trace(python, "fails.py", status=1).hint("crash") is None


WORKER = """import torch
class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 2
    def __getitem__(self, index):
        raise RuntimeError(open("message").read())
list(torch.utils.data.DataLoader(Items(), num_workers=1))
"""


def test_a_workers_exception_is_at_its_own_line_and_other_text_is_not_saved(python):
    Path("message").write_text("Cannot re-initialize CUDA in forked subprocess\npassword=hunter2")
    Path("loads.py").write_text(WORKER)
    finding = trace(python, "loads.py", status=1, flags=("--heap", "off")).hint("crash")
    assert (finding["cause"], finding["site"]["line"]) == ("forked-process", 6)
    assert "num_workers=0" in finding["fix"]
    assert "hunter2" not in str(finding)


def test_an_exception_that_is_caught_or_unknown_gets_no_finding(python):
    caught = "import torch\ntry: torch.ones(3, device='meta').numpy()\nexcept TypeError: 1 / 0"
    result = trace(python, "-c", caught, status=1)
    assert result.hint("crash") is None
    alone = subprocess.run([python, "-c", caught], capture_output=True, text=True, check=False)
    assert result.process.stderr.startswith(alone.stderr)

"""Real PyTorch on the CPU, in two versions."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import EXAMPLE_SOURCES, RUNTIMES, SOURCES, is_at, succeed, trace
from toolchains import need

# With no device work, growth is judged by the time, which a busy machine makes uneven.
pytestmark = pytest.mark.alone

SCRIPT = SOURCES / "torch_memory.py"


@pytest.fixture(params=["2.8", "2.13"])
def python(request):
    need(path := RUNTIMES / f"pytorch{request.param}/bin/python")
    return path


@pytest.mark.parametrize(
    ("mode", "keeper", "advice"),
    [
        ("validation", "autograd-graph", "model.eval() does not"),
        ("summed", "autograd-graph", "add loss.item()"),
        ("features", "script", "still refers"),
        ("detached", "script", "still refers"),
    ],
)
def test_what_keeps_the_tensors(python, mode, keeper, advice):
    finding = trace(python, SCRIPT, mode).finding
    assert (finding["id"], finding["evidence"]["kept_by"]) == ("host-leak", keeper)
    assert advice in finding["fix"]


@pytest.mark.parametrize("mode", ["no-grad", "summed-numbers"])
def test_the_advice_ends_the_leak(python, mode):
    assert trace(python, SCRIPT, mode).findings == []


def test_graphs_that_one_backward_pass_uses_are_no_leak(python):
    findings = trace(python, SCRIPT, "unrolled").findings
    assert [finding["title"] for finding in findings] == []


def test_a_product_that_no_machine_can_hold(python):
    Path("far.py").write_text("import torch\nrows = torch.ones(3_000_000, 2)\nrows @ rows.T\n")
    finding = trace(python, "far.py", status=1).finding
    assert (finding["cause"], finding["site"]["line"]) == ("host-memory", 3)
    assert finding["evidence"]["requested_bytes"] == 4 * 3_000_000**2


@pytest.mark.parametrize(
    ("part", "advice"), [("optimizer", "less state"), ("activations", "accumulate")]
)
def test_the_roles_of_the_tensors_that_fill_the_memory(python, part, advice):
    result = trace(python, SOURCES / "torch_runs_out.py", part, status=1)
    finding = result.hint("allocation-failed")
    assert advice in finding["fix"]
    for role, size in json.loads(result.process.stdout).items():
        assert finding["evidence"][role] == pytest.approx(size, rel=0.05, abs=4e6), role


def test_a_cache_of_keys_and_values_is_no_leak(python):
    finding = trace(python, SOURCES / "torch_generates.py").finding
    assert (finding["id"], finding["evidence"]["reason"]) == ("memory-growth", "model-state")


def test_code_that_is_generated_for_each_new_size_is_no_leak(python):
    finding = trace(python, SOURCES / "torch_libraries.py", "new_lengths").finding
    assert (finding["id"], finding["evidence"]["reason"]) == ("memory-growth", "library-cache")
    assert finding["evidence"]["kept_by"] == "library"
    assert finding["evidence"]["iteration"] != "command-period"
    variables = dict(re.findall(r"([A-Z_]+)=(\d+)", finding["fix"]))
    fixed = trace(
        python, SOURCES / "torch_libraries.py", "new_lengths", env=variables, output="fixed"
    )
    assert fixed.findings == []


def test_a_step_on_the_cpu_has_one_backward_pass(python):
    result = trace(python, SOURCES / "torch_libraries.py", "solver_in_each_step")
    assert result.json["loops"][0]["steps"] == 40


def test_a_hook_that_is_added_in_each_step_grows_quadratically(python):
    result = trace(python, SOURCES / "torch_libraries.py", "hook_in_each_step")
    assert (result.finding["id"], result.finding["evidence"]["growth"]) == (
        "host-leak",
        "quadratic",
    )
    assert result.json["loops"][0]["steps"] == 80


def test_batches_in_shared_memory_have_a_line(python):
    finding = trace(python, SOURCES / "torch_libraries.py", "keeps_batches_of_workers").finding
    assert is_at(finding["site"], "batches")
    evidence = finding["evidence"]
    assert evidence.get("leaked_bytes", evidence.get("grown_bytes")) == pytest.approx(
        160e6, rel=0.1
    )


def test_a_librarys_ranges_are_not_the_steps(python):
    scenario = "keeps_outputs_of_a_library_with_ranges"
    evidence = trace(python, SOURCES / "torch_libraries.py", scenario).finding["evidence"]
    assert evidence["bytes_per_iteration"] == pytest.approx(4 * 512 * 256, rel=0.1)


STEP = """
#include "example.h"
void step(void) {
  static Device device;
  static cl_kernel kernel;
  if (!kernel) {
    device = open_device();
    kernel = create_kernel(build_program(device, "kernel void stir(global uint* x) {"
        "for (int i = 0; i < 2000000; ++i) *x = (*x ^ *x >> 7) * 69069 + 1; }"), "stir");
    set_buffer(kernel, 0, create_zeroed_buffer(device, sizeof(cl_uint)));
  }
  launch(device, kernel, 1, NULL);
  finish(device);
}
"""


def hint_for_loader(data, workers):
    need(python := RUNTIMES / "pytorch2.13/bin/python")
    Path("step.c").write_text(STEP)
    succeed("gcc", "-shared", "-fPIC", f"-I{EXAMPLE_SOURCES}", "step.c", "-lOpenCL", "-olibstep.so")
    hint = trace(python, SOURCES / "torch_loads.py", data, workers).hint("device-idle")
    assert hint["evidence"]["reason"] == "input"
    return hint


def slow_parts_in(hint):
    return re.findall(r"(?:set's|loader's) (collate_fn|__getitem__|__iter__)", hint["fix"])


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize("slow", ["collate_fn", "__getitem__"])
def test_a_starved_loader_is_told_its_slow_part(slow, workers):
    assert slow_parts_in(hint_for_loader(slow, workers)) == [slow]


def test_batches_that_are_quick_to_make_get_no_workers():
    fix = hint_for_loader("quick", "0")["fix"]
    assert "Workers may not help" in fix
    assert "num_workers" not in fix


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="a worker would have no core")
def test_workers_for_an_iterable_data_set_must_divide_it():
    hint = hint_for_loader("__iter__", "0")
    assert slow_parts_in(hint) == ["__iter__"]
    assert re.search(r"num_workers to \d.*get_worker_info.*persistent_workers=True", hint["fix"])


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_loader_that_runs_only_library_code_is_told_its_slow_part(workers):
    hint = hint_for_loader("subsets", workers)
    assert slow_parts_in(hint) == ["__getitem__"]
    assert "torch_loads.py" not in hint["detail"]


@pytest.mark.parametrize(("data", "workers"), [("long-lists", "0"), ("short-lists", "1")])
def test_a_loader_whose_batches_have_many_tensors_gets_no_more_workers(data, workers):
    fix = hint_for_loader(data, workers)["fix"]
    assert "numbers as one array" in fix
    assert "num_workers to" not in fix


MODULE = """
import torch
torch.set_num_threads(1)
class Net(torch.nn.Linear):
    state = torch.zeros(256)
    def forward(self, x):
        y = super().forward(x).tanh()
{update}
        return y
net, kept = Net(256, 256), []
{before}
for _ in range(1500):
    {step}
"""
CHAINS = "        self.state = 0.9 * self.state + y.mean(0)"


def leak_of(python, update="", before="", step="net(torch.randn(64, 256))"):
    Path("net.py").write_text(MODULE.format(update=update, before=before, step=step))
    return trace(python, "net.py").finding


def test_an_attribute_that_joins_the_graphs_of_all_steps(python):
    finding = leak_of(python, CHAINS)
    assert finding["site"]["source"].strip() == CHAINS.strip()
    assert finding["fix"].startswith("This line computes an attribute")


def test_an_attribute_that_each_step_resets_is_not_blamed(python):
    update = "        self.state = y.exp()\n" + CHAINS
    finding = leak_of(python, update, step="kept.append(net(torch.randn(64, 256)))")
    assert finding["fix"].startswith("A result that this loop stores")


@pytest.mark.parametrize(
    ("value", "words"),
    [("y.detach().clone()", "This runs in a hook"), ("y.detach()", "makes these has a hook")],
)
def test_a_hook_that_collects_outputs(python, value, words):
    hook = f"net.register_forward_hook(lambda _, x, y: kept.append({value}))"
    assert words in leak_of(python, before=hook)["fix"]


def test_a_setting_is_saved_without_the_lines_around_it(python):
    gap = "\n" * 9
    unused = "def unused():\n    torch.autograd.set_detect_anomaly(True)\n    token = 'SECRET'\n"
    Path("net.py").write_text(f"import torch{gap}{unused}{gap}torch.ones(1 << 22).sum()\n")
    trace(python, "net.py")
    saved = succeed("zstd", "-dc", "result/symbols.json.zst")
    assert "set_detect_anomaly" in saved
    assert "SECRET" not in saved

"""Growth inside a library: who keeps it, and what to advise. Small packages stand in for some."""

import sys
from pathlib import Path

import pytest
from harness import SOURCES, is_at, succeed, trace

# With no device work, growth is judged by the time, which a busy machine makes uneven.
pytestmark = pytest.mark.alone

SCRIPT = (sys.executable, SOURCES / "under_libraries.py")
SOLVER = """
#include <chrono>
#include <deque>
#include <string>
#include <thread>
std::deque<std::string> history, results;
void add_to(std::deque<std::string>& list) {
  auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  list.emplace_back(1000000, 1);
  while (std::chrono::steady_clock::now() < end) {}
}
extern "C" void solve() { add_to(history); }
extern "C" void solve_on_a_thread() { std::thread([] { add_to(results); }).join(); }
extern "C" void forget() { results.clear(); }
"""
COMPILER = """
cache = []
def compile_and_keep():
    cache.append(bytearray(300_000))
    sum(range(200_000))
"""
SAMPLER = """
def mean_of(model):
    samples = []
    for _ in range(200):
        samples.append(model())
        sum(range(200_000))
    mean = sum(sample.count(0) for sample in 2 * samples) / len(samples)
    samples.clear()
    sum(range(3_000_000))
    return mean
def fit(step):
    for number in range(200):
        step(number)
        sum(range(200_000))
    sum(range(3_000_000))
"""


def install(path, text):
    file = Path("site-packages", path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@pytest.fixture
def solver():
    source = install("solver/solver.cpp", SOLVER)
    succeed("c++", "-shared", "-fPIC", "-s", source, "-o", source.with_name("libsolver.so"))


def test_what_is_freed_after_python_has_ended_is_not_blamed_on_the_script(solver):
    finding = trace(*SCRIPT, "history").finding
    assert is_at(finding["site"], "solve")
    assert "solver still held it after Python" in finding["fix"]


def test_a_librarys_own_thread_is_not_taken_for_the_keeper(solver):
    finding = trace(*SCRIPT, "worker_thread").finding
    assert "kept_by" not in finding["evidence"]
    assert "Look for a list" in finding["fix"]
    assert [is_at(place["site"], "solve") for place in finding["related"]] == [True]


def test_compiled_code_gets_the_advice_against_compiling_again():
    install("jax/_src/compiler.py", COMPILER)
    assert "Call jax.jit once" in trace(*SCRIPT, "compiles").finding["fix"]


def test_what_one_call_gathers_and_frees_is_no_fault():
    install("sampler.py", SAMPLER)
    finding = trace(*SCRIPT, "gathers_in_one_call").finding
    assert (finding["id"], finding["evidence"]["reason"]) == ("memory-growth", "one-call")


def test_what_a_callback_keeps_for_the_script_is_its_leak():
    install("sampler.py", SAMPLER)
    assert trace(*SCRIPT, "keeps_in_a_callback").finding["id"] == "host-leak"


def test_a_cache_whose_misses_make_temporaries_is_no_leak():
    assert [f for f in trace(*SCRIPT, "decodes_once").findings if f["severity"] == "fault"] == []


def test_figures_that_are_never_closed():
    pytest.importorskip("matplotlib")
    assert "plt.close(fig)" in trace(*SCRIPT, "figures").finding["fix"]
    assert trace(*SCRIPT, "figures", "closes", output="fixed").findings == []


TRACER = "def trace_to_jaxpr():\n    sum(range(3_000_000))\n"


@pytest.mark.parametrize(("functions", "is_leak"), [(1, False), (40, True)])
def test_what_one_compilation_keeps_is_no_leak(functions, is_leak):
    install("jax/_src/interpreters/partial_eval.py", TRACER)
    install(
        "jax/_src/compiler.py",
        COMPILER + "def build(n):\n    [compile_and_keep() for _ in range(n)]",
    )
    Path("app.py").write_text(
        "from jax._src import compiler\nfrom jax._src.interpreters import partial_eval\n"
        f"for _ in range({functions}):\n"
        f"    partial_eval.trace_to_jaxpr()\n    compiler.build({200 // functions})\n"
    )
    result = trace(sys.executable, "app.py", env={"PYTHONPATH": "site-packages"})
    grows = {"host-leak", "memory-growth"} & {finding["id"] for finding in result.findings}
    assert bool(grows) == is_leak

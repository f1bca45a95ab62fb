"""The CUDA programs that the tests judge, and the two ways to get their results.

With a GPU they are built and run. With none, their recordings in tests/fixtures/cuda are read.
"""

import fcntl
import json
import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import EXAMPLE_SOURCES, GPUWHY, ROOT, execute

HERE = Path(__file__).resolve().parent
RECORDINGS = ROOT / "tests/fixtures/cuda"
SOURCES = {
    source.stem: source
    for folder in (HERE / "programs", EXAMPLE_SOURCES)
    for source in folder.glob("*.cu")
}
# Importing a framework leaves megabytes of heap records, too many to keep as a recording.
NO_HEAP = ("--heap", "off")


@dataclass
class Scenario:
    command: list
    lock: int | None = fcntl.LOCK_EX  # None if it takes its turn by itself
    traced: bool = True
    flags: tuple = ()


def script(imports, path, *arguments, **options):
    command = ["python3", HERE / "programs/turns.py", imports, path, *arguments]
    return Scenario(command, None, **options)


SCENARIOS = {name: Scenario([f"./{name}"]) for name in ("vector_growth", "vector_growth_fixed")}
for mode in (
    *("leak-memory", "leak-handles", "tidy", "transfers", "graph", "threads", "callback"),
    *("waste", "crash", "reset", "wide-block"),
):
    SCENARIOS[mode] = Scenario(["./runtime", mode], fcntl.LOCK_SH)
for mode in (
    *("vector", "slack", "empty-vector", "by-hand", "strand", "exhaust", "abort", "kill", "huge"),
    *("until-full", "limited", "async", "ask-for-less", "unchecked", "stack", "stack-limit"),
    *("neighbour", "no-context", "resize", "no-slack"),
):
    SCENARIOS[mode] = Scenario(["./out_of_memory", mode])
# The cure is a setting, which must be made before PyTorch is imported.
for name, modules in (("pool_fragmentation", "torch"), ("pool_fragmentation_fixed", "os")):
    SCENARIOS[name] = script(modules, EXAMPLE_SOURCES / f"{name}.py", flags=NO_HEAP)
POOLS = dict.fromkeys(
    ("kept-graph", "gradients", "recovers", "profiled", "one-pass", "deep-kept", "skips"), "torch"
)
for mode, modules in (POOLS | {"cupy-kept": "cupy", "beside-jax": "jax,torch"}).items():
    SCENARIOS[f"pools-{mode}"] = script(modules, HERE / "programs/pools.py", mode, flags=NO_HEAP)
WORKLOADS = {
    "loader": "torch._dynamo",
    "graph": "torch",
    "hasty": "torch",
    "cupy": "cupy",
    "jax": "jax",
}
for mode, modules in WORKLOADS.items():
    path = HERE / "programs/workloads.py"
    SCENARIOS[f"workload-{mode}"] = script(
        modules, path, mode, flags=NO_HEAP if mode in ("graph", "hasty") else ()
    )
    SCENARIOS[f"reference-{mode}"] = script(
        f"torch._inductor,{modules}", path, mode, "--profile", traced=False
    )


# Their results are too large to keep.
UNRECORDED = {"threads", "workload-hasty", "workload-loader", "workload-jax"}


def has_gpu():
    return bool(shutil.which("nvidia-smi")) and execute("nvidia-smi", "-L").returncode == 0


def build(name, folder):
    if not (folder / name).exists():
        done = execute(
            "nvcc", "-O1", "-g", "-arch=native", SOURCES[name], "-lcuda", "-o", folder / name
        )
        assert done.returncode == 0, done.stderr


def run(name, folder):
    """Leaves the result in folder/name.result, with the program's output beside its records."""
    scenario = SCENARIOS[name]
    result = folder / f"{name}.result"
    tracer = [GPUWHY, "run", "-q", *scenario.flags, "-o", result, "--"] if scenario.traced else []
    with open(folder / "lock") as lock:
        if scenario.lock is not None:
            fcntl.flock(lock, scenario.lock)
        env = {"CARD_LOCK": lock.name}
        done = execute(*tracer, *scenario.command, cwd=folder, env=env, timeout=600)
    result.mkdir(exist_ok=True)
    outcome = {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr[-2000:]}
    (result / "outcome.json").write_text(json.dumps(outcome))


def run_all(folder):
    """Runs those whose results are not there yet."""
    names = [name for name in SCENARIOS if not (folder / f"{name}.result").exists()]
    (folder / "lock").touch()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: build(name, folder), SOURCES))
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        list(pool.map(lambda name: run(name, folder), names))


def unpack_recordings(folder):
    for archive in RECORDINGS.glob("*.tar.xz"):
        with tarfile.open(archive) as recordings:
            recordings.extractall(folder)

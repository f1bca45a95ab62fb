"""The CUDA programs that the tests judge, and the two ways to get their results.

With a GPU they are built and run. With none, their recordings in tests/fixtures/cuda are read.
"""

import fcntl
import json
import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness import EXAMPLE_SOURCES, GPUWHY, ROOT, execute

HERE = Path(__file__).resolve().parent
RECORDINGS = ROOT / "tests/fixtures/cuda"
# What kit.py has made.
KIT = Path(os.environ.get("GPUWHY_GPU_KIT", "/nonexistent"))
SOURCES = {
    source.stem: source
    for folder in (HERE / "programs", EXAMPLE_SOURCES, EXAMPLE_SOURCES / "slow")
    for source in folder.glob("*.cu")
}
SOURCES["debug_build"] = SOURCES["release_build"] = SOURCES.pop("orbits")
SOURCES["hinted"] = SOURCES["hinted_debug"] = ROOT / "bench/hint_programs/cuda.cu"
BUILD_FLAGS = {"counters": ["-lcublas"], "debug_build": ["-G"], "hinted_debug": ["-G"]}
# Importing a framework leaves megabytes of heap records, too many to keep as a recording.
NO_HEAP = ("--heap", "off")


@dataclass
class Scenario:
    command: list
    lock: int | None = fcntl.LOCK_EX  # None if it takes its turn by itself
    traced: bool = True
    flags: tuple = ()
    env: dict = field(default_factory=dict)
    needs: Path | None = None
    attaches: bool = False  # the program has gpuwhy attach to it


def script(imports, path, *arguments, **options):
    command = ["python3", HERE / "programs/turns.py", imports, path, *arguments]
    return Scenario(command, None, **options)


SCENARIOS = {name: Scenario([f"./{name}"]) for name in ("vector_growth", "vector_growth_fixed")}
for mode in (
    *("leak-memory", "leak-handles", "tidy", "transfers", "graph", "threads", "callback"),
    *("waste", "crash", "reset", "wide-block", "empty-grid", "long-fill"),
):
    SCENARIOS[mode] = Scenario(["./runtime", mode], fcntl.LOCK_SH)
for mode in (
    *("vector", "slack", "empty-vector", "by-hand", "strand", "exhaust", "abort", "kill", "huge"),
    *("until-full", "limited", "async", "ask-for-less", "unchecked", "stack", "stack-limit"),
    *("neighbour", "no-context", "resize", "no-slack"),
):
    SCENARIOS[mode] = Scenario(["./out_of_memory", mode])
for mode in ("updates", "bodies", "resets", "surface"):
    SCENARIOS[mode] = Scenario(["./lifetimes", mode], fcntl.LOCK_SH, flags=NO_HEAP)
TURNS = ("long-turns", "short-turns", "graph-turns")
for mode in (*TURNS, "pile", "poll", "graph-keeps", "graph-frees"):
    SCENARIOS[mode] = Scenario(["./streams", mode], flags=NO_HEAP)
for mode in TURNS:
    SCENARIOS[f"{mode}-by-events"] = Scenario(
        ["./streams", mode], flags=NO_HEAP, env={"GPUWHY_CUPTI": "/nonexistent"}
    )
SCENARIOS["lazy"] = Scenario(["./lazy"], flags=NO_HEAP)
# The cure is a setting, which must be made before PyTorch is imported.
for name, modules in (("pool_fragmentation", "torch"), ("pool_fragmentation_fixed", "os")):
    SCENARIOS[name] = script(modules, EXAMPLE_SOURCES / f"{name}.py", flags=NO_HEAP)
POOLS = dict.fromkeys(
    ("kept-graph", "gradients", "recovers", "profiled", "one-pass", "deep-kept", "skips"), "torch"
)
for mode, modules in (
    POOLS
    | {"cupy-kept": "cupy", "cupy-limit": "cupy", "cupy-streams": "cupy", "beside-jax": "jax,torch"}
).items():
    SCENARIOS[f"pools-{mode}"] = script(modules, HERE / "programs/pools.py", mode, flags=NO_HEAP)
for mode in (
    *("batch", "batch-in-four", "adam", "adam-as-sgd"),
    *("products", "products-in-tf32", "reads", "nested"),
    *("closure", "many-parameters", "many-parameters-fused", "cycles"),
):
    SCENARIOS[f"training-{mode}"] = script(
        "torch._dynamo", HERE / "programs/training.py", mode, flags=NO_HEAP
    )
for mode in (
    *("prints", "branches", "fetches", "masks", "tunes", "tunes-once", "starves", "feeds"),
    *("collates", "collates-in-a-worker"),
):
    SCENARIOS[f"habits-{mode}"] = script("torch", HERE / "programs/habits.py", mode, flags=NO_HEAP)
for mode in ("host-pointer", "null", "far-index", "misaligned", "assertion", "host-read"):
    SCENARIOS[f"crashes-{mode}"] = Scenario(["./crashes", mode], fcntl.LOCK_SH, flags=NO_HEAP)
MODULES = HERE / "programs/modules.py"
SMALL_JAX_POOL = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.013"}
MISTAKES = HERE / "programs/mistakes.py"
for mode in (
    *("label", "token", "probability", "index", "two-devices", "to-numpy", "worker"),
    *("other-error", "slices", "whole-tensors", "empties", "loops-over-elements", "replays"),
):
    SCENARIOS[f"mistakes-{mode}"] = script("torch", MISTAKES, mode, flags=NO_HEAP)
for mode in ("keeps-models", "keeps-checkpoint"):
    SCENARIOS[f"mistakes-{mode}"] = script("torch._dynamo", MISTAKES, mode, flags=NO_HEAP)
for mode in (
    "anomaly",
    "blocking",
    "attention",
    "math-attention",
    "eager-attention",
    "broadcast",
    "broadcast-that-fits",
    "hook",
    "recompiles",
):
    for name in (mode, f"{mode}-fixed"):
        imports = "torch._dynamo" if mode == "recompiles" else "torch"
        SCENARIOS[f"modules-{name}"] = script(imports, MODULES, name, flags=NO_HEAP)
for mode in ("plain-list", "plain-tensor", "rows", "loads-on-device"):
    SCENARIOS[f"modules-{mode}"] = script("torch", MODULES, mode, flags=NO_HEAP)
for mode in ("unrolled", "saved", "nans"):
    for name in (mode, f"{mode}-fixed"):
        SCENARIOS[f"tracing-{name}"] = script(
            "jax", HERE / "programs/tracing.py", name, flags=NO_HEAP, env=SMALL_JAX_POOL
        )
for name in ("debug_build", "release_build"):
    SCENARIOS[name] = Scenario([f"./{name}"], flags=NO_HEAP)
SCENARIOS["mistakes-gradient-graphs"] = script("torch", MISTAKES, "gradient-graphs")
for modules, modes in {
    "torch._dynamo": ("torch-chain", "torch-copy", "embedding", "embedding-fixed"),
    "cupy": ("cupy-chain", "cupy-chain-fixed"),
    "jax": ("jax-chain", "jax-chain-fixed", "jax-copy", "jax-copy-fixed"),
}.items():
    for mode in modes:
        SCENARIOS[f"traffic-{mode}"] = script(
            modules, HERE / "programs/traffic.py", mode, flags=NO_HEAP
        )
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

ON_CPU = ["python3", HERE / "programs/stays_on_cpu.py"]
for name, mode, env in (
    ("left", "torch", {}),
    ("hidden", "torch", {"CUDA_VISIBLE_DEVICES": ""}),
    ("jax", "jax", {"JAX_PLATFORMS": "cpu"}),
):
    SCENARIOS[f"on-cpu-{name}"] = Scenario([*ON_CPU, mode], None, flags=NO_HEAP, env=env)
RANKS = HERE / "programs/ranks.py"
SCENARIOS["ranks-mpi"] = Scenario(
    ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2", "python3", RANKS, "mpi"],
    flags=NO_HEAP,
)
SCENARIOS["ranks-gloo"] = Scenario(
    ["torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", RANKS, "gloo"],
    flags=NO_HEAP,
)

COUNTERS = ("--counters", *NO_HEAP)
for mode in ("kinds", "threads", "graph"):
    SCENARIOS[f"counters-{mode}"] = Scenario(["./counters", mode], flags=COUNTERS)
SCENARIOS["counters-chosen"] = Scenario(
    ["./counters", "kinds"], flags=("--kernel", "chase", "--kernel", "absent", *NO_HEAP)
)
WAITS = (
    *("host", "every-step", "copy", "thread", "kernel", "seventeenth", "value", "callback"),
    *("unread", "context", "free", "reset", "exit", "second", "queue"),
)
for mode in WAITS:
    SCENARIOS[f"waits-{mode}"] = Scenario(["./waits", mode], flags=COUNTERS)
NCU_METRICS = "dram__bytes.sum.per_second,sm__warps_active.avg.pct_of_peak_sustained_active"
SCENARIOS["counters-ncu"] = Scenario(
    [
        *("ncu", "--clock-control", "none", "--cache-control", "none", "--metrics", NCU_METRICS),
        *("--csv", "--print-units", "base", "--launch-skip", "19", "--launch-count", "6"),
        *("./counters", "kinds"),
    ],
    traced=False,
)
for name, flags in (("marked", NO_HEAP), ("marked-counters", COUNTERS)):
    SCENARIOS[name] = script("torch", HERE / "programs/marked.py", flags=("--start-paused", *flags))
SCENARIOS["regions"] = script(
    "torch", HERE / "programs/regions.py", flags=("--start-paused", *NO_HEAP)
)
SCENARIOS["kept"] = Scenario(["./runtime", "threads"], fcntl.LOCK_SH, flags=("--keep", "1MB"))
SCENARIOS["faults-to-device"] = Scenario(["./hinted", "faults-to-device"], flags=NO_HEAP)
for name, program in (("strides", "./hinted"), ("strides-debug", "./hinted_debug")):
    SCENARIOS[name] = Scenario([program, "strides"], flags=NO_HEAP)
SCENARIOS["pageable"] = Scenario(["./pageable_transfer"], flags=NO_HEAP)
SCENARIOS["pageable-fixed"] = Scenario(["./pageable_transfer", "--fixed"], flags=NO_HEAP)


def under(runtime, *command, **env):
    env["LD_LIBRARY_PATH"] = f"{KIT / runtime}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    return Scenario(command, flags=NO_HEAP, env=env, needs=KIT)


def offload(build, runtime, function, **env):
    drives = ROOT / "tests/programs/offload/drives.py"
    return under(runtime, "python3", "-S", drives, KIT / f"{build}.so", function, **env)


for function in ("keeps_blocks", "frees_blocks", "asks_too_much"):
    SCENARIOS[f"gcc-{function}"] = offload("gcc-routines", "gomp", function)
    SCENARIOS[f"clang-{function}"] = offload("clang-routines", "llvm", function)
for function in ("steps", "resident", "leaks", "exits", "one_team"):
    SCENARIOS[f"gcc-{function}"] = offload("gcc-nvptx", "gomp", function)
    SCENARIOS[f"clang-{function}"] = offload("clang-cuda12", "llvm", function)
SCENARIOS |= {
    "gcc-no-image": offload("gcc-host", "gomp", "resident"),
    "clang-no-image": offload("clang-host", "llvm", "steps"),
    "gcc-no-plugin": offload("gcc-nvptx", "no-plugin", "steps"),
    "gcc-preloaded": offload("gcc-nvptx", "gomp", "steps", LD_PRELOAD=f"{KIT}/gomp/libgomp.so.1"),
    "openacc": under("gomp", KIT / "openacc"),
    "openacc-no-plugin": under("no-plugin", KIT / "openacc"),
    "clang-cuda13": offload("clang-cuda13", "llvm", "steps"),
}
SCENARIOS["attached"] = script(
    "torch", HERE / "programs/attached.py", GPUWHY, "attached.result", attaches=True
)
NVIDIA_OPENCL = {"OCL_ICD_FILENAMES": "libnvidia-opencl.so.1"}
for name, command, flags in (
    ("events", ["objects", "events"], ()),
    ("late", ["late_out_of_memory"], ()),
    ("late-fixed", ["late_out_of_memory", "--fixed"], ()),
    ("fix", ["throttled", "storm"], ("--fix", "backlog=50")),
    ("fix-gated", ["throttled", "user_event_in_each_step"], ("--fix", "backlog=50")),
    ("bounded", ["bounded", "in_order"], ()),
):
    SCENARIOS[f"opencl-{name}"] = Scenario(
        [KIT / command[0], *command[1:]], flags=flags, env=NVIDIA_OPENCL, needs=KIT
    )

# These have no recording among the fixtures. Most are too large to keep.
UNRECORDED = {
    "attached",
    "threads",
    "kept",
    "opencl-fix",
    "opencl-bounded",
    "workload-loader",
    "workload-jax",
    "training-reads",
    *("mistakes-token", "mistakes-probability", "mistakes-to-numpy", "mistakes-gradient-graphs"),
    *("traffic-embedding", "traffic-embedding-fixed"),
}


def has_gpu():
    return bool(shutil.which("nvidia-smi")) and execute("nvidia-smi", "-L").returncode == 0


def build(name, folder):
    if not (folder / name).exists():
        libraries = ["-lcuda", *BUILD_FLAGS.get(name, [])]
        done = execute(
            "nvcc", "-O1", "-g", "-arch=native", SOURCES[name], *libraries, "-o", folder / name
        )
        assert done.returncode == 0, done.stderr


def run(name, folder):
    """Leaves the result in folder/name.result, with the program's output beside its records."""
    scenario = SCENARIOS[name]
    result = folder / f"{name}.result"
    tracer = [GPUWHY, "run", "-q", *scenario.flags, "-o", result, "--"]
    tracer = tracer if scenario.traced and not scenario.attaches else []
    with open(folder / "lock") as lock:
        if scenario.lock is not None:
            fcntl.flock(lock, scenario.lock)
        env = scenario.env | {"CARD_LOCK": lock.name}
        done = execute(*tracer, *scenario.command, cwd=folder, env=env, timeout=600)
    result.mkdir(exist_ok=True)
    outcome = {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr[-2000:]}
    (result / "outcome.json").write_text(json.dumps(outcome))


def run_all(folder):
    """Runs those whose results are not there yet."""
    names = [
        name
        for name, scenario in SCENARIOS.items()
        if not (folder / f"{name}.result").exists()
        and (scenario.needs is None or scenario.needs.exists())
    ]
    (folder / "lock").touch()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: build(name, folder), SOURCES))
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        list(pool.map(lambda name: run(name, folder), names))


def unpack_recordings(folder):
    for archive in RECORDINGS.glob("*.tar.xz"):
        with tarfile.open(archive) as recordings:
            recordings.extractall(folder)

"""Python scripts that reach the stand-in CUDA driver through a package's native code."""

import shutil
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import GPUWHY, PROGRAMS, succeed, tagged, trace
from test_python import VERSIONS, python_of

LIBRARY = PROGRAMS / "libcuda_package.so"
START = """import ctypes
plugin, package = [ctypes.PyDLL(path) for path in {}]
package.start()
class JaxRuntimeError(Exception): pass
class OutOfMemoryError(Exception): pass
def warn(text): plugin.warn(text.encode())
def say(text): package.raise_text(ctypes.py_object(JaxRuntimeError), text.encode())
def throw(error): package.raise_object(ctypes.py_object(type(error)), ctypes.py_object(error))
"""
FIRST_LINE = START.count("\n") + 1
JAX_ERROR = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate"

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="the build has no CUDA collector")


def run(text, place="site-packages/jaxlib/core.so", status=0, python=sys.executable):
    paths = [Path(name).absolute() for name in ("site-packages/jax_plugins/cuda.so", place)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(LIBRARY, path)
    Path("script.py").write_text(START.format([str(path) for path in paths]) + text)
    env = {"LD_LIBRARY_PATH": f"{PROGRAMS}/driver:{PROGRAMS}/toolkit/lib64"}
    return trace(python, "script.py", status=status, env=env)


def launches_by_line():
    succeed(GPUWHY, "export", "--to", "sqlite", "-o", "db")
    rows = sqlite3.connect("db").execute("SELECT file, line FROM kernels")
    return Counter((Path(file).name, line) for file, line in rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_code_that_takes_the_place_of_other_code_has_its_own_lines(version):
    run(
        """for turn in range(200):
    exec(compile("\\n" * (turn % 4) + "package.launch_twice()", f"/cell{turn % 5}.py", "exec"))
""",
        python=python_of(version),
    )
    assert launches_by_line() == {
        (f"cell{n}.py", line): 20 for n in range(5) for line in (1, 2, 3, 4)
    }


def test_the_lines_of_the_users_own_extension_are_told_apart():
    run("for _ in range(100): package.launch_twice()", place="own.so")
    assert launches_by_line() == {
        ("cuda_package.c", tagged(tag)[1]): 100 for tag in ("package-first", "package-second")
    }


@pytest.mark.parametrize(
    ("statement", "size", "cause"),
    [
        (f"say('{JAX_ERROR} 1073741824 bytes.')", 1 << 30, "exhausted"),
        (f"throw(JaxRuntimeError('{JAX_ERROR} 1.50GiB with'))", 3 << 29, "exhausted"),
        (f"say('{JAX_ERROR} 2.00TiB.')", 2 << 40, "single-allocation-limit"),
    ],
)
def test_a_refusal_inside_jaxs_pool(statement, size, cause):
    finding = run(statement, status=1).finding
    assert (finding["id"], finding["cause"]) == ("allocation-failed", cause)
    assert finding["evidence"]["requested_bytes"] == size
    assert FIRST_LINE in [frame["line"] for frame in finding["stack"]]
    assert "jnp.split" in finding["fix"]


WARNING = "Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00GiB (rounded to 1)"


def test_an_error_that_jax_raises_later_is_at_the_line_that_asked():
    result = run(f"warn('{WARNING}')\nsay('{JAX_ERROR} 2.00GiB')", status=1)
    assert result.finding["evidence"]["requested_bytes"] == 1 << 30
    assert FIRST_LINE in [frame["line"] for frame in result.finding["stack"]]
    assert WARNING in result.process.stderr


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"warn('{WARNING}')\npackage.launch_twice()\nsay('another matter')", 1),
        (f"try: say('{JAX_ERROR} 1.00GiB')\nexcept JaxRuntimeError: package.launch_twice()", 0),
    ],
    ids=["only warned of", "caught"],
)
def test_a_refusal_that_does_not_end_the_program_is_no_fault(text, status):
    assert run(text, status=status).findings == []


def test_cupys_own_limit():
    text = (
        "Out of memory allocating 2,048 bytes (allocated so far: 0 bytes, limit set to: 9 bytes)."
    )
    result = run(f"throw(OutOfMemoryError('{text}'))", "site-packages/cupy/cuda/memory.so", 1)
    assert result.finding["evidence"]["requested_bytes"] == 2048
    assert "CUPY_GPU_MEMORY_LIMIT" in result.finding["fix"]


ON_GPU = "/job:localhost/replica:0/task:0/device:GPU:0"
OOM = f"OOM when allocating tensor with shape[64,1024,1024] and type half on {ON_GPU} by allocator"


@pytest.mark.parametrize(
    ("warning", "error", "size"),
    [
        ("", f"{OOM} GPU_0_bfc [Op:Fill]", 1 << 27),
        (
            WARNING.replace("to 1)", "to 4096)"),
            f"Mul_device_{ON_GPU}}} failed to allocate memory",
            4096,
        ),
        ("", f"{OOM} gpu_host_bfc", None),
    ],
    ids=["with a shape", "with no size", "on the host"],
)
def test_a_refusal_inside_tensorflows_pool(warning, error, size):
    script = f"""class _NotOkStatusException(Exception): pass
package.warn({warning.encode()})
throw(_NotOkStatusException('{error}', 8))"""
    result = run(script, "site-packages/tensorflow/python/_pywrap_tfe.so", 1)
    found = [each for each in result.findings if each["id"] == "allocation-failed"]
    assert [each["evidence"]["requested_bytes"] for each in found] == ([size] if size else [])
    for finding in found:
        assert finding["title"].startswith("TensorFlow's pool has no room")
        assert FIRST_LINE + 2 in [frame["line"] for frame in finding["stack"]]


def test_under_xla_a_node_whose_kernel_changes_is_counted_as_that_kernel():
    assert run("plugin.update_and_launch()").launches == {"first": 100, "second": 50}

"""A report with no kernel always says why."""

import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, execute, report, succeed, trace
from toolchains import DRIVES, library, need, stand_in_gpu, without_driver

LOADS = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"


def tree_of(result):
    return {
        (row["depth"], row["program"], row["state"]) for row in result.empty_profile["process_tree"]
    }


def compile_empty(*flags):
    done = execute("cc", "-x", "c", "-", *flags, input="int main(void) { return 3; }")
    assert done.returncode == 0, done.stderr


def test_the_tree_shows_who_came_how_far():
    script = f"sort /dev/null; /usr/bin/python3 -c '{LOADS}' libOpenCL.so.1; true"
    result = trace("sh", "-c", script)
    assert (result.empty_profile["cause"], result.empty_profile["site"]) == ("no-gpu-calls", None)
    assert tree_of(result) == {
        (0, "sh", "traced, loaded no GPU runtime"),
        (1, "sort", "traced, loaded no GPU runtime"),
        (1, "python3", "loaded OpenCL, no call seen"),
    }


def test_a_launcher_with_no_gpu_work_of_its_own_is_no_fault():
    assert trace("sh", "-c", f"{PROGRAMS}/every_device; true").sure_findings == []


def test_data_constructs_and_no_region():
    result = trace(*DRIVES, library("gcc-host"), "only_data")
    assert (result.empty_profile["cause"], result.findings) == ("no-kernels", [])
    assert "and none was seen to run" in result.empty_profile["detail"]
    assert "model.so was built with no device code" in result.empty_profile["detail"]


@pytest.mark.parametrize("launcher", [(), ("env",), ("sh", "-c", '"$0"; exit $?')])
def test_a_static_program(launcher):
    compile_empty("-static", "-o", "app")
    result = trace(*launcher, "./app", status=3)
    assert result.empty_profile["cause"] == "static-binary"
    assert (len(launcher) > 0, "app", "not traced: statically linked") in tree_of(result)


def test_the_systems_static_helpers_are_not_the_cause():
    need(Path("/sbin/ldconfig"))
    assert trace("sh", "-c", "/sbin/ldconfig -p; true").empty_profile["cause"] == "no-gpu-calls"


def test_an_api_that_has_no_collector():
    compile_empty("-shared", "-o", "libamdhip64.so")
    finding = trace("/usr/bin/python3", "-c", LOADS, "./libamdhip64.so").empty_profile
    assert finding["cause"] == "collector-missing"
    assert "HIP" in finding["title"]


def test_a_driver_that_is_too_old():
    result = trace("/usr/bin/python3", "-c", LOADS, "libcuda.so.1", env=stand_in_gpu(version=11080))
    assert result.empty_profile["cause"] == "unsupported-driver"


def test_a_variable_that_hides_the_gpu():
    env = stand_in_gpu() | {"CUDA_VISIBLE_DEVICES": "-1"}
    finding = trace("/usr/bin/python3", "-c", LOADS, "libcuda.so.1", env=env).empty_profile
    assert finding["cause"] == "no-gpu-calls"
    assert "CUDA_VISIBLE_DEVICES=-1 hides every GPU" in finding["detail"]


def test_the_cuda_runtime_on_a_machine_with_no_driver():
    without_driver()
    compile_empty("-shared", "-o", "libcudart.so.13")
    finding = trace("/usr/bin/python3", "-c", LOADS, "./libcudart.so.13").empty_profile
    assert "has no GPU driver" in finding["detail"]


def test_a_static_program_beside_one_that_launches_is_named():
    compile_empty("-static", "-o", "app")
    result = trace("sh", "-c", f"./app; {PROGRAMS}/every_device")
    assert (result.sure_findings, result.notes) == ([], "Not traced: app (statically linked).")


def test_a_program_that_lacks_a_library():
    compile_empty("-shared", "-o", "libgone.so")
    compile_empty("-o", "app", "-Wl,--no-as-needed", "-L.", "-lgone")
    assert "could not find a library" in trace("./app", status=127).empty_profile["detail"]


def with_directive(directive, before="", after=""):
    return f"""{before}
static int values[100];
int main(void) {{
{directive}
  for (int i = 0; i < 100; ++i) values[i] = i;
{after}
}}
"""


FORTRAN = """program app
  integer :: i, values(100)

  !$OMP TARGET TEAMS DISTRIBUTE PARALLEL DO
  do i = 1, 100
    values(i) = i
  end do
end program
"""
TARGET = "#  pragma omp target teams distribute"
GUARDED = f"int main(void) {{\r\n\r\n#ifdef _OPENMP\r\n{TARGET}\r\n#endif\r\nfor (;0;) {{}} }}"


def run_source(compiler, name, text, *flags):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    Path(name).write_text(text)
    succeed(compiler, "-g", name, "-o", "app", *flags)
    return trace("./app")


@pytest.mark.parametrize(
    ("compiler", "name", "text", "flags", "advice"),
    [
        ("gcc", "a.c", with_directive(TARGET), (), "-fopenmp -foffload"),
        ("gcc", "a.c", with_directive(TARGET), ("-fopenmp-simd",), "-fopenmp -foffload"),
        ("gcc", "a.c", GUARDED, (), "-fopenmp -foffload"),
        ("gcc", "a.c", with_directive("#pragma acc kernels"), ("-fopenmp",), "-fopenacc -foffload"),
        ("clang-19", "a.c", with_directive(TARGET, "/* a */ // b /*"), (), "--offload-arch"),
        ("gfortran", "a.f90", FORTRAN, (), "-fopenmp -foffload"),
    ],
    ids=["gcc", "simd", "guarded", "openacc", "clang", "fortran"],
)
def test_a_directive_that_was_compiled_without_its_flag(compiler, name, text, flags, advice):
    run_source(compiler, name, text, *flags)
    Path(name).unlink()
    Path("app").unlink()
    finding = report("result").empty_profile
    assert finding["evidence"]["reason"] == "directives-ignored"
    assert (Path(finding["site"]["file"]).name, finding["site"]["line"]) == (name, 4)
    assert finding["site"]["source"].strip() == text.split("\n")[3].strip()
    assert advice in finding["fix"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (with_directive(f"#ifdef USE_GPU\n{TARGET}\n#endif"), ()),
        (with_directive(f"/*\n{TARGET}\n*/"), ()),
        (with_directive("#pragma omp parallel for"), ()),
        (
            with_directive(f"if (0) {{\n{TARGET}", after="}"),
            ("-fopenmp", "-foffload=disable", "-O2"),
        ),
    ],
    ids=["other-macro", "comment", "for-the-cpu", "optimised-away"],
)
def test_a_directive_that_the_flag_would_not_bring_back(text, flags):
    assert "reason" not in run_source("gcc", "a.c", text, *flags).empty_profile["evidence"]


def test_a_stub_in_place_of_the_driver():
    Path("stubs").mkdir()
    stub = "int cuInit(void) { return 34; }"
    succeed("cc", "-x", "c", "-", "-shared", "-o", "stubs/libcuda.so.1", input=stub)
    command = ("/usr/bin/python3", "-c", LOADS, "libcuda.so.1")
    finding = trace(*command, env={"LD_LIBRARY_PATH": str(Path("stubs").resolve())}).empty_profile
    assert finding["evidence"]["reason"] == "load-failed"
    assert "stubs folder" in finding["fix"]

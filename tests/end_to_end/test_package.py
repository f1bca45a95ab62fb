"""A user's project, built against an installation that has been moved."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, SOURCES, execute, report, succeed, trace

CONFIGURE = ("cmake", "-G", "Ninja")  # make may not be installed


@pytest.fixture(scope="module")
def moved_installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def check_consumer(program, marker):
    calls = trace(Path(program).resolve(), output=f"{Path(program).name}.result").calls
    assert calls[marker] == calls["clReleaseEvent"] == 20


@pytest.fixture(scope="module")
def built(moved_installation, tmp_path_factory):
    project = shutil.copytree(SOURCES / "consumer", tmp_path_factory.mktemp("user") / "project")
    succeed(*CONFIGURE, "-B", "built", f"-DCMAKE_PREFIX_PATH={moved_installation}", cwd=project)
    succeed("cmake", "--build", "built", cwd=project)
    return project / "built"


@pytest.fixture
def paused(moved_installation):
    return (moved_installation / "bin/gpuwhy", "run", "-q", "-o", "result", "--start-paused", "--")


def test_cmake_finds_the_package(built):
    check_consumer(built / "in_c", "clEnqueueMarker")
    check_consumer(built / "in_cpp", "clEnqueueMarkerWithWaitList")


def test_a_region_in_c(built, paused, runtime):
    figures, *summary = succeed(*paused, built / "regions").splitlines()
    assert figures == "3 0 7 1 1"
    assert summary[0].startswith('gpuwhy: "solve" took')
    whole = report("result")
    assert (whole.launches, whole.ranges["part"]["kernel_launches"]) == (
        {"first": 3, "second": 4},
        4,
    )


def test_regions_in_cpp_nest(built, paused):
    assert succeed(*paused, built / "guards") == "2 3 1 5\n"
    assert report("result").launches == {"first": 11, "second": 5}


def test_a_region_leaves_a_run_that_was_not_paused_collecting(built):
    result = trace(built / "guards")
    assert (result.process.stdout, result.launches) == ("2 3 1 5\n", {"first": 111, "second": 5})


def test_alone_the_program_runs_and_is_told_how_to_start(built):
    output = succeed(built / "regions")
    assert output.startswith("-1 -1 -1 0 0\n")
    assert "gpuwhy run --start-paused" in output


def test_the_installed_python_module_is_found(paused):
    assert (
        succeed(*paused, sys.executable, "-c", "import gpuwhy; print(gpuwhy.is_active())")
        == "True\n"
    )


def test_cmake_says_why_a_component_is_missing(moved_installation):
    configure = (
        *CONFIGURE,
        "-S",
        SOURCES / "consumer",
        f"-DCMAKE_PREFIX_PATH={moved_installation}",
    )
    succeed(*configure, "-B", "built", "-DCOMPONENTS=bounded_queue")
    unknown = execute(*configure, "-B", "built", "-DCOMPONENTS=nonsense")
    assert "no component named nonsense" in unknown.stderr
    hidden = ("-DCOMPONENTS=bounded_queue", "-DCMAKE_DISABLE_FIND_PACKAGE_OpenCL=ON")
    assert "bounded_queue needs OpenCL" in execute(*configure, "-B", "built", *hidden).stderr


def test_pkg_config_finds_the_package(moved_installation):
    search = {"PKG_CONFIG_PATH": f"{moved_installation}/share/pkgconfig"}
    flags = shlex.split(succeed("pkg-config", "--cflags", "--libs", "gpuwhy", env=search))
    succeed("cc", SOURCES / "consumer/in_c.c", *flags, "-lOpenCL", "-o", "in_c")
    check_consumer("in_c", "clEnqueueMarker")

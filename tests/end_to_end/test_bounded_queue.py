"""The public header that bounds a queue, and the package that other projects find it in."""

import shlex
import shutil
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, SOURCES, execute, trace

BOUNDED = PROGRAMS / "bounded"
CL_INVALID_COMMAND_QUEUE = -36
CONFIGURE = ("cmake", "-G", "Ninja")  # make may not be installed


def succeed(*command, **options):
    done = execute(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def numbers(scenario):
    return [int(word) for word in succeed(BOUNDED, scenario).split()]


@pytest.mark.parametrize(
    ("scenario", "window"),
    [("in_order", 100), ("out_of_order", 100), ("polling", 100), ("no_window", 2)],
)
def test_no_more_commands_are_pending_than_the_window(runtime, scenario, window):
    (most_pending,) = numbers(scenario)
    assert 0 < most_pending <= window


def test_it_waits_only_when_the_whole_window_is_pending(runtime):
    assert numbers("held") == [100, 0]


def test_a_failed_marker_is_reported_and_tried_again():
    assert numbers("bad_queue") == [0, CL_INVALID_COMMAND_QUEUE, CL_INVALID_COMMAND_QUEUE]


def test_each_marker_is_released_once(runtime):
    result = trace(BOUNDED, "many")
    assert result.calls["clEnqueueMarkerWithWaitList"] == result.calls["clReleaseEvent"] == 1800
    assert result.findings == []


@pytest.fixture(scope="module")
def moved_installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def check_consumer(program, marker):
    calls = trace(Path(program).resolve(), output=f"{program}.result").calls
    assert calls[marker] == calls["clReleaseEvent"] == 20


def test_cmake_finds_the_package(moved_installation):
    shutil.copytree(SOURCES / "consumer", "project")
    succeed(*CONFIGURE, "-S", "project", "-B", "built", f"-DCMAKE_PREFIX_PATH={moved_installation}")
    succeed("cmake", "--build", "built")
    check_consumer("built/in_c", "clEnqueueMarker")
    check_consumer("built/in_cpp", "clEnqueueMarkerWithWaitList")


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

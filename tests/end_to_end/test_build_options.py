"""What a build with no CUDA toolkit does."""

import shutil
from pathlib import Path

import pytest
from harness import BUILD, GPUWHY, PROGRAMS, ROOT, execute, report, succeed
from toolchains import need


def test_cmake_says_that_cuda_is_left_out():
    options = (
        "-DGPUWHY_CUDA=OFF",
        "-DGPUWHY_WEB=OFF",
        "-DGPUWHY_SERVE=OFF",
        "-DGPUWHY_BUILD_TESTS=OFF",
    )
    assert "Left out: CUDA" in succeed("cmake", "-G", "Ninja", "-S", ROOT, "-B", ".", *options)
    commands = succeed("ninja", "-t", "commands", "gpuwhy_collector")
    assert ("cuda/left_out.cpp" in commands, "cuda/calls.cpp" in commands) == (True, False)


def test_a_part_that_cannot_be_built_is_never_left_out_in_silence():
    Path("bin").mkdir()
    Path("bin/micromamba").symlink_to(shutil.which("false"))
    options = ("-DGPUWHY_CUDA=OFF", "-DGPUWHY_WEB=OFF", "-DGPUWHY_BUILD_TESTS=OFF")
    configure = ("cmake", "-G", "Ninja", "-S", ROOT, "-B", ".", *options)
    offline = {"PATH": f"{Path('bin').resolve()}:/usr/bin:/bin"}
    refused = execute(*configure, env=offline)
    if refused.returncode == 0:
        pytest.skip("this system has a current cpp-httplib of its own")
    assert "-DGPUWHY_SERVE=OFF" in refused.stderr
    succeed(*configure, "-DGPUWHY_ALLOW_MISSING=ON", env=offline)
    assert "lacks `gpuwhy serve`" in Path("left-out.txt").read_text()


def test_the_report_says_that_cuda_was_left_out():
    need(PROGRAMS / "cuda_driver")
    shutil.copytree(BUILD / "tests/without_cuda", "prefix")
    Path("prefix/bin").mkdir()
    program = shutil.copy(GPUWHY, "prefix/bin")
    succeed(program, "run", "-q", "-o", "result", "--", PROGRAMS / "cuda_driver", "leak")
    assert "CUDA collector was left out" in str(report("result").json)

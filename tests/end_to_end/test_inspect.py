"""gpuwhy inspect."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from harness import execute, gpuwhy, is_at
from toolchains import NVCC, library, need, stand_in_gpu, without_driver

REGIONS = 10


def inspect(*paths, **options):
    done = gpuwhy("inspect", "--format", "json", *paths, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def causes_of(file):
    (verdict,) = file["verdicts"]
    assert verdict["can_run"] == (verdict["causes"] == [])
    return [cause["cause"] for cause in verdict["causes"]]


def test_the_machine():
    here = inspect(env=stand_in_gpu(sm=86))
    assert [(gpu["name"], gpu["architecture"]) for gpu in here["gpus"]] == [("Stand-in", "sm_86")]
    traced = {api["name"]: api["traced"] for api in here["apis"]}
    assert (traced["CUDA"], traced["OpenCL"]) == (True, True)


def test_a_machine_with_no_driver():
    without_driver()
    assert "Not traced. It cannot run" in gpuwhy("inspect").stdout


@pytest.mark.parametrize(
    ("toolchain", "sm", "images", "causes"),
    [
        ("gcc-host", 90, [], ["no-device-image"]),
        ("gcc-nvptx", 90, ["sm_80"], []),
        ("gcc-nvptx", 75, ["sm_80"], ["architecture-mismatch"]),
        ("clang-host", 90, [], ["no-device-image"]),
        ("clang-cpu", 90, ["x86_64"], []),
        ("clang14-cpu", 90, ["x86_64"], []),
        ("clang-sm90", 80, ["sm_90"], ["architecture-mismatch"]),
    ],
)
def test_regions_images_and_whether_they_can_run(toolchain, sm, images, causes):
    (file,) = inspect(library(toolchain), env=stand_in_gpu(sm=sm))["files"]
    assert [image["architecture"] for image in file["images"]] == images
    assert causes_of(file)[:1] == causes
    assert len(file["regions"]) == REGIONS
    assert is_at(file["regions"][0], "twice")


@pytest.mark.parametrize("flags", [("-s",), ("-fno-plt",), ("-fcf-protection", "-Wl,-z,ibtplt")])
def test_gccs_regions_are_found_however_it_is_linked(flags):
    (file,) = inspect(library("gcc-host", "-O0", *flags))["files"]
    assert len(file["regions"]) == REGIONS


def test_a_fat_binary():
    need(NVCC)
    Path("k.cu").write_text("__global__ void k() {}")
    codes = (
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]",
    )
    done = execute(
        NVCC, *codes, "-shared", "-cudart=none", "-Xcompiler=-fPIC", "k.cu", "-o", "k.so"
    )
    assert done.returncode == 0, done.stderr
    for sm, runs in {80: True, 86: True, 90: True, 75: False, 100: False}.items():
        (file,) = inspect("k.so", env=stand_in_gpu(sm=sm))["files"]
        images = [(image["architecture"], image["portable"]) for image in file["images"]]
        assert images == [("sm_80", False), ("sm_90a", False), ("sm_90a", True)]
        assert causes_of(file) == ([] if runs else ["architecture-mismatch"])


def test_a_package_is_searched_and_nothing_in_it_is_run():
    Path("package/inner").mkdir(parents=True)
    shutil.copy(library("gcc-host"), "package/inner/\x1b[31m.so")
    source = '#include <stdio.h>\n__attribute__((constructor)) void f(void) { fopen("ran", "w"); }'
    assert (
        execute(
            "cc", "-x", "c", "-", "-shared", "-fPIC", "-o", "package/plain.so", input=source
        ).returncode
        == 0
    )
    Path("package/__init__.py").write_text("open('ran', 'w')")
    Path("package/loop").symlink_to(".")
    Path("package/twin.so").symlink_to("plain.so")
    Path("package/cut.so").write_bytes(Path("package/plain.so").read_bytes()[:999])
    os.mkfifo("package/pipe")
    found = inspect("package")
    assert (len(found["files"]), found["plain_files"]) == (1, 1)
    assert found["errors"] == ["package/cut.so is damaged: it is cut short"]
    assert "\x1b" not in gpuwhy("inspect", "package").stdout
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"#!/bin/sh\n", "is a script"),
        (b"text", "is not an ELF"),
        (b"\x7fELF\2", "cut short"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_gets_a_clear_line_and_the_rest_are_shown(content, words):
    if content is not None:
        Path("bad").write_bytes(content)
    done = gpuwhy("inspect", "bad", "/bin/true")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr
    assert "no target region and no device image" in done.stdout


@pytest.mark.parametrize("toolchain", ["gcc-host", "clang-cpu"])
def test_random_damage_never_crashes_it(toolchain):
    whole = library(toolchain).read_bytes()
    choose = random.Random(4)
    Path("damaged").mkdir()
    for index in range(300):
        damaged = bytearray(whole)
        for _ in range(choose.choice([1, 8, 200])):
            at = choose.choice(
                [choose.randrange(4, 64), -choose.randrange(2500), choose.randrange(4, len(whole))]
            )
            damaged[at or 4] = choose.choice([0, 255, choose.randrange(256)])
        Path("damaged", f"{index}.so").write_bytes(damaged)
    found = inspect("damaged")
    assert len(found["files"]) + found["plain_files"] + len(found["errors"]) == 300
    assert found["files"]
    assert found["errors"]

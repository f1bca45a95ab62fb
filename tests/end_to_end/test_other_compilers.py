"""GCC's OpenACC, and files that link what NVIDIA's HPC compilers link."""

import json
from pathlib import Path

import pytest
from harness import gpuwhy, succeed, trace
from toolchains import CONDAS_LIBGOMP, NVPTX, OFFLOAD, PLUGIN, need, stand_in_gpu

SOURCE = OFFLOAD / "openacc.c"


def verdict_on(file, **variables):
    done = gpuwhy("inspect", "--format", "json", file, env=stand_in_gpu() | variables)
    (verdict,) = json.loads(done.stdout)["files"][0]["verdicts"]
    return verdict["api"], [cause["cause"] for cause in verdict["causes"]]


def test_following_the_advice_gives_openacc_device_code():
    need(PLUGIN)
    succeed("gcc", "-g", "-fopenacc", "-foffload=disable", SOURCE, "-o", "plain")
    # With a GPU at hand, libgomp stops the program at the region.
    finding = trace("./plain", env=stand_in_gpu(), status=1).empty_profile
    assert finding["evidence"]["reason"] == "cpu-only-build"
    assert "1 OpenACC region" in finding["detail"]
    flags = [word for word in finding["fix"].split(", and without")[0].split() if word[0] == "-"]
    succeed("gcc", *flags, SOURCE, "-o", "mended")
    assert verdict_on("mended") == ("openacc", [])

    assert verdict_on("mended", ACC_DEVICE_TYPE="host")[1] == ["disabled-by-environment"]
    kept_off = trace("./mended", env=stand_in_gpu() | {"ACC_DEVICE_TYPE": "host"}, output="off")
    assert kept_off.empty_profile["fix"].startswith("Unset ACC_DEVICE_TYPE.")


@pytest.mark.parametrize(
    ("libraries", "variables", "causes", "fix"),
    [
        (["nvomp"], {}, ["no-device-image"], "-acc=gpu for OpenACC, and with -gpu=cc90"),
        (["acchost", "accdevice"], {}, [], "If it should use a GPU"),
        (["acchost", "accdevice"], {"CUDA_VISIBLE_DEVICES": ""}, ["no-device"], "Unset CUDA_"),
    ],
)
def test_a_file_of_nvidias_compilers(libraries, variables, causes, fix):
    for name in libraries:
        succeed("gcc", "-shared", "-xc", "/dev/null", "-o", f"lib{name}.so")
    links = ["-L.", f"-Wl,--no-as-needed,-rpath,{Path.cwd()}", *(f"-l{name}" for name in libraries)]
    succeed("gcc", SOURCE, *links, "-o", "app")
    assert verdict_on("app", **variables) == ("nvhpc", causes)
    finding = trace("./app", env=stand_in_gpu(sm=90) | variables).empty_profile
    assert "app was built by NVIDIA's HPC compilers" in finding["detail"]
    assert fix in finding["fix"]


def test_openacc_under_a_libgomp_that_has_no_plugin():
    need(PLUGIN, CONDAS_LIBGOMP)
    succeed("gcc", "-g", "-fopenacc", *NVPTX[1:], SOURCE, "-o", "app")
    result = trace("./app", env=stand_in_gpu() | {"LD_PRELOAD": str(CONDAS_LIBGOMP)})
    assert result.process.stdout == "499500\n"
    assert "libgomp" in result.empty_profile["detail"].split("could run on a GPU, since")[1]
    assert trace("./app", env=stand_in_gpu(), output="on-gpu").findings == []

"""OpenMP offload and OpenCL on an NVIDIA GPU."""

import pytest
from judge import faults, summary, tag_of

ARRAY_BYTES = 8 << 16
STEPS = 20
compilers = pytest.mark.parametrize("compiler", ["gcc", "clang"])


def region_of(result):
    (row,) = [row for row in result.json["target_constructs"] if row["construct"] == "region"]
    return row


@pytest.mark.parametrize("name", ["gcc-steps", "gcc-preloaded", "clang-steps"])
def test_a_region_is_tied_to_its_kernels_and_copies_with_nothing_counted_twice(result_of, name):
    result = result_of(name)
    assert (result.process.stdout, faults(result)) == (f"{2**STEPS}\n", [])
    region = region_of(result)
    assert (tag_of(region["site"]), region["ran_on"], region["calls"]) == ("twice", "device", STEPS)
    (kernel,) = result.json["kernels"]
    assert (kernel["calls"], kernel["total_ns"]) == (STEPS, region["kernel_ns"])
    assert region["from_device_bytes"] == STEPS * ARRAY_BYTES
    assert {row["direction"]: row["bytes"] for row in result.json["transfers"]} == {
        "host-to-device": region["to_device_bytes"],
        "device-to-host": region["from_device_bytes"],
    }


@compilers
def test_resident_data_is_not_the_regions_to_copy(result_of, compiler):
    result = result_of(f"{compiler}-resident")
    assert (result.process.stdout, faults(result)) == (f"{2**STEPS}\n", [])
    assert region_of(result)["to_device_bytes"] < 1000


@compilers
def test_data_that_is_entered_and_never_exited(result_of, compiler):
    leaky = result_of(f"{compiler}-leaks")
    assert summary(faults(leaky)) == {"enter": ("device-leak", "driver")}
    assert not any("`target data`" in finding["fix"] for finding in leaky.findings)
    assert faults(result_of(f"{compiler}-exits")) == []


@compilers
def test_teams_are_counted(result_of, compiler):
    assert region_of(result_of(f"{compiler}-one_team"))["teams"] == 1
    assert region_of(result_of(f"{compiler}-steps"))["teams"] > 100


@compilers
def test_blocks_from_omp_target_alloc_and_their_copies_count_once(result_of, compiler):
    leaky, fixed = (result_of(f"{compiler}-{verb}_blocks") for verb in ("keeps", "frees"))
    assert (leaky.process.stdout, fixed.process.stdout, faults(fixed)) == ("101\n", "101\n", [])
    (leak,) = faults(leaky)
    assert (leak["id"], tag_of(leak["site"])) == ("device-leak", "alloc")
    assert leak["evidence"]["bytes_per_iteration"] == pytest.approx(ARRAY_BYTES, rel=0.02)
    assert leak["fix"].startswith("Call omp_target_free")
    moved = {row["direction"]: row["bytes"] for row in leaky.json["transfers"]}
    assert moved["host-to-device"] == pytest.approx(100 * ARRAY_BYTES, rel=0.001)
    assert moved["device-to-host"] == 800


@compilers
def test_omp_target_alloc_that_fails(result_of, compiler):
    (finding,) = faults(result_of(f"{compiler}-asks_too_much", 1))
    assert (finding["id"], tag_of(finding["site"])) == ("allocation-failed", "too-much")


def test_openacc_with_and_without_its_plugin(result_of):
    on_device, on_host = result_of("openacc"), result_of("openacc-no-plugin")
    assert on_device.process.stdout == on_host.process.stdout == "499500\n"
    assert (sum(on_device.launches.values()), on_device.json["findings"]) == (1, [])
    assert "libgomp" in on_host.empty_profile["detail"].split("could run on a GPU, since")[1]


# Each piece of advice is what kit.py, or a scenario, does for a build that runs on the device.
@pytest.mark.parametrize(
    ("name", "cause", "advice"),
    [
        ("gcc-no-image", "no-device-image", "-foffload-options=nvptx-none=-misa=sm_80"),
        ("clang-no-image", "no-device-image", "-fopenmp --offload-arch=sm_90"),
        ("gcc-no-plugin", "no-plugin", "libgomp.so.1 in LD_PRELOAD"),
        ("clang-cuda13", "image-rejected", "--cuda-path=$CONDA_PREFIX/targets/x86_64-linux"),
    ],
)
def test_a_fallback_gets_its_cause(result_of, name, cause, advice):
    (finding,) = faults(result_of(name))
    assert summary([finding]) == {"twice": ("offload-fallback", cause)}
    assert finding["evidence"]["host_runs"] == STEPS
    assert advice in finding["fix"]


def test_the_warning_of_wrong_results_is_true(result_of):
    result = result_of("gcc-no-image")
    assert result.process.stdout == "1\n"
    assert faults(result)[0]["evidence"]["wrong_results_possible"]


def test_opencl_under_nvidias_loader(result_of):
    leaky = result_of("opencl-events")
    assert leaky.main["devices"][0]["name"].startswith("NVIDIA")
    assert (leaky.finding["id"], leaky.finding["evidence"]["live"]) == ("handle-leak", 100)
    late = result_of("opencl-late", 3).finding
    assert (late["id"], late["cause"]) == ("allocation-failed", "exhausted")
    assert "clEnqueueNDRangeKernel" in late["site"]["source"]
    assert late["related"][0]["site"]["line"] < late["site"]["line"]

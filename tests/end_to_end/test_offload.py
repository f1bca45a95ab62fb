"""OpenMP offload, with real compilers and runtimes. GCC's GPU is the stand-in for the driver."""

import json
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SOURCES,
    execute,
    gpuwhy,
    is_at,
    passes_through,
    report,
    succeed,
    tagged,
    trace,
)
from toolchains import (
    CONDAS_LIBGOMP,
    DRIVES,
    PLUGIN,
    build,
    library,
    need,
    stand_in_gpu,
    without_driver,
)

ARRAY_BYTES = 8 << 16
STEPS = 20


def call(toolchain, function, *first, flags=(), **options):
    return trace(*DRIVES, library(toolchain, *flags), function, *first, **options)


def row_at(result, tag, construct="region"):
    rows = result.json["target_constructs"]
    (row,) = [r for r in rows if is_at(r["site"], tag) and r["construct"] == construct]
    return row


def fallback_in(result, cause):
    (finding,) = result.sure_findings
    assert (finding["id"], finding["cause"]) == ("offload-fallback", cause), finding["detail"]
    return finding


def device_for(toolchain):
    return stand_in_gpu() if toolchain == "gcc-nvptx" else {}


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("toolchain", ["gcc-host", "clang-host"])
def test_a_build_with_no_device_code(toolchain, optimisation):
    result = call(toolchain, "steps", flags=(optimisation,))
    assert result.process.stdout == f"{2**STEPS}\n"
    finding = fallback_in(result, "no-device-image")
    assert is_at(finding["site"], "twice")
    assert passes_through(finding, "drives")
    assert finding["evidence"]["host_runs"] == STEPS
    assert not finding["evidence"]["wrong_results_possible"]
    row = row_at(result, "twice")
    assert (row["ran_on"], row["calls"], row["timed_calls"]) == ("host", STEPS, STEPS)
    assert result.launches == {}


def test_fortran():
    result = trace(build("gfortran", source="stencil.f90"))
    assert result.process.stdout == "32\n"
    finding = fallback_in(result, "no-device-image")
    assert is_at(finding["site"], "fortran")
    assert finding["evidence"]["host_runs"] == 5


@pytest.mark.parametrize(
    ("toolchain", "sm", "flags"),
    [
        ("gcc-host", 90, "-foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80"),
        ("gcc-host", 70, "-misa=sm_70"),
        ("clang-host", 86, "--offload-arch=sm_86"),
    ],
)
def test_the_advice_is_for_this_compiler_and_gpu(toolchain, sm, flags):
    finding = fallback_in(trace(build(toolchain), env=stand_in_gpu(sm=sm)), "no-device-image")
    assert flags in finding["fix"]


def test_following_the_advice_puts_the_region_on_the_device():
    need(PLUGIN)
    fix = trace(build("gcc-host"), env=stand_in_gpu()).finding["fix"]
    flags = [word.rstrip(",") for word in fix.split(", and without")[0].split() if word[0] == "-"]
    source = Path(trace(build("gcc-host"), output="again").finding["site"]["file"])
    assert execute("gcc", "-g", *flags, source, "-o", "mended").returncode == 0
    mended = trace("./mended", env=stand_in_gpu(), output="mended.result")
    assert (mended.sure_findings, row_at(mended, "twice")["ran_on"]) == ([], "device")


def test_a_plain_clang_region_with_no_teams_is_found_in_the_file():
    finding = fallback_in(call("clang-host", "one_team"), "no-device-image")
    assert finding["evidence"]["host_runs"] is None
    sites = [finding["site"], *(other["site"] for other in finding["related"])]
    assert any(is_at(site, "one-team") for site in sites)


@pytest.mark.parametrize("toolchain", ["gcc-host", "clang-host", "clang-cpu"])
def test_every_value_reaches_the_teams(toolchain):
    assert call(toolchain, "many_values").process.stdout == "7654321\n"


@pytest.mark.parametrize("toolchain", ["gcc-host", "clang-host"])
def test_a_region_in_an_installed_package_is_its_own_site(toolchain):
    installed = Path("site-packages/flood/model.so").resolve()
    installed.parent.mkdir(parents=True)
    shutil.copy(library(toolchain), installed)
    before = trace(*DRIVES, installed, "steps")
    assert is_at(before.finding["site"], "twice")
    installed.unlink()
    after = report("result")
    assert (after.findings, after.notes) == (before.findings, "")


@pytest.mark.parametrize("toolchain", ["gcc-host", "clang-host"])
def test_with_no_lines_the_site_is_the_function_and_not_the_script(toolchain):
    result = call(toolchain, "steps", flags=("-g0", "-fno-inline"))
    assert result.finding["site"]["function"].startswith("twice")
    assert result.finding["evidence"]["host_runs"] == STEPS
    assert "build it with -g" in result.notes


def test_a_wheels_renamed_runtime_is_traced():
    need("patchelf", CONDAS_LIBGOMP)
    shutil.copy(CONDAS_LIBGOMP, "libgomp-a34b3233.so.1")
    shutil.copy(library("gcc-nvptx"), "model.so")
    for edit in (
        ("--set-soname", "libgomp-a34b3233.so.1", "libgomp-a34b3233.so.1"),
        ("--replace-needed", "libgomp.so.1", "libgomp-a34b3233.so.1", "model.so"),
        ("--set-rpath", "$ORIGIN", "model.so"),
    ):
        assert execute("patchelf", *edit).returncode == 0
    finding = fallback_in(trace(*DRIVES, "./model.so", "steps", env=stand_in_gpu()), "no-plugin")
    assert "libgomp-a34b3233.so.1" in finding["detail"]
    assert finding["evidence"]["host_runs"] == STEPS
    assert_preloading_mends(finding, *DRIVES, "./model.so", "steps", env=stand_in_gpu())


def assert_preloading_mends(finding, *command, env):
    runtime = finding["fix"].split("LD_PRELOAD=")[1].split(",")[0]
    mended = trace(*command, env=env | {"LD_PRELOAD": runtime}, output="mended")
    assert (mended.sure_findings, row_at(mended, "twice")["ran_on"]) == ([], "device")


def test_condas_runtime_answers_in_place_of_the_systems():
    need(CONDAS_LIBGOMP)
    command = (*DRIVES, library("gcc-nvptx"), "steps", CONDAS_LIBGOMP)
    finding = fallback_in(trace(*command, env=stand_in_gpu()), "runtime-conflict")
    assert_preloading_mends(finding, *command, env=stand_in_gpu())


def test_libgomp_beside_llvms_runtime_does_no_harm():
    result = call("clang-cpu", "resident", "libgomp.so.1")
    assert {row["ran_on"] for row in result.json["target_constructs"]} == {"device"}


def test_a_runtime_with_no_symbol_versions_answers_in_place_of_llvms():
    Path("serial.c").write_text("int omp_get_num_devices(void) { return 0; }")
    assert execute("gcc", "-shared", "serial.c", "-o", "libserial.so").returncode == 0
    command = (*DRIVES, library("clang-cpu"), "steps", "./libserial.so")
    assert execute(*command).returncode == -signal.SIGABRT
    finding = fallback_in(trace(*command, status=128 + signal.SIGABRT), "runtime-conflict")
    assert_preloading_mends(finding, *command, env={})


@pytest.mark.parametrize("toolchain", ["gcc-nvptx", "clang-cpu"])
def test_offloading_switched_off(toolchain):
    env = device_for(toolchain) | {"OMP_TARGET_OFFLOAD": "DISABLED"}
    result = call(toolchain, "resident", env=env)
    evidence = fallback_in(result, "disabled-by-environment")["evidence"]
    assert (evidence["host_runs"], evidence["other_causes"]) == (STEPS, "")
    assert not evidence["wrong_results_possible"]
    assert row_at(result, "twice")["timed_calls"] == STEPS


def test_a_fallback_that_is_fixed_is_no_regression():
    command = (*DRIVES, library("clang-cpu"), "steps")
    trace(*command, output="before", env={"OMP_TARGET_OFFLOAD": "DISABLED"})
    assert trace(*command, output="after").json["transfers"]
    changes = json.loads(gpuwhy("diff", "before", "after", "--format", "json").stdout)
    assert [finding["id"] for finding in changes["findings"]["gone"]] == ["offload-fallback"]
    worse = {total["measure"] for total in changes["totals"] if total["verdict"] == "worse"}
    assert worse <= {"time"}
    assert "larger totals are no regression" in " ".join(changes["notes"])


@pytest.mark.parametrize("toolchain", ["gcc-nvptx", "clang-sm90"])
def test_no_driver(toolchain):
    without_driver()
    assert fallback_in(call(toolchain, "steps"), "no-driver")["evidence"]["host_runs"] == STEPS


def test_the_text_lists_the_other_causes():
    without_driver()
    finding = fallback_in(
        call("gcc-host", "steps", env={"OMP_TARGET_OFFLOAD": "disabled"}), "no-device-image"
    )
    assert finding["evidence"]["other_causes"].startswith("disabled-by-environment,")
    assert "(no-driver)" in finding["detail"]


@pytest.mark.parametrize(
    ("settings", "variables", "status", "cause", "words"),
    [
        ({"sm": 70}, {}, 1, "architecture-mismatch", "-misa=sm_70"),
        ({"refuses_images": 1}, {}, 1, "image-rejected", "GOMP_DEBUG=1"),
        ({"devices": 0}, {}, 0, "no-device", "a machine with a GPU"),
        ({}, {"CUDA_VISIBLE_DEVICES": ""}, 0, "no-device", "Unset CUDA_VISIBLE_DEVICES"),
        ({}, {"OMP_DEFAULT_DEVICE": "3"}, 0, "bad-device-number", "omp_get_num_devices"),
    ],
)
def test_what_keeps_gccs_code_off_a_gpu(settings, variables, status, cause, words):
    result = call("gcc-nvptx", "steps", env=stand_in_gpu(**settings) | variables, status=status)
    finding = fallback_in(result, cause)
    assert words in finding["fix"]
    assert is_at(finding["site"], "twice")
    assert finding["evidence"]["host_runs"] == (0 if status else STEPS)


def test_clang_19_cannot_read_what_cuda_13_assembled():
    if "release 13" not in execute("sh", "-c", "/usr/local/cuda/bin/ptxas --version").stdout:
        pytest.skip("CUDA 13 is not installed")
    finding = fallback_in(call("clang-sm90", "steps", env=stand_in_gpu()), "image-rejected")
    assert "--cuda-path=" in finding["fix"]
    assert finding["evidence"]["other_causes"] == ""


@pytest.mark.parametrize(("device", "status"), [("4", 0), ("7", 128 + signal.SIGABRT)])
def test_a_device_number_beyond_the_last(device, status):
    result = call("clang-cpu", "on_device", env={"DEVICE": device}, status=status)
    finding = fallback_in(result, "bad-device-number")
    assert is_at(finding["site"], "device")
    assert finding["evidence"]["stopped_program"] == bool(status)


def test_mandatory_offloading_stops_the_program_and_gets_its_cause():
    env = stand_in_gpu() | {"OMP_TARGET_OFFLOAD": "mandatory"}
    need(PLUGIN)
    evidence = fallback_in(call("gcc-host", "steps", env=env, status=1), "no-device-image")[
        "evidence"
    ]
    assert (evidence["stopped_program"], evidence["host_runs"]) == (True, 0)


def test_data_on_a_device_while_the_region_is_on_the_host():
    need(PLUGIN)
    finding = fallback_in(call("gcc-host", "resident", env=stand_in_gpu()), "no-device-image")
    assert finding["evidence"]["wrong_results_possible"]
    assert "results may be wrong: 524 kB" in finding["detail"]


@pytest.mark.parametrize("toolchain", ["gcc-host", "gcc-nvptx", "clang-cpu"])
def test_a_false_if_clause_is_no_fault(toolchain):
    result = call(toolchain, "small")
    assert (result.sure_findings, row_at(result, "if")["ran_on"]) == ([], "host-by-choice")
    assert "chose the host" in result.notes


@pytest.mark.parametrize("function", ["omp_get_initial_device", "omp_get_num_devices"])
def test_naming_the_host_is_no_fault(function):
    result = call("clang-cpu", "on_device", flags=(f"-DHOST={function}",))
    assert (result.sure_findings, row_at(result, "device")["ran_on"]) == ([], "host-by-choice")


def test_omp_initial_device_as_the_default_is_no_fault():
    need(CONDAS_LIBGOMP)  # which is new enough to know it
    result = call("gcc-host", "on_default_device", CONDAS_LIBGOMP, env={"DEVICE": "-1"})
    assert (result.sure_findings, row_at(result, "twice")["ran_on"]) == ([], "host-by-choice")


def test_llvms_default_device_is_not_asked_of_libgomp():
    result = call("clang-cpu", "on_default_device", "libgomp.so.1", env={"DEVICE": "4"})
    fallback_in(result, "bad-device-number")
    assert result.json["transfers"] == []


def test_a_variable_that_is_set_after_libgomp_has_read_it_is_no_cause():
    result = call("gcc-nvptx", "disables_too_late", env=stand_in_gpu(devices=0))
    assert fallback_in(result, "no-device")["evidence"]["other_causes"] == ""


def test_a_variable_that_is_set_after_llvms_runtime_has_read_it_bars_nothing():
    result = call("clang14-cpu", "disables_too_late")
    assert {row["ran_on"] for row in result.json["target_constructs"]} == {"device"}


@pytest.mark.parametrize("toolchain", ["clang-cpu", "clang14-cpu"])
def test_clangs_cpu_device(toolchain):
    result = call(toolchain, "steps")
    assert (result.process.stdout, result.sure_findings) == (f"{2**STEPS}\n", [])
    row = row_at(result, "twice")
    assert (row["ran_on"], row["calls"], row["kernel_launches"]) == ("device", STEPS, STEPS)
    assert row["to_device_bytes"] == row["from_device_bytes"] == STEPS * ARRAY_BYTES
    assert list(result.launches.values()) == [STEPS]


def test_the_copies_are_those_that_llvms_runtime_reports():
    result = call("clang-cpu", "resident", env={"LIBOMPTARGET_INFO": "32"})
    for row in result.json["transfers"]:
        marker = "Copying data from " + row["direction"].replace("-", " ")
        lines = [line for line in result.process.stderr.splitlines() if marker in line]
        sizes = [int(line.split("Size=")[1].split(",")[0]) for line in lines]
        assert (row["calls"], row["bytes"]) == (len(sizes), sum(sizes))
    assert len(result.json["transfers"]) == 2
    assert row_at(result, "twice")["copies"] == 0


@pytest.mark.parametrize("flags", [(), ("-DSHARED",)], ids=["declare-target", "shared-memory"])
def test_data_that_is_on_the_device_already_is_not_copied(flags):
    result = trace(build("clang-cpu", *flags, source="declared.c"), env={"LIBOMPTARGET_INFO": "32"})
    copies = re.findall(r"Copying data from (\w+ to \w+),.* Size=(\d+)", result.process.stderr)
    expected = Counter()
    for direction, size in copies:
        # The runtime also writes the pointer behind a linked variable.
        expected[direction.replace(" ", "-")] += int(size) if int(size) > 8 else 0
    assert {row["direction"]: row["bytes"] for row in result.json["transfers"]} == expected
    assert (bool(expected), result.process.stdout) == (not flags, "5\n")


@pytest.mark.alone
def test_arrays_that_are_mapped_in_each_step():
    hint = call("clang-cpu", "many_steps").hint("redundant-transfer")
    assert (hint["cause"], hint["evidence"]["bytes"]) == ("mapped-again", 400 * 16 * ARRAY_BYTES)
    assert is_at(hint["site"], "twice")


@pytest.mark.parametrize("function", ["many_resident_steps", "many_chunks", "many_refills"])
def test_arrays_that_stay_or_differ_are_not_mapped_again(function):
    assert call("clang-cpu", function).hint("redundant-transfer") is None


def test_a_region_is_tied_to_its_cuda_work_and_nothing_counts_twice():
    result = call("gcc-nvptx", "resident", env=stand_in_gpu())
    assert result.sure_findings == []
    (kernel,) = result.json["kernels"]
    region = row_at(result, "twice")
    assert (kernel["api"], kernel["calls"]) == ("cuda", STEPS)
    assert (region["kernels"], region["kernel_ns"]) == ([kernel["name"]], kernel["total_ns"])
    data = row_at(result, "resident", "data")
    assert data["to_device_bytes"] == data["from_device_bytes"] == ARRAY_BYTES
    assert row_at(result, "update", "update")["from_device_bytes"] == 64
    rows = result.json["target_constructs"]
    assert sum(r["copies"] for r in rows) == sum(t["calls"] for t in result.json["transfers"])
    assert result.calls["cuMemcpyHtoD"] + result.calls["cuMemcpyDtoH"] == sum(
        r["copies"] for r in rows
    )


@pytest.mark.parametrize("toolchain", ["gcc-nvptx", "clang-cpu"])
def test_data_that_is_entered_and_never_exited(toolchain):
    finding = call(toolchain, "leaks", env=device_for(toolchain)).finding
    assert (finding["id"], finding["cause"]) == ("device-leak", "driver")
    assert is_at(finding["site"], "enter")
    assert finding["evidence"]["bytes_per_iteration"] == pytest.approx(ARRAY_BYTES, rel=0.02)
    assert "target exit data" in finding["fix"]
    assert call(toolchain, "exits", env=device_for(toolchain), output="fixed").sure_findings == []


@pytest.mark.parametrize("toolchain", ["gcc-nvptx", "clang-cpu"])
def test_a_costly_region_in_one_team(toolchain):
    env = stand_in_gpu(kernel_ns=10**9) if toolchain == "gcc-nvptx" else {}
    finding = call(toolchain, "one_team", env=env).finding
    assert (finding["id"], finding["severity"]) == ("single-team", "hint")
    assert is_at(finding["site"], "one-team")
    assert call(toolchain, "many_teams", env=env, output="fixed").sure_findings == []


@pytest.mark.parametrize(("toolchain", "ran_on"), [("gcc-host", "host"), ("clang-cpu", "device")])
def test_a_region_that_is_not_waited_for_is_counted_and_not_timed(toolchain, ran_on):
    result = call(toolchain, "later")
    row = row_at(result, "nowait")
    assert (result.process.stdout, row["ran_on"], row["calls"], row["timed_calls"]) == (
        "2\n",
        ran_on,
        1,
        0,
    )


def test_the_text_and_csv_have_the_regions():
    call("gcc-host", "steps")
    assert "the CPU     20" in gpuwhy("report", "result").stdout
    assert (
        "target_constructs,region,openmp,20,"
        in gpuwhy("report", "result", "--format", "csv").stdout
    )


def test_a_plain_clang_region_that_its_function_jumps_to():
    result = call("clang-host", "last")
    assert is_at(result.finding["site"], "last")
    assert result.finding["evidence"]["host_runs"] == 1
    assert passes_through(result.finding, "drives")
    assert any(is_at(other["site"], "one-team") for other in result.finding["related"])


def test_other_data_on_a_device_cannot_make_the_results_wrong():
    script = "import ctypes as c, sys; c.CDLL(sys.argv[1]).only_data(); c.CDLL(sys.argv[2]).steps()"
    result = trace("/usr/bin/python3", "-c", script, library("clang-cpu"), library("gcc-host"))
    assert not result.finding["evidence"]["wrong_results_possible"]


def routine(toolchain, function, *first, **options):
    built = build(toolchain, "-fPIC", "-shared", source="routines.c")
    return trace(*DRIVES, built, function, *first, **options)


def test_clangs_false_if_with_no_teams_is_found_in_the_samples():
    result = routine("clang-cpu", "serial_by_choice")
    assert result.sure_findings == []
    assert (
        f"1 target region chose the host: routines.c:{tagged('plain-if')[1]} (about" in result.notes
    )
    assert "1 target region chose the host" in routine("clang-cpu", "on_both", output="both").notes
    offloaded = routine("clang-cpu", "serial_by_choice", env={"LARGE": "1"}, output="large")
    assert "chose the host" not in offloaded.notes


@pytest.mark.parametrize(
    ("toolchain", "first"), [("gcc-nvptx", []), ("clang-cpu", []), ("clang-cpu", ["libgomp.so.1"])]
)
def test_omp_target_alloc_is_device_memory_and_counts_once(toolchain, first):
    result = routine(toolchain, "keeps_blocks", *first, env=device_for(toolchain))
    finding = result.finding
    assert (finding["id"], is_at(finding["site"], "alloc")) == ("device-leak", True)
    assert finding["evidence"]["bytes_per_iteration"] == pytest.approx(ARRAY_BYTES, rel=0.02)
    assert finding["fix"].startswith("Call omp_target_free")
    assert row_at(result, "memcpy", "memcpy")["to_device_bytes"] == 100 * ARRAY_BYTES
    (down,) = [t for t in result.json["transfers"] if t["direction"] == "device-to-host"]
    assert (down["calls"], down["bytes"]) == (100, 800)
    fixed = routine(toolchain, "frees_blocks", *first, env=device_for(toolchain), output="fixed")
    assert fixed.sure_findings == []
    assert "unused-allocation" not in [hint["id"] for hint in fixed.findings]


def test_omp_target_alloc_that_fails():
    finding = routine("clang-cpu", "asks_too_much", status=1).finding
    assert (finding["id"], is_at(finding["site"], "too-much")) == ("allocation-failed", True)
    assert finding["title"].startswith("omp_target_alloc could not give 70.4 TB")


def test_omp_target_memcpy_that_fails():
    result = routine("clang-cpu", "copies_to_nowhere")
    (finding,) = [each for each in result.findings if each["id"] == "api-error"]
    assert (is_at(finding["site"], "nowhere"), result.json["transfers"]) == (True, [])


def test_memory_that_the_program_has_associated_is_not_copied():
    result = routine("clang-cpu", "associates")
    assert (result.process.stdout, result.json["transfers"]) == ("1\n", [])


def test_a_program_with_no_runtime_finds_no_memory_routines():
    probe = "import ctypes; print(hasattr(ctypes.CDLL(None), 'omp_target_alloc'))"
    assert trace(DRIVES[0], "-c", probe).process.stdout == "False\n"


def test_under_a_runtime_that_uses_level_zero_nothing_counts_twice():
    Path("versions").write_text("VERS1.0 { global: *; };")
    stand_in = (SOURCES / "level_zero/intel_offload.c", "-o", "libomptarget.so.19.1")
    succeed("gcc", "-shared", "-fPIC", "-Wl,--version-script=versions", *stand_in, "-lze_loader")
    driver = PROGRAMS / "libze_test_driver.so"
    env = {"LD_LIBRARY_PATH": str(Path.cwd()), "ZE_ENABLE_ALT_DRIVERS": str(driver)}
    result = routine("clang-cpu", "keeps_blocks", env=env)
    assert result.launches == {"step": 100}
    assert sorted(each["calls"] for each in result.json["transfers"]) == [100, 100]
    (region,) = [row for row in result.json["target_constructs"] if row["construct"] == "region"]
    assert (region["calls"], region["kernels"], region["kernel_ns"]) == (100, ["step"], 3_000_000)
    assert row_at(result, "memcpy", "memcpy")["to_device_bytes"] == 100 * ARRAY_BYTES
    # The test driver's memory is the host's, and unrecorded, so a hint may tell of that too.
    (leak,) = [each for each in result.findings if each["cause"] != "unattributed"]
    assert leak["title"].startswith("100 buffers leak 52.4 MB")
    assert leak["fix"].startswith("Call omp_target_free")

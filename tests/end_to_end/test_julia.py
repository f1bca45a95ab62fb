"""Julia, which reaches each library through ccall."""

import json
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, RUNTIMES, SOURCES, execute, gpuwhy, is_at, trace
from toolchains import need

JULIA = RUNTIMES / "julia/bin/julia"
ITT = PROGRAMS / "libitt_for_julia.so"


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    need(JULIA, ITT)
    monkeypatch.setenv("JULIA_DEPOT_PATH", f"{tmp_path}/depot:")
    monkeypatch.setenv("ZE_ENABLE_ALT_DRIVERS", str(PROGRAMS / "libze_test_driver.so"))


@pytest.mark.parametrize("api", ["opencl", "level_zero"])
def test_only_the_marked_part_is_reported(api):
    result = trace(JULIA, SOURCES / "julia/marked.jl", api, ITT, flags=("--start-paused",))
    assert (result.process.stdout, result.findings) == ("76800.0\n", [])
    assert (result.launches, result.main["launches_while_paused"]) == ({"vadd": 20}, 8)
    marked = result.ranges["vadd"]
    assert (marked["calls"], marked["kernel_launches"], marked["transfers"]) == (20, 20, 60)
    rows = json.loads(gpuwhy("report", "result", "--trace", "--format", "json").stdout)["commands"]
    assert is_at(rows[2], f"julia-{api}")


def test_compiled_functions_are_named_in_a_stack():
    Path("leak.jl").write_text(f"""const COUNT, BYTES, Handle = 25600, 102400, Ptr{{Cvoid}}
        check(status) = status == 0 || error(); event = Ref{{Handle}}()
        include("{SOURCES}/julia/opencl.jl")
        @noinline forget(q) = @ccall CL.clEnqueueMarker(q::Handle, event::Ref{{Handle}})::Cint
        @noinline step!(device, x) = (add!(device, x, x, x); forget(device.queue); nothing)
        simulate(device) = for _ in 1:300 step!(device, zeros(Float32, COUNT)) end
        wait(@async simulate(open_device()))""")
    finding = trace(JULIA, "leak.jl").hint("handle-leak")
    assert (finding["site"]["function"], finding["site"]["line"]) == ("forget", 4)
    functions = [frame["function"] for frame in finding["stack"]]
    assert functions.index("forget") < functions.index("step!") < functions.index("simulate")


@pytest.mark.parametrize("keeps", [False, True])
def test_arrays_that_await_the_collector_are_no_leak(keeps):
    Path("loop.jl").write_text(f"""const COUNT, BYTES, Handle = 25600, 102400, Ptr{{Cvoid}}
        check(status) = status == 0 || error()
        include("{SOURCES}/julia/opencl.jl")
        function main(device, kept)
            for _ in 1:{4000 if keeps else 100}
                x = zeros(Float32, COUNT)
                add!(device, x, x, x); {"push!(kept, x)" if keeps else ""}
            end
        end
        main(open_device(), [])""")
    sites = [Path(finding["site"]["file"]).name for finding in trace(JULIA, "loop.jl").findings]
    assert sites == ["loop.jl"] * keeps


@pytest.mark.parametrize("api", ["opencl", "level_zero"])
def test_a_region_gives_its_kernels(api):
    result = trace(JULIA, SOURCES / "julia/region.jl", api, flags=("--start-paused",))
    assert result.process.stdout == 'value 9\nDict("vadd" => 9) true\n'
    assert (result.launches, result.ranges["add"]["calls"]) == ({"vadd": 9}, 9)


def test_alone_a_region_runs_and_says_how_to_start():
    env = {"JULIA_LOAD_PATH": f":{ROOT}/modules/julia"}
    done = execute(JULIA, SOURCES / "julia/region.jl", "opencl", env=env)
    assert done.stdout == "value 9\n"
    assert "gpuwhy run --start-paused" in done.stderr

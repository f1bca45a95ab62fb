# usage: julia marked.jl opencl|level_zero LIBRARY
# Warms a vector add up, and then resumes, runs it in ITT tasks and pauses. LIBRARY exports ITT's macros.
const COUNT = 25600
const BYTES = 4 * COUNT
const ITT = ARGS[2]
const Handle = Ptr{Cvoid}

check(status) = status == 0 || error("status $status")
include(ARGS[1] * ".jl")

function marked(body, name)
    @ccall ITT.begin_task(name::Cstring)::Cvoid
    body()
    @ccall ITT.end_task()::Cvoid
end

function main()
    a, b, sums = ones(Float32, COUNT), fill(2.0f0, COUNT), zeros(Float32, COUNT)
    device = open_device()
    for _ in 1:7
        add!(device, sums, a, b)
    end
    @ccall ITT.resume_collection()::Cvoid
    for _ in 1:20
        marked(() -> add!(device, sums, a, b), "vadd")  # @julia-caller
    end
    @ccall ITT.pause_collection()::Cvoid
    add!(device, sums, a, b)
    println(sum(sums))
end

main()

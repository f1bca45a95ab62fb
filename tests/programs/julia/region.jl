# usage: julia region.jl opencl|level_zero
using Gpuwhy

const COUNT, BYTES, Handle = 25600, 102400, Ptr{Cvoid}
check(status) = status == 0 || error("status $status")
include(ARGS[1] * ".jl")

device, x = open_device(), zeros(Float32, COUNT)
add!(device, x, x, x)
profile = Gpuwhy.@profile begin
    times = 9
    for _ in 1:times
        Gpuwhy.@range "add" add!(device, x, x, x)
    end
    "value"
end
add!(device, x, x, x)
println(profile.value, " ", times)
println(Gpuwhy.launches(profile), " ", only(Gpuwhy.kernels(profile)).total_ns > 0)

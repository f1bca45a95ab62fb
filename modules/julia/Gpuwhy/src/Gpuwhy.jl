"""
Profiles one region of a script or a REPL, for any GPU API: `Gpuwhy.@profile step()`.

Start Julia with `gpuwhy run --start-paused -- julia`. Without that, marking does nothing, and
asking for a profile says how to start it.
"""
module Gpuwhy

const HOW_TO_START = """There is no profile, since gpuwhy is not recording this program. Start it with:
                          gpuwhy run --start-paused -- julia"""

struct Kernel
    name::String
    calls::Int
    total_ns::Int
end

"A region's summary. It shows as text, and has the `value` of the expression that was profiled."
struct Profile{T}
    value::T
    text::String
    json::Union{String,Nothing}
    kernels::Union{Vector{Kernel},Nothing}
end

Base.show(io::IO, profile::Profile) = print(io, profile.text)

"Each kernel's `name`, `calls` and `total_ns`, the one with most time first. It throws if there is no profile."
kernels(profile::Profile) = profile.kernels === nothing ? error(profile.text) : profile.kernels

"How often each kernel was launched, by name."
launches(profile::Profile) = mergewith(+, Dict{String,Int}(), (Dict(k.name => k.calls) for k in kernels(profile))...)

"The summary as `gpuwhy report --format json` has it."
json(profile::Profile) = profile.json === nothing ? error(profile.text) : profile.json

# Not kept from precompilation, which is another process.
const ENTRIES = Dict{Symbol,Ptr{Cvoid}}()

function __init__()
    for name in (:begin, :end, :summary, :push, :pop)
        ENTRIES[name] = ccall(:dlsym, Ptr{Cvoid}, (Ptr{Cvoid}, Cstring), C_NULL, "gpuwhy_v1_$name")
    end
end

"Whether the process was started under gpuwhy."
is_active() = ENTRIES[:begin] != C_NULL

begin_region(name) = is_active() ? ccall(ENTRIES[:begin], UInt64, (Cstring,), name) : UInt64(0)
end_region(id) = id == 0 || ccall(ENTRIES[:end], Cvoid, (UInt64,), id)
push_range(name) = is_active() && ccall(ENTRIES[:push], Cvoid, (Cstring,), name)
pop_range() = is_active() && ccall(ENTRIES[:pop], Cvoid, ())

function summary_of(id, value)
    id == 0 && return Profile(value, HOW_TO_START, nothing, nothing)
    answer = ccall(ENTRIES[:summary], Ptr{UInt8}, (UInt64,), id)
    text = answer == C_NULL ? "" : unsafe_string(answer)
    report = isempty(text) ? "" : unsafe_string(answer + sizeof(text) + 1)
    lines = isempty(report) ? "" : unsafe_string(answer + sizeof(text) + sizeof(report) + 2)
    Libc.free(answer)
    isempty(text) && return Profile(value, "There is no profile: gpuwhy could not be run.", nothing, nothing)
    isempty(report) && return Profile(value, String(chomp(text)), nothing, nothing)
    rows = map(split(lines, '\n'; keepempty=false)) do line
        calls, total_ns, name = split(line, ' '; limit=3)
        Kernel(name, parse(Int, calls), parse(Int, total_ns))
    end
    Profile(value, String(chomp(text)), report, Vector{Kernel}(rows))
end

# Unlike `try`, this form makes no scope, so that the expression's assignments stay, as with @time.
with_ending(expression, ending) = Expr(:tryfinally, esc(expression), ending)

"""
    Gpuwhy.@profile [name] expression

Runs the expression, waits for the device, and gives a `Profile`. If collection is paused, it resumes
for the region, which covers every thread.
"""
macro profile(name, expression)
    quote
        local id = begin_region($(esc(name)))
        summary_of(id, $(with_ending(expression, :(end_region(id)))))
    end
end

macro profile(expression)
    esc(:($Gpuwhy.@profile "region" $expression))
end

"""
    Gpuwhy.@range name expression

Names a range of this thread, and gives the expression's value.
"""
macro range(name, expression)
    quote
        push_range($(esc(name)))
        $(with_ending(expression, :(pop_range())))
    end
end

end

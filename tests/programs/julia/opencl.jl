const CL = "libOpenCL.so.1"
const SOURCE = """kernel void vadd(global const float* a, global const float* b, global float* c) {
  size_t i = get_global_id(0); c[i] = a[i] + b[i]; }"""

function open_device()
    platform, device = Ref{Handle}(), Ref{Handle}()
    check(@ccall CL.clGetPlatformIDs(1::Cuint, platform::Ref{Handle}, C_NULL::Handle)::Cint)
    check(@ccall CL.clGetDeviceIDs(platform[]::Handle, 1::UInt64, 1::Cuint, device::Ref{Handle}, C_NULL::Handle)::Cint)
    context = @ccall CL.clCreateContext(C_NULL::Handle, 1::Cuint, device::Ref{Handle}, C_NULL::Handle, C_NULL::Handle, C_NULL::Handle)::Handle
    queue = @ccall CL.clCreateCommandQueue(context::Handle, device[]::Handle, 0::UInt64, C_NULL::Handle)::Handle
    program = @ccall CL.clCreateProgramWithSource(context::Handle, 1::Cuint, [SOURCE]::Ptr{Ptr{UInt8}}, C_NULL::Handle, C_NULL::Handle)::Handle
    check(@ccall CL.clBuildProgram(program::Handle, 0::Cuint, C_NULL::Handle, C_NULL::Handle, C_NULL::Handle, C_NULL::Handle)::Cint)
    kernel = @ccall CL.clCreateKernel(program::Handle, "vadd"::Cstring, C_NULL::Handle)::Handle
    buffers = map(0:2) do index
        buffer = @ccall CL.clCreateBuffer(context::Handle, 0::UInt64, BYTES::Csize_t, C_NULL::Handle, C_NULL::Handle)::Handle
        check(@ccall CL.clSetKernelArg(kernel::Handle, index::Cuint, 8::Csize_t, buffer::Ref{Handle})::Cint)
        buffer
    end
    (; queue, kernel, buffers)
end

function add!(device, sums, a, b)
    (; queue, kernel, buffers) = device
    for (buffer, array) in zip(buffers, (a, b))
        check(@ccall CL.clEnqueueWriteBuffer(queue::Handle, buffer::Handle, 1::Cuint, 0::Csize_t, BYTES::Csize_t, array::Ptr{Float32}, 0::Cuint, C_NULL::Handle, C_NULL::Handle)::Cint)
    end
    check(@ccall CL.clEnqueueNDRangeKernel(queue::Handle, kernel::Handle, 1::Cuint, C_NULL::Handle, COUNT::Ref{Csize_t}, C_NULL::Handle, 0::Cuint, C_NULL::Handle, C_NULL::Handle)::Cint)  # @julia-opencl
    check(@ccall CL.clEnqueueReadBuffer(queue::Handle, buffers[3]::Handle, 1::Cuint, 0::Csize_t, BYTES::Csize_t, sums::Ptr{Float32}, 0::Cuint, C_NULL::Handle, C_NULL::Handle)::Cint)
end

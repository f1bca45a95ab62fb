const ZE = "libze_loader.so.1"
const CODE = "vadd 50000"
const NAME = "vadd"

# A description is its type, an extension, and then its own fields.
described(fields...) = UInt64[0, 0, fields..., 0, 0, 0]

function made(create)
    handle = Ref{Handle}()
    check(create(handle))
    handle[]
end

function open_device()
    check(@ccall ZE.zeInit(0::Cuint)::Cint)
    driver = made(h -> @ccall ZE.zeDriverGet(1::Ref{Cuint}, h::Ref{Handle})::Cint)
    device = made(h -> @ccall ZE.zeDeviceGet(driver::Handle, 1::Ref{Cuint}, h::Ref{Handle})::Cint)
    context = made(h -> @ccall ZE.zeContextCreate(driver::Handle, described()::Ptr{UInt64}, h::Ref{Handle})::Cint)
    synchronous = described(0, 1 << 32)
    list = made(h -> @ccall ZE.zeCommandListCreateImmediate(context::Handle, device::Handle, synchronous::Ptr{UInt64}, h::Ref{Handle})::Cint)
    code = described(1, sizeof(CODE), UInt64(pointer(CODE)))
    built = made(h -> @ccall ZE.zeModuleCreate(context::Handle, device::Handle, code::Ptr{UInt64}, h::Ref{Handle}, C_NULL::Handle)::Cint)
    kernel = made(h -> @ccall ZE.zeKernelCreate(built::Handle, described(0, UInt64(pointer(NAME)))::Ptr{UInt64}, h::Ref{Handle})::Cint)
    check(@ccall ZE.zeKernelSetGroupSize(kernel::Handle, 64::Cuint, 1::Cuint, 1::Cuint)::Cint)
    blocks = map(0:2) do index
        block = made(h -> @ccall ZE.zeMemAllocDevice(context::Handle, described()::Ptr{UInt64}, BYTES::Csize_t, 64::Csize_t, device::Handle, h::Ref{Handle})::Cint)
        check(@ccall ZE.zeKernelSetArgumentValue(kernel::Handle, index::Cuint, 8::Csize_t, block::Ref{Handle})::Cint)
        block
    end
    (; list, kernel, blocks)
end

function copy_bytes(list, to, from)
    check(@ccall ZE.zeCommandListAppendMemoryCopy(list::Handle, to::Handle, from::Handle, BYTES::Csize_t, C_NULL::Handle, 0::Cuint, C_NULL::Handle)::Cint)
end

function add!(device, sums, a, b)
    (; list, kernel, blocks) = device
    copy_bytes(list, blocks[1], a)
    copy_bytes(list, blocks[2], b)
    groups = Cuint[COUNT ÷ 64, 1, 1]
    check(@ccall ZE.zeCommandListAppendLaunchKernel(list::Handle, kernel::Handle, groups::Ptr{Cuint}, C_NULL::Handle, 0::Cuint, C_NULL::Handle)::Cint)  # @julia-level_zero
    copy_bytes(list, sums, blocks[3])
end

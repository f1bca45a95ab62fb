// The vendor-neutral terms that records are written in. The numbers are stored: only append.
#pragma once

#include <cstdint>

namespace gpuwhy::format {

// An address or an API handle, as the traced process saw it.
enum class Handle : uint64_t { kNone };

inline Handle handle_of(const void* pointer) {
  return static_cast<Handle>(reinterpret_cast<uintptr_t>(pointer));
}
constexpr uint64_t address_of(Handle handle) { return static_cast<uint64_t>(handle); }

// A lane's name for the stack that it last defined in that slot.
enum class StackSlot : uint32_t { kNone };
inline constexpr uint32_t kStackSlots = 4096;

enum class FunctionId : uint32_t {};
inline constexpr uint32_t kMaxFunctions = 2048;

// What an API function does, as far as the meaning of its failure goes.
enum class Role : uint8_t {
  kQuery,  // failing loses nothing
  kCreate,
  kBuild,
  kConfigure,  // sets a kernel's argument
  kEnqueue,
  kWait,
  kRelease,
};

enum class ObjectKind : uint8_t {
  kNone,
  kContext,
  kQueue,
  kProgram,
  kKernel,
  kEvent,
  kSampler,
  kMapping,
  kBuffer,        // device memory behind a handle; images and pipes too
  kSharedMemory,  // device memory behind a pointer
  kPinnedBuffer,  // a buffer in page-locked host memory
  kView,          // part of a buffer, which it keeps alive
  kArgument,      // not an object: what a failure to set a kernel's argument leaves missing
};

enum class CommandKind : uint8_t {
  kOther,  // markers, barriers, migrations
  kKernel,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kHostToHost,
  kCopy,  // between two pointers: what they point into gives the direction
  kFill,
  kMapForReading,
  kMapForWriting,
  kUnmap,
};

enum class ErrorKind : uint8_t {
  kOther,
  kOutOfMemory,
  kOutOfHostMemory,
  kOutOfResources,  // memory or something else: the API does not say
  kBadSize,
  kLaunchShape,    // a launch's dimensions were refused: programs probe for these
  kMissingObject,  // often the echo of an earlier failure
};

// Something that limits what was recorded.
enum class NoticeKind : uint8_t {
  kNone,
  kUnknownPython,  // the text is its version
};

enum class HeapMode : uint8_t { kSampled, kAll, kOff };
enum class TimingMode : uint8_t { kAuto, kAll, kOff };

// Host blocks of at least this size are always recorded; smaller ones may be sampled.
inline constexpr uint64_t kLargeBlockBytes = uint64_t{32} * 1024;

}  // namespace gpuwhy::format

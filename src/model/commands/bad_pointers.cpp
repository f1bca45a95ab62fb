#include "model/commands/bad_pointers.hpp"

#include <bit>

namespace gpuwhy::model {
namespace {

// A GPU can load a value only from a multiple of its size. 1 for a type that is not known.
uint32_t alignment_for(std::string_view pointer) {
  std::string_view type = pointer.substr(0, pointer.find('*'));
  if (std::ranges::count(pointer, '*') > 1) return 8;
  for (const std::string_view qualifier : {" volatile", " const"})
    type.remove_suffix(type.ends_with(qualifier) ? qualifier.size() : 0);
  type.remove_prefix(type.starts_with("unsigned ") ? type.find(' ') + 1 : 0);
  const auto is = [&](std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, type) > 0;
  };
  if (is({"float4", "int4", "uint4", "double2", "double4", "longlong2", "ulonglong2"})) return 16;
  if (is({"double", "long", "long long", "float2", "int2", "uint2", "short4", "ushort4"})) return 8;
  if (is({"float", "int", "__half2", "__nv_bfloat162", "char4", "uchar4"})) return 4;
  return is({"short", "__half", "__nv_bfloat16"}) ? 2 : 1;
}

}  // namespace

std::vector<std::string> parameter_types_in(std::string_view kernel) {
  std::vector<std::string> types;
  if (!kernel.ends_with(')') || kernel.ends_with("()")) return types;
  size_t end = kernel.size() - 1;
  int depth = 0;
  for (size_t at = end; at-- > 0;) {
    const char letter = kernel[at];
    if (depth == 0 && (letter == ',' || letter == '(')) {
      const size_t start = std::min(at + (letter == ',' ? 2 : 1), end);
      types.emplace(types.begin(), kernel.substr(start, end - start));
      if (letter == '(') return types;
      end = at;
    }
    depth += letter == ')' || letter == '>' ? 1 : letter == '(' || letter == '<' ? -1 : 0;
  }
  return {};
}

std::vector<BadPointer> BadPointers::in(const format::StreamCommand& launch) {
  using enum format::Argument;
  const NameId name = handles_.kernel_of(launch.operation.kernel).name;
  const auto [entry, added] = parameters_.try_emplace(name);
  std::vector<Parameter>& parameters = entry->second;
  if (added && name != NameId::kNone) {
    for (const std::string& type : parameter_types_in(handles_.text_of(name)))
      parameters.push_back({type, type.ends_with('*') ? alignment_for(type) : 0});
  }
  std::vector<BadPointer> bad;
  if (static_cast<size_t>(std::bit_width(launch.arguments)) != 2 * parameters.size() + 1)
    return bad;
  const auto& pointers = launch.operation.pointers;
  size_t taken = 0;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    const auto argument =
        static_cast<format::Argument>(launch.arguments >> 2 * (parameters.size() - 1 - index) & 3U);
    taken += argument == kNextPointer ? 1 : 0;
    const auto& [type, alignment] = parameters[index];
    if (alignment == 0 || (argument >= kNextPointer && taken - 1 >= pointers.size())) continue;
    const uint64_t address = argument >= kNextPointer ? pointers[taken - 1] : 0;
    const Block* block = address != 0 ? handles_.block_at(Handle{address}) : nullptr;
    if (block == nullptr) {
      // The end of an array, and a pointer for indexes that start at 1, lie just outside a block.
      if (address != 0 && (handles_.block_at(Handle{address - 1}) != nullptr ||
                           handles_.block_at(Handle{address + alignment}) != nullptr))
        continue;
      bad.push_back({argument == kZero ? BadPointer::kNull : BadPointer::kStray, index, type});
    } else if (address % alignment != 0) {
      bad.push_back({BadPointer::kMisaligned, index, type, block->stack, address - block->address,
                     alignment});
    }
  }
  return bad;
}

}  // namespace gpuwhy::model

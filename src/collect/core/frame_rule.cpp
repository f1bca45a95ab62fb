// An interpreter for DWARF call frame instructions (DWARF 5, section 6.4, with the LSB's changes
// for .eh_frame) that follows only the CFA, the frame pointer and the return address.
#include "collect/core/frame_rule.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "collect/core/arch.hpp"
#include "collect/core/object_at.hpp"

namespace gpuwhy::collect {
namespace {

using Kind = FrameRule::Kind;

class Cursor {
 public:
  // At the body of the CIE or FDE that starts here.
  explicit Cursor(const uint8_t* entry) : at_(entry) {
    const auto length = fixed<uint32_t>();
    end_ = at_ + length;
  }

  template <class T>
  T fixed() {
    T value;
    memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return value;
  }
  uint64_t uleb() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = *at_++;
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }
  int64_t sleb() {
    const uint8_t* start = at_;
    const uint64_t value = uleb();
    const auto bits = static_cast<unsigned>(7 * (at_ - start));
    return static_cast<int64_t>(bits < 64 && (at_[-1] & 0x40U) != 0 ? value | (~0ULL << bits)
                                                                    : value);
  }
  int64_t offset() { return static_cast<int64_t>(uleb()); }
  std::string_view text() {
    const std::string_view text(reinterpret_cast<const char*>(at_));
    at_ += text.size() + 1;
    return text;
  }
  void skip(uint64_t bytes) { at_ += bytes; }
  void skip_pointer(uint8_t encoding) {
    switch (encoding & 0x07U) {
      case DW_EH_PE_uleb128: uleb(); break;
      case DW_EH_PE_udata2: skip(2); break;
      case DW_EH_PE_udata4: skip(4); break;
      default: skip(8);
    }
  }
  [[nodiscard]] const uint8_t* at() const { return at_; }
  [[nodiscard]] bool done() const { return at_ >= end_; }

 private:
  const uint8_t* at_;
  const uint8_t* end_ = nullptr;
};

struct Cie {
  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint8_t pointer_encoding = DW_EH_PE_absptr;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
};

// Leaves the cursor at the initial instructions.
Cie read_cie(Cursor& in) {
  Cie cie;
  in.skip(4);
  const auto version = in.fixed<uint8_t>();
  const std::string_view augmentation = in.text();
  cie.code_alignment = in.uleb();
  cie.data_alignment = in.sleb();
  version == 1 ? in.skip(1) : static_cast<void>(in.uleb());
  cie.has_augmentation_data = augmentation.starts_with('z');
  if (!cie.has_augmentation_data) return cie;
  const uint64_t data_bytes = in.uleb();
  Cursor data = in;
  in.skip(data_bytes);
  for (const char letter : augmentation) {
    if (letter == 'R') cie.pointer_encoding = data.fixed<uint8_t>();
    if (letter == 'P') data.skip_pointer(data.fixed<uint8_t>());
    if (letter == 'L') data.skip(1);
    if (letter == 'S') cie.is_signal_frame = true;
  }
  return cie;
}

class Machine {
 public:
  Machine(const Cie& cie, uint64_t function, uint64_t pc)
      : cie_(cie), location_(function), pc_(pc) {}

  // False if an instruction is not understood.
  bool run(Cursor in) {
    while (!in.done() && location_ <= pc_) {
      if (!step(in)) return false;
    }
    return true;
  }

  [[nodiscard]] FrameRule rule() const {
    if (row_.return_offset != arch::kReturnAddressOffset) return {};
    if (row_.cfa_register == kRealigned) return {Kind::kRealigned, row_.cfa_offset, 0};
    if (row_.fp_offset == kUnknown) return {};
    if (row_.cfa_register == arch::kStackPointer) {
      return {Kind::kFromSp, row_.cfa_offset, row_.fp_offset};
    }
    if (row_.cfa_register == arch::kFramePointer) {
      return {Kind::kFromFp, row_.cfa_offset, row_.fp_offset};
    }
    return {};
  }

 private:
  static constexpr int64_t kUnknown = INT64_MIN;
  static constexpr uint64_t kNoRegister = UINT64_MAX;
  static constexpr uint64_t kRealigned = UINT64_MAX - 1;

  struct Row {
    uint64_t cfa_register = kNoRegister;
    int64_t cfa_offset = 0;
    int64_t fp_offset = 0;
    int64_t return_offset = kUnknown;
  };

  void save(uint64_t reg, int64_t offset) {
    if (reg == arch::kFramePointer) row_.fp_offset = offset;
    if (reg == arch::kReturnAddress) row_.return_offset = offset;
  }
  void restore(uint64_t reg) {
    save(reg, reg == arch::kReturnAddress ? arch::kReturnAddressOffset : 0);
  }
  void advance(uint64_t units) { location_ += units * cie_.code_alignment; }

  // GCC describes a frame that it has realigned for wide vectors as *(fp + offset).
  void define_cfa_by_expression(Cursor& in) {
    const uint64_t bytes = in.uleb();
    Cursor expression = in;
    in.skip(bytes);
    row_.cfa_register = kNoRegister;
    if (bytes < 3 || expression.fixed<uint8_t>() != DW_OP_breg0 + arch::kFramePointer) return;
    row_.cfa_offset = expression.sleb();
    if (expression.fixed<uint8_t>() == DW_OP_deref && expression.at() == in.at()) {
      row_.cfa_register = kRealigned;
    }
  }

  bool step(Cursor& in) {
    const auto opcode = in.fixed<uint8_t>();
    const uint8_t operand = opcode & 0x3fU;
    switch (opcode & 0xc0U) {
      case DW_CFA_advance_loc: advance(operand); return true;
      case DW_CFA_offset: save(operand, in.offset() * cie_.data_alignment); return true;
      case DW_CFA_restore: restore(operand); return true;
      default: return step_extended(opcode, in);
    }
  }

  bool step_extended(uint8_t opcode, Cursor& in) {
    switch (opcode) {
      case DW_CFA_nop: return true;
      case DW_CFA_GNU_args_size: in.uleb(); return true;
      case DW_CFA_advance_loc1: advance(in.fixed<uint8_t>()); return true;
      case DW_CFA_advance_loc2: advance(in.fixed<uint16_t>()); return true;
      case DW_CFA_advance_loc4: advance(in.fixed<uint32_t>()); return true;
      case DW_CFA_def_cfa_offset: row_.cfa_offset = in.offset(); return true;
      case DW_CFA_def_cfa_offset_sf: row_.cfa_offset = in.sleb() * cie_.data_alignment; return true;
      case DW_CFA_def_cfa_expression: define_cfa_by_expression(in); return true;
      case DW_CFA_remember_state:
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = row_;
        return true;
      case DW_CFA_restore_state:
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
      default: return step_on_register(opcode, in.uleb(), in);
    }
  }

  bool step_on_register(uint8_t opcode, uint64_t reg, Cursor& in) {
    switch (opcode) {
      case DW_CFA_def_cfa: row_.cfa_offset = in.offset(); [[fallthrough]];
      case DW_CFA_def_cfa_register: row_.cfa_register = reg; return true;
      case DW_CFA_def_cfa_sf:
        row_.cfa_offset = in.sleb() * cie_.data_alignment;
        row_.cfa_register = reg;
        return true;
      case DW_CFA_offset_extended: save(reg, in.offset() * cie_.data_alignment); return true;
      case DW_CFA_offset_extended_sf: save(reg, in.sleb() * cie_.data_alignment); return true;
      case DW_CFA_restore_extended: restore(reg); return true;
      case DW_CFA_same_value: save(reg, 0); return true;
      case DW_CFA_undefined: break;
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf: in.uleb(); break;
      case DW_CFA_expression:
      case DW_CFA_val_expression: in.skip(in.uleb()); break;
      default: return false;
    }
    save(reg, kUnknown);
    return true;
  }

  const Cie& cie_;
  uint64_t location_;
  uint64_t pc_;
  Row row_;
  std::array<Row, 4> remembered_;
  size_t depth_ = 0;
};

struct Function {
  uint64_t start = 0;
  const uint8_t* entry = nullptr;  // its FDE
};

// libgcc's own search takes the loader's lock, unless it was built for glibc 2.35. Linkers write
// the index in one form: a sorted table of two 32-bit offsets from the index's start.
Function function_at(uint64_t pc, const uint8_t* index) {
  constexpr std::array<uint8_t, 4> kUsualHeader = {
      1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};
  if (index == nullptr || memcmp(index, kUsualHeader.data(), kUsualHeader.size()) != 0) return {};
  struct Row {
    int32_t start;
    int32_t entry;
  };
  const std::span rows(reinterpret_cast<const Row*>(index + 12),
                       *reinterpret_cast<const uint32_t*>(index + 8));
  const auto base = reinterpret_cast<uint64_t>(index);
  const auto after =
      std::ranges::partition_point(rows, [&](const Row& row) { return base + row.start <= pc; });
  if (after == rows.begin()) return {};
  const Function function{base + after[-1].start, index + after[-1].entry};
  Cursor fde(function.entry);
  const uint8_t* cie_pointer = fde.at();
  Cursor cie(cie_pointer - fde.fixed<uint32_t>());
  const uint8_t encoding = read_cie(cie).pointer_encoding;
  fde.skip_pointer(encoding);
  const uint64_t bytes =
      (encoding & 0x07U) == DW_EH_PE_udata4 ? fde.fixed<uint32_t>() : fde.fixed<uint64_t>();
  return pc - function.start < bytes ? function : Function{};
}

}  // namespace

uint64_t start_of_function_at(uint64_t pc) {
  return function_at(pc, object_at(pc).frame_index).start;
}

FrameRule find_frame_rule(uint64_t pc) {
  const LoadedObject object = object_at(pc);
  const auto [start, entry] = function_at(pc, object.frame_index);
  if (entry == nullptr) return {object.map == nullptr ? Kind::kGenerated : Kind::kStop};

  Cursor fde(entry);
  const uint8_t* cie_pointer = fde.at();
  Cursor initial(cie_pointer - fde.fixed<uint32_t>());
  const Cie cie = read_cie(initial);
  if (cie.is_signal_frame) return {.kind = Kind::kSignalReturn};
  fde.skip_pointer(cie.pointer_encoding);  // the function's start, which the index has
  fde.skip_pointer(cie.pointer_encoding);  // its size
  if (cie.has_augmentation_data) fde.skip(fde.uleb());

  Machine machine(cie, start, pc);
  return machine.run(initial) && machine.run(fde) ? machine.rule() : FrameRule{};
}

}  // namespace gpuwhy::collect

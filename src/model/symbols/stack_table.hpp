// Every distinct call stack of a run. Stacks of different threads and processes that pass through
// the same code are one stack.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/pool.hpp"
#include "model/symbols/symbol_store.hpp"

namespace gpuwhy::model {

struct ScriptAddress {
  CodeAddress address;
  bool is_entry;  // native code called it
};

enum class ContainerCall : uint8_t { kNone, kOther, kGrows };

struct Stack {
  std::vector<const Frame*> frames;  // innermost first
  // The innermost frame of the user's own code, or failing that the nearest thing to it.
  const Frame* site = nullptr;
  // The innermost frame outside libc and the C++ library: who really asked.
  const Frame* caller = nullptr;
  // Whether, going outwards, a GPU runtime or the user's code comes first. Both can be false.
  bool in_runtime = false;
  bool in_user_code = false;
  // The site is an import statement, or calls something that is importing a module.
  bool in_import = false;
  // The site calls a library's class that owns what it makes: a cl::Buffer or a Thrust vector, or
  // an array of pyopencl's.
  bool in_cpp_owner = false;
  bool in_pyopencl_array = false;
  // If it allocates device memory: the pool that it does so for, and what a library's vector is
  // doing.
  Pool pool{};
  ContainerCall container{};
  // PyTorch runs a backward pass on a thread of its own, while the script waits in backward().
  bool starts_backward_pass = false;
  bool serves_backward_pass = false;
  // Equal for stacks through the same lines of the user's source, as in an unrolled loop.
  uint64_t source_hash = 0;

  // Equal for stacks with the same site.
  [[nodiscard]] std::string site_key() const;
  // The file name of the caller's module.
  [[nodiscard]] std::string owner() const;
};

class StackTable {
 public:
  explicit StackTable(SymbolStore symbols = SymbolStore());

  StackId intern(const std::vector<CodeAddress>& addresses);
  // Puts a script's frames in the place of the interpreter's own. Both lists are innermost first.
  StackId intern(const std::vector<CodeAddress>& native, const std::vector<ScriptAddress>& script);
  // The stack of a thread that works for another, followed by the script frames of that other.
  StackId join(StackId worker, StackId waiting);
  // The stack of a call to an OpenMP runtime, with the construct in place of its innermost frame.
  StackId at_construct(StackId call, const SourcePlace& given);
  // Puts back a frame that a tail call has removed.
  StackId calling(StackId caller, const CodeAddress& callee);
  [[nodiscard]] CodeAddress innermost_address(StackId id) const;
  [[nodiscard]] const std::vector<CodeAddress>& addresses_of(StackId id) const {
    return *addresses_[static_cast<size_t>(id)];
  }
  const Stack& operator[](StackId id) const { return stacks_[static_cast<size_t>(id)]; }
  // Affects the code that is first seen afterwards.
  void add_runtime(std::string_view path) { runtimes_.emplace(path); }
  [[nodiscard]] const auto& runtimes() const { return runtimes_; }

  SymbolStore& symbols() { return symbols_; }
  [[nodiscard]] const SymbolStore& symbols() const { return symbols_; }

 private:
  struct Hash {
    size_t operator()(const CodeAddress& address) const {
      return (address.offset ^ static_cast<uint64_t>(address.module) << 48U) * 0x9e3779b97f4a7c15U;
    }
    size_t operator()(const std::vector<CodeAddress>& addresses) const {
      size_t hash = 0;
      for (const CodeAddress& address : addresses) hash = 31 * hash + (*this)(address);
      return hash;
    }
  };

  const std::vector<Frame>& frames_at(const CodeAddress& address);

  SymbolStore symbols_;
  std::set<std::string, std::less<>> runtimes_;
  std::unordered_map<CodeAddress, std::vector<Frame>, Hash> frames_;
  std::unordered_map<std::vector<CodeAddress>, StackId, Hash> ids_;
  std::deque<Stack> stacks_;
  std::vector<const std::vector<CodeAddress>*> addresses_;  // by stack
  std::map<std::pair<StackId, StackId>, StackId> joined_;
};

}  // namespace gpuwhy::model

// The call stacks of a run. Stacks of different threads and processes that pass through the same
// code are one stack.
//
// A recursive program can have a new stack for every allocation. So stacks from `hold` are
// reference-counted: the last `release` removes one, and its id is reused. Stacks from `intern` and
// `keep` are permanent.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/memory/pool.hpp"
#include "model/memory/tensor_roles.hpp"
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
  // The innermost frame outside libc and the C++ library, which only act on behalf of their
  // callers.
  const Frame* caller = nullptr;
  // Whether, going outwards, a GPU runtime or the user's code comes first. Both can be false.
  bool in_runtime = false;
  bool in_user_code = false;
  // The site is importing a module, or making an optimizer create its state. Each happens only
  // once.
  bool is_made_once = false;
  // The site calls a library's class that owns what it makes: a cl::Buffer or a Thrust vector, or
  // an array of pyopencl's.
  bool in_cpp_owner = false;
  bool in_pyopencl_array = false;
  // If the call allocates device memory: the pool that it allocates for, and what a library's
  // vector is doing.
  Pool pool{};
  ContainerCall container{};
  // PyTorch runs a backward pass on a thread of its own, while the script waits in backward().
  bool starts_backward_pass = false;
  bool serves_backward_pass = false;
  // Whether the call is inside an operator that PyTorch can differentiate, and whether it allocates
  // the operator's node in the autograd graph.
  bool in_autograd_operator = false;
  bool makes_graph_node = false;
  bool in_compiled_loop = false;     // a loop of a compiled function, which XLA runs from the host
  TensorRole tensor_role{};          // if the call allocates a tensor
  bool is_called_by_loader = false;  // the site is in a data set's or a transform's code
  // The function of CUDA's runtime that called the driver, if it is one that is traced.
  std::string_view runtime_function;
  // Equal for stacks through the same lines of the user's source, as in an unrolled loop.
  uint64_t source_hash = 0;
  // For a script's stack, a hash of its lines and of the native caller; otherwise 0. It leaves out
  // the native frames between them, which change as the interpreter warms up.
  uint64_t script_call_hash = 0;
  uint64_t path_hash = 0;          // like source_hash, but includes the lines of Python libraries
  uint32_t library_call_hash = 0;  // of the native frames below its site

  // Equal for stacks with the same site.
  [[nodiscard]] std::string site_key() const;
  // The file name of the caller's module.
  [[nodiscard]] std::string owner() const;
};

class StackTable {
 public:
  explicit StackTable(SymbolStore symbols = SymbolStore());

  StackId intern(const std::vector<CodeAddress>& addresses);
  // Replaces the interpreter's native frames with the script's frames. Both lists are innermost
  // first. The caller gets a reference to the stack, and must release it.
  StackId hold(const std::vector<CodeAddress>& native, const std::vector<ScriptAddress>& script);
  void hold(StackId id) { ++entry_of(id).holds; }
  void release(StackId id);
  // Returns a permanent version of the stack. Once there are very many, it is truncated to the
  // frames up to the site's nearest callers.
  StackId keep(StackId id) {
    const auto kept = entry_of(id).kept_as;
    return kept ? *kept : choose_kept(id);
  }

  // The stack of a worker thread, followed by the script frames of the thread that is waiting for
  // it.
  StackId join(StackId worker, StackId waiting);
  // The stack of a call to an OpenMP runtime, with the construct in place of its innermost frame.
  StackId at_construct(StackId call, const SourcePlace& given);
  // The outer part of a stack, from the outermost frame of that kind.
  StackId from_outermost(StackId id, bool (*is_of_kind)(const Frame&));
  // Puts back a frame that a tail call has removed.
  StackId calling(StackId caller, const CodeAddress& callee);
  [[nodiscard]] CodeAddress innermost_address(StackId id) const;
  [[nodiscard]] const std::vector<CodeAddress>& addresses_of(StackId id) const {
    return *entries_[static_cast<size_t>(id)]->addresses;
  }
  const Stack& operator[](StackId id) const { return entries_[static_cast<size_t>(id)]->stack; }
  // Marks a module as a GPU runtime. This affects only addresses that are first seen afterwards.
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

  struct Entry {
    Stack stack;
    const std::vector<CodeAddress>* addresses = nullptr;
    uint32_t holds = 0;
    std::optional<StackId> kept_as;  // its permanent version; its own id if it is permanent
  };

  Entry& entry_of(StackId id) { return *entries_[static_cast<size_t>(id)]; }
  StackId find_or_add(const std::vector<CodeAddress>& addresses);
  StackId choose_kept(StackId id);
  std::vector<CodeAddress> merge(const std::vector<CodeAddress>& native,
                                 const std::vector<ScriptAddress>& script);
  const std::vector<Frame>& frames_at(const CodeAddress& address);

  SymbolStore symbols_;
  std::set<std::string, std::less<>> runtimes_;
  std::unordered_map<CodeAddress, std::vector<Frame>, Hash> frames_;
  std::unordered_map<std::vector<CodeAddress>, StackId, Hash> ids_;
  std::vector<std::unique_ptr<Entry>> entries_;
  std::vector<StackId> free_ids_;
  size_t kept_whole_ = 0;
  std::map<std::pair<StackId, StackId>, StackId> joined_;
};

}  // namespace gpuwhy::model

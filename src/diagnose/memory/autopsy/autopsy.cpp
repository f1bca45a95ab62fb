#include "diagnose/memory/autopsy/autopsy.hpp"

#include <fmt/format.h>

#include "diagnose/apis/terms.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/libraries/tensor_roles.hpp"
#include "diagnose/support/failures.hpp"
#include "diagnose/support/pools.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Pool;

struct Words {
  std::string title;
  std::string detail;
  std::string fix;
};

class Writer {
 public:
  Writer(const Balance& balance, const model::StackTable& stacks)
      : balance_(balance),
        card_(balance.card),
        stacks_(stacks),
        tools_(terms_of(balance.failure.api).card_tools) {}

  [[nodiscard]] Words words_for(const std::string& cause) const {
    if (is_pools_own(balance_.failure) && cause != "other-process") return refused_by_pool(cause);
    if (cause == "single-allocation-limit") return larger_than_card();
    if (cause == "address-space-limit") return address_space();
    if (cause == "kernel-stack") return kernel_stack();
    if (cause == "container-growth") return container_growth();
    if (cause == "pool-fragmentation") return pool_fragmentation();
    if (cause == "fragmentation")
      return balance_.shortfall_bytes() > 0 ? stranded() : refused_with_room();
    if (cause == "other-process") return other_process();
    if (cause == "preallocation") return preallocation();
    return cause == "exhausted" ? exhausted() : unknown();
  }

  [[nodiscard]] std::string request() const {
    if (card_.is_for_context) return "a context";
    if (balance_.is_for_code()) return "a kernel's code and data";
    return balance_.requested_bytes > 0 ? size_text(balance_.requested_bytes) : "more memory";
  }

 private:
  [[nodiscard]] std::string free() const { return size_text(card_.free_bytes); }
  [[nodiscard]] std::string at(model::StackId stack) const { return line_text(stacks_[stack]); }

  [[nodiscard]] Words larger_than_card() const {
    return {fmt::format("One block of {} is more than the whole GPU has", request()),
            fmt::format("That is {} bytes.", count_text(balance_.requested_bytes)),
            "Check the size: a negative number, or a product of the wrong dimensions, looks like "
            "this. If it is right, work through the data in parts that fit."};
  }

  [[nodiscard]] Words refused_by_pool(const std::string& cause) const {
    const Library& library = balance_.failure.function == "CuPy"         ? libraries::kCuPy
                             : balance_.failure.function == "TensorFlow" ? libraries::kTensorFlow
                                                                         : libraries::kJax;
    if (cause == "single-allocation-limit") {
      return {fmt::format("One array of {} is more than the whole GPU has", request()),
              "No setting of the pool would help.", std::string(library.on_large_array)};
    }
    return {fmt::format("{}'s pool has no room for {}", library.name, request()),
            "What is inside the pool cannot be seen.",
            balance_.shortfall_bytes() > 0 || balance_.requested_bytes == 0
                ? std::string(library.on_large_array)
                : fmt::format("{} {}", library.on_large_array, library.on_full_pool)};
  }

  [[nodiscard]] Words address_space() const {
    const model::MemoryAccount& account = *balance_.failure.account;
    return {fmt::format("The process's address-space limit refused {}, with {} free on the GPU",
                        request(), free()),
            fmt::format("Device memory takes addresses in the process too. It may map {} in all, "
                        "and had mapped {}.",
                        size_text(account.address_space_limit_bytes),
                        size_text(account.address_space_bytes)),
            "Lift the limit: ulimit -v unlimited, or the virtual-memory limit of your batch job."};
  }

  [[nodiscard]] Words kernel_stack() const {
    const std::string& kernel = balance_.failure.kernel;
    const uint64_t room_bytes =
        (card_.free_bytes + card_.stack_bytes) / std::max<uint64_t>(card_.resident_threads, 1);
    return {
        fmt::format("A kernel's stacks need {}, and only {} is free", request(), free()),
        fmt::format("{} {} of local memory for each thread. The driver reserves that for all {} "
                    "threads that the GPU can hold, however few are launched.",
                    kernel.empty() ? "The limit asks for" : kernel + " uses",
                    size_text(card_.kernel_local_bytes), count_text(card_.resident_threads)),
        fmt::format("Keep it under {} a thread: move large local arrays into a buffer that the "
                    "kernel is given, sized for the threads that you launch.",
                    size_text(room_bytes))};
  }

  [[nodiscard]] Words container_growth() const {
    return {
        fmt::format("A growing container asked for {} while still holding its old {}", request(),
                    size_text(card_.container->bytes)),
        fmt::format("To grow, it allocates larger storage and copies into that, so for a moment "
                    "it needs {}. This is not fragmentation.",
                    size_text(balance_.requested_bytes + card_.container->bytes)),
        card_.asker == Pool::kPyTorch
            ? "Allocate the tensor once at its final size and fill slices of it. If it collects "
              "results, reduce each to what you need first, as with argmax or a sum, or move it "
              "to the host with .cpu()."
        : !card_.container->is_library
            ? fmt::format(
                  "Allocate its final size once, at {}, and keep count of how much is in use.",
                  at(card_.container->origin))
            : fmt::format(
                  "Give it its final size at {}, while it is empty: call reserve(), which "
                  "counts elements, not bytes. clear() frees nothing; shrink_to_fit() does.",
                  at(card_.container->origin))};
  }

  [[nodiscard]] Words pool_fragmentation() const {
    Words words{fmt::format("{}'s pool has {} idle, but no block of {}", library_of(card_.asker),
                            size_text(balance_.idle_in_asking_pool()), request()),
                "", setting_of(card_.asker, balance_.failure.api)};
    if (card_.asker != Pool::kPyTorch) return words;
    if (card_.pool_expands || card_.largest_idle_bytes >= balance_.requested_bytes) {
      words.title = fmt::format("PyTorch's pool has {} idle, but could not use it for {}",
                                size_text(balance_.idle_in_asking_pool()), request());
      words.detail =
          "An idle block can be reused only by the stream or graph that allocated it, and is kept "
          "while any tensor shares its pages.";
      words.fix =
          "Allocate on one stream, give graphs one shared pool, and allocate long-lived tensors "
          "before temporary ones.";
      return words;
    }
    if (!card_.pins.empty()) {
      const model::Holder& pin = card_.pins.front();
      words.detail = fmt::format(
          "The largest idle block is {}. PyTorch cannot give a block back while a tensor is in it: "
          "{} from {} kept {} from being returned.",
          size_text(card_.largest_idle_bytes), count_text(pin.blocks, "tensor"), at(pin.stack),
          size_text(pin.bytes));
    }
    words.fix = fmt::format(
        "Run with {}=expandable_segments:True, which lets PyTorch give back "
        "and reuse idle pages. Or allocate long-lived tensors before large temporary ones.",
        tools_.torch_variable);
    return words;
  }

  [[nodiscard]] Words stranded() const {
    const model::Holder& worst = card_.stranders.front();
    return {
        fmt::format("{} is unusable in partly filled pages, so {} did not fit",
                    size_text(balance_.stranded_bytes), request()),
        fmt::format("The driver gives out memory in pages of 2.1 MB, and a page stays taken while "
                    "any block is in it. {} from {} leave {} unusable, which the driver does not "
                    "count as free.",
                    count_text(worst.blocks, "block"), at(worst.stack), size_text(worst.bytes)),
        "Allocate those blocks as parts of one large one, keeping the long-lived apart from the "
        "short-lived; or allocate the large block first."};
  }

  [[nodiscard]] Words refused_with_room() const {
    if (card_.asker == Pool::kPyTorch && card_.refused_bytes == 0) {
      Words words{fmt::format("PyTorch refused {} with {} free on the GPU", request(), free()),
                  "It did not ask the driver, so it had reached a limit of its own.",
                  fmt::format("Raise the limit set by {}.set_per_process_memory_fraction, or by "
                              "per_process_memory_fraction in {}.",
                              tools_.torch_module, tools_.torch_variable)};
      if (!card_.container) return words;
      // A tensor that keeps growing would reach any limit.
      Words growth = container_growth();
      growth.detail += " PyTorch had reached a limit of its own, and did not ask the driver.";
      growth.fix += " If it must be that large: " + words.fix;
      return growth;
    }
    return {
        fmt::format("The driver refused {} while reporting {} free", request(), free()),
        "Nothing that was recorded explains it. What is left is fragmentation inside the driver, "
        "a limit on the pool or the process, or another process that freed memory just after.",
        "Allocate the largest blocks first and keep them, or split this one into smaller blocks."};
  }

  [[nodiscard]] Words other_process() const {
    const OtherProcess& largest = balance_.others.front();
    return {fmt::format("Other processes hold {} of the GPU, so {} did not fit",
                        size_text(balance_.others_bytes), request()),
            fmt::format("The most, {}{}, is held by {}.", balance_.others_estimated ? "about " : "",
                        size_text(largest.bytes), largest.name),
            fmt::format("Wait for them or stop them, or choose another GPU with {}. If they are "
                        "ranks or workers of this job, give each a GPU of its own.",
                        tools_.choosing_variable)};
  }

  [[nodiscard]] Words preallocation() const {
    const auto [pool, bytes] = balance_.largest_other_pool();
    return {fmt::format("{} has reserved {} of the GPU, so {} did not fit", library_of(pool),
                        size_text(bytes), request()),
            "What one library's pool has reserved, no other can use, even while it is idle.",
            fmt::format("Make {} hold less. {}", library_of(pool),
                        setting_of(pool, balance_.failure.api))};
  }

  [[nodiscard]] Words exhausted() const {
    Words words{fmt::format("The program's own memory fills the GPU: {} did not fit", request()),
                "",
                card_.asker == Pool::kNone || card_.asker == Pool::kStreamOrdered
                    ? "Free what is no longer needed before this call, or work through the data in "
                      "parts that fit."
                    : "Drop the references to arrays that are no longer needed (del), or use a "
                      "smaller batch."};
    if (balance_.is_for_code()) {
      words.detail =
          "The driver loads a kernel, with the __device__ variables of its module, only when it is "
          "first used.";
      words.fix =
          "Leave more of the GPU free. If the program takes what cudaMemGetInfo says is free, run "
          "it with CUDA_MODULE_LOADING=EAGER, so that its code is loaded before it asks.";
    } else if (balance_.heap_bytes >= std::max<uint64_t>(balance_.shortfall_bytes(), 1)) {
      words.fix = "Lower cudaLimitMallocHeapSize, whose heap only kernels can allocate from.";
    } else if (card_.live_bytes + balance_.stack_bytes < balance_.shortfall_bytes()) {
      words.title =
          fmt::format("The GPU has no room for {}, even with nothing else allocated", request());
      words.fix = fmt::format("Work through the data in parts that fit in what {} says is free.",
                              card_.asker == Pool::kPyTorch
                                  ? fmt::format("{}.mem_get_info()", tools_.torch_module)
                                  : "cudaMemGetInfo");
    } else if (!card_.holders.empty() && card_.holders.front().is_reserve) {
      const Pool pool = card_.holders.front().pool;
      words.detail = fmt::format(
          "What is inside {}'s pool cannot be seen, so the lines below are where the pool grew. {}",
          library_of(pool), setting_of(pool, balance_.failure.api));
    } else if (balance_.stack_bytes >=
               std::max(balance_.shortfall_bytes(), 4 * balance_.context_bytes)) {
      words.detail =
          "An earlier kernel with large local arrays made the driver reserve stacks, which it "
          "keeps.";
      words.fix =
          "Lower cudaLimitStackSize with cudaDeviceSetLimit after that kernel, or make its local "
          "arrays smaller.";
    }
    return words;
  }

  [[nodiscard]] Words unknown() const {
    return {
        fmt::format("{} ran out of memory", balance_.failure.function),
        fmt::format("The process's own blocks do not explain it, and {} of the GPU is unexplained.",
                    size_text(balance_.unexplained_bytes)),
        fmt::format("Look for other users of the GPU with {}, outside any container. Graphics "
                    "and memory shared by another process are not seen from here.",
                    tools_.monitor)};
  }

  const Balance& balance_;
  const model::CardAccount& card_;
  const model::StackTable& stacks_;
  const ApiTerms::CardTools& tools_;
};

// The tensors of a file are separate from the parameters that they are copied into.
void blame_loaded_tensors(const Balance& balance, const model::StackTable& stacks,
                          Finding& finding) {
  const model::CardAccount& card = balance.card;
  for (const model::Holder& holder : card.holders) {
    const model::Stack& stack = stacks[holder.stack];
    const auto meaning = meaning_of(stack);
    if (!meaning || meaning->pursuit != Pursuit::kLoading || holder.pool != Pool::kPyTorch ||
        stack.tensor_role != model::TensorRole::kOther || 5 * holder.bytes < card.live_bytes ||
        2 * card.tensors[model::TensorRole::kParameter] < holder.bytes / 3)
      continue;
    finding.detail += fmt::format(" The {} that {} loaded from a file was still on the GPU.",
                                  size_text(holder.bytes), line_text(stack));
    finding.fix = fmt::format(
        "If {} loads a checkpoint, load_state_dict makes a second copy of it. Load it with "
        "map_location=\"cpu\", or del it afterwards. Otherwise: {}",
        line_text(stack), finding.fix);
    return;
  }
}

}  // namespace

void write_autopsy(const Balance& balance, const model::StackTable& stacks, Finding& finding) {
  const model::CardAccount& card = balance.card;
  const model::Failure& failure = balance.failure;
  const Writer writer(balance, stacks);
  Words words = writer.words_for(finding.cause);
  finding.title = std::move(words.title);
  finding.detail = fmt::format(
      "{} failed with {}, asking for {} when {} of the {} on {} was free.{}{}", failure.function,
      failure.error, writer.request(), size_text(card.free_bytes), size_text(card.total_bytes),
      failure.account->device.name, words.detail.empty() ? "" : " ", words.detail);
  finding.fix = std::move(words.fix);
  finding.accounts = accounts_of(balance);
  finding.remedies = remedies_for(balance, finding.cause, stacks);
  finding.evidence = {
      {fact::requested_bytes, balance.requested_bytes},
      {fact::free_bytes, card.free_bytes},
      {fact::stranded_bytes, balance.stranded_bytes + balance.idle_in_asking_pool()},
      {fact::estimated, false},
      {fact::held_bytes, card.live_bytes},
      {fact::idle_bytes, balance.idle_bytes},
      {fact::other_process_bytes, balance.others_bytes},
      {fact::unexplained_bytes, balance.unexplained_bytes},
      {fact::device_bytes, card.total_bytes},
      {fact::max_allocation_bytes, card.total_bytes},
      {fact::error, failure.error}};
  const bool is_at_own_limit =
      finding.cause == "fragmentation" && card.asker == Pool::kPyTorch && card.refused_bytes == 0;
  const uint64_t held_bytes = card.live_bytes + balance.idle_in_asking_pool();
  const uint64_t card_bytes = held_bytes + card.free_bytes;
  const uint64_t room_bytes = is_at_own_limit ? held_bytes : card_bytes;
  // PyTorch's own limit lies somewhere between what was held and that plus the request.
  const Prospects prospects =
      prospects_of(failure, stacks, room_bytes + (is_at_own_limit ? balance.requested_bytes : 0));
  const std::string advice = explain_tensors(card.tensors, stacks[failure.stack].tensor_role,
                                             card.live_bytes, finding, prospects);
  if (advice.empty() && finding.cause == "exhausted" && finding.remedies.empty())
    finding.detail += idle_blocks_text(balance, stacks);
  if (!advice.empty()) finding.detail += modules_text(card.tensors_by_stack, stacks);
  if (!advice.empty() && finding.cause == "exhausted") finding.fix = advice;
  if (!advice.empty() && is_at_own_limit)
    finding.fix += " If you cannot raise the limit: " + advice;
  if (!advice.empty() && (finding.cause == "exhausted" || is_at_own_limit))
    finding.remedies = remedies_for_tensors(failure, stacks, room_bytes, card_bytes);
  if (finding.cause == "exhausted" || is_at_own_limit)
    blame_loaded_tensors(balance, stacks, finding);
  const Pool pool =
      finding.cause == "preallocation" ? balance.largest_other_pool().first : card.asker;
  if (pool != Pool::kNone) finding.evidence.emplace_back(fact::pool, std::string(library_of(pool)));
}

}  // namespace gpuwhy::diagnose

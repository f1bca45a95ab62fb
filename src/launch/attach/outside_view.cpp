#include "launch/attach/outside_view.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <span>

#include "format/system.hpp"
#include "launch/attach/target.hpp"
#include "launch/family.hpp"
#include "model/process.hpp"

namespace gpuwhy::launch {
namespace {

bool ask_nvml(const char* name, auto... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(decltype(arguments)...)>(function)(arguments...) == 0;
}

void add_card(void* card, OutsideView& view) {
  std::array<char, 128> name{};
  std::array<uint64_t, 3> memory{};  // total, free, used
  std::array<unsigned, 2> busy{};    // its processors, and its memory
  ask_nvml("nvmlDeviceGetName", card, name.data(), unsigned{name.size()});
  ask_nvml("nvmlDeviceGetMemoryInfo", card, memory.data());
  ask_nvml("nvmlDeviceGetUtilizationRates", card, busy.data());
  view.cards.push_back({std::string(format::text_of(name)), memory[2], memory[0], busy[0]});

  struct User {
    unsigned pid;
    uint64_t bytes;
    std::array<unsigned, 2> instance;
  };
  std::array<User, 256> users{};
  unsigned count = users.size();
  if (!ask_nvml("nvmlDeviceGetComputeRunningProcesses_v3", card, &count, users.data())) return;
  for (const User& user : std::span(users).first(count)) {
    for (OutsideLook& process : view.processes) {
      if (process.pid == user.pid && user.bytes != UINT64_MAX)
        process.device_bytes = process.device_bytes.value_or(0) + user.bytes;
    }
  }
}

}  // namespace

std::vector<std::string> command_of(uint32_t pid) {
  return model::split_arguments(proc_text(pid, "cmdline"));
}

OutsideView look_from_outside(uint32_t pid) {
  constexpr size_t kUserTicks = 14;
  const auto tick_ns = static_cast<uint64_t>(1'000'000'000 / sysconf(_SC_CLK_TCK));
  std::vector<uint32_t> family = descendants({static_cast<uint32_t>(getpid())}, pid);
  family.insert(family.begin(), pid);
  OutsideView view;
  for (const uint32_t member : family) {
    const auto ticks = [&](size_t field) {
      return strtoull(stat_field(member, field).c_str(), nullptr, 10);
    };
    if (const auto memory = format::memory_of(member)) {
      view.processes.push_back({member, command_of(member), memory->rss_kib * 1024,
                                (ticks(kUserTicks) + ticks(kUserTicks + 1)) * tick_ns,
                                threads_of(member).size()});
    }
  }
  static const bool has_nvml = ask_nvml("nvmlInit_v2");
  void* card = nullptr;
  for (unsigned index = 0; has_nvml && ask_nvml("nvmlDeviceGetHandleByIndex_v2", index, &card);
       ++index)
    add_card(card, view);
  return view;
}

}  // namespace gpuwhy::launch

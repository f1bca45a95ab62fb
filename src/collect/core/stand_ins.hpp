#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <utility>

namespace gpuwhy::collect {

// Hands out one stand-in for each real function, since a function pointer carries no state.
// Beyond the limit, the real function is handed out and its driver goes untraced.
template <class Function, auto Handler>
class StandIns;

template <class Result, class... Arguments, auto Handler>
class StandIns<Result (*)(Arguments...), Handler> {
 public:
  static void* for_real(void* real) { return pick(real, std::make_index_sequence<kLimit>()); }

 private:
  static constexpr size_t kLimit = 32;

  template <size_t Index>
  static Result stand_in(Arguments... arguments) {
    return Handler(reinterpret_cast<Result (*)(Arguments...)>(reals_[Index].load()), arguments...);
  }

  template <size_t... Indexes>
  static void* pick(void* real, std::index_sequence<Indexes...> /*indexes*/) {
    for (size_t index = 0; real != nullptr && index < kLimit; ++index) {
      void* known = nullptr;
      if (reals_[index].compare_exchange_strong(known, real) || known == real) {
        return reinterpret_cast<void*>(std::array{&stand_in<Indexes>...}[index]);
      }
    }
    return real;
  }

  static inline constinit std::array<std::atomic<void*>, kLimit> reals_{};
};

}  // namespace gpuwhy::collect

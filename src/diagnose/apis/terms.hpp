// An API's own words, for the advice. model/api.hpp has what can be seen of it.
#pragma once

#include "model/process.hpp"

namespace gpuwhy::diagnose {

struct ApiTerms {
  std::string_view api;
  std::string_view group = "work-group";
  std::string_view thread = "work-item";
  std::string_view queue = "queue";
  std::string_view block;  // empty if it is the usual word
  std::string_view allocate_pinned;
  std::string_view record_and_replay;  // empty if it has no such thing, as are the next two
  std::string_view allocate_from_pool;
  std::string_view bound_backlog;
  std::string_view after_failed_release = "The object's reference count did not change.";
  // The parts of a device that has counters.
  struct Hardware {
    std::string_view units;
    std::string_view warp;  // the threads that run in step
    std::string_view matrix_units;
    std::string_view shared_memory;
  } hardware;
  // For a card that is full.
  struct CardTools {
    std::string_view torch_module;
    std::string_view torch_variable;
    std::string_view choosing_variable;
    std::string_view monitor;
  } card_tools;
  bool has_tensor_libraries = false;  // so that a script which calls it is taken to use one
  // The function that gives back what that one made.
  std::string_view (*release_function)(const model::Holding&) = nullptr;
  // What the error means and what to do, as sentences; empty if there is nothing particular to say.
  std::string_view (*advice_on_error)(const model::Failure&) = nullptr;
};

extern const ApiTerms kOpenClTerms;
extern const ApiTerms kCudaTerms;
extern const ApiTerms kLevelZeroTerms;
inline constexpr ApiTerms kOpenMpTerms{
    .api = "openmp", .group = "team", .thread = "thread", .allocate_pinned = "a pinned allocator"};

inline const ApiTerms& terms_of(model::Api api) {
  for (const ApiTerms* terms : {&kCudaTerms, &kLevelZeroTerms, &kOpenMpTerms}) {
    if (terms->api == api->name) return *terms;
  }
  return kOpenClTerms;
}

}  // namespace gpuwhy::diagnose

// The least that a CUDA profiler can do. Named in CUDA_INJECTION64_PATH, it asks CUPTI for a record
// of each kernel, and ignores it. With CUPTI_CLIENT=bursts it asks for a callback at each launch,
// which a count and a stack need, and for the records of 8 launches in 400.
#include <cupti.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

namespace {

constexpr size_t kBufferBytes = size_t{256} * 1024;

void lend(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *bytes = kBufferBytes;
  *most_records = 0;
}

void take(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
          size_t /*used_bytes*/) {
  std::free(buffer);
}

bool ask_for_records() {
  return cuptiActivityRegisterCallbacks(lend, take) == CUPTI_SUCCESS &&
         cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS;
}

void switch_records(void* /*own_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId /*id*/,
                    const void* data) {
  static std::atomic<uint64_t> launches{0};
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API ||
      static_cast<const CUpti_CallbackData*>(data)->callbackSite != CUPTI_API_ENTER) {
    return;
  }
  const uint64_t place = launches++ % 400;
  if (place == 0) cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (place == 8) cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

bool ask_for_callbacks() {
  constexpr CUpti_CallbackId kMostFunctions = 1536;
  CUpti_SubscriberHandle subscriber = nullptr;
  if (cuptiSubscribe(&subscriber, switch_records, nullptr) != CUPTI_SUCCESS) return false;
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    for (CUpti_CallbackId id = 1; id < kMostFunctions; ++id) {
      const char* name = nullptr;
      if (cuptiGetCallbackName(domain, id, &name) == CUPTI_SUCCESS && name != nullptr &&
          std::string_view(name).find("Launch") != std::string_view::npos) {
        cuptiEnableCallback(1, subscriber, domain, id);
      }
    }
  }
  return true;
}

}  // namespace

extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  const char* mode = std::getenv("CUPTI_CLIENT");
  const bool in_bursts = mode != nullptr && std::string_view(mode) == "bursts";
  // A client that is refused would look free.
  if (!ask_for_records() || (in_bursts && !ask_for_callbacks())) std::abort();
  return 1;
}

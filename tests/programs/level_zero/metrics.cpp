// The test device's metrics API. FAKE_ZE_FAMILY names the card whose metrics it has; with none, it
// is a driver that lacks its metrics libraries. Its counters are the whole device's, as Intel's
// are.
#include <level_zero/zet_ddi.h>

#include <cstring>

#include "tables.hpp"

namespace fake {
namespace {

// For each nanosecond of a kernel, or added up over them.
using Counts = std::array<double, 7>;
enum Count : uint8_t { kActive, kStalled, kThreads, kMatrix, kMemory, kCache, kTime };
constexpr uint64_t kQueryNs = 10'000;  // of its start, and of its end

struct Metric {
  std::string name;
  Count count;
  double factor = 0;  // 0 for a percentage of the time
};

struct Family {
  uint32_t peak_bytes_per_ns;
  uint32_t tiles;
  std::vector<Metric> metrics;
};

const Family* family() {
  static const std::map<std::string, Family> kFamilies = {
      {"max",
       {500,
        2,
        {{"GpuTime", kTime, 1},
         {"L3_BYTE_READ", kCache, 0.75},
         {"L3_BYTE_WRITE", kCache, 0.25},
         {"GPU_MEMORY_BYTE_READ", kMemory, 0.75},
         {"GPU_MEMORY_BYTE_WRITE", kMemory, 0.25},
         {"XVE_ACTIVE", kActive},
         {"XVE_STALL", kStalled},
         {"XVE_THREADS_OCCUPANCY_ALL", kThreads},
         {"XVE_INST_EXECUTED_XMX_ALL_UTILIZATION", kMatrix}}}},
      {"battlemage",
       {500,
        1,
        {{"GpuTime", kTime, 1},
         {"GpuCoreClocks", kTime, 2},
         {"XVE_ACTIVE", kActive},
         {"XVE_STALL", kStalled},
         {"XVE_THREADS_OCCUPANCY_ALL", kThreads},
         {"L3_READ", kCache, 0.75 / 64},
         {"L3_WRITE", kCache, 0.25 / 64},
         {"GPU_MEMORY_BYTE_READ", kMemory, 0.75},
         {"GPU_MEMORY_BYTE_WRITE", kMemory, 0.25},
         {"XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION", kMatrix}}}},
      {"alchemist",
       {0,
        1,
        {{"GpuTime", kTime, 1},
         {"XveActive", kActive},
         {"XveStall", kStalled},
         {"XmxActive", kMatrix},
         {"XveThreadOccupancy", kThreads},
         {"GtiReadThroughput", kMemory, 0.75},
         {"GtiWriteThroughput", kMemory, 0.25}}}},
      {"tiger-lake",
       {0,
        1,
        {{"GpuTime", kTime, 1},
         {"EuActive", kActive},
         {"EuStall", kStalled},
         {"EuThreadOccupancy", kThreads},
         {"L3ShaderThroughput", kCache, 1},
         {"GtiReadThroughput", kMemory, 0.75},
         {"GtiWriteThroughput", kMemory, 0.25}}}},
      {"unknown", {0, 1, {{"GpuTime", kTime, 1}}}},
      {"lossy",
       {0,
        1,
        {{"GpuTime", kTime, 1},
         {"EuActive", kActive},
         {"EuStall", kStalled},
         {"EuThreadOccupancy", kThreads},
         {"ReportLost", kTime, 1}}}},
  };
  const char* name = getenv("FAKE_ZE_FAMILY");
  return name != nullptr ? &kFamilies.at(name) : nullptr;
}

struct Group {
  const char* name;
  zet_metric_group_sampling_type_flags_t sampling;
};
std::array<Group, 3> g_groups = {
    {{"RenderBasic", ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED},
     {"ComputeBasic", ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED},
     {"ComputeBasic", ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED}}};

struct QueryPool {
  Context* context;
  uint32_t count;
  std::set<uint32_t> taken;
};

struct Query {
  QueryPool* pool;
  uint32_t index;
  enum : uint8_t { kFresh, kBegun, kEnded } state = kFresh;
  Counts counts{};
};

Counts g_counts{};
bool g_is_enabled = false;
const Group* g_active = nullptr;

// Leaves in the query what has been counted since the last time.
void mark(Query& query) {
  g_counts[kTime] = static_cast<double>(device().effect_ns);
  for (size_t i = 0; i < g_counts.size(); ++i) query.counts[i] = g_counts[i] - query.counts[i];
}

void list(uint32_t* count, auto* handles, auto& all) {
  for (uint32_t i = 0; handles != nullptr && i < *count; ++i)
    give(&handles[i], const_cast<void*>(static_cast<const void*>(&all.at(i))));
  if (handles == nullptr) *count = static_cast<uint32_t>(all.size());
}

void fill(zet_context_dditable_t& table) {
  set(table.pfnActivateMetricGroups, [](auto, auto, uint32_t count, auto* groups) {
    g_active = count > 0 ? &as<Group>(groups[0]) : nullptr;
  });
}

void fill(zet_metric_group_dditable_t& table) {
  set(table.pfnGet, [](auto, uint32_t* count, auto* groups) {
    require(g_is_enabled || getenv("ZET_ENABLE_METRICS") != nullptr,
            "metrics are enabled before they are asked for");
    list(count, groups, g_groups);
  });
  set(table.pfnGetProperties, [](auto* group, auto* about) {
    strcpy(about->name, as<Group>(group).name);
    about->samplingType = as<Group>(group).sampling;
    about->metricCount = static_cast<uint32_t>(family()->metrics.size());
  });
}

void fill(zet_metric_group_exp_dditable_t& table) {
  set(table.pfnCalculateMultipleMetricValuesExp, [](auto, auto, size_t bytes, const uint8_t* data,
                                                    uint32_t* sets, uint32_t* total,
                                                    uint32_t* counts, zet_typed_value_t* values) {
    const auto& [peak, tiles, metrics] = *family();
    *sets = tiles;
    *total = static_cast<uint32_t>(tiles * metrics.size());
    Counts raw{};
    memcpy(raw.data(), data, bytes);
    for (uint32_t tile = 0; values != nullptr && tile < tiles; ++tile) {
      counts[tile] = static_cast<uint32_t>(metrics.size());
      for (const auto& [name, count, factor] : metrics) {
        const double amount = raw[count] * factor / (count == kTime ? 1 : tiles);
        *values++ =
            factor == 0
                ? zet_typed_value_t{ZET_VALUE_TYPE_FLOAT32,
                                    {.fp32 = static_cast<float>(100 * raw[count] / raw[kTime])}}
                : zet_typed_value_t{ZET_VALUE_TYPE_UINT64, {.ui64 = static_cast<uint64_t>(amount)}};
      }
    }
  });
}

void fill(zet_metric_dditable_t& table) {
  set(table.pfnGet,
      [](auto, uint32_t* count, auto* metrics) { list(count, metrics, family()->metrics); });
  set(table.pfnGetProperties,
      [](auto* metric, auto* about) { strcpy(about->name, as<Metric>(metric).name.c_str()); });
}

void fill(zet_metric_query_pool_dditable_t& table) {
  set(table.pfnCreate, [](auto* context, auto, auto* group, auto* how, auto* result) {
    require(&as<Group>(group) == g_active && g_active == &g_groups.back(),
            "a pool's group is active, and is one for queries");
    ++as<Context>(context).pools;
    give(result, new QueryPool{&as<Context>(context), how->count});
  });
  set(table.pfnDestroy, [](auto* pool) {
    require(as<QueryPool>(pool).taken.empty(), "a pool outlasts its queries");
    --as<QueryPool>(pool).context->pools;
    delete &as<QueryPool>(pool);
  });
}

void fill(zet_metric_query_dditable_t& table) {
  set(table.pfnCreate, [](auto* handle, uint32_t index, auto* result) {
    auto& pool = as<QueryPool>(handle);
    require(index < pool.count && pool.taken.insert(index).second,
            "a query has a free place in its pool");
    give(result, new Query{&pool, index});
  });
  set(table.pfnDestroy, [](auto* query) {
    as<Query>(query).pool->taken.erase(as<Query>(query).index);
    delete &as<Query>(query);
  });
  set(table.pfnReset, [](auto* handle) {
    auto& query = as<Query>(handle);
    require(query.state != Query::kBegun, "a query is not reset while the device has it");
    query = {query.pool, query.index};
  });
  set(table.pfnGetData, [](auto* query, size_t* bytes, uint8_t* data) {
    require(as<Query>(query).state == Query::kEnded, "a query has ended when it is read");
    *bytes = sizeof(Counts);
    if (data != nullptr) memcpy(data, as<Query>(query).counts.data(), *bytes);
  });
}

void fill(zet_command_list_dditable_t& table) {
  set(table.pfnAppendMetricQueryBegin, [](auto* list, auto* handle) {
    auto& query = as<Query>(handle);
    require(query.pool->context == as<Queue>(list).context,
            "a list and its queries have one context");
    append(list,
           {0,
            [&query] {
              require(query.state == Query::kFresh, "a query is reset before it is used again");
              query.state = Query::kBegun;
              mark(query);
            }},
           nullptr);
    append(list, {kQueryNs}, nullptr);
  });
  set(table.pfnAppendMetricQueryEnd,
      [](auto* list, auto* handle, auto* signal, uint32_t waits, auto) {
        require(waits == 0, "the end of a query waits for no event");
        append(list,
               {kQueryNs,
                [&query = as<Query>(handle)] {
                  query.state = Query::kEnded;
                  mark(query);
                }},
               signal);
      });
}

}  // namespace

uint32_t peak_bytes_per_ns() { return family() != nullptr ? family()->peak_bytes_per_ns : 0; }

void count_kernel(const std::string& name, uint64_t duration_ns) {
  static const std::map<std::string, Counts> kKernels = {
      {"vadd", {0.1, 0.9, 0.9, 0, 400, 640}}, {"long", {0.9, 0.1, 0.8, 0.8, 20, 64}},
      {"step", {0.02, 0.08, 0.05, 0, 2, 64}}, {"tick", {0.2, 0.3, 0.1, 0, 2, 64}},
      {"chase", {0.05, 0.95, 0.9, 0, 4, 64}},
  };
  for (size_t i = 0; i < kTime; ++i)
    g_counts[i] += kKernels.at(name)[i] * static_cast<double>(duration_ns);
}

}  // namespace fake

// NOLINTBEGIN(readability-identifier-naming)
#define TABLE(name, type)                                                                     \
  ze_result_t zetGet##name##ProcAddrTable(ze_api_version_t, zet_##type##_dditable_t* table) { \
    fake::fill(*table);                                                                       \
    return ZE_RESULT_SUCCESS;                                                                 \
  }
TABLE(Context, context)
TABLE(MetricGroup, metric_group)
TABLE(MetricGroupExp, metric_group_exp)
TABLE(Metric, metric)
TABLE(MetricQueryPool, metric_query_pool)
TABLE(MetricQuery, metric_query)
TABLE(CommandList, command_list)

// It is newer than some distributions' headers. The third entry is zetDeviceEnableMetricsExp.
using Enable = ze_result_t (*)(ze_device_handle_t);
ze_result_t fill_device(ze_api_version_t version,
                        Enable* table) asm("zetGetDeviceExpProcAddrTable");
ze_result_t fill_device(ze_api_version_t version, Enable* table) {
  if (version < ZE_MAKE_VERSION(1, 13)) return ZE_RESULT_SUCCESS;
  fake::set(table[2], [](auto) {
    fake::g_is_enabled = fake::family() != nullptr;
    return fake::g_is_enabled ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
  });
  return ZE_RESULT_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

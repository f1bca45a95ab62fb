#include "model/recordings.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "model/symbols/jit_dump.hpp"

namespace gpuwhy::model {

namespace fs = std::filesystem;

fs::path current_name_of(fs::path path) {
  std::error_code ignored;
  return fs::exists(path, ignored) ? path : path.replace_extension(format::kPackedExtension);
}

std::vector<Recording> list_recordings(const std::vector<ResultFolder>& folders,
                                       size_t& unreadable) {
  std::vector<Recording> recordings;
  std::set<std::tuple<std::string, uint32_t, uint64_t>>
      seen;  // folders may be copies of each other
  for (const ResultFolder& folder : folders) {
    auto jit_dumps = jit_dumps_in(folder.processes_path());
    for (const fs::path& path : folder.recordings()) {
      const auto header = format::read_header(current_name_of(path));
      if (!header) {
        ++unreadable;
      } else if (seen.emplace(format::text_of(header->host), header->pid, header->start_unix_ns)
                     .second) {
        recordings.push_back({path, *header, jit_dumps[header->pid], folder.manifest().rank,
                              folder.manifest().job_size, folder.manifest().elapsed_ns.has_value(),
                              folder.manifest().keep_bytes.has_value()});
      }
    }
  }
  std::stable_sort(recordings.begin(), recordings.end(), [](const auto& a, const auto& b) {
    return a.header.start_unix_ns < b.header.start_unix_ns;
  });
  std::map<std::tuple<fs::path, std::string_view, uint32_t, uint64_t>, Recording*> latest;
  for (Recording& recording : recordings) {
    const format::FileHeader& header = recording.header;
    Recording*& previous = latest[{recording.path.parent_path(), format::text_of(header.boot_id),
                                   header.pid, header.start_ticks}];
    if (previous != nullptr) previous->replaced = true;
    previous = &recording;
  }
  for (const auto& [identity, recording] : latest) {
    recording->running =
        recording->header.packing == format::Packing::kRaw && format::is_running(recording->header);
  }
  return recordings;
}

}  // namespace gpuwhy::model

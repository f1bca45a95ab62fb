// gpuwhy pause and gpuwhy resume.
#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "launch/pilot.hpp"

namespace gpuwhy::cli {

int steer(const std::string& path, format::Collection state) {
  const auto folder =
      path.empty() ? model::ResultFolder::open_newest_in(".") : model::ResultFolder::open(path);
  const std::string name = folder.path().string();
  size_t unreadable = 0;
  std::vector<model::ResultFolder> parts = folder.ranks(unreadable);
  if (parts.empty()) parts.push_back(folder);
  std::vector<std::filesystem::path> live;
  for (const model::ResultFolder& part : parts) {
    if (!part.manifest().elapsed_ns) live.push_back(part.processes_path());
  }
  if (live.empty()) throw Error(fmt::format("the run in {} has ended", name));
  const size_t done = launch::request_steering(live, state);
  if (done == 0)
    throw Error(
        fmt::format("the run in {} did not answer: its gpuwhy has ended or is stopped", name));
  if (done < live.size())
    throw Error(fmt::format("only {} of the {} ranks in {} answered", done, live.size(), name));
  tell(fmt::format("{} is {}", name, state == format::Collection::kOn ? "collecting" : "paused"));
  return 0;
}

}  // namespace gpuwhy::cli

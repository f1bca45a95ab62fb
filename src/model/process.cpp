#include "model/process.hpp"

#include "model/symbols/texts.hpp"

namespace gpuwhy::model {

bool Process::only_lists_devices() const {
  const auto lists = [](const ApiFunction& function) {
    return starts_with_any(function.name,
                           {"clGetPlatform", "clGetDevice", "zeDriverGet", "zeDeviceGet"});
  };
  // PoCL loads hwloc too, so that alone says nothing of a user's program.
  const bool is_launcher =
      starts_with_any(file_name_of(executable), {"orte", "prte", "mpi", "hydra", "srun"}) &&
      std::any_of(libraries.begin(), libraries.end(),
                  [](const Library& library) { return library.kind == LibraryKind::kTopology; });
  return (rank || is_launcher) && !functions.empty() &&
         std::all_of(functions.begin(), functions.end(), lists);
}

void Throttling::add(const format::Hold& hold, StackId at) {
  ++holds;
  held_ns += hold.duration_ns;
  stack = at;
  if (hold.obstacle == format::Hold::kNone) {
    window = hold.window;
  } else {
    ++stalls[hold.obstacle];
    stalled_ns += hold.duration_ns;
  }
}

}  // namespace gpuwhy::model

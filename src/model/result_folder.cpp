#include "model/result_folder.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "format/atomic_file.hpp"
#include "format/error.hpp"
#include "format/layout.hpp"

namespace gpuwhy::model {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kManifestName = "gpuwhy.json";
constexpr const char* kSymbolsName = "symbols.json.zst";
constexpr std::string_view kDefaultPrefix = "gpuwhy-";
constexpr uint64_t kMaxSymbolsBytes = uint64_t{1} << 30U;

std::string text_of(const json& value, int indent) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

bool write_file(const fs::path& path, std::string_view bytes) {
  format::AtomicFile file(path);
  file.write_at(0, bytes.data(), bytes.size());
  return file.commit();
}

[[noreturn]] void throw_unwritable(const fs::path& path, const std::string& reason) {
  throw Error(fmt::format("cannot write a result in {}: {}; choose another folder with -o",
                          path.string(), reason));
}

// Results hold command lines and source text, so they are the owner's alone.
bool make_private_folder(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0) return true;
  if (errno != EEXIST) throw_unwritable(path, strerror(errno));
  return false;
}

fs::path make_numbered_folder() {
  unsigned highest = 0;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(".", error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kDefaultPrefix)) continue;
    unsigned number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + kDefaultPrefix.size(), end, number).ptr == end) {
      highest = std::max(highest, number);
    }
  }
  while (true) {
    fs::path path = fmt::format("{}{:03}", kDefaultPrefix, ++highest);
    if (make_private_folder(path)) return path;
  }
}

[[noreturn]] void throw_taken(const fs::path& path) {
  throw Error(fmt::format("{} already holds a run; choose another folder with -o, or remove it",
                          path.string()));
}

// Returns whether it had to be made.
bool prepare_named_folder(const fs::path& path) {
  std::error_code error;
  const fs::path parent = (path.has_filename() ? path : path.parent_path()).parent_path();
  if (!parent.empty()) fs::create_directories(parent, error);  // mkdir gives the reason if not
  if (make_private_folder(path)) return true;
  if (!fs::is_directory(path, error)) throw_unwritable(path, "it is not a folder");
  if (fs::exists(path / kManifestName, error)) throw_taken(path);
  if (!fs::is_empty(path, error)) {
    throw_unwritable(path, error ? error.message() : "it is not empty");
  }
  return false;
}

template <class T>
std::optional<T> optional_field(const json& object, const char* name) {
  return object.contains(name) ? std::optional(object[name].get<T>()) : std::nullopt;
}

Manifest parse_manifest(const fs::path& folder, const std::string& text) {
  try {
    const json saved = json::parse(text);
    if (const auto version = saved.at("format").get<uint64_t>(); version > format::kVersion) {
      throw Error(
          fmt::format("{} has format version {}, and this gpuwhy reads up to {}: upgrade it",
                      folder.string(), version, format::kVersion));
    }
    return {saved.at("command"),
            saved.at("host"),
            saved.at("start_unix_ns"),
            optional_field<uint64_t>(saved, "elapsed_ns"),
            optional_field<int>(saved, "exit_status"),
            optional_field<int>(saved, "signal")};
  } catch (const json::exception&) {
    throw Error(fmt::format("{} is not a gpuwhy result: its {} is damaged", folder.string(),
                            kManifestName));
  }
}

}  // namespace

ResultFolder ResultFolder::create(const std::optional<fs::path>& path, Manifest manifest) {
  ResultFolder folder(path ? *path : make_numbered_folder(), {});
  folder.made_folder_ = !path || prepare_named_folder(*path);
  // Of two runs that race for one folder, only one can make this.
  if (!make_private_folder(folder.processes_path())) throw_taken(folder.path_);
  if (!folder.update(std::move(manifest))) {
    const std::string reason = strerror(errno);
    folder.discard();
    throw_unwritable(folder.path_, reason);
  }
  return folder;
}

ResultFolder ResultFolder::open(const fs::path& path) {
  std::error_code error;
  const auto status = fs::status(path, error);
  if (error) throw Error(fmt::format("cannot open {}: {}", path.string(), error.message()));
  if (!fs::is_directory(status)) {
    throw Error(fmt::format("{} is not a gpuwhy result: a result is a folder", path.string()));
  }
  if (!std::ifstream(path / kManifestName)) {
    throw Error(
        errno == ENOENT
            ? fmt::format("{} is not a gpuwhy result: it has no {}", path.string(), kManifestName)
            : fmt::format("cannot open {}: {}", path.string(), strerror(errno)));
  }
  return {path, parse_manifest(path, read_file(path / kManifestName))};
}

ResultFolder ResultFolder::open_newest_in(const fs::path& parent) {
  std::optional<std::pair<fs::file_time_type, fs::path>> newest;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(parent, error)) {
    const std::pair found(fs::last_write_time(entry.path() / kManifestName, error),
                          entry.path().lexically_normal());
    if (!error && (!newest || found > *newest)) newest = found;
  }
  if (!newest) {
    throw Error("there is no result in this folder; name one, or make one with gpuwhy run");
  }
  return open(newest->second);
}

fs::path ResultFolder::processes_path() const { return path_ / format::kProcessesFolder; }

bool ResultFolder::update(Manifest manifest) {
  manifest_ = std::move(manifest);
  json saved = {{"format", format::kVersion},
                {"gpuwhy", GPUWHY_VERSION},
                {"command", manifest_.command},
                {"host", manifest_.host},
                {"start_unix_ns", manifest_.start_unix_ns}};
  if (manifest_.elapsed_ns) saved["elapsed_ns"] = *manifest_.elapsed_ns;
  if (manifest_.exit_status) saved["exit_status"] = *manifest_.exit_status;
  if (manifest_.signal) saved["signal"] = *manifest_.signal;
  return write_file(path_ / kManifestName, text_of(saved, 2) + "\n");
}

void ResultFolder::discard() const {
  std::error_code ignored;
  fs::remove(path_ / kManifestName, ignored);
  fs::remove(processes_path(), ignored);
  if (made_folder_) fs::remove(path_, ignored);
}

std::vector<fs::path> ResultFolder::recordings() const {
  std::set<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(processes_path(), error)) {
    files.insert(entry.path());
  }
  if (error) {
    throw Error(fmt::format("cannot read {}: {}", processes_path().string(), error.message()));
  }
  std::vector<fs::path> recordings;
  std::copy_if(files.begin(), files.end(), std::back_inserter(recordings), [&](fs::path file) {
    return file.extension() == format::kPackedExtension ||
           (file.extension() == format::kRawExtension &&
            !files.contains(file.replace_extension(format::kPackedExtension)));
  });
  return recordings;
}

bool ResultFolder::load_symbols(SymbolStore& symbols) const {
  std::error_code error;
  if (!fs::exists(path_ / kSymbolsName, error)) return true;
  const std::string packed = read_file(path_ / kSymbolsName);
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kMaxSymbolsBytes) return false;
  std::string text(size, '\0');
  if (ZSTD_decompress(text.data(), size, packed.data(), packed.size()) != size) return false;
  try {
    symbols.load(json::parse(text));
  } catch (const json::exception&) {
    return false;
  }
  return true;
}

bool ResultFolder::save_symbols(const SymbolStore& symbols) const {
  const std::string text = text_of(symbols.to_json(), -1);
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 3);
  return ZSTD_isError(size) == 0 && write_file(path_ / kSymbolsName, {packed.data(), size});
}

}  // namespace gpuwhy::model

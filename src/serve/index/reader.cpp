#include "serve/index/reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "format/error.hpp"

namespace gpuwhy::serve {
namespace {

void require(bool holds) {
  if (!holds) throw Error("the result's index is damaged; delete the file named index in it");
}

Index::Extent extent_of(const nlohmann::json& json) { return {json.at(0), json.at(1)}; }

}  // namespace

Index::Index(const std::filesystem::path& path) : file_(path.c_str(), O_RDONLY | O_NOFOLLOW) {
  const off_t end = file_ ? lseek(file_.get(), 0, SEEK_END) : 0;
  uint64_t bytes = 0;
  require(std::cmp_greater(end, sizeof bytes));
  file_bytes_ = static_cast<uint64_t>(end);
  read(file_bytes_ - sizeof bytes, &bytes, sizeof bytes);
  const auto contents = nlohmann::json::parse(text_at({file_bytes_ - sizeof bytes - bytes, bytes}));
  contents.at("stamp").get_to(stamp_);
  contents.at("is_live").get_to(is_live_);
  contents.at("names").get_to(names_);
  contents.at("places").get_to(places_);
  require(names_.size() == places_.size());
  overview_ = extent_of(contents.at("overview"));
  timeline_ = extent_of(contents.at("timeline"));
  for (const auto& extent : contents.at("memory")) memory_.push_back(extent_of(extent));
  for (const auto& saved : contents.at("tracks")) {
    Track track{saved.at("process"), saved.at("sort"), array_at(extent_of(saved.at("slices"))),
                array_at(extent_of(saved.at("tallies")))};
    for (const auto& level : saved.at("levels")) track.levels.push_back(array_at(extent_of(level)));
    constexpr size_t kMostLevels = 16;
    require(track.levels.size() <= kMostLevels);
    tracks_.push_back(std::move(track));
  }
}

void Index::read(uint64_t offset, void* into, size_t bytes) const {
  require(std::cmp_equal(pread(file_.get(), into, bytes, static_cast<off_t>(offset)), bytes));
}

std::string Index::text_at(Extent extent) const {
  require(extent.size <= file_bytes_);
  std::string text(extent.size, '\0');
  read(extent.offset, text.data(), text.size());
  return text;
}

Index::Array Index::array_at(Extent extent) const {
  require(extent.size <= file_bytes_ / sizeof(Slice));
  Array array{std::vector<uint64_t>((extent.size + kChunkEntries - 1) / kChunkEntries),
              extent.size};
  read(extent.offset, array.chunks.data(), array.chunks.size() * sizeof(uint64_t));
  return array;
}

}  // namespace gpuwhy::serve

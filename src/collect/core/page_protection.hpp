#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuwhy::collect {

// Makes up to a page's worth of someone else's memory writable, and puts back the protection that
// it had. A table of function pointers is read-only in some libraries and among live data in
// others.
class TemporarilyWritable {
 public:
  TemporarilyWritable(void* address, size_t bytes);
  TemporarilyWritable(const TemporarilyWritable&) = delete;
  TemporarilyWritable& operator=(const TemporarilyWritable&) = delete;
  ~TemporarilyWritable();

  explicit operator bool() const { return writable_; }

 private:
  struct Page {
    void* address;
    int protection;
  };
  std::array<Page, 2> changed_{};
  bool writable_ = true;
};

}  // namespace gpuwhy::collect

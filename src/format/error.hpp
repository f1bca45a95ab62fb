#pragma once

#include <stdexcept>

namespace gpuwhy {

// Something that the user can put right. The message is one line and names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gpuwhy

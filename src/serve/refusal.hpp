#pragma once

#include <cstdint>
#include <string>

#include "format/error.hpp"

namespace gpuwhy::serve {

enum class Status : uint16_t {
  kOk = 200,
  kAccepted = 202,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kBadMethod = 405,
  kConflict = 409,
  kTooLarge = 413,
  kUnreadable = 422,
};

// A request that is not carried out, with the sentence that the user reads.
class Refusal : public Error {
 public:
  Refusal(Status status, const std::string& reason) : Error(reason), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace gpuwhy::serve

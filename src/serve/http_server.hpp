// cpp-httplib's server, on connections of our own. The library puts no bound on a request's head,
// nor on the time that it takes to come; these do.
#pragma once

#include <httplib.h>

#include "serve/certificate.hpp"

namespace gpuwhy::serve {

inline constexpr size_t kMaxHeadBytes = size_t{32} * 1024;
inline constexpr size_t kMaxBodyBytes = size_t{64} * 1024;

class HttpServer : public httplib::Server {
 public:
  // With no context, it speaks plain HTTP.
  explicit HttpServer(TlsContext tls);

 private:
  bool process_and_close_socket(socket_t socket) override;

  TlsContext tls_;
};

}  // namespace gpuwhy::serve

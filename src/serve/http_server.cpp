#include "serve/http_server.hpp"

#include "format/error.hpp"

namespace gpuwhy::serve {

std::unique_ptr<httplib::Server> make_server(const std::optional<Certificate>& certificate) {
  auto server = certificate ? std::make_unique<httplib::SSLServer>(certificate->chain.c_str(),
                                                                   certificate->key.c_str())
                            : std::make_unique<httplib::Server>();
  if (!server->is_valid()) throw Error("the server cannot use its certificate");
  // A browser keeps six connections open, and each has a thread.
  constexpr size_t kThreads = 64;
  server->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server->set_tcp_nodelay(true);
  server->set_write_timeout(std::chrono::seconds(30));
  server->set_payload_max_length(kMaxBodyBytes);
  // The library's own choice, SO_REUSEPORT, would let two servers share a port.
  server->set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  return server;
}

}  // namespace gpuwhy::serve

#include "serve/http_server.hpp"

#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <optional>

namespace gpuwhy::serve {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A browser keeps six connections open, and each has a thread.
constexpr size_t kThreads = 64;
constexpr auto kRequestTime = 10s;
constexpr auto kWriteTime = 30s;
constexpr int kPollMs = 100;

std::atomic<size_t> g_connections{0};

class Connection : public httplib::Stream {
 public:
  Connection(socket_t socket, const TlsContext& tls, const std::atomic<socket_t>& listener)
      : socket_(socket), listener_(listener), tls_(tls ? SSL_new(tls.get()) : nullptr, SSL_free) {
    ++g_connections;
    fcntl(socket, F_SETFL, O_NONBLOCK);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    if (!tls_) return;
    SSL_set_fd(tls_.get(), socket);
    SSL_set_accept_state(tls_.get());
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override {
    if (tls_ && !broken_) SSL_shutdown(tls_.get());
    // Closing on unread input would reset the connection, and the client miss a refusal.
    shutdown(socket_, SHUT_WR);
    const auto deadline = Clock::now() + 200ms;
    while (wait_for(POLLIN, deadline) && recv(socket_, input_.data(), input_.size(), 0) > 0) {
    }
    close(socket_);
    --g_connections;
  }

  void expect_head() {
    deadline_ = Clock::now() + kRequestTime;
    allowance_ = kMaxHeadBytes;
  }
  void expect_body() { allowance_ = kMaxBodyBytes; }
  [[nodiscard]] size_t body_bytes_read() const { return kMaxBodyBytes - allowance_; }
  [[nodiscard]] bool is_broken() const { return broken_; }

  [[nodiscard]] bool is_readable() const override { return !broken_; }
  [[nodiscard]] bool is_writable() const override { return true; }
  [[nodiscard]] socket_t socket() const override { return socket_; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}

  ssize_t read(char* into, size_t bytes) override {
    if (unread_.empty() && allowance_ > 0) {
      const ssize_t got = transfer(POLLIN, deadline_, [&](size_t* done) {
        return tls_ ? SSL_read_ex(tls_.get(), input_.data(), input_.size(), done)
                    : plain(recv(socket_, input_.data(), input_.size(), 0), done);
      });
      unread_ = {input_.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))};
    }
    bytes = unread_.copy(into, std::min(bytes, allowance_));
    unread_.remove_prefix(bytes);
    allowance_ -= bytes;
    broken_ |= bytes == 0;
    return bytes > 0 ? static_cast<ssize_t>(bytes) : -1;
  }

  ssize_t write(const char* from, size_t bytes) override {
    for (std::string_view left(from, bytes); !left.empty();) {
      const ssize_t sent = transfer(POLLOUT, Clock::now() + kWriteTime, [&](size_t* done) {
        return tls_ ? SSL_write_ex(tls_.get(), left.data(), left.size(), done)
                    : plain(send(socket_, left.data(), left.size(), MSG_NOSIGNAL), done);
      });
      broken_ |= sent <= 0;
      if (sent <= 0) return -1;
      left.remove_prefix(static_cast<size_t>(sent));
    }
    return static_cast<ssize_t>(bytes);
  }

 private:
  static int plain(ssize_t result, size_t* done) {
    *done = static_cast<size_t>(std::max<ssize_t>(result, 0));
    if (result == 0) errno = EPIPE;
    return result > 0 ? 1 : 0;
  }

  [[nodiscard]] bool wait_for(short events, Clock::time_point deadline) const {
    pollfd wanted{socket_, events, 0};
    while (Clock::now() < deadline && listener_ != INVALID_SOCKET) {
      if (poll(&wanted, 1, kPollMs) > 0) return true;
      if (events == POLLIN && g_connections >= kThreads) break;  // another may be waiting
    }
    return false;
  }

  ssize_t transfer(short events, Clock::time_point deadline, const auto& attempt) {
    do {
      ERR_clear_error();
      if (size_t done = 0; attempt(&done) == 1) return static_cast<ssize_t>(done);
      if (tls_) {
        const int need = SSL_get_error(tls_.get(), 0);
        if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return -1;
        events = need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
      } else if (errno != EAGAIN && errno != EINTR) {
        return -1;
      }
    } while (wait_for(events, deadline));
    return -1;
  }

  socket_t socket_;
  const std::atomic<socket_t>& listener_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  std::array<char, 16384> input_{};
  std::string_view unread_;
  size_t allowance_ = 0;
  Clock::time_point deadline_;
  bool broken_ = false;
};

}  // namespace

HttpServer::HttpServer(TlsContext tls) : tls_(std::move(tls)) {
  new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  set_tcp_nodelay(true);
  set_payload_max_length(kMaxBodyBytes);
  // The library's own choice, SO_REUSEPORT, would let two servers share a port.
  set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
}

bool HttpServer::process_and_close_socket(socket_t socket) {
  Connection connection(socket, tls_, svr_sock_);
  for (bool closed = false; !closed && !connection.is_broken();) {
    connection.expect_head();
    std::optional<std::string> body_bytes;
    const auto prepare = [&](httplib::Request& request) {
      connection.expect_body();
      request.ranges.clear();  // a thousand of them would make as many copies of the answer
      body_bytes = request.has_header("Transfer-Encoding") ? "unknown"
                   : request.has_header("Content-Length")
                       ? request.get_header_value("Content-Length")
                       : "0";
      // The library's Brotli takes seconds for a megabyte.
      const bool takes_gzip =
          request.get_header_value("Accept-Encoding").find("gzip") != std::string::npos;
      request.headers.erase("Accept-Encoding");
      if (takes_gzip) request.set_header("Accept-Encoding", "gzip");
    };
    if (!process_request(connection, false, closed, prepare)) break;
    // What is left of a refused request must not be taken for the next.
    if (body_bytes != std::to_string(connection.body_bytes_read())) break;
  }
  return true;
}

}  // namespace gpuwhy::serve

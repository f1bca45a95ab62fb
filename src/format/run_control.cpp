#include "format/run_control.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace gpuwhy::format {
namespace {

struct Envelope {
  Envelope(const std::byte* bytes, size_t size) : data{const_cast<std::byte*>(bytes), size} {}

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = rights.data(),
                 .msg_controllen = rights.size()};
};

}  // namespace

socklen_t fill_address(std::string_view name, sockaddr_un& address) {
  address = {.sun_family = AF_UNIX};
  const size_t size = std::min(name.size(), sizeof address.sun_path - 1);
  std::copy_n(name.begin(), size, &address.sun_path[1]);
  return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size);
}

bool send_message(const Descriptor& socket, std::span<const std::byte> bytes,
                  const Descriptor& file) {
  Envelope envelope(bytes.data(), bytes.size());
  const cmsghdr rights{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  const int number = file.get();
  memcpy(envelope.rights.data(), &rights, sizeof rights);
  memcpy(&envelope.rights[CMSG_LEN(0)], &number, sizeof number);
  if (!file) envelope.message.msg_controllen = 0;
  return syscall(SYS_sendmsg, socket.get(), &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

size_t receive_message(const Descriptor& socket, std::span<std::byte> bytes, Descriptor& file) {
  Envelope envelope(bytes.data(), bytes.size());
  envelope.message.msg_controllen = CMSG_LEN(sizeof(int));  // the kernel closes any further ones
  const long size =
      syscall(SYS_recvmsg, socket.get(), &envelope.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size >= 0 && envelope.message.msg_controllen >= CMSG_LEN(sizeof(int))) {
    int number = -1;
    memcpy(&number, &envelope.rights[CMSG_LEN(0)], sizeof number);
    file = Descriptor(number);
  }
  return static_cast<size_t>(std::max(size, 0L));
}

}  // namespace gpuwhy::format

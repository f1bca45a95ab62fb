#include "cli/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "cli/console.hpp"
#include "format/system.hpp"

namespace gpuwhy::cli {
namespace {

// The other screen, with no cursor and no wrapping.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr std::array kLeavingSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

termios g_saved{};
bool g_has_keyboard = false;

void set_handler(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(number, &action, nullptr);
}

void put(std::string_view codes) {
  [[maybe_unused]] const ssize_t wrote = write(STDOUT_FILENO, codes.data(), codes.size());
}

void enter() {
  termios keys = g_saved;
  keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  if (g_has_keyboard) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  put(kEnter);
}

void leave() {
  put(kLeave);
  if (g_has_keyboard) tcsetattr(STDIN_FILENO, TCSANOW, &g_saved);
}

// It gets past the `raise` only if the process was stopped and has been continued.
void leave_for(int number) {
  const int saved_errno = errno;
  leave();
  set_handler(number, SIG_DFL);
  raise(number);
  set_handler(number, leave_for);
  enter();
  errno = saved_errno;
}

}  // namespace

Screen::Screen() : reads_keys_(tcgetattr(STDIN_FILENO, &g_saved) == 0) {
  g_has_keyboard = reads_keys_;
  for (const int number : kLeavingSignals) set_handler(number, leave_for);
  set_handler(SIGWINCH, [](int /*number*/) {});  // to end a wait
  enter();
}

Screen::~Screen() {
  for (const int number : kLeavingSignals) set_handler(number, SIG_DFL);
  leave();
}

size_t Screen::rows() {
  constexpr size_t kUsualRows = 24;
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : kUsualRows;
}

// Each line is cleared as it is written, since clearing the screen flickers. Clearing after a full
// line would take its last column.
void Screen::show(const std::string& text) {
  std::string codes = "\x1b[H\x1b[2K";
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    codes += text[at];
    if (text[at] == '\n') codes += "\x1b[2K";
  }
  print(codes + "\x1b[J");
}

Screen::Event Screen::wait_until(uint64_t time_ns) {
  constexpr uint64_t kLongestMs = 60'000;
  for (uint64_t now_ns = 0; (now_ns = format::now_ns()) < time_ns;) {
    pollfd keys{reads_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
    const int ready =
        poll(&keys, 1, static_cast<int>(std::min((time_ns - now_ns) / 1'000'000 + 1, kLongestMs)));
    if (ready == 0) continue;
    char key = 0;
    if (ready > 0) reads_keys_ = read(STDIN_FILENO, &key, 1) == 1;
    return key == 'q' || key == 'Q' ? Event::kQuit : Event::kRedraw;
  }
  return Event::kTimeUp;
}

}  // namespace gpuwhy::cli

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/screen.hpp"
#include "format/system.hpp"
#include "report/live_view.hpp"

namespace gpuwhy::cli {
namespace {

using format::now_ns;

constexpr uint64_t kUsualIntervalNs = 1'000'000'000;
constexpr uint64_t kShortestIntervalNs = 50'000'000;
// The program needs the processor more, so a slow update makes the next one later.
constexpr uint64_t kRestPerWork = 3;
constexpr uint64_t kLongestRestNs = 5'000'000'000;
// With no process and no ending for this long, its gpuwhy has been killed.
constexpr uint64_t kAbandonedNs = 3'000'000'000;

class Watcher {
 public:
  explicit Watcher(const TopOptions& options)
      : suppressions_(read_suppressions(options.suppressions)),
        run_(open_folders(options.folder.empty() ? std::vector<std::string>{}
                                                 : std::vector{options.folder})[0]) {}

  // False once the run is over.
  bool update() {
    summary_.reset();
    const uint64_t time_ns = now_ns();
    const model::Run& run = run_.update();
    summary_ = std::make_unique<report::Summary>(report::summarize(run, suppressions_));
    view_.take(*summary_, time_ns);
    if (run_.is_running()) last_seen_ns_ = time_ns;
    return run_.is_running() ||
           (!run.results[0].manifest.elapsed_ns && time_ns < last_seen_ns_ + kAbandonedNs);
  }

  [[nodiscard]] std::string draw(size_t rows) const {
    return view_.draw(*summary_, report::Terminal::screen_of(STDOUT_FILENO), rows);
  }

 private:
  report::Suppressions suppressions_;
  model::LiveRun run_;
  report::LiveView view_;
  std::unique_ptr<report::Summary> summary_;
  uint64_t last_seen_ns_ = now_ns();
};

// False if the user quits.
bool show_until(Screen& screen, const Watcher& watcher, uint64_t time_ns) {
  Screen::Event event = Screen::Event::kRedraw;
  while (event == Screen::Event::kRedraw) {
    const size_t rows = Screen::rows() - 1;
    std::string text = watcher.draw(rows);
    text.append(rows - static_cast<size_t>(std::count(text.begin(), text.end(), '\n')), '\n');
    constexpr std::string_view kKeys = "q quits; the run goes on";
    const size_t columns = report::Terminal::screen_of(STDOUT_FILENO).columns;
    text += columns >= kKeys.size() ? kKeys : kKeys.substr(0, std::min(columns, kKeys.find(';')));
    Screen::show(text + '\n');
    event = screen.wait_until(time_ns);
  }
  return event == Screen::Event::kTimeUp;
}

bool has_screen() {
  const char* name = getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (name == nullptr || strcmp(name, "dumb") != 0);
}

}  // namespace

int top(const TopOptions& options) {
  const uint64_t interval_ns =
      std::max(options.interval_ns.value_or(kUsualIntervalNs), kShortestIntervalNs);
  Watcher watcher(options);
  if (watcher.update() && !options.once && has_screen()) {
    Screen screen;
    for (uint64_t work_ns = 0;;) {
      const uint64_t rest_ns =
          std::max(interval_ns, std::min(kRestPerWork * work_ns, kLongestRestNs));
      if (!show_until(screen, watcher, now_ns() + rest_ns)) return 0;
      const uint64_t start_ns = now_ns();
      if (!watcher.update()) break;
      work_ns = now_ns() - start_ns;
    }
  }
  print(watcher.draw(SIZE_MAX));
  return 0;
}

}  // namespace gpuwhy::cli

#include "diagnose/host/hot_spots.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::StackId;

// The lines at a script's top level have nothing to do with each other.
std::string key_of(const model::Stack& stack) {
  if (stack.site == nullptr) return "";
  if (stack.site->function == "<module>") return stack.site_key();
  return stack.site->function + " " + stack.site->module;
}

// A template's arguments can fill several lines of a sentence.
std::string without_long_arguments(const std::string& name) {
  constexpr size_t kLongest = 60;
  if (name.size() <= kLongest || name.find("::") == std::string::npos ||
      std::ranges::count(name, '<') != std::ranges::count(name, '>'))
    return name;
  std::string shorter;
  for (int depth = 0; const char letter : name) {
    depth -= letter == '>' ? 1 : 0;
    if (depth == 0) shorter += letter;
    if (letter == '<' && depth++ == 0) shorter += "...";
  }
  return shorter;
}

}  // namespace

std::vector<HotSpot> HotSpots::ranked(const model::StackTable& stacks) const {
  struct Line {
    double ns = 0;
    std::pair<double, StackId> commonest;
  };
  std::map<std::string, std::map<std::string, Line>> functions;
  for (const auto& [stack, ns] : by_stack_) {
    Line& line = functions[key_of(stacks[stack])][stacks[stack].site_key()];
    line.ns += ns;
    if (ns >= line.commonest.first) line.commonest = {ns, stack};
  }
  std::vector<HotSpot> spots;
  for (const auto& [key, lines] : functions) {
    const auto hottest =
        std::ranges::max_element(lines, [](auto& a, auto& b) { return a.second.ns < b.second.ns; });
    HotSpot& spot = spots.emplace_back(HotSpot{key, hottest->second.commonest.second});
    for (const auto& line : lines) spot.ns += line.second.ns;
  }
  std::ranges::stable_sort(spots, [](const HotSpot& a, const HotSpot& b) { return a.ns > b.ns; });
  return spots;
}

std::string function_name(const model::Frame& frame) {
  if (frame.function.empty())
    return frame.module.empty() ? "[generated code]"
                                : fmt::format("[{}]", model::file_name_of(frame.module));
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name =
      frame.function.substr(frame.function.starts_with(kAnonymous) ? kAnonymous.size() : 0);
  if (name == "operator()") return "a lambda or function object";
  const size_t end = name.rfind(')');
  if (frame.is_script || end == std::string::npos ||
      name.find_first_of(":>}", end) != std::string::npos)
    return name;
  size_t start = end;
  for (int depth = 1; depth > 0 && start > 0;) {
    --start;
    depth += name[start] == ')' ? 1 : name[start] == '(' ? -1 : 0;
  }
  return start > 0 ? name.substr(0, start) : name;
}

std::vector<std::string> callees_of(const model::Stack& stack) {
  std::vector<std::string> names;
  auto site = std::find(stack.frames.rbegin(), stack.frames.rend(), stack.site);
  // A decorator, such as torch.no_grad(), stands between the site and the function that it named.
  const auto is_decorator = [](const model::Frame* frame) {
    return frame->is_script && frame->function.ends_with("decorate_context");
  };
  while (stack.frames.rend() - site > 2 && is_decorator(site[1])) {
    site = std::find_if(site + 2, stack.frames.rend(),
                        [](auto* frame) { return !frame->in_interpreter; }) -
           1;
  }
  for (auto each = site; site != stack.frames.rend() && ++each != stack.frames.rend();) {
    const model::Frame& callee = **each;
    // Prefer functions of the package that the site called to the helpers that it uses from other
    // packages.
    const bool is_of_package = callee.is_script && callee.module.starts_with('/') &&
                               package_of(callee) == package_of(*site[1]);
    constexpr std::string_view kCall = ".__call__";
    if (is_of_package && each == site + 1 && callee.function.ends_with(kCall) &&
        !callee.function.starts_with('_')) {
      names.push_back(
          fmt::format("{}'s {}", package_of(callee),
                      callee.function.substr(0, callee.function.size() - kCall.size())));
    } else if (is_of_package && callee.function.find_first_of("_<") != 0 &&
               callee.function.find("._") == std::string::npos) {
      names.push_back(fmt::format("{}'s {}", package_of(callee), callee.function));
    } else if (!stack.site->is_script && each == site + 1 && !callee.function.empty() &&
               callee.module != stack.site->module && callee.owner != model::CodeOwner::kSystem) {
      names.push_back(without_long_arguments(function_name(callee)));
    }
  }
  return names;
}

std::string library_call_in(const model::Stack& stack) {
  // A binding of the API itself has a function or two between the script and the driver.
  constexpr ptrdiff_t kLeastDepth = 3;
  if (stack.site == nullptr || stack.site->owner != model::CodeOwner::kUser) return "";
  const auto site = std::ranges::find(stack.frames, stack.site);
  const auto depth = std::count_if(stack.frames.begin(), site, [&](const model::Frame* frame) {
    return frame->owner == model::CodeOwner::kOther && frame->is_script == stack.site->is_script;
  });
  if (depth < kLeastDepth) return "";
  if (stack.site->is_script) {
    const auto names = callees_of(stack);
    return names.empty() ? "" : names.front();
  }
  // Require a namespace, which excludes the runtime's own functions and kernel stubs.
  std::string name = without_long_arguments(function_name(*site[-1]));
  if (const size_t type_end = name.rfind("> ");
      type_end != std::string::npos && name.ends_with(".>"))
    name.erase(0, type_end + 2);
  return name.find("::") == std::string::npos || name.starts_with("cl::") ? "" : name;
}

std::string spot_text(const model::Stack& stack) {
  const model::Frame* site = stack.site;
  if (site == nullptr) return "code whose stack is not known";
  std::string name = without_long_arguments(function_name(*site));
  if (site->line == 0) return name;
  const std::string line = fmt::format("{}:{}", model::file_name_of(site->file), site->line);
  return site->function == "<module>" ? line : fmt::format("{} ({})", name, line);
}

}  // namespace gpuwhy::diagnose

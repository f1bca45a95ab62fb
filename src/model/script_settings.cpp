#include "model/script_settings.hpp"

#include <regex>
#include <set>

#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

using Lines = std::map<uint32_t, std::string>;

std::string line_in(const Lines& lines, uint32_t number) {
  const auto line = lines.find(number);
  return line != lines.end() ? code_in(line->second) : "";
}

bool turns_debugging_on(const std::string& code) {
  if (!contains_any(code, {"detect_anomaly", "jax_debug_", "CUDA_LAUNCH_BLOCKING"})) return false;
  static const std::regex setting(
      R"(detect_anomaly\s*[(=](?!\s*False)|jax_debug_(nan|inf)s.\s*,\s*True|BLOCKING.\]\s*=\s*.1)");
  return std::regex_search(code, setting);
}

// A line that takes the CPU only if there is no GPU is not a choice, nor is a default argument.
bool chooses_cpu(const std::string& code, const std::string& before) {
  if (!contains_any(code, {"cpu", "no_cuda"})) return false;
  static const std::regex setting(
      R"(\b(accelerator|device|device_map)\s*=(?!=).*["']cpu["']|\b(use_cpu|no_cuda)\s*=\s*True)");
  static const std::regex alternative(R"(\b(cuda|gpu|def|add_argument)\b|^\s*(else|except|if)\b)");
  return std::regex_search(code, setting) && !std::regex_search(code, alternative) &&
         !std::regex_search(before, alternative);
}

// The attributes that a wrong-device error's lines in this file use, or the loops just above them.
// Each comes with the line of the error.
std::map<std::string, uint32_t> attributes_at_errors(const Run& run, const std::string& file,
                                                     const Lines& lines) {
  std::map<std::string, uint32_t> names;
  for (const Process& process : run.processes) {
    if (!process.script_error || !contains_any(process.script_error->message, {"device", "type ("}))
      continue;
    static const std::regex attribute(R"(self\.\w+)");
    for (const Frame* frame : run.stacks[process.script_error->stack].frames) {
      if (frame->file != file) continue;
      std::string code = line_in(lines, frame->line);
      for (uint32_t above = 1; above <= 3; ++above) {
        const std::string line = line_in(lines, frame->line - above);
        if (contains_any(line, {"for "})) code += ' ' + line;
      }
      for (std::sregex_iterator use(code.begin(), code.end(), attribute), end; use != end; ++use)
        names.try_emplace(use->str(), frame->line);
    }
  }
  return names;
}

// The attribute's last assignment above its use, if that makes a list, a dict or a tensor on the
// CPU. Else 0.
uint32_t plain_assignment_of(const std::string& name, uint32_t use, const Lines& lines) {
  const std::regex assignment("^\\s*" + name + R"(\s*=(?!=))");
  static const std::regex plain(
      R"(=\s*([\[{](?!\s*[-\d"'])|torch\.(tensor|Tensor|zeros|ones|full|empty|eye|arange|linspace|)"
      R"(rand|randn|tril|triu|from_numpy)\((?!.*(device|cuda))))");
  uint32_t last = 0;
  for (const auto& [number, line] : lines) {
    if (number < use && contains_any(line, {name}) && std::regex_search(code_in(line), assignment))
      last = number;
  }
  return std::regex_search(line_in(lines, last), plain) ? last : 0;
}

}  // namespace

void find_script_settings(Run& run) {
  SymbolStore& symbols = run.stacks.symbols();
  const bool is_empty = !run.has_launches();
  run.script_settings.clear();
  for (const auto& [file, lines] : symbols.scripts()) {
    std::set<uint32_t> numbers;
    for (const auto& [number, line] : lines) {
      const std::string code = code_in(line);
      if (turns_debugging_on(code) ||
          (is_empty && (contains_any(code, {"CUDA_VISIBLE_DEVICES", "JAX_PLATFORM", "jax_platform",
                                            "jax_default_device"}) ||
                        chooses_cpu(code, line_in(lines, number - 1)))))
        numbers.insert(number);
    }
    for (const auto& [name, use] : attributes_at_errors(run, file, lines))
      numbers.insert(plain_assignment_of(name, use, lines));
    numbers.erase(0);
    for (const uint32_t number : numbers) {
      run.script_settings.push_back(
          run.stacks.intern({symbols.keep_script_line(file, number, lines.at(number))}));
    }
  }
}

}  // namespace gpuwhy::model

// redundant-transfer: a line uploads the same bytes to the same place on the device again.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::redundant_transfer {
namespace {

using model::RepeatedUploads;

constexpr uint64_t kMinRepeats = 3;

struct Case {
  const model::Process* process;
  RepeatedUploads uploads;

  [[nodiscard]] double weight() const { return static_cast<double>(uploads.time_ns); }
  void absorb(const Case& other) {
    for (uint64_t RepeatedUploads::*field :
         {&RepeatedUploads::repeats, &RepeatedUploads::bytes, &RepeatedUploads::time_ns,
          &RepeatedUploads::found_same, &RepeatedUploads::found_changed,
          &RepeatedUploads::after_writer}) {
      uploads.*field += other.uploads.*field;
    }
  }
  [[nodiscard]] bool is_sure() const { return uploads.found_same == uploads.repeats; }
  [[nodiscard]] bool may_be_reset() const { return 2 * uploads.after_writer > uploads.repeats; }
};

bool holds(const Case& found) {
  const auto& devices = found.process->devices;
  // On a CPU, restoring a buffer from a copy on the device is no quicker.
  const bool is_on_cpu =
      std::ranges::all_of(devices, [](const auto& d) { return d.uses_host_memory; });
  const bool sample_misleads =
      !found.is_sure() && found.uploads.found_changed >= found.uploads.found_same;
  return found.uploads.repeats >= kMinRepeats && !sample_misleads &&
         !(is_on_cpu && found.may_be_reset()) && is_worth_saving(*found.process, found.weight());
}

Finding describe(const Case& found) {
  const RepeatedUploads& uploads = found.uploads;
  Finding finding{
      .cause = "same-data",
      .stack = uploads.stack,
      .title = fmt::format("{} {}sent to the device again, unchanged", size_text(uploads.bytes),
                           found.is_sure() ? "is " : "is probably "),
      .detail = fmt::format(
          "{} send the same data as the previous upload to that address, and take {}.{}",
          count_text(uploads.repeats, "upload"), time_text(uploads.time_ns),
          found.is_sure() ? " Every byte was compared."
                          : fmt::format(" {} of them were compared whole, and the rest "
                                        "by a sample; --compare all reads every byte.",
                                        count_text(uploads.found_same))),
      .fix =
          "Send it once, before the loop, and keep it on the device. If kernels overwrite it, keep "
          "a second copy there and restore it from that, or with a fill.",
      .evidence = {{fact::calls, uploads.repeats},
                   {fact::bytes, uploads.bytes},
                   {fact::compared, std::string(found.is_sure() ? "whole" : "sample")}}};
  set_saving(finding, found.weight());
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const RepeatedUploads& uploads : process.profile.uploads) {
      merger.add_up(run.stacks[uploads.stack].site_key(), {&process, uploads});
    }
  }
  merger.keep_if(holds);
  std::vector<Finding> findings = merger.findings(describe);
  // For a construct, the advice on its maps replaces that on its uploads.
  for (Finding& of_maps : repeated_maps::find(run)) {
    const auto same = std::ranges::find_if(findings, [&](const Finding& each) {
      return run.stacks[each.stack].site_key() == run.stacks[of_maps.stack].site_key();
    });
    if (same != findings.end())
      same->fix = of_maps.fix;
    else
      findings.push_back(std::move(of_maps));
  }
  return findings;
}

}  // namespace gpuwhy::diagnose::redundant_transfer

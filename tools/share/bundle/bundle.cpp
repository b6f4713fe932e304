#include "tools/share/bundle/bundle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/model/error.hpp"
#include "tools/share/bundle/excerpt.hpp"
#include "tools/share/bundle/investigation.hpp"
#include "tools/share/bundle/vendor_logs.hpp"
#include "tools/share/privacy/privacy.hpp"
#include "tools/share/report/report.hpp"

namespace cutape::bundle {
namespace {

using replay::Verdict;
using rerun::Comparison;
using store::Member;

constexpr std::uint64_t most_derived_bytes = 200'000;
constexpr std::uint64_t usual_bytes = 1'000'000;

bool shows_a_fault(const std::optional<Comparison>& replayed) {
  return replayed && replayed->trial.has_run && is_fault(replayed->trial.verdict);
}

class Contents {
 public:
  Contents(const store::Trace& excerpt, const Options& options, Digest call)
      : targets_(excerpt),
        target_(targets_.of({choice::worst_outcome(excerpt, call), ""})),
        excerpt_(excerpt),
        options_(options) {
    const VendorLogs logs;
    Options logging = options;
    logging.variables.merge(logs.variables());
    options.progress("replaying the call");
    replayed = exporting::try_replay(excerpt, target_, logging);
    options.progress("");
    about_ = {target_.outcome, exporting::replay_lines(replayed)};
    if (!about_.replay.empty()) members_ = logs.members();
    for (const Member& log : members_)
      about_.logs +=
          (about_.logs.empty() ? "The library's own log of that replay: `" : ", `") + log.name + "`";
    if (about_.logs.empty()) about_.logs = "None: the call was not replayed where this bundle was made.";
    if (replayed && about_.replay.empty())
      notes.push_back("no log of a replay: " + privacy::without_paths(replayed->trial.error));
    add_reproducer();
  }

  std::vector<Member> members(const std::filesystem::path& trace_file) {
    const report::Report contents(excerpt_, std::string(store::bundled_trace));
    about_.context = notes;
    about_.investigation = investigation;
    std::vector<Member> all = {Member::of_file(contents.name, trace_file),
                               Member::of_text("SUMMARY.md", report::as_markdown(contents, about_)),
                               Member::of_text("report.html", report::as_html(contents))};
    all.insert(all.end(), members_.begin(), members_.end());
    return all;
  }

  std::optional<Comparison> replayed;
  std::vector<std::string> notes;
  std::vector<std::string> investigation;

 private:
  void add_reproducer() {
    try {
      reproducer::Subject described = exporting::describe(excerpt_, target_, options_, replayed);
      reproducer::Reproducer made = reproducer::as_cpp(described);
      const auto is_large = [](const Member& file) {
        return file.name.ends_with(".bin") && file.size > most_derived_bytes;
      };
      if (!options_.with_data && std::ranges::any_of(made.files, is_large)) {
        described.writes_derived_data = false;
        described.judgement.reset();
        made = reproducer::as_cpp(described);
      }
      about_.command = "cd reproducer && " + made.command;
      for (Member& file : made.files) members_.emplace_back(std::move(file)).name.insert(0, "reproducer/");
    } catch (const CannotRun& obstacle) {
      notes.push_back(fmt::format("no reproducer: {}", obstacle.what()));
    }
  }

  choice::Targets targets_;
  choice::Target target_;
  const store::Trace& excerpt_;
  const Options& options_;
  report::Case about_;
  std::vector<Member> members_;
};

}  // namespace

std::string why_data_is_needed(const Comparison& judged, const std::optional<Comparison>& synthetic) {
  if (!judged.reproduced || shows_a_fault(synthetic)) return {};
  const bool is_truth_finite = std::ranges::any_of(
      judged.trial.judgement.checks, [](const replay::Check& check) { return check.non_finite > 0; });
  return fmt::format("the CPU reference judges the job's outputs {}{}; {}", name_of(judged.trial.verdict),
                     is_truth_finite ? " where the true values are finite" : "",
                     synthetic && synthetic->trial.verdict == Verdict::passed
                         ? "the call passes on synthetic data, so the fault needs the job's"
                         : "synthetic data was not tried, so the fault may need the job's");
}

Written write_bundle(const store::Trace& trace, const choice::Target& target, const Options& options,
                     files::NewFile& file, const std::string& output) {
  const temporary::ScratchFile trace_file(std::filesystem::absolute(output).parent_path());
  write_excerpt(trace, target.outcome, options.with_data ? target.inspected : nullptr, trace_file.path(),
                output);
  const store::Trace excerpt(trace_file.path());
  Contents contents(excerpt, options, target.outcome.call);
  // The reference takes a second, so it is not asked where its answer cannot matter.
  const std::string need =
      options.with_data || target.inspected == nullptr || shows_a_fault(contents.replayed)
          ? ""
          : why_data_is_needed(rerun::judge_on_cpu(trace, target, 1, 0), contents.replayed);
  if (!need.empty()) contents.notes.push_back(need + ". That is not in this bundle; --with-data adds it");
  if (trace.process(target.outcome.process).is_logged())
    contents.notes.emplace_back(
        "the library's messages are as the log had them, with whatever else was printed on their lines");
  if (options.investigates) contents.investigation = investigate(trace, target, options);
  const std::vector<Member> members = contents.members(trace_file.path());
  store::write_bundle(file.draft(), output, members);
  file.finish();

  Written written{std::filesystem::file_size(output),
                  {},
                  exporting::replay_lines(contents.replayed),
                  !need.empty(),
                  contents.notes};
  for (const Member& member : members) written.files.push_back({member.name, member.size});
  if (!options.with_data && written.bytes > usual_bytes)
    written.notes.emplace_back(
        "it is over 1 MB, which is unusual without tensors: see what it holds before you send it");
  return written;
}

}  // namespace cutape::bundle

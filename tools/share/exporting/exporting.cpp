#include "tools/share/exporting/exporting.hpp"

#include <fmt/core.h>

#include "replay/execute/admission.hpp"
#include "replay/worker/locate.hpp"
#include "schema/problem/problem.hpp"
#include "schema/text/strings.hpp"
#include "tools/diagnose/account.hpp"
#include "tools/files/new_file.hpp"
#include "tools/share/privacy/privacy.hpp"

namespace cutape::exporting {
namespace {

constexpr double check_seconds = 1;

}  // namespace

std::optional<Comparison> try_replay(const store::Trace& trace, const Target& target,
                                     const Options& options) {
  if (!options.replays) return std::nullopt;
  replay::Request request = rerun::request_for(trace, target, options);
  request.check_seconds = check_seconds;
  request.is_timed = false;
  return rerun::Replayer(trace, options).run(target, request);
}

std::vector<std::string> replay_lines(const std::optional<Comparison>& replayed) {
  if (!replayed || replayed->trial.verdict == replay::Verdict::cannot_run) return {};
  const replay::Trial& trial = replayed->trial;
  std::vector<std::string> lines = split(privacy::without_paths(trial.error), '\n');
  lines.insert(
      lines.begin(),
      fmt::format("{}{} on {} data, with {} and {}", name_of(trial.verdict),
                  trial.verdict == replay::Verdict::failed ? " with " + trial.status : "",
                  replayed->is_on_recorded_data() ? "the job's" : "synthetic", trial.machine.library_version,
                  trial.machine.gpu.empty() ? "no GPU" : trial.machine.gpu));
  lines.insert(lines.end(), trial.substitutions.begin(), trial.substitutions.end());
  return lines;
}

reproducer::Subject describe(const store::Trace& trace, const Target& target, const Options& options,
                             const std::optional<Comparison>& replayed) {
  const store::Outcome& call = target.outcome;
  const store::Process& process = trace.process(call.process);
  reproducer::Subject described{rerun::request_for(trace, target, options),
                                target.inspected != nullptr ? &target.inspected->recording : nullptr,
                                diagnose::recorded_numerics(trace, call), replay::settings_of(process)};
  described.timeout_seconds = options.timeout_seconds;
  described.was_declined = replay::declines(call.status.value_or(""));
  const std::string& release = described.request.recorded_version;
  std::vector<std::string>& remarks = described.remarks;
  remarks.push_back(fmt::format(
      "This is call {} of a cutape trace. In {}: {}, with {}{}.", call_id(call.call),
      diagnose::origin_of(trace, call),
      call.really_failed() ? call.status.value_or("never returned") : diagnose::brief_status(trace, call),
      release.empty() ? "an unknown release" : release,
      process.gpus.empty() ? "" : " on " + process.gpus.front().name));
  if (const std::string note = rerun::restore_graph_memory(trace, target, described.request); !note.empty())
    remarks.push_back("Note: " + note + ".");
  if (problem::Problem::of(*described.request.call).candidate.kind == problem::Candidate::Kind::engine)
    remarks.emplace_back("Engine numbers belong to one release of cuDNN.");
  remarks.push_back(target.inspected != nullptr
                        ? "The data is the job's, from the files beside this one."
                        : fmt::format("The data is synthetic, from seed {}.", options.seed));
  for (const std::string& line : split(diagnose::Account(trace, call).details["inferred"].bytes, '\n'))
    remarks.push_back("Note: " + line + ".");
  const std::vector<std::string> lines = replay_lines(replayed);
  if (replayed && !lines.empty()) {
    remarks.push_back("Its replay: " + lines.front() + ".");
    if (replayed->trial.has_run) described.judgement = replayed->trial.judgement;
    if (replayed->trial.has_run && replayed->trial.fidelity() == replay::Fidelity::exact)
      described.numerics.notes = replayed->trial.numerical_notes;
  }
  // The job's own outputs show its fault even where this machine's do not.
  if (target.inspected != nullptr &&
      (!described.judgement || described.judgement->verdict == replay::Verdict::passed)) {
    const Comparison judged = rerun::judge_on_cpu(trace, target, check_seconds, options.seed);
    if (judged.trial.verdict != replay::Verdict::cannot_run) described.judgement = judged.trial.judgement;
  }
  return described;
}

Exported export_call(const store::Trace& trace, const Target& target, const Options& options, Format format,
                     const std::filesystem::path& folder) {
  replay::admit(rerun::request_for(trace, target, options));
  // Only a wrong result needs a replay to find it.
  const auto replayed =
      format == Format::cpp && target.outcome.succeeded() && target.outcome.category == "compute"
          ? try_replay(trace, target, options)
          : std::nullopt;
  const reproducer::Subject described = describe(trace, target, options, replayed);
  reproducer::Reproducer made =
      format == Format::torch ? reproducer::as_torch(described) : reproducer::as_cpp(described);
  if (!target.note.empty()) made.notes.push_back(target.note);
  for (const store::Member& member : made.files) {
    files::NewFile file(folder / member.name);
    member.write([&](std::string_view bytes) { file.write(bytes); });
    file.finish();
  }
  return {std::move(made), replayed};
}

}  // namespace cutape::exporting

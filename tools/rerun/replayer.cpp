#include "tools/rerun/replayer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/reference/judge.hpp"
#include "replay/search/edit.hpp"
#include "schema/installed/elf_file.hpp"
#include "schema/model/names.hpp"
#include "schema/problem/lt/groups.hpp"
#include "schema/problem/product.hpp"
#include "schema/problem/unread.hpp"
#include "schema/text/escaping.hpp"

namespace cutape::rerun {
namespace {

using replay::Verdict;

// Only the first occurrence of a call and its failures have their pointers described.
std::map<std::string, std::uint64_t> room_in_job(const store::Trace& trace, Digest call) {
  std::map<std::string, std::uint64_t> room;
  for (const store::Event& event : trace.notable_events(call)) {
    const NodeRef pointers = trace.details(event)["pointers"].node;
    if (!pointers) continue;
    for (const auto& [path, pointer] : pointers->fields()) {
      const auto size = static_cast<std::uint64_t>(pointer["allocation_bytes"].as_integer());
      const auto offset = static_cast<std::uint64_t>(pointer["offset"].as_integer());
      if (offset < size) room[path] = size - offset;
    }
    break;
  }
  return room;
}

// What is not understood may need inputs that a replay cannot make, such as valid offsets. So a fault on the
// GPU that the job did not have may be the replay's own doing.
void withdraw_doubtful_fault(Comparison& result) {
  replay::Trial& trial = result.trial;
  const bool may_follow_from_data = trial.verdict == Verdict::crashed ||
                                    trial.verdict == Verdict::timed_out ||
                                    (trial.verdict == Verdict::failed &&
                                     (trial.context_lost || contains(trial.status, "EXECUTION_FAILED")));
  if (result.unread.empty() || result.reproduced || !may_follow_from_data) return;
  trial.error =
      fmt::format("{}, so the replay may itself have caused this: {}", not_understood_text(result.unread),
                  trial.error.empty() ? trial.status : trial.error);
  trial.verdict = Verdict::cannot_run;
}

// A trace may be a stranger's, so a library is never loaded from where it says. The user is told instead, if
// another release ran here and the very file that the job called is still there.
std::string folder_of_jobs_copy(const store::Trace& trace, const Comparison& result) {
  const installed::LibraryFile* file =
      trace.process(result.recorded.process).library(result.recorded.library);
  if (file == nullptr || file->build_id.empty() || file->version == result.trial.machine.library_version ||
      result.trial.machine.library_version.empty() ||
      installed::ElfFile(file->loaded_as).build_id() != file->build_id)
    return {};
  return std::filesystem::path(file->loaded_as).parent_path();
}

}  // namespace

replay::Request request_for(const store::Trace& trace, const Target& target, const Options& options) {
  const store::Outcome& call = target.outcome;
  const store::Process& process = trace.process(call.process);
  const installed::LibraryFile* library = process.library(call.library);
  replay::Request request{trace.node(call.call),
                          options.seed,
                          library != nullptr ? library->version : "",
                          call.succeeded() || !call.status,
                          process.library("libcuda.so") != nullptr,
                          room_in_job(trace, call.call)};
  request.repeat = options.repeat;
  if (target.inspected != nullptr) {
    request.inspection = make_node("inspection", target.inspected->recording.inspection.fields());
    request.trace = std::filesystem::absolute(trace.path());
  } else if (problem::is_grouped(*request.call)) {
    // Synthetic data has the job's sizes too, if the trace holds them.
    for (const diagnose::Inspected& each : diagnose::inspected_calls(trace)) {
      const Value& sizes = each.recording.inspection.sizes;
      if (each.event.call != call.call || !sizes.node) continue;
      request.call = problem::with_sizes(*request.call, sizes);
      break;
    }
  }
  return request;
}

std::string restore_graph_memory(const store::Trace& trace, const Target& target, replay::Request& request) {
  if (!target.outcome.succeeded() ||
      !trace.event_of(target.outcome).value_or(store::Event{}).has(journal::Flag::capturing))
    return {};
  const std::vector<problem::Operand> operands = problem::Problem::of(*request.call).operands();
  const auto belongs_on_gpu = [&](const std::string& path) {
    const auto operand = std::ranges::find(operands, path, &problem::Operand::path);
    if (operand == operands.end()) return path == join_path("variantPack", names::pack_workspace);
    return operand->role != problem::Operand::Role::by_value && !operand->on_host;
  };
  const NodeRef restored =
      replay::rewrite(request.call, [&](const std::string& path, const Field& field) -> std::optional<Value> {
        const std::optional<Buffer> buffer = field.value.as_buffer();
        if (!buffer || buffer->space != Space::host || !belongs_on_gpu(path)) return std::nullopt;
        // A variant pack's host pointers have no alignment on record.
        return Value::buffer(buffer->alignment_log2 == 0 ? Buffer{Space::device}
                                                         : Buffer{Space::device, buffer->alignment_log2});
      });
  if (restored->digest() == request.call->digest()) return {};
  request.call = restored;
  return "the job captured the call with pointers that were not GPU memory then, as a CUDA graph's own "
         "memory is not; here they are";
}

Comparison Replayer::run(const Target& target, replay::Request request) {
  const std::string restored = restore_graph_memory(trace_, target, request);
  const store::Outcome& call = target.outcome;
  const auto [setup, is_new] = setups_.try_emplace({call.process, call.library});
  if (is_new) setup->second = locator_.setup_for(trace_.process(call.process), call.library);
  for (const auto& [name, value] : variables_) setup->second.variables[name] = value;
  replay::Trial trial = worker_.run(setup->second, request);
  if (!restored.empty()) trial.notes.push_back(restored);
  if (!target.note.empty()) trial.notes.push_back(target.note);
  Comparison result(trace_, call, setup->second, std::move(trial));
  result.data = target.data();
  result.reproduced = reproduces(result.trial, job_symptom(trace_, call, *request.call));
  const problem::Problem problem = problem::Problem::of(*request.call);
  result.unread = problem.unread();
  result.operations = problem::operations_in(problem);
  withdraw_doubtful_fault(result);
  result.is_from_folder = locator_.is_chosen(result.library);
  if (const std::string folder = has_folder_ ? "" : folder_of_jobs_copy(trace_, result); !folder.empty())
    result.differences.push_back("the job's own library is still on this machine; to use it, add --libs " +
                                 shell_line(std::array{folder}));
  for (const std::string& part : result.trial.foreign_parts)
    result.differences.push_back("a part of the library came from elsewhere: " + part);
  if (has_folder_ && !result.library.empty() && !result.is_from_folder)
    result.differences.push_back("--libs has no library for this call, so it went to " + result.library);
  return result;
}

Comparison judge_on_cpu(const store::Trace& trace, const Target& target, double check_seconds,
                        std::uint64_t seed) {
  const diagnose::Inspected& inspected = *target.inspected;
  Comparison result(trace, target.outcome);
  replay::Trial& trial = result.trial;
  result.data = replay::DataKind::recorded;
  trial.on_cpu = true;
  const problem::Problem problem = problem::Problem::of(*inspected.call);
  trial.engine = problem.candidate.full_text();
  result.unread = problem.unread();
  if (const installed::LibraryFile* library =
          trace.process(inspected.event.process).library(inspected.event.library)) {
    trial.machine.library_version = library->version;
    result.library = library->path;
  }
  if (!inspected.recording.inspection.after) {
    trial.error = "the trace holds its inputs, but no outputs to judge";
    return result;
  }
  replay::Run run = replay::recorded_run(inspected.call, inspected.recording,
                                         diagnose::recorded_numerics(trace, target.outcome));
  run.check_seconds = check_seconds;
  run.seed = seed;
  try {
    replay::judge(run, trial.judgement);
  } catch (const algebra::Unchecked& missing) {
    trial.error = missing.what();
    return result;
  }
  const std::vector<replay::Check>& checks = trial.judgement.checks;
  if (trial.judgement.problems.empty() &&
      std::ranges::none_of(checks, [](const replay::Check& check) { return check.compared > 0; })) {
    trial.error = checks.empty() ? "it has no result in GPU memory" : checks.front().text();
    return result;
  }
  trial.adopt_judgement();
  trial.status = inspected.event.status.value_or("");
  result.reproduced = reproduces(trial, job_symptom(trace, target.outcome, *inspected.call));
  if (trial.verdict == Verdict::wrong_result && problem.graph() != nullptr &&
      problem.convolution() != nullptr && !diagnose::recorded_notes(trace, target.outcome))
    result.differences.emplace_back(
        "the trace does not say whether the engine uses an FFT or Winograd's method, which the bound then "
        "leaves out");
  return result;
}

}  // namespace cutape::rerun

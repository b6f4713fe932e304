#include "tools/rerun/minimizing.hpp"

#include <fmt/format.h>

#include <chrono>
#include <set>

#include "replay/search/sweep_plan.hpp"
#include "schema/journal/location.hpp"
#include "schema/model/error.hpp"
#include "schema/problem/problem.hpp"
#include "schema/problem/unread.hpp"
#include "schema/temporary/scratch_file.hpp"
#include "schema/text/escaping.hpp"
#include "schema/text/quantities.hpp"
#include "schema/text/strings.hpp"
#include "tools/launch/preload.hpp"
#include "tools/rerun/candidates.hpp"

namespace cutape::rerun {
namespace {

using replay::Specimen;
using replay::Trial;
using replay::Verdict;

// Holds the sliced tensors, where the worker can read them.
class Scratch {
 public:
  explicit Scratch(const std::filesystem::path& output)
      : file_(std::filesystem::absolute(output).parent_path()),
        database_(store::Database::draft(file_.path(), output.string())) {}

  [[nodiscard]] const std::filesystem::path& path() const { return file_.path(); }
  [[nodiscard]] const store::ChunkReader& chunks() const { return chunks_; }
  [[nodiscard]] std::int64_t add(std::string_view bytes) const {
    return store::add_chunk(database_, 0, bytes);
  }

 private:
  temporary::ScratchFile file_;
  store::Database database_;
  store::ChunkReader chunks_{database_};
};

class Minimization {
 public:
  Minimization(const store::Trace& trace, const Target& target, const Options& options, const Limits& limits,
               const std::string& output)
      : trace_(trace),
        target_(target),
        options_(options),
        limits_(limits),
        output_(output),
        scratch_(output),
        replayer_(trace, options),
        request_(request_for(trace, target, options)) {
    request_.check_seconds = 0.5;
    request_.is_timed = false;
    request_.keeps_choice = true;
    request_.sizes_workspace = target.outcome.succeeded();
    if (target.inspected != nullptr) original_.data = target.inspected->recording.inspection;
    original_.call = request_.call;
  }

  // Runs the call as it is, a few times, to see how reliably it fails.
  replay::Flakiness find_fault() {
    const auto run = [this] {
      Trial trial = attempt(original_);
      if (const std::string borrowed = replay::borrowed_text(trial, options_.libraries); !borrowed.empty())
        throw CannotRun("cannot minimize: " + borrowed);
      if (runs_ == 1 && trial.verdict != Verdict::cannot_run && !trial.substitutions.empty())
        options_.note(trial.substitutions.front());
      return trial;
    };
    return replay::measure_flakiness(run, [this] { return must_stop(); });
  }

  replay::Minimized shrink(const Trial& fault, int tries) {
    if (problem::Problem::of(*original_.call).purpose == problem::Purpose::run) find_workaround();
    // The reference is slow, and from here on only a wrong result needs it.
    if (fault.verdict != Verdict::wrong_result) request_.check_seconds = 0;
    const auto spoils_workaround = [this](const Specimen& specimen) {
      const auto other =
          workaround ? run_candidate(replayer_, target_, request_of(specimen), *workaround) : std::nullopt;
      return other && is_fault(other->trial.verdict) && !is_declined(other->trial);
    };
    const auto slice = [this](const Specimen& from, const Node& to, replay::End end) {
      const store::ChunkReader& chunks = is_original(from) ? trace_.chunks() : scratch_.chunks();
      const replay::Recording recording{
          from.data.value_or(Inspection{}),
          [&](std::int64_t id, std::size_t size) { return chunks.read(id, size); }};
      return replay::slice(*from.call, recording, to, end,
                           [this](std::string_view bytes) { return scratch_.add(bytes); });
    };
    return replay::minimize({[this](const Specimen& specimen) { return attempt(specimen); }, slice,
                             [this] { return must_stop(); }, spoils_workaround},
                            original_, fault, tries);
  }

  // The new trace is a recording of the worker as it makes the call, so all that it says did happen.
  // Returns whether the recorded run reproduced the fault.
  bool record(const replay::Minimized& result, int tries) {
    Options recording = options_;
    std::map<std::string, std::string>& variables = recording.variables;
    variables.merge(launch::shim_variables());
    variables[journal::output_variable] = launch::absolute_output(escaped(output_, "%", '%'));
    if (result.specimen.data) {
      variables[journal::capture_variable] = result.specimen.call->type();
      variables.emplace(journal::watch_variable, "1");
    }
    for (int run = 0; run < tries; ++run) {
      std::filesystem::remove(output_);
      const Trial trial = Replayer(trace_, recording).run(target_, request_of(result.specimen)).trial;
      store::update_trace(output_);
      if (reproduces(trial, replay::Symptom::of(result.trial))) return true;
    }
    return false;
  }

  [[nodiscard]] int runs() const { return runs_; }

  std::optional<replay::CandidateName> workaround;

 private:
  // The first of the library's favourites that passes, with another number than the job's.
  void find_workaround() {
    constexpr std::size_t most_tried = 12;
    const replay::CandidateName own = replay::CandidateName::of(*original_.call);
    std::set<std::string> tried = {own.id};
    for (const NodeRef& call :
         own.is_default() ? std::vector<NodeRef>{} : candidates_of(replayer_, target_, request_)) {
      const replay::CandidateName name = replay::CandidateName::of(*call);
      if (workaround || tried.size() > most_tried || must_stop()) return;
      if (tried.insert(name.id).second &&
          replayer_.run(target_, request_.with_candidate(call)).trial.verdict == Verdict::passed)
        workaround = name;
    }
  }

  [[nodiscard]] bool is_original(const Specimen& specimen) const { return specimen.call == original_.call; }
  [[nodiscard]] bool must_stop() const {
    return limits_.is_interrupted() ||
           (runs_ > 0 && std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() >
                             limits_.seconds);
  }

  [[nodiscard]] replay::Request request_of(const Specimen& specimen) const {
    replay::Request request = request_;
    request.call = specimen.call;
    if (specimen.data && !is_original(specimen)) {
      request.inspection = make_node("inspection", specimen.data->fields());
      request.trace = scratch_.path();
    }
    return request;
  }

  Trial attempt(const Specimen& specimen) {
    options_.progress(fmt::format("run {}: {}", ++runs_, problem::Problem::of(*specimen.call).summary()));
    return replayer_.run(target_, request_of(specimen)).trial;
  }

  const store::Trace& trace_;
  const Target& target_;
  const Options& options_;
  const Limits& limits_;
  const std::string& output_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Scratch scratch_;
  Replayer replayer_;
  replay::Request request_;
  Specimen original_;
  int runs_ = 0;
};

// The replay may have given the call another workspace, and so another id.
Digest recorded_call(const store::Trace& trace, const Node& call) {
  const store::Outcome* best = nullptr;
  for (const store::Outcome& outcome : trace.outcomes()) {
    if (outcome.call == call.digest()) return outcome.call;
    if (!outcome.nested && (best == nullptr || best->succeeded()) &&
        (!outcome.succeeded() || outcome.function == call.type()))
      best = &outcome;
  }
  return best != nullptr ? best->call : 0;
}

}  // namespace

std::string text_of(const replay::Find& find) {
  const std::set<std::string> outputs = outputs_of(find.trial);
  return fmt::format("{}: {}{}", problem::Problem::of(*find.call).summary(), name_of(find.trial.verdict),
                     outputs.empty() ? "" : fmt::format(" in {}", fmt::join(outputs, ", ")));
}

MinimizeRun run_minimize(const store::Trace& trace, const Target& target, const Options& options,
                         const Limits& limits, const std::string& output) {
  // A part that is not understood cannot be kept in step with the sizes that shrink.
  if (const auto unread = problem::Problem::of(*trace.node(target.outcome.call)).unread(); !unread.empty())
    throw CannotRun("cannot minimize: " + not_understood_text(unread));
  Minimization minimization(trace, target, options, limits, output);
  const replay::Flakiness flakiness = minimization.find_fault();
  options.progress("");
  if (limits.is_interrupted()) throw BadInput("interrupted before anything was shrunk");
  if (!flakiness.fault) {
    throw BadInput(fmt::format(
        "call {} passes here, {} on {} data, so there is nothing to minimize{}", call_id(target.outcome.call),
        counted(minimization.runs(), "time"), name_of(target.data()),
        target.inspected != nullptr
            ? ""
            : "; a fault that depends on the data needs `record --watch` or --capture"));
  }
  const replay::Minimized smallest = minimization.shrink(*flakiness.fault, flakiness.tries);
  options.progress("");
  if (smallest.trial.verdict == Verdict::timed_out)
    options.note(
        fmt::format("recording the smallest call that hangs, which takes {:g} s", options.timeout_seconds));
  if (!minimization.record(smallest, flakiness.tries))
    options.note("the smallest call did not fail in the run that was recorded");
  return {smallest, flakiness, minimization.runs(),
          recorded_call(store::Trace(output), *smallest.specimen.call),
          minimization.workaround ? minimization.workaround->text() : ""};
}

}  // namespace cutape::rerun

// The decisions behind the verbs: which call, what follows from a replay, what a job is told, and whose
// failure it is.

#include <gtest/gtest.h>

#include <fstream>

#include "schema/journal/location.hpp"
#include "schema/model/error.hpp"
#include "schema/store/writer.hpp"
#include "tools/launch/recording.hpp"
#include "tools/manual/manual.hpp"
#include "tools/overview/listing.hpp"
#include "tools/rerun/replaying.hpp"
#include "tools/share/bundle/bundle.hpp"

namespace cutape {
namespace {

using replay::Verdict;
using rerun::Comparison;
using rerun::NextStep;
using store::Outcome;

constexpr const char* success = "CUBLAS_STATUS_SUCCESS";
constexpr const char* refusal = "CUBLAS_STATUS_NOT_SUPPORTED";

Outcome outcome_of(const char* function, std::optional<std::string> status, bool routine = false) {
  const NodeRef call = make_node(function);
  Outcome outcome;
  outcome.call = call->digest();
  outcome.function = function;
  outcome.category = store::category_name(*call);
  outcome.status = std::move(status);
  outcome.count = outcome.process = 1;
  outcome.routine = routine;
  return outcome;
}

// A trace of one process whose calls ended so, in this order.
class SmallTrace {
 public:
  explicit SmallTrace(std::vector<Outcome> outcomes) {
    store::TraceWriter writer(file_.path(), "trace");
    store::Process process;
    process.id = 1;
    process.ending = "exited";
    writer.add(process);
    std::int64_t now = 0;
    for (Outcome& outcome : outcomes) {
      outcome.first_ns = outcome.last_ns = ++now;
      writer.add_call(make_node(outcome.function));
      writer.add(outcome);
    }
    writer.finish();
  }

  [[nodiscard]] store::Trace open() const { return store::Trace(file_.path()); }

 private:
  temporary::ScratchFile file_;
};

TEST(Choice, WithNoFailureItIsTheLastComputation) {
  const SmallTrace file({outcome_of("cublasSgemm_v2", success), outcome_of("cublasDgemm_v2", success),
                         outcome_of("cublasSetMathMode", refusal, true),
                         outcome_of("cublasDestroy_v2", success)});
  const store::Trace trace = file.open();
  const choice::Choice chosen = choice::choose_call(trace, "");
  EXPECT_EQ(chosen.outcome.function, "cublasDgemm_v2");
  EXPECT_EQ(choice::Targets(trace).of(chosen).data(), replay::DataKind::synthetic);
  EXPECT_EQ(choice::Targets(trace).all().size(), 2);
  EXPECT_THROW(std::ignore = choice::Targets(trace, replay::DataKind::recorded).of(chosen), BadInput);
}

TEST(Choice, ANamedCallIsTakenAtItsWorst) {
  const SmallTrace file({outcome_of("cublasSgemm_v2", success), outcome_of("cublasSgemm_v2", refusal)});
  const choice::Choice chosen =
      choice::choose_call(file.open(), call_id(make_node("cublasSgemm_v2")->digest()) + "@3");
  EXPECT_EQ(chosen.outcome.status, refusal);
  EXPECT_EQ(chosen.occurrence, 3);
}

TEST(Listing, OnlyALongListHidesSetUpCalls) {
  std::vector outcomes(39, outcome_of("cublasSetMathMode", success));
  outcomes.push_back(outcome_of("cublasSgemm_v2", success));
  EXPECT_EQ(overview::list_calls(outcomes, {}).hidden, 0);
  outcomes.push_back(outcome_of("cublasCreate_v2", refusal));
  EXPECT_EQ(overview::list_calls(outcomes, {}).hidden, 39);
  EXPECT_EQ(overview::list_calls(outcomes, {.function = "cublasS*"}).shown.size(), 40);
  EXPECT_EQ(overview::list_calls(outcomes, {.failed = true}).shown.size(), 1);
}

Comparison replayed(Verdict verdict) {
  const SmallTrace file({outcome_of("cublasSgemm_v2", success)});
  const store::Trace trace = file.open();
  Comparison result(trace, trace.outcomes().front());
  result.trial.verdict = verdict;
  result.trial.has_run = verdict != Verdict::cannot_run;
  return result;
}

TEST(Replaying, RoutineProbingIsAProblemOnlyIfItWasPickedOrEndsOtherwise) {
  Comparison result = replayed(Verdict::failed);
  result.recorded.routine = true;
  EXPECT_TRUE(is_problem(result, false));
  result.reproduced = true;
  EXPECT_FALSE(is_problem(result, false));
  EXPECT_TRUE(is_problem(result, true));
}

TEST(Replaying, AProblemCountsBeforeACallThatCouldNotRun) {
  std::vector results = {replayed(Verdict::passed)};
  EXPECT_EQ(worst_of(results, false), nullptr);
  results.push_back(replayed(Verdict::cannot_run));
  EXPECT_EQ(worst_of(results, false), &results[1]);
  results.push_back(replayed(Verdict::crashed));
  EXPECT_EQ(worst_of(results, false), &results[2]);
}

TEST(Replaying, TheNextStepFollowsFromTheVerdict) {
  Comparison result = replayed(Verdict::cannot_run);
  EXPECT_EQ(next_step(result), NextStep::none);
  result.data = replay::DataKind::recorded;
  EXPECT_EQ(next_step(result), NextStep::judge_on_cpu);
  result.trial.verdict = Verdict::non_finite;
  EXPECT_EQ(next_step(result), NextStep::bundle);
  result.trial.engine = "algo 1";
  EXPECT_EQ(next_step(result), NextStep::sweep);
  result.trial.verdict = Verdict::passed;
  result.trial.gpu_us = 1;
  EXPECT_EQ(next_step(result), NextStep::check);
}

TEST(Bundle, NeedsDataOnlyForAFaultThatSyntheticDataDoesNotShow) {
  Comparison judged = replayed(Verdict::non_finite);
  EXPECT_EQ(bundle::why_data_is_needed(judged, std::nullopt), "");
  judged.reproduced = true;
  EXPECT_EQ(bundle::why_data_is_needed(judged, replayed(Verdict::non_finite)), "");
  EXPECT_TRUE(
      bundle::why_data_is_needed(judged, replayed(Verdict::cannot_run)).ends_with("may need the job's"));
  judged.trial.judgement.checks.emplace_back().non_finite = 1;
  EXPECT_EQ(
      bundle::why_data_is_needed(judged, replayed(Verdict::passed)),
      "the CPU reference judges the job's outputs non-finite where the true values are finite; the call "
      "passes on synthetic data, so the fault needs the job's");
}

TEST(Launch, AJobIsToldOnlyWhatWasAskedFor) {
  launch::Options options;
  EXPECT_TRUE(launch::variables_of(options).empty());
  options.max_workspace = 0;
  options.capture = {"cublasSgemm*", "cudnnConvolutionForward@2"};
  EXPECT_EQ(launch::variables_of(options),
            (std::map<std::string, std::string>{
                {journal::max_workspace_variable, "0"},
                {journal::capture_variable, "cublasSgemm*,cudnnConvolutionForward@2"}}));
  options.capture = {"noSuchFunction"};
  EXPECT_THROW(launch::variables_of(options), BadInput);
}

TEST(Launch, ForceSparesAFileThatIsNoTrace) {
  const temporary::ScratchFile file;
  launch::Destination destination(file.path());
  EXPECT_NO_THROW(destination.prepare("run", false));
  std::ofstream(file.path()) << "import torch\n";
  EXPECT_THROW(destination.prepare("run", true), BadInput);
}

TEST(Manual, ATypoGetsTheNearestWord) {
  const std::vector<manual::Verb> verbs = {{}, {"replay", "", "", {{{"--check"}, "", {}, ""}}}};
  EXPECT_EQ(unknown_word(verbs, {"replya"}), "there is no verb 'replya'; did you mean 'replay'?");
  EXPECT_EQ(unknown_word(verbs, {"replay", "--frobnicate"}), "replay has no option '--frobnicate'");
  EXPECT_EQ(unknown_word(verbs, {"replay", "--check", "--", "--other"}), "");
}

Error error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    return Error::current();
  }
  return {};
}

TEST(Error, OnlyWhatTheUserCannotMendIsABug) {
  EXPECT_EQ(error_of([] { throw BadInput("x"); }).code, bad_input);
  EXPECT_EQ(error_of([] { throw std::bad_alloc(); }).code, cannot_run);
  EXPECT_EQ(error_of([] { throw std::system_error(EAGAIN, std::generic_category()); }).code, cannot_run);
  const Error path = error_of([] { std::ignore = std::filesystem::file_size("no/such"); });
  EXPECT_EQ(std::pair(path.code, path.text()),
            std::pair(bad_input, std::string("cannot use no/such: No such file or directory")));
  const Error bug = error_of([] { std::ignore = std::vector<int>().at(0); });
  EXPECT_EQ(bug.code, cutape_bug);
  EXPECT_EQ(error_of([&] { bug.rethrow(); }).text(), bug.text());
}

}  // namespace
}  // namespace cutape

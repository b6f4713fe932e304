#include "replay/execute/executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "replay/execute/admission.hpp"
#include "replay/execute/candidates.hpp"
#include "replay/execute/examination.hpp"
#include "replay/execute/substitution.hpp"
#include "schema/journal/environment.hpp"
#include "schema/journal/location.hpp"
#include "schema/model/encoding.hpp"
#include "schema/model/error.hpp"
#include "schema/model/names.hpp"
#include "schema/problem/lt/groups.hpp"
#include "schema/problem/prerequisites.hpp"
#include "schema/problem/problem.hpp"
#include "schema/text/quantities.hpp"
#include "schema/text/strings.hpp"

namespace cutape::replay {
namespace {

class Attempt {
 public:
  Attempt(Libraries& libraries, const Device& device, const Request& request, const Recording* recording,
          const Executor::Progress& progress, Trial& trial)
      : libraries_(libraries),
        device_(device),
        request_(request),
        recording_(recording),
        progress_(progress),
        trial_(trial),
        call_(request.call),
        function_(Libraries::find(call_->type())),
        builder_(libraries, device.present() ? &device : nullptr, trial) {}

  void run() {
    refuse_what_cannot_run();
    trial_.engine = problem::Problem::of(*call_).candidate.full_text();
    progress_(Stage::rebuilding, trial_);
    if (request_.lists_candidates && (*call_)["executionPlan"].node)
      return list(graph_candidates(libraries_, builder_, call_));
    size_workspace();
    // No library runs while the call is read, so a crash there must not count as the library's.
    progress_(Stage::filling, trial_);
    std::vector<problem::Operand> operands = recording_ != nullptr ? recording_->inspection.operands(*call_)
                                                                   : problem::Problem::of(*call_).operands();
    if ((*call_)["executionPlan"].node && on_gpu_) plan_workspace(operands);
    for (const problem::Operand& operand : operands) take_note_of(operand);
    const Room room =
        on_gpu_ && !request_.lists_candidates ? room_for(request_, operands, trial_.notes) : Room{};
    note_assumed_sizes();
    if (on_gpu_ && recording_ == nullptr) prerequisites_ = problem::prerequisites_of(*call_);
    for (const problem::Prerequisite& each : prerequisites_)
      operands.insert(operands.end(), each.operands.begin(), each.operands.end());

    const Memory& memory = memory_.emplace(on_gpu_ ? &device_ : nullptr, *call_, std::move(operands), room);
    const Filling filling(memory, *call_, {request_.seed}, recording_);
    filling.write();
    if (!filling.note().empty()) trial_.notes.push_back(filling.note());
    if (memory.outputs_collide())
      trial_.notes.emplace_back(
          "several outputs have one address, as in the job, so their values mean nothing");
    builder_.use(memory);

    progress_(Stage::rebuilding, trial_);
    if (request_.lists_candidates) return list(algorithm_candidates(libraries_, builder_, call_));
    if (on_gpu_ && has_lt_algorithm(problem::Problem::of(*call_)))
      choose_lt_algorithm(libraries_, builder_, request_, trial_, rebuilding());
    slots_ = builder_.arguments(function_, *call_, [](std::string_view name) { return std::string(name); });
    keep_random_states(memory);
    if (!execute()) return;
    examine(memory, filling);
    if (request_.check_seconds > 0 && trial_.judgement.checks.empty())
      trial_.judgement.checks.push_back(
          {"its result", "",
           memory.outputs_collide() ? "several outputs have one address" : "it has no elements"});
    progress_(Stage::running, trial_);
    if (request_.is_timed) measure();
    trial_.adopt_judgement();
  }

 private:
  [[nodiscard]] Report rebuilding() const {
    return [this](const Trial& trial) { progress_(Stage::rebuilding, trial); };
  }

  void size_workspace() {
    if (on_gpu_ && (request_.sizes_workspace || call_->find(names::unknown_workspace) != nullptr))
      call_ = with_needed_workspace(libraries_, builder_, call_);
  }

  void list(const std::vector<NodeRef>& candidates) {
    for (const NodeRef& each : candidates) trial_.candidates.push_back(encode_tree(each));
    trial_.verdict = Verdict::passed;
  }

  void note_assumed_sizes() {
    const std::string assumed =
        problem::assumed_sizes(*call_, recording_ != nullptr ? recording_->inspection.sizes : Value{});
    if (on_gpu_ && !assumed.empty()) trial_.substitutions.push_back(assumed);
  }

  void take_note_of(const problem::Operand& operand) {
    if (lower(operand.path) == "workspace")
      trial_.workspace_bytes = static_cast<std::int64_t>(operand.layout.bytes());
    if (operand.role == problem::Operand::Role::pointers)
      trial_.notes.push_back(fmt::format(
          "where the entries of {} pointed is not recorded; each has an aligned matrix of its own",
          operand.path));
  }

  void refuse_what_cannot_run() {
    admit(request_);
    on_gpu_ = needs_gpu(request_);
    if (on_gpu_) device_.require();
    if (is_about_engines(*call_) && request_.is_of_other_release(trial_.machine.library_version)) {
      trial_.substitutions.emplace_back(
          "engine numbers belong to one release, so this number may mean another engine here");
    }
  }

  void plan_workspace(std::vector<problem::Operand>& operands) {
    progress_(Stage::rebuilding, trial_);
    const auto start = std::chrono::steady_clock::now();
    choose_plan(libraries_, builder_, request_, trial_, rebuilding());
    trial_.planning_us =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    progress_(Stage::filling, trial_);
    const NodeRef& pack = (*call_)["variantPack"].node;
    if (!pack || trial_.workspace_bytes < 0) return;
    const std::string path = join_path("variantPack", names::pack_workspace);
    if (!trial_.substitutions.empty() || request_.sizes_workspace) {
      // The job's workspace may have been empty, and so null or at a tensor's address. Another engine may
      // need a real workspace, so give it a buffer of its own.
      call_ = call_->with("variantPack",
                          Value::tree(pack->with(names::pack_workspace, Value::buffer({Space::device}))));
      if (const NodeRef& aliases = (*call_)[names::aliases].node)
        call_ = call_->with(names::aliases, Value::tree(aliases->without(path)));
    }
    if ((*call_)["variantPack"][names::pack_workspace].as_buffer())
      operands.push_back(
          problem::Operand::scratch(path, trial_.workspace_bytes, problem::Operand::Role::workspace));
  }

  void run_prerequisite(const problem::Prerequisite& prerequisite) {
    const api::Function& function = Libraries::find(prerequisite.call->type());
    const Slots slots = builder_.arguments(function, *prerequisite.call, [&](std::string_view name) {
      return prerequisite.shared.at(std::string(name));
    });
    const auto status = static_cast<std::int32_t>(libraries_.invoke(function, slots));
    if (status == 0) return;
    lacks_prerequisite_ = true;
    libraries_.last_error(function.library);
    trial_.notes.push_back(
        fmt::format("{}, which makes its derived inputs, gave {}; they are plain synthetic data",
                    function.name, libraries_.status_name(function.library, status)));
  }

  // Dropout advances its random states, so save the states here and restore them before each run.
  void keep_random_states(const Memory& memory) {
    for (const Region& region : memory.regions()) {
      if (!region.holds_states() || region.above == 0) continue;
      device_.synchronize();
      region.read(0, states_[&region].assign(region.above, '\0'));
      if (recording_ != nullptr)
        trial_.notes.emplace_back("dropout's random states are not recorded, so its mask is not the job's");
    }
  }

  void prepare() {
    for (const auto& [region, bytes] : states_) region->write(0, bytes);
    for (const problem::Prerequisite& each : prerequisites_) run_prerequisite(each);
    if (on_gpu_) device_.synchronize();
    libraries_.last_error(function_.library);
    progress_(Stage::running, trial_);
  }

  std::int32_t invoke() {
    const std::uint64_t result = libraries_.invoke(function_, slots_);
    return function_.returns == api::Returns::status ? static_cast<std::int32_t>(result) : 0;
  }

  // Returns whether there are results to look at. Otherwise the trial has its verdict.
  bool execute() {
    prepare();
    const std::int32_t status = invoke();
    if (status != 0) trial_.error = libraries_.last_error(function_.library);
    trial_.status = libraries_.status_name(function_.library, status);
    const bool has_results = on_gpu_ && status == 0 && function_.category == api::Category::compute;
    trial_.has_run = status == 0;
    if (!has_results) trial_.verdict = status == 0 ? Verdict::passed : Verdict::failed;
    launch_ = [this] { builder_.check(function_.library, invoke(), "another run of it"); };
    if (has_results && builder_.cuda_graph()) (launch_ = device_.instantiate(builder_.cuda_graph()))();
    if (on_gpu_) device_.synchronize();
    return has_results;
  }

  void examine(const Memory& memory, const Filling& filling) {
    if (memory.outputs_collide()) return;
    progress_(Stage::checking, trial_);
    const formula::Numerics numerics{trial_.numerical_notes,
                                     journal::environment("NVIDIA_TF32_OVERRIDE") == "1",
                                     journal::emulates_fp64(journal::allowed_environment())};
    const Examination::ReadyCall ready{call_, memory, memory.tensors(), recording_, numerics, [this] {
                                         prepare();
                                         launch_();
                                         device_.synchronize();
                                         progress_(Stage::checking, trial_);
                                       }};
    // The reference cannot read a reserve space, so it relies on a forward pass having filled that.
    const auto is_reserve = [](const problem::Operand& each) {
      return each.internal && each.read && each.layout.count() > 0;
    };
    Request asked = request_;
    if (asked.check_seconds > 0 && lacks_prerequisite_ && std::ranges::any_of(memory.tensors(), is_reserve)) {
      trial_.judgement.checks.push_back({"its result", "", "no forward pass has filled its reserve space"});
      asked.check_seconds = 0;
    }
    Examination(ready, asked, trial_).run(filling);
  }

  // The GPU has been idle while the results were looked at, so the first run only says how many to time.
  void measure() {
    constexpr double enough_us = 10'000;
    constexpr double most_runs = 100;
    trial_.gpu_us = device_.microseconds(launch_);
    if (trial_.gpu_us >= enough_us) return;
    const int runs = static_cast<int>(std::min(enough_us / std::max(trial_.gpu_us, 1.0), most_runs));
    trial_.gpu_us = device_.microseconds([&] {
      for (int run = 0; run < runs; ++run) launch_();
    }) / runs;
  }

  Libraries& libraries_;
  const Device& device_;
  const Request& request_;
  const Recording* recording_;
  const Executor::Progress& progress_;
  Trial& trial_;
  NodeRef call_;
  const api::Function& function_;
  bool on_gpu_ = false;
  bool lacks_prerequisite_ = false;
  std::optional<Memory> memory_;  // outlives the descriptors that point into it
  Builder builder_;
  std::vector<problem::Prerequisite> prerequisites_;
  std::map<const Region*, std::string> states_;
  Slots slots_{};
  std::function<void()> launch_;
};

}  // namespace

Trial Executor::run(const Request& request, const Recording::Chunks& chunks, const Progress& progress) {
  Trial trial;
  try {
    device_.describe(trial.machine);
    progress(Stage::loading, trial);
    trial.machine.library_version = libraries_.version(Libraries::find(request.call->type()).library);
    const Recording recording{Inspection(Value::tree(request.inspection)), chunks};
    Attempt(libraries_, device_, request, request.inspection ? &recording : nullptr, progress, trial).run();
    trial.foreign_parts = libraries_.foreign_parts(Libraries::find(request.call->type()).library);
  } catch (const CannotRun& obstacle) {
    trial.verdict = Verdict::cannot_run;
    trial.error = obstacle.what();
  } catch (const StepFailed& failure) {
    trial.verdict = Verdict::failed;
    trial.status = failure.status;
    trial.is_the_calls_own = false;
    trial.step = failure.what();
    trial.step_reason = failure.reason;
    trial.error = fmt::format("{} the call, {} failed{}{}", trial.has_run ? "after" : "before",
                              failure.what(), failure.reason.empty() ? "" : ": ", failure.reason);
    // If no handle or no memory could be had, as on a card that the job still fills, the call was never
    // tried.
    const std::string_view step = failure.what();
    if (step == "cudnnCreate" || step == "cublasCreate_v2" || step == "cublasLtCreate" ||
        contains(failure.status, "ALLOC")) {
      trial.verdict = Verdict::cannot_run;
      trial.error += fmt::format(
          " ({}{})", std::exchange(trial.status, ""),
          device_.present() ? ", with " + size_text(device_.free_bytes()) + " of GPU memory free" : "");
    }
  } catch (const DeviceFault& fault) {
    trial.context_lost = true;
    if (trial.verdict != Verdict::failed)
      trial.verdict = trial.status.empty() ? Verdict::cannot_run : Verdict::crashed;
    trial.error += fmt::format("{}the GPU faulted: {}", trial.error.empty() ? "" : "; ", fault.what());
  }
  return trial;
}

}  // namespace cutape::replay

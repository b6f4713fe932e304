#include "tools/rerun/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "schema/journal/environment.hpp"
#include "schema/text/strings.hpp"
#include "tools/diagnose/account.hpp"

namespace cutape::rerun {
namespace {

using diagnose::gpu_text;

std::string driver_text(std::int64_t version) {
  return "for CUDA " + diagnose::cuda_version_text(version);
}

bool steers_libraries(const std::string& name) {
  const bool vendors = name.starts_with("CUDNN_") || name.starts_with("CUBLAS") ||
                       name == "NVIDIA_TF32_OVERRIDE" || name == "CUDA_LAUNCH_BLOCKING" ||
                       name == "CUDA_MODULE_LOADING";
  return vendors && !contains(name, "LOG") && !contains(name, "PATH") && !contains(name, "VERSION");
}

class Differences {
 public:
  explicit Differences(Comparison& result) : result_(result) {}

  void add(std::string_view what, const std::string& in_job, const std::string& here) {
    if (in_job != here)
      result_.differences.push_back(fmt::format("{}: {} in {}, {} here", what, in_job, result_.origin, here));
  }

  void add_machine(const store::Process& process, const std::optional<store::Event>& event,
                   const replay::Machine& machine) {
    const auto gpu =
        std::ranges::find(process.gpus, event ? event->device.value_or(0) : 0, &store::Gpu::ordinal);
    // A process that made no handle says nothing of its GPU.
    if (gpu != process.gpus.end()) {
      add("GPU", gpu_text(gpu->name, 10 * gpu->major + gpu->minor, gpu->multiprocessors),
          gpu_text(machine.gpu, machine.compute_capability, machine.multiprocessors));
    }
    if (process.cuda_driver != 0 && machine.cuda_driver != 0)
      add("driver", driver_text(process.cuda_driver), driver_text(machine.cuda_driver));
    const installed::LibraryFile* driver = process.library("libcuda.so");
    if (driver != nullptr && !driver->version.empty() && !machine.driver_version.empty())
      add("driver", driver->version, machine.driver_version);
  }

  void add_environment(std::map<std::string, std::string> in_job, const replay::WorkerSetup& setup) {
    std::map<std::string, std::string> here = setup.variables;
    here.merge(journal::allowed_environment());
    for (const auto& [name, value] : here) in_job.try_emplace(name, "unset");
    for (const auto& [name, value] : in_job) {
      if (steers_libraries(name)) add(name, value, here.contains(name) ? here[name] : "unset");
    }
  }

 private:
  Comparison& result_;
};

}  // namespace

Comparison::Comparison(const store::Trace& trace, store::Outcome in_job)
    : recorded(std::move(in_job)),
      origin(trace.process(recorded.process).is_replay() ? "the recorded replay" : "the job") {}

Comparison::Comparison(const store::Trace& trace, store::Outcome in_job, const replay::WorkerSetup& setup,
                       replay::Trial replayed)
    : Comparison(trace, std::move(in_job)) {
  trial = std::move(replayed);
  differences = trial.substitutions;
  const store::Process& process = trace.process(recorded.process);
  const api::Function* function = api::find_function(recorded.function);
  const bool is_cudnn = function != nullptr && function->library == api::Library::cudnn;
  if (function != nullptr)
    library = is_cudnn                                       ? setup.paths.cudnn
              : function->library == api::Library::cublas_lt ? setup.paths.cublas_lt
                                                             : setup.paths.cublas;

  const std::optional<store::Event> event = trace.event_of(recorded);
  Differences lines(*this);
  const installed::LibraryFile* file = process.library(recorded.library);
  if (file != nullptr && !trial.machine.library_version.empty()) {
    lines.add(is_cudnn ? "cuDNN" : "cuBLAS", file->version.empty() ? "an unknown version" : file->version,
              trial.machine.library_version);
  }
  lines.add_machine(process, event, trial.machine);
  is_at_home = file != nullptr && differences.size() == trial.substitutions.size();
  if (!process.is_logged()) lines.add_environment(process.environment, setup);
  if (event)
    std::ranges::move(split(trace.details(*event)["inferred"].bytes, '\n'), std::back_inserter(differences));
  if (event && event->has(journal::Flag::capturing))
    differences.emplace_back("the job made the call during stream capture; here it runs at once");
  if (event && event->context_error != 0)
    differences.push_back(fmt::format("the job's context was already dead (CUDA error {}); here it is fresh",
                                      event->context_error));
  for (const std::string& note : trial.notes) {
    if (std::ranges::count(differences, note) == 0) differences.push_back(note);
  }
}

replay::Symptom job_symptom(const store::Trace& trace, const store::Outcome& recorded, const Node& tried) {
  const store::Process& process = trace.process(recorded.process);
  const bool faulted = std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL},
                                          process.signal.value_or(0)) > 0;
  return replay::Symptom::of(replay::JobEnding{recorded.succeeded(), recorded.status, faulted,
                                               process.ending == "vanished",
                                               tried.type() != recorded.function});
}

}  // namespace cutape::rerun

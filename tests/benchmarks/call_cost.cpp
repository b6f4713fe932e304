// Times each cycle of calls, warm, against the empty libraries. call_cost.py runs it with and without the
// shim.

#include <benchmark/benchmark.h>
#include <cuda.h>
#include <dlfcn.h>
#include <sched.h>

#include <chrono>

#include "tests/benchmarks/caller.hpp"

namespace cutape::benchmarks {
namespace {

// The shim asks the driver about every compute call, if the job has loaded one. That is part of its cost.
class GpuContext {
 public:
  GpuContext() {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver == nullptr) return;
    const auto initialize = reinterpret_cast<decltype(&cuInit)>(dlsym(driver, "cuInit"));
    const auto retain =
        reinterpret_cast<decltype(&cuDevicePrimaryCtxRetain)>(dlsym(driver, "cuDevicePrimaryCtxRetain"));
    set_current_ = reinterpret_cast<decltype(set_current_)>(dlsym(driver, "cuCtxSetCurrent"));
    if (initialize(0) != CUDA_SUCCESS || retain(&context_, 0) != CUDA_SUCCESS) context_ = nullptr;
  }

  [[nodiscard]] bool exists() const { return context_ != nullptr; }

  void make_current() const {
    if (exists()) set_current_(context_);
  }

 private:
  decltype(&cuCtxSetCurrent) set_current_ = nullptr;
  CUcontext context_ = nullptr;
};

void measure(benchmark::State& state, const Cycle& cycle, const GpuContext& gpu) {
  using Clock = std::chrono::steady_clock;
  gpu.make_current();
  Caller caller;
  // Past the first occurrence, and round the thread's ring of events, whose pages fault when first touched.
  constexpr int warm_calls = 20'000;
  for (int calls = 0; calls < warm_calls; calls += cycle.calls) (caller.*cycle.run)();

  // Releases of Google Benchmark differ in how they combine the threads' elapsed times, so each keeps its
  // own.
  Clock::time_point start;
  Clock::time_point end;
  benchmark::IterationCount done = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (done == 0) start = Clock::now();
    (caller.*cycle.run)();
    if (++done == state.max_iterations) end = Clock::now();
  }
  const double elapsed = std::chrono::duration<double, std::nano>(end - start).count();
  state.counters["elapsed_ns"] = {elapsed, benchmark::Counter::kAvgIterations};
  state.counters["calls"] = {static_cast<double>(cycle.calls), benchmark::Counter::kAvgThreads};
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace
}  // namespace cutape::benchmarks

int main(int count, char** arguments) {
  using namespace cutape::benchmarks;
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 2;
  const GpuContext gpu;
  benchmark::AddCustomContext("gpu_context", gpu.exists() ? "yes" : "no");
  for (const Cycle& cycle : cycles) {
    auto* family = benchmark::RegisterBenchmark(cycle.name, measure, cycle, gpu);
    for (int threads = 1; threads <= std::min(16, usable_cores()); threads *= 2) family->Threads(threads);
  }
  benchmark::RunSpecifiedBenchmarks();
}

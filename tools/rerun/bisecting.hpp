// Bisects NVIDIA's releases by one call of a trace.
#pragma once

#include "tools/rerun/release_trial.hpp"

namespace cutape::rerun {

struct BisectWishes {
  std::string good;  // "cudnn==9.14" or "9.14"; either may be empty
  std::string bad;
  double slower_percent = 0;  // if set, a release is bad if it is so much slower than the good one
  bool tries_all = false;
  bool is_offline = false;                // only the releases at hand count
  std::vector<Target> other_faults = {};  // of the job, which a fix of this one may leave
};

struct BisectRun {
  // Empty for none.
  [[nodiscard]] std::string version(const std::optional<int>& at) const { return at ? versions.at(*at) : ""; }
  // What follows from the trials, and what does not.
  [[nodiscard]] std::vector<std::string> conclusions() const;

  std::string library;
  std::vector<std::string> versions;  // oldest first
  std::map<int, ReleaseTrial> trials = {};
  replay::Bisection found = {};
  std::string jobs_release = {};                 // empty if the trace does not say
  std::optional<int> named_good = std::nullopt;  // by the user, as is the bad one
  std::optional<int> named_bad = std::nullopt;
  std::optional<int> baseline = std::nullopt;  // of a search for a slowdown
  bool is_offline = false;
  bool failed_in_job = false;
  std::string jobs_mistake = {};  // says so, if the job's arguments explain the failure
  std::string obstacle = {};      // why a release could not be fetched
  // If there is a fix, the trials of each other faulty call of the job, by release.
  std::vector<std::map<int, ReleaseTrial>> other_faults = {};
};

// Throws CannotRun, and fetches nothing, if the call needs a GPU and there is none.
BisectRun run_bisect(const store::Trace& trace, const std::vector<diagnose::Finding>& findings,
                     const Target& target, const Options& options, const BisectWishes& wishes);

}  // namespace cutape::rerun

// Decides which trials a sweep makes: the job's choice and every candidate, on each release.
//
// The candidates are those of the home release, which is the job's if it is among the folders, and else the
// first. An engine's number belongs to one release, so the other releases run a graph only once.
#pragma once

#include <functional>

#include "replay/search/sweep.hpp"

namespace cutape::replay {

// Runs a call with the libraries of a folder. An empty folder stands for the libraries that cutape finds
// itself.
using RunCall = std::function<Trial(const std::string& folder, const Request& request)>;

struct PlannedTrial {
  // Judges the trial as a sweep does: a candidate may decline, and a release may not borrow parts.
  void relabel(Trial& trial) const;

  std::string folder;
  std::string release;
  Request request;
  CandidateName candidate;
  bool is_jobs_choice = false;
};

struct SweepPlan {
  std::vector<PlannedTrial> trials;  // those of the home release come first
  std::string home_folder;
  std::optional<std::string> why_unlisted;  // the library failed to list its candidates
};

// `job` is the job's call, and `computation` its compute form. Planning asks each release for its candidates.
// Throws BadInput if two folders hold one release, and CannotRun if a release cannot be asked.
SweepPlan plan_sweep(const Request& job, const NodeRef& computation, std::vector<std::string> folders,
                     const RunCall& run);

// The calls in the answer to a request that lists candidates.
std::vector<NodeRef> candidates_in(const Trial& trial);

// Says that a part of the library came from outside `folder`; empty if none did, or no folder was named.
std::string borrowed_text(const Trial& trial, const std::string& folder);

}  // namespace cutape::replay

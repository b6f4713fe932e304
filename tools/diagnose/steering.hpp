// What --rules and --max-workspace did in a job.
#pragma once

#include "schema/store/trace.hpp"

namespace cutape::diagnose {

struct Steered {
  explicit Steered(const store::Trace& trace);

  std::vector<std::string> applied;
  // The wishes that changed nothing, each with the reason.
  std::vector<std::string> idle;
};

}  // namespace cutape::diagnose

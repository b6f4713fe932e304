// What differs between a good and a bad run.
#pragma once

#include <string>
#include <vector>

#include "schema/store/trace.hpp"

namespace cutape::diagnose {

struct Difference {
  std::string kind;  // library, driver, gpu, environment, status, algorithm, problem or count
  std::string subject;
  std::string good;
  std::string bad;
};

// The likeliest causes come first, and mere counts last.
std::vector<Difference> differences(const store::Trace& good, const store::Trace& bad);

}  // namespace cutape::diagnose

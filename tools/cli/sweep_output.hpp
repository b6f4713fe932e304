// What a sweep's trials add up to. They are in their JSON form, which is how a trace keeps them.
#pragma once

#include "tools/cli/json.hpp"

namespace cutape::cli {

// It ran or should have, and went wrong.
bool is_bad(const Json& trial);

struct Boundary {
  explicit Boundary(const Json& trials);

  // For the job's choice, or what stood in for it. Empty where there is none.
  std::string last_good;
  std::string first_bad;
  std::vector<std::string> good;
};

// Why the trials are not those of every candidate; empty if they are.
std::string what_is_missing(const Json& trials);

void print_sweep(const Json& trials);

}  // namespace cutape::cli

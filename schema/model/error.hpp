// A failure of cutape's own, with the exit code that it ends in. A vendor's failure is data, never this.
#pragma once

#include <stdexcept>

namespace cutape {

enum ExitCode : int { done = 0, problem_found = 1, bad_input = 2, cannot_run = 3 };

class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// No GPU, a missing library, too little memory.
class CannotRun : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cutape

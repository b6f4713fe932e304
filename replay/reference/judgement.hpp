// What is found in a call's results.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cutape::replay {

// The names are those of the command's interface.
namespace verdict {
inline constexpr const char* passed = "passed";
inline constexpr const char* failed = "failed";
inline constexpr const char* unsupported = "unsupported";
inline constexpr const char* out_of_bounds = "out-of-bounds";
inline constexpr const char* non_finite = "non-finite";
inline constexpr const char* wrong_result = "wrong-result";
inline constexpr const char* nondeterministic = "nondeterministic";
inline constexpr const char* crashed = "crashed";
inline constexpr const char* timed_out = "timed-out";
inline constexpr const char* cannot_run = "cannot-run";
}  // namespace verdict

// One result against the reference, on one kind of data.
struct Check {
  // "dQ on recorded data: 3 of 4,096 elements are wrong; ..."
  [[nodiscard]] std::string text() const;
  // Both relative to the largest expected magnitude. A wrong NaN or Inf makes the error infinite.
  [[nodiscard]] double error() const;
  [[nodiscard]] double bound() const;

  std::string tensor;
  std::string data;  // "recorded", "random" or "integer"
  std::string why_unchecked = {};
  std::int64_t elements = 0;
  std::int64_t sampled = 0;
  std::int64_t compared =
      0;                   // the others of the sample are undefined, or rounding could make anything of them
  std::int64_t exact = 0;  // of those, with no tolerance at all
  std::int64_t wrong = 0;
  std::int64_t non_finite = 0;   // of the wrong ones
  std::int64_t overflowing = 0;  // not finite, where the true value is too large for the type
  double largest_expected = 0;
  double largest_difference = 0;  // among finite ones
  double largest_tolerance = 0;

  // The element that is furthest out, for its tolerance.
  std::vector<std::int64_t> index = {};
  double expected = 0;
  double actual = 0;
  double tolerance = 0;
};

struct Judgement {
  // The gravest verdict stands, and its problem is told first.
  void raise(const char* found, std::string problem);
  // The largest error among the checks; negative if there is none.
  [[nodiscard]] double error() const;

  std::string verdict = verdict::passed;
  std::vector<std::string> problems;
  std::vector<std::string> remarks;
  std::vector<Check> checks;
  int outputs_finite = -1;  // or 0 or 1, where they were looked at
};

}  // namespace cutape::replay

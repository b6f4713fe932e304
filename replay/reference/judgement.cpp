#include "replay/reference/judgement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "schema/model/text.hpp"

namespace cutape::replay {

double Check::error() const {
  return largest_expected > 0 ? largest_difference / largest_expected : largest_difference;
}

double Check::bound() const {
  return largest_expected > 0 ? largest_tolerance / largest_expected : largest_tolerance;
}

std::string Check::text() const {
  const std::string subject = fmt::format("{} on {} data", tensor, data);
  if (!why_unchecked.empty()) return fmt::format("{} is unchecked: {}", tensor, why_unchecked);
  const std::string scope = fmt::format("{}{}", counted(compared, "element"),
                                        sampled < elements    ? " sampled from " + count_text(elements)
                                        : compared < elements ? " that are defined"
                                                              : "");
  const std::string worst = fmt::format("the worst, at {}, is {:.6g} and should be {:.6g} within {:.2g}",
                                        shape_text(index), actual, expected, tolerance);
  if (wrong > 0) {
    return fmt::format(
        "{}: {} of {} {} wrong{}; {}", subject, count_text(wrong), scope, wrong == 1 ? "is" : "are",
        wrong > non_finite ? fmt::format(", by up to {:.2g} of the largest value", error()) : "", worst);
  }
  if (exact == compared) return fmt::format("{}: exact in all {}", subject, scope);
  return fmt::format("{}: error {:.2g}, bound {:.2g}, over {}", subject, error(), bound(), scope);
}

void Judgement::raise(const char* found, std::string problem) {
  const auto gravity = [](std::string_view word) {
    constexpr std::array<std::string_view, 5> order = {verdict::passed, verdict::nondeterministic,
                                                       verdict::wrong_result, verdict::non_finite,
                                                       verdict::out_of_bounds};
    return std::ranges::find(order, word) - order.begin();
  };
  if (std::ranges::count(problems, problem) > 0) return;
  const bool is_gravest = gravity(found) > gravity(verdict);
  problems.insert(is_gravest ? problems.begin() : problems.end(), std::move(problem));
  if (is_gravest) verdict = found;
}

double Judgement::error() const {
  double largest = -1;
  for (const Check& check : checks) {
    if (check.compared > check.non_finite) largest = std::max(largest, check.error());
  }
  return largest;
}

}  // namespace cutape::replay

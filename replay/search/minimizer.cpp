#include "replay/search/minimizer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "replay/search/edit.hpp"
#include "replay/search/shrinking.hpp"
#include "replay/search/symptom.hpp"
#include "schema/model/names.hpp"
#include "schema/problem/problem.hpp"

namespace cutape::replay {
namespace {

class Stopped : public std::exception {};

// What a variant did in place of reproducing the failure.
struct Miss {
  [[nodiscard]] std::string text() const {
    if (verdict == Verdict::passed) return "passes";
    if (verdict == Verdict::cannot_run) return "cannot be tried";
    if (is_other_fault) return "has another fault";
    if (verdict != Verdict::failed) return "is " + name_of(verdict);
    return was_declined ? "is declined" : "fails otherwise";
  }

  Verdict verdict = Verdict::cannot_run;
  bool was_declined = false;
  bool is_other_fault = false;  // with the same verdict
};

class Search {
 public:
  Search(const Runner& runner, const Specimen& specimen, const Trial& failure, int tries)
      : runner_(runner), tries_(tries), best_{specimen, failure} {}

  Minimized run() && {
    const std::vector<Dimension> original = shrinkings_of(best_.specimen.call).dimensions;
    try {
      // Repeat until a round changes nothing. `mattered` comes from that last round, so it holds for the
      // result.
      for (Digest before = 0;
           std::exchange(before, best_.specimen.call->digest()) != best_.specimen.call->digest();
           is_first_round_ = false) {
        best_.mattered.clear();
        for (const Dimension& each : shrinkings_of(best_.specimen.call).dimensions) shrink(each.name);
        for (const Simplification& each : shrinkings_of(best_.specimen.call).simplifications)
          simplify(each.name);
        for (const auto& [path, buffer] : problem::buffers_of(*best_.specimen.call)) align(path, buffer);
      }
    } catch (const Stopped&) {
      best_.is_complete = false;
      best_.mattered.clear();
    }
    for (const Dimension& each : original) {
      const auto shrunk = smallest_.find(each.name);
      if (shrunk != smallest_.end())
        best_.changes.push_back(fmt::format("{} {} -> {}", each.name, each.size, shrunk->second));
    }
    best_.changes.insert(best_.changes.end(), simplified_.begin(), simplified_.end());
    return std::move(best_);
  }

 private:
  // Adopts the call if it fails in the same way. Otherwise `instead_` says what the call did.
  bool adopts(const NodeRef& call, End end = End::first) {
    instead_ = {};
    if (runner_.must_stop()) throw Stopped();
    if (!call) return false;
    Specimen candidate{call};
    if (best_.specimen.data) candidate.data = runner_.slice(best_.specimen, *call, end);
    if (best_.specimen.data && !candidate.data) return false;
    const std::pair key(call->digest(),
                        candidate.data ? make_node("data", candidate.data->fields())->digest() : 0);
    for (int run = 0; run < tries_ && !rejected_.contains(key); ++run) {
      Trial trial = runner_.run(candidate);
      // Whatever stopped the search may have ended the worker too, so such a crash is no finding.
      if (runner_.must_stop() && trial.verdict == Verdict::crashed) throw Stopped();
      const bool is_alike = reproduces(trial, Symptom::of(best_.trial));
      if (is_alike && !runner_.spoils_workaround(candidate)) {
        best_.specimen = std::move(candidate);
        best_.trial = std::move(trial);
        return true;
      }
      if (run + 1 == tries_ || trial.verdict != Verdict::passed)
        rejected_[key] = {trial.verdict, is_declined(trial),
                          is_alike || (trial.has_run && trial.verdict == best_.trial.verdict)};
      note_find(call, trial);
    }
    instead_ = rejected_.at(key);
    return false;
  }

  // A library may rightly refuse a smaller call, so a status is no find.
  void note_find(const NodeRef& call, const Trial& trial) {
    const auto is_alike = [&](const Find& known) { return reproduces(trial, Symptom::of(known.trial)); };
    if (is_fault(trial.verdict) && trial.verdict != Verdict::failed &&
        std::ranges::none_of(best_.finds, is_alike))
      best_.finds.push_back({call, trial});
  }

  [[nodiscard]] Dimension dimension(const std::string& name) const {
    const std::vector<Dimension> all = shrinkings_of(best_.specimen.call).dimensions;
    const auto found = std::ranges::find(all, name, &Dimension::name);
    return found != all.end() ? *found : Dimension{name, 1, nullptr};
  }

  bool resizes(const std::string& name, std::int64_t size, End end = End::first) {
    const Dimension now = dimension(name);
    if (size < 1 || size >= now.size || !adopts(now.resized(size), end)) return false;
    smallest_[name] = size;
    return true;
  }

  // Faults favour round sizes and need not be monotonic, so powers of two come first, from the smallest up.
  void search(const std::string& name) {
    std::int64_t passing = 0;
    for (std::int64_t size = 1; size < dimension(name).size && !resizes(name, size); size *= 2)
      passing = size;
    if (!resizes(name, dimension(name).size - 1) && !resizes(name, dimension(name).size - 8)) return;
    while (dimension(name).size - passing > 1) {
      const std::int64_t middle = passing + (dimension(name).size - passing) / 2;
      if (!resizes(name, middle)) passing = middle;
    }
  }

  // The data that matters may lie at the far end of an axis.
  bool drops_front(const std::string& name) {
    const std::int64_t size = dimension(name).size;
    return best_.specimen.data && (resizes(name, 1, End::last) || resizes(name, (size + 1) / 2, End::last));
  }

  void shrink(const std::string& name) {
    if (is_first_round_) search(name);
    while (resizes(name, dimension(name).size - 1) || (is_first_round_ && drops_front(name))) search(name);
    const std::int64_t size = dimension(name).size;
    if (size <= 1 || resizes(name, size - 1)) return;
    const bool is_plural = name.ends_with('s') && !name.starts_with("axis");
    best_.mattered.push_back(
        fmt::format("fails at {}, {} at {}",
                    is_plural ? fmt::format("{} {}", size, name) : fmt::format("{} {}", name, size),
                    instead_.text(), size - 1));
  }

  void simplify(const std::string& name) {
    const std::vector<Simplification> all = shrinkings_of(best_.specimen.call).simplifications;
    const auto found = std::ranges::find(all, name, &Simplification::name);
    if (found == all.end()) return;
    if (adopts(without_unused_pointers(found->call)))
      simplified_.push_back(name);
    else if (instead_.verdict != Verdict::cannot_run)
      best_.mattered.push_back(instead_.text() + " " + name);
  }

  void align(const std::string& path, Buffer buffer) {
    const NodeRef call = best_.specimen.call;
    if (buffer.space == Space::host || buffer.alignment_log2 >= Buffer::max_alignment_log2 ||
        !(*call)[names::aliases][path].is_null())
      return;
    const std::vector<problem::Operand> operands = problem::Problem::of(*call).operands();
    const auto operand = std::ranges::find(operands, path, &problem::Operand::path);
    const std::string& label = operand != operands.end() ? operand->name : path;
    if (adopts(with_alignment(call, path, Buffer::max_alignment_log2)))
      return simplified_.push_back("with " + label + " aligned");
    unsigned enough = buffer.alignment_log2 + 1;
    while (adopts(with_alignment(call, path, enough))) ++enough;
    best_.mattered.push_back(
        fmt::format("{} once {} is aligned to {}", instead_.text(), label, 1U << enough));
  }

  const Runner& runner_;
  int tries_;
  Minimized best_;
  bool is_first_round_ = true;
  Miss instead_;
  std::map<std::pair<Digest, Digest>, Miss> rejected_;
  std::map<std::string, std::int64_t> smallest_;
  std::vector<std::string> simplified_;
};

}  // namespace

Minimized minimize(const Runner& runner, const Specimen& specimen, const Trial& failure, int tries) {
  return Search(runner, specimen, failure, tries).run();
}

}  // namespace cutape::replay

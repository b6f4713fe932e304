// Compares the values of two runs: their fingerprints, their captured tensors and what --watch found.
#pragma once

#include "tools/divergence/alignment.hpp"
#include "tools/divergence/cause.hpp"

namespace cutape::divergence {

inline constexpr Both<const char*> run_names = {"the good run", "the bad run"};

// The first call at which the runs differ.
struct Divergence {
  std::optional<Cause> cause;  // none if the logs only bracket it, or the call's arguments were dropped
  std::string message;
  Digest call = 0;  // the good run's, if it made one
  std::string function = {};
  std::string summary = {};
  std::string tensor = {};
  diagnose::Layer layer = {};
  std::string source = {};
  std::string process = {};  // empty if the runs have one each
  std::vector<std::string> evidence = {};
  Both<std::string> capture = {};  // "CALL@N" in each run
  std::string next = {};
  std::uint64_t number = 0;  // of the fingerprint, by which ranks are compared
};

struct TensorDifference {
  Digest call = 0;
  std::int64_t occurrence = 0;
  std::string tensor;
  bool is_output = false;
  std::int64_t elements = 0;
  std::int64_t different = 0;
  double largest_difference = 0;
  double largest_value = 0;
  std::vector<std::int64_t> first = {};
  std::vector<std::int64_t> worst = {};

  [[nodiscard]] std::string text() const;
};

// A layer, or a line, over the iterations.
struct Row {
  std::string label;
  Course course;
};

struct Values {
  [[nodiscard]] bool differ() const { return divergence || !damage.empty(); }

  std::optional<Divergence> divergence;
  std::vector<TensorDifference> tensors;
  std::vector<std::string> damage;    // what --watch found in one run and not in the other
  std::vector<std::string> compared;  // what could be compared, and what not
  std::vector<Row> rows;
};

Values compare_values(const store::Trace& good, const store::Trace& bad);

// The parts of `compare_values`, each for one pair of processes.
struct Run {
  const store::Trace& trace;
  const store::Process& process;
};
// Returns whether all the calls that both runs logged agree, and the logs are complete.
bool compare_fingerprints(const Both<Run>& runs, const Both<Value>& facts, const std::string& label,
                          Values& values);
// Returns how many occurrences both runs have captured. If the fingerprints agree, captures that differ are
// of different steps.
std::int64_t compare_captures(const Both<Run>& runs, bool fingerprints_agree, Values& values);

// Fills in the call and the place.
Divergence divergence_at(const Run& run, Digest call, const Value& stack);
// Says what follows from an explanation.
void add_explanation(const Explanation& explanation, Divergence& divergence);

}  // namespace cutape::divergence

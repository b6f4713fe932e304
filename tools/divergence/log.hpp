// Reads the fingerprints of one CUDA context from a trace, a chunk at a time. Any bytes are safe as a log.
#pragma once

#include "schema/board/print_log.hpp"
#include "schema/problem/terms/operand.hpp"
#include "tools/diagnose/place.hpp"

namespace cutape::divergence {

struct Site {
  Digest call = 0;
  NodeRef tree;  // null if the trace has dropped the call
  Value stack;   // with no iteration
  std::uint16_t lane = 0;
  bool in_graph = false;
  std::vector<problem::Operand> tensors;  // the inputs, and then the outputs
  std::size_t input_count = 0;
  std::size_t tensor_count = 0;
  // Equal in two runs for the same work in the same layer, whichever function, engine or thread does it.
  std::uint64_t work = 0;
  Digest problem = 0;  // equal for calls that differ only in their candidate, workspace and handle
};

// One run of a call.
struct Print {
  std::uint64_t inputs;  // a hash of all their hashes
  std::uint64_t outputs;
  std::uint64_t number;
  std::uint64_t offset;  // of its tensors in the log
  std::uint32_t site;
  std::uint32_t iteration;
  std::uint32_t occurrence;
};

struct TensorPrint {
  std::uint64_t hash;
  std::optional<double> largest;
};

// Throws BadInput if the log is damaged.
class Log {
 public:
  Log(const store::Trace& in, const store::Process& of, Value fact);

  // `next` then passes over the fingerprints before this one.
  void start_at(std::uint64_t number) { first_wanted_ = number; }
  void rewind();
  // False at the end. Checkpoints are gathered on the way.
  bool next(Print& print);

  [[nodiscard]] const Site& site(const Print& print) const { return sites[print.site]; }
  [[nodiscard]] std::vector<TensorPrint> tensors_of(const Print& print) const;
  [[nodiscard]] Value stack_of(std::uint32_t site, std::int64_t iteration) const;

  // Numbers of fingerprints. Those from `first_whole` up to `end_of_whole` are logged whole.
  [[nodiscard]] std::uint64_t count() const { return fact_["count"].as_integer(); }
  [[nodiscard]] std::uint64_t first_whole() const { return fact_["from"].as_integer(); }
  [[nodiscard]] std::uint64_t end_of_whole() const { return first_whole() + fact_["whole"].as_integer(); }
  [[nodiscard]] bool has_stopped() const { return fact_["stopped"].as_integer() != 0; }
  [[nodiscard]] bool is_thinned() const { return first_whole() > 0 || end_of_whole() < count(); }
  [[nodiscard]] bool reaches_the_end() const {
    return !has_stopped() && process.exit_code && !process.signal;
  }
  [[nodiscard]] bool is_complete() const { return !is_thinned() && reaches_the_end(); }

  const store::Trace& trace;
  const store::Process& process;
  std::vector<Site> sites;
  std::vector<std::pair<std::uint32_t, board::Checkpoint>> checkpoints;  // with their sites

 private:
  [[nodiscard]] std::string chunk(std::uint64_t index) const;
  std::string_view take(std::size_t bytes);
  void read_site(std::uint32_t number);
  [[nodiscard]] Site describe(const board::LoggedSite& logged, std::string_view indices) const;
  [[noreturn]] void fail() const;

  Value fact_;
  std::vector<std::int64_t> chunks_;
  std::uint64_t bytes_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t next_chunk_ = 0;
  std::uint64_t number_ = 0;
  std::uint64_t first_wanted_ = 0;
  // A log that the fold has finished numbers its sites anew.
  std::vector<std::uint32_t> current_;
  std::size_t sites_read_ = 0;
};

}  // namespace cutape::divergence

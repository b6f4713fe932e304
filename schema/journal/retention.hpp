// Decides what a full journal space keeps.
//
// Facts, calls in flight and the first and latest failures always stay. The rest of the budget goes to
// calls with tensors, then to other real failures, then to successful calls, then to probing, each from the
// most recent backwards.
#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "schema/journal/format.hpp"

namespace cutape::journal {

// The fields of a `dropped` record's node.
namespace dropped {
inline constexpr std::string_view calls = "calls";        // distinct calls with no failure but probing
inline constexpr std::string_view failures = "failures";  // distinct calls with a real failure
inline constexpr std::string_view probes = "probes";      // distinct calls that failed as probes
inline constexpr std::string_view counts = "counts";      // function -> calls from outside the libraries
inline constexpr std::string_view inner = "inner";        // calls from inside them
}  // namespace dropped

class Retention {
 public:
  // `records` must outlive the object.
  Retention(std::string_view records, std::span<const Digest> in_flight, std::size_t budget);

  // The records of the next space. With `count_evicted`, what is left out is added to the dropped counts.
  [[nodiscard]] std::string kept(bool count_evicted) const;
  // Records that hold what `kept` leaves out.
  [[nodiscard]] std::string evicted() const;

 private:
  enum class Rank : std::uint8_t { probe, success, failure, inspected, pinned };

  struct Detailed {
    Occurrence occurrence;
    std::string_view addresses;
  };

  struct Call {
    std::vector<Tally> tallies;
    std::vector<Detailed> occurrences;
    std::uint64_t last_start = 0;
    Rank rank = Rank::success;
    bool kept = false;
  };

  void add(const Tally& tally);
  void add(const Detailed& detailed);
  void pin_outermost_failures();
  void choose(std::size_t budget);
  // Marks a tree, and returns the bytes that this adds. `added` lists the newly marked nodes.
  std::size_t mark(Digest root, std::vector<Digest>& added);
  [[nodiscard]] NodeRef count_dropped(bool count_evicted) const;
  [[nodiscard]] NodeRef decode_node(Digest digest) const;
  void append_calls(std::string& records, bool kept) const;

  std::unordered_map<Digest, std::string_view> nodes_;  // whole payloads
  std::vector<Digest> node_order_;
  std::vector<Digest> facts_;
  Digest dropped_ = 0;
  std::unordered_map<Digest, Call> calls_;
  std::unordered_set<Digest> marked_;
};

}  // namespace cutape::journal

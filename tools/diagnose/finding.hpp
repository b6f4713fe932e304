// What a rule concludes. Findings are computed on reading and never stored, so old traces gain from new
// rules.
#pragma once

#include <string>
#include <vector>

#include "schema/model/value.hpp"
#include "tools/diagnose/place.hpp"

namespace cutape::diagnose {

enum class Severity : std::uint8_t { error, warning, note };
enum class Fault : std::uint8_t { install, arguments, earlier_kernel, resources, library, job, unknown };

struct Finding {
  [[nodiscard]] bool accuses_library() const {
    return severity == Severity::error && fault == Fault::library;
  }

  Severity severity = Severity::error;
  Fault fault = Fault::unknown;
  std::string message;
  std::vector<std::string> evidence = {};
  std::string next = {};
  Digest call = 0;
  // The finding accounts for every failure of its process, and not only for the failures of its call.
  bool explains_all = false;
  std::vector<Digest> also_explains = {};
  // For a message with figures that are each rank's own, such as its device or its free memory: what it says
  // apart from those. Ranks' findings of one rule, call and kind are joined.
  std::string kind = {};

  // Filled in by `diagnose`, unless the rule knows better.
  std::string rule = {};
  std::string source = {};  // the user's own line
  Layer layer = {};
  std::vector<std::int64_t> processes = {};
  std::int64_t occurrence = 0;  // of the call, if the trace holds its inputs
  // The calls and occurrences that the findings left out after this one lay at the library's door.
  std::vector<std::pair<Digest, std::int64_t>> also_accuses = {};
};

// How the commands that findings suggest refer to the trace.
struct TraceName {
  std::string path = {};     // the trace's own, if empty
  std::string made_by = {};  // the command that must write it first, if there is no such file yet
};

std::string_view name_of(Severity severity);
std::string_view name_of(Fault fault);

}  // namespace cutape::diagnose

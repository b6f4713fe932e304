// Picks the call that a verb works on.
#pragma once

#include <string>

#include "schema/store/trace.hpp"
#include "tools/diagnose/finding.hpp"

namespace cutape::choice {

struct Choice {
  store::Outcome outcome;       // the worst way in which the call ended
  std::string reason;           // why the call was picked; empty if the user named it
  std::int64_t occurrence = 0;  // from CALL@N
};

// The call with this id or prefix, or without one the call that best explains the failure.
Choice choose_call(const store::Trace& trace, const std::string& prefix);
// The same with no prefix, for a caller that has the trace's findings already.
Choice choose_by_findings(const store::Trace& trace, const std::vector<diagnose::Finding>& findings);

// The other calls that an error lays at the library's door, each once.
std::vector<Choice> also_accused(const store::Trace& trace, const std::vector<diagnose::Finding>& findings,
                                 Digest call);

// The call's worst outcome: never returning is worse than a real failure, which is worse than a success.
store::Outcome worst_outcome(const store::Trace& trace, Digest call);

// The calls with which cudnn-frontend only warmed a plan up, and why no verb runs them.
std::vector<Digest> warm_ups(const store::Trace& trace);
inline constexpr const char* warm_up_reason =
    "cudnn-frontend's warm-up, with dummy pointers in a stream capture that it never launches";

}  // namespace cutape::choice

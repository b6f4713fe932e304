#include "tools/diagnose/sweeps.hpp"

#include "schema/model/error.hpp"

namespace cutape::diagnose {

nlohmann::ordered_json stored_trials(const store::Trace& trace, Digest call) {
  using Json = nlohmann::ordered_json;
  const auto damaged = [&] {
    return BadInput(trace.path().string() + " is damaged: a trial cannot be read");
  };
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth > 8) throw damaged();
    return true;
  };
  Json trials = Json::array();
  for (const std::string& text : trace.latest_sweep(call)) {
    Json trial = Json::parse(text, limit_depth, false);
    if (!trial.is_object()) throw damaged();
    for (const char* key : {"verdict", "candidate", "library_version", "fidelity", "data"}) {
      if (!trial[key].is_string()) throw damaged();
    }
    if (!trial["reason"].is_string()) trial["reason"] = nullptr;
    trials.push_back(std::move(trial));
  }
  return trials;
}

}  // namespace cutape::diagnose

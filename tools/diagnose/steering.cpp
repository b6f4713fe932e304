#include "tools/diagnose/steering.hpp"

#include <set>

namespace cutape::diagnose {

Steered::Steered(const store::Trace& trace) {
  std::map<std::string, std::map<std::string, std::set<std::string>>> effects;  // by wish and kind
  for (const store::Process& process : trace.processes()) {
    for (const NodeRef& fact : trace.facts(process.id)) {
      if (fact->type() == "steering")
        effects[(*fact)["wish"].bytes][(*fact)["kind"].bytes].insert((*fact)["effect"].bytes);
    }
  }
  for (auto& [wish, kinds] : effects) {
    const std::string subject = wish + " ";
    for (const std::string& effect : kinds["applied"]) applied.push_back(subject + effect);
    if (!kinds["applied"].empty()) continue;
    for (const std::string& effect : kinds["idle"]) idle.push_back(subject + effect);
    if (!kinds["idle"].empty()) continue;
    const bool matched = kinds.contains("matched");
    if (wish.starts_with("--"))
      idle.push_back(subject + "hid nothing: " +
                     (matched ? "no candidate needed more" : "the job asked for no candidates"));
    else
      idle.push_back(subject + (matched
                                    ? "changed nothing: the job never came to that candidate"
                                    : "never matched: the job asked for no candidate for such a problem"));
  }
}

}  // namespace cutape::diagnose

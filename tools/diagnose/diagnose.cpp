#include "tools/diagnose/diagnose.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "schema/text/quantities.hpp"
#include "tools/diagnose/rules.hpp"

namespace cutape::diagnose {
namespace {

struct DiagnosisRule {
  const char* id;
  Findings (*apply)(const Evidence&);
};

// Causes come before their symptoms. This is also the order of findings of one severity.
constexpr auto rules = std::to_array<DiagnosisRule>({
    {"wrong-pointer-mode", wrong_pointer_mode},
    {"forked", forked},
    {"created-in-capture", created_in_capture},
    {"outside-capture", outside_capture},
    {"mixed-libraries", mixed_libraries},
    {"mixed-libraries", older_cudnn},
    {"missing-library", missing_library},
    {"unsupported-gpu", unsupported_gpu},
    {"stale-resource", stale_resource},
    {"invalid-argument", invalid_argument},
    {"no-gpu", no_gpu},
    {"misaligned-pointer", misaligned_pointer},
    {"buffer-overrun", buffer_overrun},
    {"overlapping-operands", overlapping_operands},
    {"wrong-device", wrong_device},
    {"unsynchronized-use", unsynchronized_use},
    {"suspicious-scalar", suspicious_scalar},
    {"non-finite", non_finite},
    {"dead-context", dead_context},
    {"out-of-memory", out_of_memory},
    {"steered", steered},
    {"no-engine", no_engine},
    {"known-fault", known_fault},
    {"never-returned", never_returned},
    {"unexplained", unexplained},
    {"overwritten-output", overwritten_output},
    {"reduced-precision", reduced_precision},
    {"replanning", replanning},
    {"workspace-starved", workspace_starved},
    {"library-not-used", library_not_used},
    {"incomplete", incomplete},
    {"reduced-precision", rounded_factors},
    {"no-library-failure", no_library_failure},
    {"nondeterministic-engine", nondeterministic_engine},
    {"slow-call", slow_call},
});

constexpr std::size_t max_per_rule = 3;

void locate_call(const Evidence& evidence, Finding& finding) {
  const Case* failure = evidence.failure_of(finding.call);
  if (failure != nullptr && finding.layer.root.empty()) evidence.locate(finding, failure->details["stack"]);
  if (finding.source.empty()) finding.source = evidence.first_seen_at(finding.call);
}

std::int64_t first_trouble_ns(const Evidence& evidence) {
  std::int64_t first = evidence.failures.empty() ? INT64_MAX : evidence.failures.front().outcome.first_ns;
  if (evidence.death) first = std::min(first, evidence.death->seen_ns);
  for (const Damaged& each : evidence.episodes) {
    if (each.is_serious()) first = std::min(first, each.inspected->event.started_ns);
  }
  return first;
}

void apply_rules(Evidence& evidence) {
  for (const auto& [id, apply] : rules) {
    Findings findings = apply(evidence);
    if (findings.size() > max_per_rule) {
      findings.at(max_per_rule - 1)
          .evidence.push_back("and " + std::to_string(findings.size() - max_per_rule) + " more like it");
      for (const Finding& left_out : std::span(findings).subspan(max_per_rule)) {
        if (left_out.accuses_library())
          findings.at(max_per_rule - 1).also_accuses.emplace_back(left_out.call, left_out.occurrence);
      }
    }
    for (std::size_t index = 0; index < findings.size(); ++index) {
      Finding& finding = findings[index];
      // Findings past the limit keep no rule: they still explain their calls, and are then left out.
      finding.rule = index >= max_per_rule ? "" : finding.rule.empty() ? id : finding.rule;
      if (index < max_per_rule && finding.source.empty() && finding.call != 0) locate_call(evidence, finding);
      finding.processes.assign(1, evidence.process.id);
      evidence.found.push_back(std::move(finding));
    }
  }
  std::erase_if(evidence.found, [](const Finding& finding) { return finding.rule.empty(); });
}

// Many layers make the very same call, and so get the same message about their damage.
std::string wording_of(const Finding& finding) {
  const bool is_damage = finding.rule.starts_with("non-finite") && finding.severity != Severity::note;
  return finding.rule + " " + finding.message + (is_damage ? finding.layer.text() : "");
}

// What is equal for the same finding on two ranks.
std::string essence_of(const Finding& finding) {
  if (finding.kind.empty()) return wording_of(finding);
  return finding.rule + " " + call_id(finding.call) + std::string(name_of(finding.severity)) + " " +
         finding.kind;
}

// Makes one finding of those that several processes have in common.
Findings joined(const store::Trace& trace, std::multimap<std::int64_t, Findings> by_first_failure) {
  Findings all;
  std::map<std::string, std::size_t> by_message;
  std::map<std::string, std::size_t> by_essence;
  std::set<std::size_t> with_other_figures;
  for (auto& [time, findings] : by_first_failure) {
    for (Finding& finding : findings) {
      const std::size_t alike = by_essence.try_emplace(essence_of(finding), all.size()).first->second;
      const std::size_t index = by_message.try_emplace(wording_of(finding), alike).first->second;
      if (alike == all.size()) by_essence[essence_of(finding)] = index;
      if (index == all.size()) {
        all.push_back(std::move(finding));
      } else if (all[index].processes.back() != finding.processes.front()) {
        all[index].processes.push_back(finding.processes.front());
        if (all[index].message != finding.message) with_other_figures.insert(index);
      }
    }
  }
  for (const std::size_t index : with_other_figures) {
    Finding& finding = all[index];
    finding.evidence.insert(finding.evidence.begin(), "the figures are those of " +
                                                          trace.process(finding.processes.front()).label() +
                                                          ", and others' differ");
  }
  return all;
}

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> names = {"error", "warning", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

std::string_view name_of(Fault fault) {
  constexpr std::array<std::string_view, 7> names = {"install", "arguments", "earlier-kernel", "resources",
                                                     "library", "job",       "unknown"};
  return names.at(static_cast<std::size_t>(fault));
}

std::vector<Finding> diagnose(const store::Trace& trace, const TraceName& name) {
  std::map<std::int64_t, std::vector<const store::Outcome*>> outcomes;
  for (const store::Outcome& outcome : trace.outcomes_by_process())
    outcomes[outcome.process].push_back(&outcome);
  // With no process at all, the rules see one that made no call.
  const std::vector<store::Process> nobody(trace.processes().empty() ? 1 : 0);

  const std::vector<Inspected> inspections = inspected_calls(trace);
  std::map<std::int64_t, std::vector<Damaged>> episodes;
  for (const Damaged& each : episodes_of(inspections))
    episodes[each.inspected->event.process].push_back(each);
  Problems problems(trace);
  std::multimap<std::int64_t, Findings> by_first_failure;
  std::vector<Pace> paces;
  for (const store::Process& process : nobody.empty() ? trace.processes() : nobody) {
    std::vector<store::Outcome> own;
    for (const store::Outcome* outcome : outcomes[process.id]) own.push_back(*outcome);
    Evidence evidence(problems, process, std::move(own));
    evidence.name = name;
    if (name.path.empty()) evidence.name.path = trace.path().string();
    evidence.episodes = std::move(episodes[process.id]);
    apply_rules(evidence);
    if (std::optional<Pace> pace = pace_of(evidence)) paces.push_back(std::move(*pace));
    by_first_failure.emplace(first_trouble_ns(evidence), std::move(evidence.found));
  }
  Findings all = joined(trace, std::move(by_first_failure));
  for (Finding& finding : stalled(trace, paces)) {
    finding.rule = "stalled";
    all.push_back(std::move(finding));
  }
  // One rank's failure is why the launcher ended the others.
  if (std::ranges::count(all, Severity::error, &Finding::severity) > 0) {
    std::erase_if(all, [](const Finding& finding) {
      return finding.rule == "no-library-failure" || finding.rule == "library-not-used" ||
             (finding.rule == "reduced-precision" && finding.severity == Severity::note);
    });
  }
  // Of all findings, only a result that the reference has refuted is a proof.
  std::ranges::stable_sort(all, {}, [](const Finding& finding) {
    const bool is_proof = finding.rule == "non-finite" && finding.fault == Fault::library;
    return std::pair(finding.severity, !is_proof);
  });
  return all;
}

std::string where_text(const store::Trace& trace, const Finding& finding) {
  // What is incomplete is the trace, and no one process of it.
  if (trace.processes().size() < 2 || finding.rule == "incomplete") return {};
  std::string first = trace.process(finding.processes.front()).label();
  const auto others = std::ssize(finding.processes) - 1;
  if (others == 0) return first;
  const std::string ranks = trace.ranks_of(finding.processes);
  return ranks.empty() ? first + " and " + counted(others, "other") : ranks + "; shown for " + first;
}

bool has_complaint(const std::vector<Finding>& findings) {
  return !findings.empty() && findings.front().severity != Severity::note;
}

const Finding* explanation_of(const std::vector<Finding>& findings, const store::Outcome& failure) {
  const auto found = std::ranges::find_if(findings, [&](const Finding& finding) {
    const bool same_process = std::ranges::count(finding.processes, failure.process) > 0;
    return finding.severity == Severity::error && same_process &&
           (finding.explains_all || finding.call == failure.call ||
            std::ranges::count(finding.also_explains, failure.call) > 0);
  });
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace cutape::diagnose

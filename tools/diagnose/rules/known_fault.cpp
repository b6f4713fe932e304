// A call meets the conditions of a fault that its release is known to have.
//
// Each row of known_faults.json has a library, the ranges of releases [first, first without], the compute
// capabilities (none for all), and conditions [trait, test, value], of which all must hold.

#include <fmt/format.h>

#include <algorithm>

#include "schema/text/strings.hpp"
#include "schema/text/versions.hpp"
#include "tools/diagnose/rules.hpp"
#include "tools/diagnose/traits.hpp"

namespace cutape::diagnose {

extern const char* const known_faults_json;  // embedded by the build

namespace {

using nlohmann::json;

bool is_among(const json& list, const json& value) {
  return std::ranges::count(list.get_ref<const json::array_t&>(), value) > 0;
}

class Condition {
 public:
  explicit Condition(const json& row)
      : name_(row.at(0)), test_(row.at(1)), value_(row.at(2)), trait_(&trait_named(name_)) {}

  [[nodiscard]] bool holds(const Case& each, const store::Trace& trace) const {
    const json fact = (*trait_)(each, trace);
    if (fact.is_null()) return false;
    if (test_ == "is one of") return is_among(value_, fact);
    if (test_ == "is not") return fact != value_;
    if (test_ == "is above") return fact > value_;
    if (test_ == "is below") return fact < value_;
    if (test_ == "is no multiple of") return fact.get<std::int64_t>() % value_.get<std::int64_t>() != 0;
    if (test_ == "is an odd multiple of")
      return fact.get<std::int64_t>() % (2 * value_.get<std::int64_t>()) == value_;
    return fact == value_;
  }

  [[nodiscard]] std::string text() const {
    std::string value = value_.dump();
    std::erase_if(value, [](char letter) { return letter == '"' || letter == '[' || letter == ']'; });
    return value_ == true    ? name_
           : value_ == false ? "not: " + name_
                             : fmt::format("{} {} {}", name_, test_, value.empty() ? "the default" : value);
  }

 private:
  std::string name_;
  std::string test_;
  json value_;
  const Trait* trait_;
};

struct KnownFault {
  // The first later release without the fault, if this one has it.
  [[nodiscard]] std::optional<std::string> end_after(const std::string& version) const {
    for (const json& range : row.at("releases")) {
      if (!is_older_version(version, range.at(0)) && is_older_version(version, range.at(1)))
        return range.at(1).get<std::string>();
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_in(const std::string& version, const std::string& capability) const {
    const json& gpus = row.at("gpus");
    return end_after(version) && (gpus.empty() || is_among(gpus, capability));
  }

  // A fix may have been patched into older series too.
  [[nodiscard]] std::string fix_text(const std::string& version) const {
    const std::string fixed = row.at("fixed");
    const std::string end = end_after(version).value_or(fixed);
    return fmt::format("its source names a fix in {}{}", fixed,
                       fixed.starts_with(end) ? "" : fmt::format(", and does not list {} as having it", end));
  }

  json row;
  std::vector<Condition> conditions;
};

std::vector<KnownFault> read_faults() {
  std::vector<KnownFault> all;
  for (const json& row : json::parse(known_faults_json)) {
    all.push_back({row, {}});
    for (const json& condition : row.at("conditions")) all.back().conditions.emplace_back(condition);
  }
  return all;
}

enum class Showing : std::uint8_t { nothing, unknown, unjudged, symptom };

// Only evidence against this very call counts, and for NaN only if it is in the outputs that the fault
// spoils.
Showing showing_of(const Evidence& evidence, const Case& each, const json& row) {
  if (contains(row.at("symptom").get<std::string>(), "a fault on the GPU") &&
      each.status_has("EXECUTION_FAILED") && !each.on_dead_context())
    return Showing::symptom;
  if (!row.contains("spoils")) return Showing::unknown;
  const auto is_found = [&](Fault fault) {
    return std::ranges::any_of(evidence.found, [&](const Finding& finding) {
      return finding.rule == "non-finite" && finding.fault == fault && finding.call == each.outcome.call;
    });
  };
  const auto has_output = [&](const Damaged& damaged) {
    if (damaged.inspected->event.call != each.outcome.call) return false;
    return std::ranges::any_of(damaged.inspection().tensors(*each.call), [&](const problem::Operand& tensor) {
      return tensor.name == row.value("spoils", "") &&
             std::ranges::count(damaged.inspection().damaged_outputs, tensor.key, &DamagedTensor::key) > 0;
    });
  };
  if (std::ranges::none_of(evidence.episodes, has_output)) return Showing::nothing;
  return is_found(Fault::library)   ? Showing::symptom
         : is_found(Fault::unknown) ? Showing::unjudged
                                    : Showing::nothing;
}

Finding finding_of(const Evidence& evidence, const Case& each, const KnownFault& fault,
                   const std::string& version, Showing showing) {
  const json& row = fault.row;
  constexpr std::array sentences = {"Nothing shows that it struck.", "Whether it struck is not known.",
                                    "That symptom shows, but the reference has not judged the call.",
                                    "That symptom shows."};
  std::vector<std::string> conditions;
  for (const Condition& condition : fault.conditions) conditions.push_back(condition.text());
  Finding finding{
      showing == Showing::symptom ? Severity::error : Severity::note,
      Fault::library,
      fmt::format("{} meets the conditions of a known fault that {} {} may have, which gives {}. {}",
                  each.title(), row.at("library").get<std::string>(), version,
                  row.at("symptom").get<std::string>(), sentences.at(static_cast<std::size_t>(showing))),
      {fmt::format("{}", fmt::join(conditions, "; "))},
      row.at("fixed").is_null() ? fmt::format("its source names no fix; `{}` looks for one",
                                              evidence.command("bisect", each.outcome.call))
                                : fault.fix_text(version),
      each.outcome.call};
  if (row.contains("needs"))
    finding.evidence.push_back("it also needs " + row.at("needs").get<std::string>());
  finding.evidence.push_back("source: " + row.at("source").get<std::string>());
  return finding;
}

}  // namespace

Findings known_fault(const Evidence& evidence) {
  static const std::vector<KnownFault> faults = read_faults();
  if (evidence.process.gpus.empty()) return {};
  const std::string capability =
      fmt::format("{}.{}", evidence.process.gpus.front().major, evidence.process.gpus.front().minor);
  Findings findings;
  for (const KnownFault& fault : faults) {
    const installed::LibraryFile* file =
        evidence.process.library(fault.row.at("library") == "cuDNN" ? "libcudnn.so" : "libcublasLt");
    if (file == nullptr || file->version.empty() || !fault.is_in(file->version, capability)) continue;
    const Case* gravest = nullptr;
    Showing most = Showing::nothing;
    for (const Case& each : evidence.computations) {
      if (!std::ranges::all_of(
              fault.conditions,
              [&](const Condition& condition) { return condition.holds(each, evidence.trace); }) ||
          !each.is_understood())
        continue;
      const Showing showing = showing_of(evidence, each, fault.row);
      if (gravest == nullptr || showing > most) gravest = &each;
      most = std::max(most, showing);
    }
    if (gravest != nullptr) findings.push_back(finding_of(evidence, *gravest, fault, file->version, most));
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

}  // namespace cutape::diagnose

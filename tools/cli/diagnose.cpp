#include "tools/diagnose/diagnose.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "schema/model/error.hpp"
#include "schema/temporary/scratch_file.hpp"
#include "schema/text/strings.hpp"
#include "tools/cli/findings.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/diagnose/blind_spots.hpp"
#include "tools/overview/contents.hpp"
#include "tools/share/logs/importer.hpp"

namespace cutape::cli {
namespace {

using diagnose::Finding;

constexpr std::size_t findings_shown = 3;
constexpr std::size_t evidence_shown = 6;

Tone tone_of(diagnose::Severity severity) {
  if (severity == diagnose::Severity::note) return Tone::plain;
  return severity == diagnose::Severity::error ? Tone::bad : Tone::doubtful;
}

Json finding_json(const store::Trace& trace, const Finding& finding) {
  Json processes = Json::array();
  for (const std::int64_t id : trace.processes().empty() ? std::vector<std::int64_t>{} : finding.processes) {
    const store::Process& process = trace.process(id);
    processes.push_back({{"host", process.host}, {"pid", process.pid}, {"rank", or_null(process.rank)}});
  }
  Json json = {{"rule", finding.rule},
               {"severity", name_of(finding.severity)},
               {"fault", name_of(finding.fault)},
               {"message", finding.message},
               {"evidence", finding.evidence},
               {"call", finding.call != 0 ? Json(call_id(finding.call)) : Json()},
               {"next", finding.next},
               {"source", or_null(store::unless_empty(finding.source))},
               {"processes", processes}};
  json.update(to_json(finding.layer));
  return json;
}

int print_diagnosis(const store::Trace& trace, const diagnose::TraceName& name, bool json) {
  const std::vector<Finding> findings = diagnose::diagnose(trace, name);
  const std::vector<std::string> gaps = diagnose::gaps_of(trace);
  const bool found = has_complaint(findings);
  if (json) {
    Json list = Json::array();
    for (const Finding& finding : findings) list.push_back(finding_json(trace, finding));
    print_json({{"findings", list}, {"gaps", gaps}, {"blind_spots", diagnose::blind_spots(trace, gaps)}});
  } else if (found) {
    print_findings(trace, findings, stdout);
    for (const std::string& gap : gaps) print_note(gap);
  } else {
    print_sentence(fmt::format("Nothing wrong was found in {}. {}.", overview::Totals(trace).text(),
                               overview::Inspections(trace).text()));
    print_findings(trace, findings, stdout);
    for (const std::string& spot : diagnose::blind_spots(trace, gaps)) print_note(spot);
  }
  return found ? problem_found : done;
}

// The trace of a log is not kept, so each suggested command starts by importing the log.
int diagnose_log(const TraceOptions& options) {
  const temporary::ScratchFile file;
  logs::import_logs(std::array{options.trace}, file.path(), file.path().string());
  const std::filesystem::path log(options.trace);
  const std::string kept = (options.trace == "-" ? "pasted" : log.filename().string()) + ".db";
  return print_diagnosis(store::Trace(file.path()),
                         {kept, command_text({"import", options.trace, "-o", kept})}, options.json);
}

}  // namespace

void print_findings(const store::Trace& trace, const std::vector<Finding>& findings, std::FILE* stream) {
  for (const Finding& finding : std::span(findings).first(std::min(findings.size(), findings_shown))) {
    if (&finding != findings.data()) print({}, stream);
    print_sentence({fmt::format("{} [{}] {}", name_of(finding.severity), finding.rule, finding.message),
                    tone_of(finding.severity)},
                   stream);
    print_field("fault", name_of(finding.fault), stream);
    print_field("in", where_text(trace, finding), stream);
    print_field("source", finding.source, stream);
    print_field("layer", finding.layer.text(), stream);
    std::string evidence;
    for (const std::string& line :
         std::span(finding.evidence).first(std::min(finding.evidence.size(), evidence_shown)))
      evidence += first_line(line) + "\n";
    if (finding.evidence.size() > evidence_shown)
      evidence += fmt::format("and {} more with --json", finding.evidence.size() - evidence_shown);
    print_field("evidence", evidence, stream);
    print_field("call", finding.call != 0 ? call_id(finding.call) : "", stream);
    print_next(finding.next, stream);
  }
  for (const Finding& finding : std::span(findings).subspan(std::min(findings.size(), findings_shown))) {
    print_sentence(fmt::format("also: {} [{}] {}", name_of(finding.severity), finding.rule, finding.message),
                   stream);
  }
}

int diagnose_trace(const TraceOptions& options) {
  std::optional<store::Trace> trace;
  try {
    if (options.trace != "-") trace.emplace(options.trace);
  } catch (const WrongFormat& not_a_trace) {
    try {
      return diagnose_log(options);
    } catch (const WrongFormat&) {
      throw BadInput(
          std::string(not_a_trace.what()) +
          ". It holds no log of the libraries either, and no error that names one of their statuses");
    }
  }
  return trace ? print_diagnosis(*trace, {}, options.json) : diagnose_log(options);
}

}  // namespace cutape::cli

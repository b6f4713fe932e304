#include <fmt/format.h>

#include <algorithm>

#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"
#include "schema/text/strings.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/diagnose/paired_times.hpp"
#include "tools/files/new_file.hpp"
#include "tools/share/report/diff_page.hpp"
#include "tools/trials/trial_json.hpp"

namespace cutape::cli {
namespace {

using divergence::Divergence;

constexpr std::int64_t shown_of_kind = 8;

Json divergence_json(const Divergence& first) {
  Json json = {
      {"call", call_id(first.call)},
      {"function", first.function},
      {"summary", first.summary},
      {"tensor", or_null(store::unless_empty(first.tensor))},
      {"source", or_null(store::unless_empty(first.source))},
      {"cause", first.cause ? Json(name_of(*first.cause)) : Json()},
      {"message", first.message},
      {"process", or_null(store::unless_empty(first.process))},
      {"evidence", first.evidence},
      {"capture",
       first.capture[0].empty() ? Json() : Json{{"good", first.capture[0]}, {"bad", first.capture[1]}}},
      {"next", first.next}};
  json.update(to_json(first.layer));
  return json;
}

void print_as_json(const std::vector<diagnose::Difference>& found, const divergence::Values& values,
                   const diagnose::PairedTimes& times) {
  Json list = Json::array();
  for (const auto& [kind, subject, good, bad] : found)
    list.push_back({{"kind", kind}, {"subject", subject}, {"good", good}, {"bad", bad}});
  Json tensors = Json::array();
  for (const divergence::TensorDifference& each : values.tensors) {
    tensors.push_back({{"call", call_id(each.call)},
                       {"occurrence", each.occurrence},
                       {"tensor", each.tensor},
                       {"output", each.is_output},
                       {"elements", each.elements},
                       {"different", each.different},
                       {"largest_difference", trials::number_json(each.largest_difference)},
                       {"first", each.first},
                       {"worst", each.worst}});
  }
  Json timed = Json::array();
  for (const auto& [subject, us, count] : times.problems)
    timed.push_back({{"subject", subject},
                     {"good_us", us[0]},
                     {"bad_us", us[1]},
                     {"good_count", count[0]},
                     {"bad_count", count[1]}});
  print_json({{"differences", list},
              {"times", timed},
              {"divergence", values.divergence ? divergence_json(*values.divergence) : Json()},
              {"tensors", tensors},
              {"damage", values.damage},
              {"compared", values.compared}});
}

// The first few of the lines.
void print_lines(std::string_view label, const std::vector<std::string>& lines) {
  const auto shown = std::span(lines).first(std::min<std::size_t>(lines.size(), shown_of_kind));
  const std::string more = shown.size() < lines.size()
                               ? fmt::format("\nand {} more with --json", lines.size() - shown.size())
                               : "";
  print_field(label, fmt::format("{}{}", fmt::join(shown, "\n"), more));
}

void print_values(const divergence::Values& values) {
  if (const std::optional<Divergence>& first = values.divergence) {
    print_sentence({fmt::format("differs [{}] {}", first->cause ? name_of(*first->cause) : "cause not known",
                                first->message),
                    Tone::bad});
    print_field("call", fmt::format("{}  {}  {}", call_id(first->call), first->function, first->summary));
    print_field("in", first->process);
    print_field("source", first->source);
    print_field("layer", first->layer.text());
    print_lines("evidence", first->evidence);
  } else {
    print("values:");
  }
  std::vector<std::string> tensors;
  for (const divergence::TensorDifference& each : values.tensors)
    tensors.push_back(fmt::format("{}@{}: {}", call_id(each.call), each.occurrence, each.text()));
  print_lines("tensors", tensors);
  print_lines("watch", values.damage);
  print_lines("compared", values.compared);
  if (values.divergence) print_next(values.divergence->next);
}

void print_differences(const std::vector<diagnose::Difference>& found) {
  std::map<std::string, std::int64_t> of_kind;
  for (const auto& [kind, subject, good, bad] : found) {
    if (++of_kind[kind] > shown_of_kind) continue;
    print(fmt::format("{}: {}", kind, subject));
    print_field("good", good);
    print_field("bad", bad);
  }
  for (const auto& [kind, count] : of_kind) {
    if (count > shown_of_kind)
      print(fmt::format("and {} more of kind '{}' with --json", count - shown_of_kind, kind));
  }
  if (found.empty())
    print("The two runs have the same libraries, driver, GPU, environment, algorithms, statuses and counts.");
}

void print_times(const diagnose::PairedTimes& times) {
  print(
      fmt::format("GPU times, from a replay of each run on {}:",
                  times.gpus[0] == times.gpus[1] ? times.gpus[0] : times.gpus[0] + " and " + times.gpus[1]));
  std::vector<Row> rows;
  for (const auto& [subject, us, count] : times.problems) {
    if (std::ssize(rows) < shown_of_kind)
      rows.push_back({duration_text(us[0] * 1e3), duration_text(us[1] * 1e3), count_text(count[1]), subject});
  }
  print_table({">GOOD", ">BAD", ">COUNT", "PROBLEM"}, rows);
  if (rows.size() < times.problems.size())
    print(fmt::format("and {} more with --json", times.problems.size() - rows.size()));
  print_sentence("The two were not timed in turns, so a small difference may be noise.");
}

// Times are worth asking for only where the same problem may have run in another way.
void suggest_times(const std::vector<diagnose::Difference>& found, const diagnose::PairedTimes& times,
                   const DiffOptions& options) {
  const auto may_change_times = [](const diagnose::Difference& each) {
    return is_among(each.kind, " library driver gpu algorithm ");
  };
  if (std::ranges::none_of(found, may_change_times)) return;
  std::vector<std::string> commands;
  for (const int run : {0, 1}) {
    if (times.gpus.at(run).empty())
      commands.push_back("`" + command_text({"replay", run == 0 ? options.good : options.bad}) + " --all`");
  }
  if (!commands.empty())
    print(
        fmt::format("For GPU times of both sides, first run {} with that run's own release, driver and GPU.",
                    fmt::join(commands, " and ")));
}

}  // namespace

int diff(const DiffOptions& options) {
  if (files::has_misleading_name(options.output, " .html .htm "))
    throw BadInput("-o writes a page of HTML, so name a file that ends in .html");
  if (!options.output.empty()) files::require_free(options.output);
  const store::Trace good(options.good);
  const store::Trace bad(options.bad);
  const std::vector<diagnose::Difference> found = diagnose::differences(good, bad);
  const divergence::Values values = divergence::compare_values(good, bad);
  if (!options.output.empty()) {
    const std::string name = good.path().filename().string() + " and " + bad.path().filename().string();
    files::write_file(options.output, report::diff_page(name, found, values));
    print_note("wrote " + options.output);
  }
  const diagnose::PairedTimes times = diagnose::paired_times(good, bad);
  if (options.json) {
    print_as_json(found, values, times);
  } else {
    if (values.differ()) print_values(values);
    print_differences(found);
    times.problems.empty() ? suggest_times(found, times, options) : print_times(times);
    if (!values.differ()) print_values(values);
  }
  return found.empty() && !values.differ() ? done : problem_found;
}

}  // namespace cutape::cli

// The page's data, as JSON that page.js draws. Texts, trees and stacks are stored once and named by number.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "schema/model/value_text.hpp"
#include "schema/problem/problem.hpp"
#include "schema/text/strings.hpp"
#include "tools/diagnose/account.hpp"
#include "tools/diagnose/diagnose.hpp"
#include "tools/diagnose/episodes.hpp"
#include "tools/share/report/page.hpp"
#include "tools/share/report/report.hpp"
#include "tools/share/report/times.hpp"
#include "tools/trials/stored_sweep.hpp"

namespace cutape::report {

// Embedded by the build.
extern const char* const page_html;
extern const char* const page_js;
extern const char* const times_js;

namespace {

using Json = nlohmann::json;

constexpr std::size_t most_calls = 20'000;
constexpr std::size_t most_episodes = 1000;
constexpr std::size_t most_lanes = 64;
constexpr std::size_t events_per_lane = 200;
constexpr std::size_t longest_text = 2000;

class PageData {
 public:
  explicit PageData(const Report& report) : report_(report), trace_(report.trace) {
    for (const diagnose::Damaged& each : episodes_)
      made_damage_[each.inspected->event.call] |= !each.is_received();
  }

  Json build() {
    Json page = {
        {"name", report_.name}, {"gaps", report_.gaps}, {"findings", findings()}, {"processes", processes()}};
    page["calls"] = calls();
    page["callCount"] = trace_.outcomes().size();
    page["episodes"] = episodes();
    page["lanes"] = lanes();
    page["sweeps"] = sweeps();
    page["times"] = times_json(trace_);
    page.update({{"texts", std::move(texts_)},
                 {"nodes", std::move(nodes_)},
                 {"stacks", std::move(stacks_)},
                 {"graphs", std::move(graphs_)}});
    return page;
  }

 private:
  using Numbers = std::unordered_map<Digest, std::size_t>;

  static std::size_t once(Numbers& numbers, Json& all, Digest key, const auto& make) {
    if (const auto known = numbers.find(key); known != numbers.end()) return known->second;
    all.push_back(make());
    return numbers[key] = all.size() - 1;
  }

  std::size_t text(const std::string& words) {
    return once(text_numbers_, texts_, content_id(words), [&] { return words.substr(0, longest_text); });
  }

  // [type, name, value, name, value, ...], in which a tree is ~number.
  std::size_t node(const Node& tree) {
    return once(node_numbers_, nodes_, tree.digest(), [&] {
      Json entry = Json::array({text(tree.type())});
      for (const auto& [name, value] : tree.fields()) {
        entry.push_back(text(name));
        entry.push_back(value.node ? ~static_cast<std::int64_t>(node(*value.node))
                                   : static_cast<std::int64_t>(text(to_text(value))));
      }
      return entry;
    });
  }

  static Json graph_json(const problem::Graph& graph, const Node& call) {
    std::map<std::int64_t, std::string> labels;
    for (const problem::Operand& operand : problem::Problem::of(call).operands())
      labels[operand.uid] = operand.name;
    Json tensors = Json::object();
    for (const problem::GraphTensor& tensor : graph.tensors)
      tensors[std::to_string(tensor.uid)] = {
          fmt::format("{} {}", tensor.layout.type_name(), shape_text(tensor.layout.dimensions)),
          tensor.is_virtual, labels[tensor.uid]};
    Json operations = Json::array();
    for (const problem::Operation& operation : graph.operations) {
      Json ports = Json::array();
      for (const auto& [role, uid, written, row] : operation.ports)
        ports.push_back(Json::array({role, std::to_string(uid), written}));
      operations.push_back({{"name", operation.name()}, {"ports", ports}});
    }
    return {{"tensors", tensors}, {"operations", operations}};
  }

  [[nodiscard]] bool is_damaged(const store::Outcome& outcome) const {
    return outcome.succeeded() && made_damage_.contains(outcome.call);
  }

  [[nodiscard]] std::string status_of(const store::Outcome& outcome) const {
    if (!is_damaged(outcome)) return diagnose::brief_status(trace_, outcome);
    return made_damage_.at(outcome.call) ? "gave NaN or Inf" : "received NaN or Inf";
  }

  Json call_json(const store::Outcome& outcome) {
    const NodeRef call = trace_.node(outcome.call);
    Json json = {{"id", call_id(outcome.call)},
                 {"function", text(outcome.function)},
                 {"summary", outcome.summary},
                 {"status", text(status_of(outcome))},
                 {"count", outcome.count},
                 {"tree", node(*call)},
                 {"matters", diagnose::matters(outcome)},
                 {"failed", outcome.really_failed()}};
    if (is_damaged(outcome)) json["damaged"] = true;
    if (!outcome.message.empty()) json["message"] = text(outcome.message);
    const problem::Problem problem = problem::Problem::of(*call);
    if (const problem::Graph* graph = problem.graph(); graph != nullptr && graph->node)
      json["graph"] =
          once(graph_numbers_, graphs_, graph->node->digest(), [&] { return graph_json(*graph, *call); });
    const diagnose::Account account(trace_, outcome);
    if (!account.details["inferred"].bytes.empty())
      json["inferred"] = text(account.details["inferred"].bytes);
    if (!account.layer_text().empty()) json["layer"] = text(account.layer_text());
    if (!account.stack.node) return json;
    json["stackTitle"] = text(account.stack_title());
    json["stack"] = once(stack_numbers_, stacks_, account.stack.node->digest(), [&] {
      Json lines = Json::array();
      for (const std::string& line : account.stack_lines(trace_)) lines.push_back(text(line));
      return lines;
    });
    return json;
  }

  Json calls() {
    std::vector<const store::Outcome*> kept;
    for (const store::Outcome& outcome : trace_.outcomes()) kept.push_back(&outcome);
    std::ranges::stable_sort(kept, {}, [this](const store::Outcome* each) {
      return std::tuple(!each->really_failed(), !is_damaged(*each), !diagnose::matters(*each));
    });
    kept.resize(std::min(kept.size(), most_calls));
    Json all = Json::array();
    for (const store::Outcome* outcome : kept) {
      call_numbers_.try_emplace({outcome->call, outcome->status}, all.size());
      all.push_back(call_json(*outcome));
    }
    return all;
  }

  [[nodiscard]] Json findings() const {
    Json all = Json::array();
    for (const diagnose::Finding& finding : report_.findings) {
      all.push_back({{"severity", name_of(finding.severity)},
                     {"rule", finding.rule},
                     {"fault", name_of(finding.fault)},
                     {"message", finding.message},
                     {"evidence", finding.evidence},
                     {"where", diagnose::where_text(trace_, finding)},
                     {"source", finding.source},
                     {"layer", finding.layer.text()},
                     {"next", finding.next},
                     {"call", finding.call != 0 ? call_id(finding.call) : ""}});
    }
    return all;
  }

  [[nodiscard]] Json episodes() const {
    constexpr std::array courses = {
        "recovered in a backward pass", "on every step", "passed", "lasted", "", "handed on"};
    Json all = Json::array();
    std::vector<diagnose::Damaged> ranked = episodes_;
    std::ranges::stable_partition(ranked, &diagnose::Damaged::is_serious);
    for (const diagnose::Damaged& each : ranked) {
      const store::Event& event = each.inspected->event;
      const Value& stack = each.inspected->details["stack"];
      diagnose::Layer layer(stack);
      const std::optional<Episode>& episode = each.inspection().episode;
      const std::int64_t first = std::exchange(layer.iteration, 0);
      if (!episode || first <= 0 || all.size() == most_episodes) continue;
      const bool is_refuted = std::ranges::any_of(report_.findings, [&](const diagnose::Finding& finding) {
        return finding.fault == diagnose::Fault::library && finding.call == event.call &&
               finding.layer.iteration == first;
      });
      const std::string line = diagnose::source_line(trace_, stack);
      const std::string place = !layer.module.empty() ? layer.module
                                : line.empty()        ? call_id(event.call)
                                                      : line.substr(line.rfind('/') + 1);
      all.push_back(
          {{"row", (trace_.processes().size() > 1 ? trace_.process(event.process).label() + ": " : "") +
                       place + (layer.phase.empty() ? "" : ", " + layer.phase)},
           {"first", first},
           {"length", episode->length()},
           {"after", episode->runs - episode->last_run},
           {"call", call_id(event.call)},
           {"made", !each.is_received()},
           {"serious", each.is_serious() || is_refuted},
           {"course",
            is_refuted ? "refuted by the reference" : courses.at(static_cast<std::size_t>(each.course))}});
    }
    return all;
  }

  [[nodiscard]] Json processes() const {
    Json all = Json::array();
    for (const store::Process& process : trace_.processes()) {
      Json libraries = Json::array();
      for (const installed::LibraryFile& file : process.libraries)
        libraries.push_back(Json::array({file.name, file.version, file.path, is_in_conflict(process, file)}));
      std::string about = process.ending_text();
      for (const store::Gpu& gpu : process.gpus)
        about += "; " + diagnose::gpu_text(gpu.name, 10 * gpu.major + gpu.minor, gpu.multiprocessors);
      if (process.cuda_driver != 0)
        about += "; driver for CUDA " + diagnose::cuda_version_text(process.cuda_driver);
      all.push_back({{"label", process.label()}, {"about", about}, {"libraries", libraries}});
    }
    return all;
  }

  // Each event is [call, start, duration], in microseconds from the first process's start.
  [[nodiscard]] Json lanes() const {
    Json all = Json::array();
    for (const store::Process& process : trace_.processes()) {
      std::map<std::int64_t, std::vector<Json>> threads;
      for (const store::Event& event :
           all.size() < most_lanes ? trace_.latest_events(process.id, 20'000) : std::vector<store::Event>{}) {
        const auto call = call_numbers_.find({event.call, event.status});
        const double start = static_cast<double>(event.started_ns) -
                             static_cast<double>(trace_.processes().front().started_ns);
        if (call != call_numbers_.end())
          threads[event.thread].push_back(
              {call->second, start / 1e3, static_cast<double>(event.duration_ns) / 1e3});
      }
      for (auto& [thread, events] : threads) {
        events.erase(events.begin(),
                     events.end() - static_cast<std::ptrdiff_t>(std::min(events.size(), events_per_lane)));
        if (all.size() < most_lanes)
          all.push_back(
              {{"label", fmt::format("{}, thread {}", process.label(), thread)}, {"events", events}});
      }
    }
    return all;
  }

  [[nodiscard]] Json sweeps() const {
    Json all = Json::array();
    for (const Digest call : trace_.swept_calls()) {
      const replay::Sweep sweep = trials::read_sweep(trace_, call);
      Json rows = Json::array();
      for (const replay::SweepTrial& trial : sweep.trials) {
        rows.push_back({{"candidate", trial.candidate.full_text()},
                        {"job_choice", trial.is_jobs_choice},
                        {"library_version", trial.release},
                        {"verdict", name_of(trial.verdict)},
                        {"tone", trial.verdict == replay::Verdict::passed        ? "good"
                                 : trial.verdict == replay::Verdict::unsupported ? "note"
                                                                                 : "bad"},
                        {"gpu_us", trial.gpu_us.value_or(0)},
                        {"workspace_bytes", trial.workspace_bytes.value_or(0)},
                        {"reason", trial.reason}});
      }
      all.push_back({{"call", call_id(call)}, {"trials", rows}, {"missing", sweep.what_is_missing()}});
    }
    return all;
  }

  const Report& report_;
  const store::Trace& trace_;
  const std::vector<diagnose::Inspected> inspections_ = diagnose::inspected_calls(trace_);
  const std::vector<diagnose::Damaged> episodes_ = diagnose::episodes_of(inspections_);
  // The calls whose outputs --watch found damaged, and whether any occurrence had clean inputs.
  std::map<Digest, bool> made_damage_;
  Json texts_ = Json::array();
  Json nodes_ = Json::array();
  Json stacks_ = Json::array();
  Json graphs_ = Json::array();
  Numbers text_numbers_;
  Numbers node_numbers_;
  Numbers stack_numbers_;
  Numbers graph_numbers_;
  std::map<std::pair<Digest, std::optional<std::string>>, std::size_t> call_numbers_;
};

}  // namespace

std::string as_html(const Report& report) {
  return page_of("report", page_html, std::string(times_js) + page_js, PageData(report).build());
}

}  // namespace cutape::report

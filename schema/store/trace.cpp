#include "schema/store/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "schema/model/error.hpp"
#include "schema/problem/warm_up.hpp"
#include "schema/store/bundle_file.hpp"
#include "schema/store/ranks.hpp"
#include "schema/text/strings.hpp"

namespace cutape::store {
namespace {

constexpr std::size_t most_processes = 65536;

int small(std::int64_t number) {
  return static_cast<int>(number);
}

std::vector<std::int64_t> words_of(std::string_view bytes) {
  std::vector<std::int64_t> words(bytes.size() / sizeof(std::int64_t));
  for (std::size_t index = 0; index < words.size(); ++index)
    words[index] = load<std::int64_t>(bytes, index * sizeof(std::int64_t));
  return words;
}

}  // namespace

std::string signal_name(std::int64_t signal) {
  static const std::map<std::int64_t, const char*> names = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
      {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"}, {SIGPIPE, "SIGPIPE"},
      {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  return names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal);
}

bool is_success(const std::optional<std::string>& status) {
  return status && status->ends_with("_STATUS_SUCCESS");
}

const installed::LibraryFile* Process::library(int number) const {
  const auto found = std::ranges::find(libraries, number, &installed::LibraryFile::number);
  return found == libraries.end() || number == 0 ? nullptr : &*found;
}

const installed::LibraryFile* Process::library(std::string_view prefix) const {
  const auto found = std::ranges::find_if(
      libraries, [&](const installed::LibraryFile& file) { return file.name.starts_with(prefix); });
  return found == libraries.end() ? nullptr : &*found;
}

std::string Process::label() const {
  return rank ? fmt::format("rank {} (process {} on {})", *rank, pid, host) : fmt::format("process {}", pid);
}

std::string Process::ending_text() const {
  if (signal) return "was ended by " + signal_name(*signal);
  if (exit_code) return fmt::format("exited with {}", *exit_code);
  if (ending == "running") return "is still running";
  if (is_logged()) return "ended in a way that its log does not show";
  return ending == "vanished" ? "ended without running exit handlers (a signal, _exit or exec)"
                              : "may still be running on " + host;
}

Trace::Trace(const std::filesystem::path& path, Opening opening)
    : path_(trace_named(path)),
      database_(opening == as_it_is && std::filesystem::exists(path_) ? open_as_it_is(path_)
                                                                      : open_updated(path_)),
      nodes_(database_) {
  Statement row = database_.prepare(R"(
    SELECT id, run, host, pid, parent_pid, rank, command, folder, started_ns, read_ns, ending, exit_code, signal, cuda_driver,
           dropped_calls, dropped_probes, dropped_failures, dropped_events FROM process ORDER BY started_ns)");
  Statement file = database_.prepare(
      "SELECT name, path, loaded_as, build_id, version, version_source, number FROM library WHERE process = "
      "? ORDER BY position");
  Statement gpu = database_.prepare(
      "SELECT ordinal, name, major, minor, multiprocessors, memory_bytes FROM gpu WHERE process = ?");
  while (row.next()) {
    Process process{row.integer(),
                    row.text(),
                    row.text(),
                    row.integer(),
                    row.integer(),
                    row.optional_integer(),
                    row.text(),
                    row.text(),
                    row.integer(),
                    row.integer(),
                    row.text(),
                    row.optional_integer(),
                    row.optional_integer(),
                    row.integer(),
                    row.integer(),
                    row.integer(),
                    row.integer(),
                    row.integer(),
                    {},
                    {},
                    {}};
    for (file.with(process.id); file.next();) {
      process.libraries.push_back({file.text(), file.text(), file.text(), file.text(), file.text(),
                                   file.text(), small(file.integer())});
    }
    for (gpu.with(process.id); gpu.next();) {
      process.gpus.push_back({small(gpu.integer()), gpu.text(), small(gpu.integer()), small(gpu.integer()),
                              small(gpu.integer()), static_cast<std::uint64_t>(gpu.integer())});
    }
    if (processes_.size() == most_processes)
      throw BadInput(fmt::format("{} holds more than the {} processes that cutape reads", path.string(),
                                 most_processes));
    process.environment = read_environment(process.id);
    processes_.push_back(std::move(process));
  }
  for (const Process& process : processes_) {
    by_id_.emplace(process.id, &process);
    by_pid_.emplace(std::pair(process.host, process.pid), &process);
    if (process.ended_badly()) launches_[process.run].has_failed_process = true;
  }
  read_runs();
}

Statement& Trace::prepared(const std::string& sql) const {
  const auto known = statements_.find(sql);
  return known != statements_.end() ? known->second
                                    : statements_.emplace(sql, database_.prepare(sql)).first->second;
}

template <class... Values>
std::vector<Event> Trace::read_events(const std::string& condition, const Values&... values) const {
  std::vector<Event> events;
  Statement& row = prepared(fmt::format(R"(
    SELECT process, sequence, call, outer_call, thread, library, device, stream, started_ns, duration_ns, status, flags, context_error,
           addresses, details FROM event WHERE {})",
                                        condition));
  for (row.with(values...); row.next();) {
    events.push_back({row.integer(), row.integer(), static_cast<Digest>(row.integer()),
                      static_cast<Digest>(row.integer()), row.integer(), small(row.integer()),
                      row.optional_integer(), row.optional_integer(), row.integer(), row.integer(),
                      row.optional_text(), row.integer(), row.integer(), words_of(row.text()),
                      static_cast<Digest>(row.integer())});
  }
  return events;
}

const Process& Trace::process(std::int64_t id) const {
  const auto found = by_id_.find(id);
  if (found == by_id_.end())
    throw BadInput(fmt::format("{} is damaged: a call names a process that it lacks", path_.string()));
  return *found->second;
}

const Process* Trace::find_process(const std::string& host, std::int64_t pid) const {
  const auto found = by_pid_.find({host, pid});
  return found != by_pid_.end() ? found->second : nullptr;
}

std::map<std::string, std::string> Trace::read_environment(std::int64_t owner) const {
  std::map<std::string, std::string> variables;
  Statement& row = prepared("SELECT name, value FROM environment WHERE owner = ?");
  for (row.with(owner); row.next();) variables.insert({row.text(), row.text()});
  return variables;
}

void Trace::read_runs() {
  for (Statement row = database_.prepare("SELECT name, host, pid, command, started_ns, ended_ns, exit_code, "
                                         "signal, id FROM run ORDER BY started_ns");
       row.next();) {
    runs_.push_back({row.text(), row.text(), row.integer(), row.text(), row.integer(), row.integer(),
                     row.optional_integer(), row.optional_integer(), read_environment(row.integer())});
  }
  for (const Run& run : runs_) {
    Launch& launch = launches_[run.name];
    if (launch.first == nullptr) launch.first = &run;
    if (launch.first_failed == nullptr && run.exit_code != 0) launch.first_failed = &run;
  }
}

Launch Trace::launch_of(const Process& process) const {
  const auto found = launches_.find(process.run);
  return found != launches_.end() ? found->second : Launch{};
}

std::string Trace::ranks_of(std::span<const std::int64_t> processes) const {
  std::set<std::int64_t> ranks;
  for (const std::int64_t id : processes) {
    const auto found = by_id_.find(id);
    const auto rank = found != by_id_.end() ? found->second->rank : std::nullopt;
    if (!rank) return {};
    ranks.insert(*rank);
  }
  return ranks.empty() ? "" : ranks_text(ranks);
}

std::vector<std::string> Trace::labelled(
    const std::vector<std::pair<std::int64_t, std::string>>& texts) const {
  std::map<std::string_view, std::vector<std::int64_t>> ranked;
  const auto has_rank = [&](std::int64_t id) { return by_id_.contains(id) && process(id).rank; };
  for (const auto& [id, text] : texts) {
    if (has_rank(id)) ranked[text].push_back(id);
  }
  std::vector<std::string> lines;
  for (const auto& [id, text] : texts) {
    if (!has_rank(id) || ranked[text].size() == 1)
      lines.push_back((by_id_.contains(id) ? process(id).label() + ": " : "") + text);
    else if (ranked[text].front() == id)
      lines.push_back(ranks_of(ranked[text]) + ": " + text);
  }
  return lines;
}

std::vector<std::string> Trace::gaps() const {
  std::vector<std::pair<std::int64_t, std::string>> gaps;
  for (Statement row = database_.prepare("SELECT process, text FROM gap"); row.next();) {
    const std::int64_t id = row.integer();
    gaps.emplace_back(id, row.text());
  }
  for (const Process& process : processes_) {
    if (process.run == excerpt_run)
      gaps.emplace_back(process.id, "this is a bundle's excerpt, without its other calls and its stacks");
    if (process.run == excerpt_run ||
        (process.dropped_calls | process.dropped_probes | process.dropped_failures) == 0)
      continue;
    gaps.emplace_back(
        process.id,
        fmt::format("to stay under its size limit it dropped {} older events, {} routine failures, {} "
                    "successful calls and {} real failures; the counts per function are still exact",
                    process.dropped_events, process.dropped_probes, process.dropped_calls,
                    process.dropped_failures));
  }
  return labelled(gaps);
}

NodeRef loss_fact(std::string_view text) {
  return make_node("loss", {{"text", Value::text(text)}});
}

std::vector<std::string> Trace::losses() const {
  std::vector<std::pair<std::int64_t, std::string>> losses;
  Statement marked = database_.prepare("SELECT count(*) FROM fact WHERE process = ? AND node = ?");
  for (Statement row = database_.prepare("SELECT process, text FROM gap"); row.next();) {
    const std::int64_t id = row.integer();
    const std::string text = row.text();
    // A gap that belongs to no process of the trace stands for one whose journal is missing.
    const bool is_missing = id != 0 && !by_id_.contains(id);
    marked.with(id, loss_fact(text)->digest());
    if (is_missing || (marked.next() && marked.integer() > 0)) losses.emplace_back(id, text);
  }
  for (const Process& process : processes_) {
    if (process.run != excerpt_run && process.dropped_failures > 0)
      losses.emplace_back(process.id, fmt::format("{} failed calls were dropped to stay under the size limit",
                                                  process.dropped_failures));
  }
  return labelled(losses);
}

std::string Trace::why_no_calls() const {
  const std::vector<std::string> lost = losses();
  return lost.empty() ? "the job made none that cutape could see" : lost.front();
}

std::map<std::string, std::int64_t> Trace::function_counts() const {
  std::map<std::string, std::int64_t> counts;
  for (Statement row = database_.prepare("SELECT function, sum(count) FROM function_count GROUP BY function");
       row.next();)
    counts.insert({row.text(), row.integer()});
  return counts;
}

const std::vector<Outcome>& Trace::outcomes_by_process() const {
  if (outcomes_by_process_) return *outcomes_by_process_;
  std::vector<Outcome> outcomes;
  Statement row = database_.prepare(R"(
    SELECT outcome.call, type, category, summary, status, count, routine, nested, first_ns, last_ns, host_ns, message, process, library
    FROM outcome JOIN call ON call.node = outcome.call JOIN node ON node.id = outcome.call)");
  // Each row repeats its call's text, so limit the total, or a small file could ask for gigabytes of memory.
  for (std::int64_t room = std::int64_t{64} << 20; row.next();) {
    outcomes.push_back({static_cast<Digest>(row.integer()), row.text(), row.text(), row.text(),
                        row.optional_text(), row.integer(), row.integer() != 0, row.integer() != 0,
                        row.integer(), row.integer(), row.integer(), row.text(), row.integer(),
                        small(row.integer())});
    const Outcome& added = outcomes.back();
    room += 1024 - std::ssize(added.function) - std::ssize(added.category) - std::ssize(added.summary);
    if (room < 0)
      throw BadInput(fmt::format("{} is damaged: its calls' summaries are far longer than cutape writes",
                                 path_.string()));
  }
  std::ranges::sort(outcomes, {}, &Outcome::first_ns);
  mark_warm_ups(outcomes);
  return outcomes_by_process_.emplace(std::move(outcomes));
}

// Warm-ups are found on reading, so that those in old traces are found too.
void Trace::mark_warm_ups(std::vector<Outcome>& outcomes) const {
  std::set<std::pair<std::int64_t, Digest>> warm_ups;
  for (const Event& event : read_events("flags & 4 AND details IS NOT NULL ORDER BY started_ns")) {
    // A job may capture thousands of calls, and the tree is read only of those that repeat an address.
    if (std::set(event.addresses.begin(), event.addresses.end()).size() == event.addresses.size()) continue;
    if (warm_ups.contains({event.process, event.outer}) ||
        has_warm_up_pointers(problem::Problem::of(*node(event.call)), details(event)["pointers"]))
      warm_ups.emplace(event.process, event.call);
  }
  for (Outcome& outcome : outcomes)
    outcome.is_warm_up = outcome.status && warm_ups.contains({outcome.process, outcome.call});
}

const std::vector<Outcome>& Trace::outcomes() const {
  if (outcomes_) return *outcomes_;
  std::vector<Outcome> joined;
  std::map<std::pair<Digest, std::optional<std::string>>, std::size_t> positions;
  for (const Outcome& outcome : outcomes_by_process()) {
    const auto [position, is_new] = positions.try_emplace({outcome.call, outcome.status}, joined.size());
    if (is_new) {
      joined.push_back(outcome);
      continue;
    }
    Outcome& all = joined[position->second];
    all.count += outcome.count;
    all.host_ns += outcome.host_ns;
    all.routine = all.routine && outcome.routine;
    all.is_warm_up = all.is_warm_up && outcome.is_warm_up;
    all.nested = all.nested && outcome.nested;
    all.last_ns = std::max(all.last_ns, outcome.last_ns);
  }
  return outcomes_.emplace(std::move(joined));
}

Digest Trace::find_call(std::string_view prefix) const {
  std::vector<Digest> digests;
  std::vector<std::string> ids;
  Statement row =
      database_.prepare("SELECT node, id FROM call WHERE substr(id, 1, length(?1)) = ?1 ORDER BY id");
  for (row.with(lower(prefix)); !prefix.empty() && row.next();) {
    digests.push_back(row.integer());
    ids.push_back(row.text());
  }
  if (digests.empty())
    throw BadInput(fmt::format("{} has no call '{}'; `cutape list` shows the ids", path_.string(), prefix));
  if (digests.size() == 1) return digests.front();
  ids.resize(std::min<std::size_t>(ids.size(), 4));
  throw BadInput(fmt::format("'{}' is ambiguous: {} calls start so ({}{})", prefix, digests.size(),
                             fmt::join(ids, ", "), digests.size() > ids.size() ? ", ..." : ""));
}

const std::vector<Event>& Trace::notable_events(Digest call) const {
  if (notable_.empty()) {
    for (Event& event : read_events("details IS NOT NULL OR flags & 32 OR status IS NULL OR status NOT LIKE "
                                    "'%SUCCESS'")) {
      notable_[event.call].push_back(std::move(event));
    }
    for (auto& [digest, events] : notable_) {
      std::ranges::stable_sort(events, {}, &Event::started_ns);
      for (const Event& event : events) notable_by_process_[{event.process, digest}].push_back(&event);
    }
  }
  return notable_[call];
}

const std::vector<const Event*>& Trace::notable_events(Digest call, std::int64_t process) const {
  static const std::vector<const Event*> none;
  if (notable_events(call).empty()) return none;
  const auto found = notable_by_process_.find({process, call});
  return found != notable_by_process_.end() ? found->second : none;
}

bool Trace::has_call(Digest call) const {
  return database_.prepare("SELECT 1 FROM call WHERE node = ?").with(call).next();
}

std::vector<Event> Trace::inspected_events() const {
  return read_events("flags & 128 AND details IS NOT NULL ORDER BY started_ns");
}

std::vector<Event> Trace::latest_events(std::int64_t process, int limit) const {
  std::vector<Event> events =
      read_events("process = ? ORDER BY started_ns DESC, sequence DESC LIMIT ?", process, limit);
  std::ranges::reverse(events);
  return events;
}

std::vector<Event> Trace::placed_events(std::int64_t process, int limit) const {
  // With min() in a query, SQLite takes the other columns from the row that has the minimum.
  return read_events(
      "process = ? AND length(addresses) > 0 AND outer_call IS NULL GROUP BY call, addresses "
      "ORDER BY min(started_ns) LIMIT ?",
      process, limit);
}

const std::set<Digest>& Trace::captured_calls() const {
  if (captured_) return *captured_;
  captured_.emplace();
  for (const Event& event : read_events("flags & 4 AND outer_call IS NULL GROUP BY call"))
    captured_->insert(event.call);
  return *captured_;
}

bool Trace::captures_only_warm_ups() const {
  const std::set<Digest>& captured = captured_calls();
  return !captured.empty() && std::ranges::all_of(outcomes(), [&](const Outcome& outcome) {
    return outcome.is_warm_up || !captured.contains(outcome.call);
  });
}

// A trace that an earlier release made lacks some tables.
bool Trace::has_table(std::string_view name) const {
  return database_.prepare("SELECT 1 FROM sqlite_master WHERE name = ?").with(name).next();
}

std::vector<Timing> Trace::timings() const {
  std::vector<Timing> all;
  if (!has_table("timing")) return all;
  Statement row = database_.prepare(
      "SELECT side, call, release, gpu, verdict, gpu_ns, change, exact, at_home, conclusion FROM timing "
      "ORDER BY side");
  while (row.next()) {
    all.push_back({row.integer(), static_cast<Digest>(row.integer()), row.text(), row.text(), row.text(),
                   row.optional_integer(), row.text(), row.integer() != 0, row.integer() != 0, row.text()});
  }
  return all;
}

std::vector<Digest> Trace::swept_calls() const {
  std::vector<Digest> calls;
  if (!has_table("trial")) return calls;
  for (Statement row = database_.prepare("SELECT DISTINCT call FROM trial"); row.next();)
    calls.push_back(row.integer());
  return calls;
}

std::vector<std::string> Trace::latest_sweep(Digest call) const {
  std::vector<std::string> trials;
  if (!has_table("trial")) return trials;
  Statement rows = database_.prepare(
      "SELECT json FROM trial WHERE sweep_ns = (SELECT max(sweep_ns) FROM trial WHERE call = ?) ORDER BY "
      "number");
  for (rows.with(call); rows.next();) trials.push_back(rows.text());
  return trials;
}

std::optional<Event> Trace::first_on_dead_context(std::int64_t process) const {
  const auto events = read_events(
      "process = ? AND context_error IS NOT NULL AND outer_call IS NULL ORDER BY started_ns LIMIT 1",
      process);
  return events.empty() ? std::nullopt : std::optional(events.front());
}

std::optional<Event> Trace::last_healthy_before(const Event& victim) const {
  const auto events = read_events(
      "process = ? AND started_ns < ? AND context_error IS NULL AND outer_call IS NULL AND device = "
      "ifnull(?, device) "
      "AND (SELECT category FROM call WHERE node = event.call) = 'compute' ORDER BY started_ns DESC LIMIT 1",
      victim.process, victim.started_ns, victim.device);
  return events.empty() ? std::nullopt : std::optional(events.front());
}

std::optional<std::int64_t> Trace::computations_between(std::int64_t after_ns, const Event& last) const {
  // A first occurrence is kept however old it is, so only another event shows how far back the kept ones
  // reach.
  Statement& row = prepared(
      "SELECT total(started_ns > ?2 AND started_ns <= ?3 AND outer_call IS NULL), "
      "  total(started_ns <= ?2 AND flags & ?4 = 0) > 0 OR count(*) >= (SELECT total(count) FROM outcome "
      "    WHERE process = ?1 AND (SELECT category FROM call WHERE node = outcome.call) = 'compute') "
      "FROM event WHERE process = ?1 AND (SELECT category FROM call WHERE node = event.call) = 'compute'");
  if (!row.with(last.process, after_ns, last.started_ns, std::int64_t{journal::Flag::first}).next())
    return std::nullopt;
  const std::int64_t count = row.integer();
  return row.integer() != 0 ? std::optional(count) : std::nullopt;
}

const std::vector<NodeRef>& Trace::facts(std::int64_t process) const {
  if (const auto known = facts_.find(process); known != facts_.end()) return known->second;
  std::vector<NodeRef> facts;
  Statement& row = prepared("SELECT node FROM fact WHERE process = ?");
  for (row.with(process); row.next();) facts.push_back(node(row.integer()));
  return facts_[process] = std::move(facts);
}

std::optional<Event> Trace::event_of(const Outcome& outcome) const {
  for (const Event* event : notable_events(outcome.call, outcome.process)) {
    if (event->status == outcome.status) return *event;
  }
  return std::nullopt;
}

std::vector<Frame> Trace::native_frames(const Value& stack) const {
  std::vector<Frame> frames;
  const std::vector<Value> modules = stack["modules"].items();
  Statement& symbol = prepared("SELECT function, file, line FROM symbol WHERE module = ? AND address = ?");
  for (const std::int64_t address : stack["addresses"].as_integers()) {
    const auto module = std::ranges::find_if(modules, [&](const Value& each) {
      return address >= each["start"].as_integer() && address < each["end"].as_integer();
    });
    Frame frame{"", static_cast<std::uint64_t>(address), "", "", 0};
    if (module != modules.end()) {
      frame = {(*module)["path"].bytes, frame.offset - (*module)["base"].as_integer(), "", "", 0};
      if (symbol.with(module->node->digest(), address).next())
        frame = {frame.module, frame.offset, symbol.text(), symbol.text(), symbol.integer()};
    }
    frames.push_back(std::move(frame));
  }
  return frames;
}

}  // namespace cutape::store

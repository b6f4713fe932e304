// Reads a trace. This is all that the rest of cutape knows of its tables.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "schema/installed/versions.hpp"
#include "schema/journal/format.hpp"
#include "schema/store/chunks.hpp"
#include "schema/store/nodes.hpp"
#include "schema/store/trials.hpp"
#include "schema/store/update.hpp"

namespace cutape::store {

struct Gpu {
  int ordinal = 0;
  std::string name;
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  std::uint64_t memory_bytes = 0;
};

struct Process {
  std::int64_t id = 0;
  std::string run;
  std::string host;
  std::int64_t pid = 0;
  std::int64_t parent_pid = 0;
  std::optional<std::int64_t> rank;
  std::string command;
  std::string folder;
  std::int64_t started_ns = 0;
  std::int64_t read_ns = 0;
  std::string ending;
  std::optional<std::int64_t> exit_code;
  std::optional<std::int64_t> signal;
  std::int64_t cuda_driver = 0;
  std::int64_t dropped_calls = 0;
  std::int64_t dropped_probes = 0;
  std::int64_t dropped_failures = 0;
  std::int64_t dropped_events = 0;
  std::vector<installed::LibraryFile> libraries;
  std::vector<Gpu> gpus;
  std::map<std::string, std::string> environment;

  [[nodiscard]] const installed::LibraryFile* library(int number) const;
  // The first library whose soname starts with `prefix`.
  [[nodiscard]] const installed::LibraryFile* library(std::string_view prefix) const;
  // Whether the process is known only from the libraries' own logs.
  [[nodiscard]] bool is_logged() const { return ending == "logged"; }
  // Whether it is cutape's own worker, as in a trace that `minimize` recorded.
  [[nodiscard]] bool is_replay() const { return command == "cutape worker"; }
  // Empty if it was not set, or is not among those that are recorded.
  [[nodiscard]] std::string variable(const std::string& name) const {
    return environment.contains(name) ? environment.at(name) : "";
  }
  [[nodiscard]] bool may_be_running() const {
    return !signal && !exit_code && !is_logged() && ending != "vanished";
  }
  [[nodiscard]] bool ended_badly() const { return signal || exit_code.value_or(0) != 0; }
  // "process 412", or "rank 3 (process 412 on node7)".
  [[nodiscard]] std::string label() const;
  // "exited with 1", "was ended by SIGSEGV", ...
  [[nodiscard]] std::string ending_text() const;
};

bool is_success(const std::optional<std::string>& status);

// How one distinct call ended in one process, or in all of them.
struct Outcome {
  Digest call = 0;
  std::string function;
  std::string category;
  std::string summary;
  std::optional<std::string> status;  // none if it never returned
  std::int64_t count = 0;
  bool routine = false;
  bool nested = false;
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  std::int64_t host_ns = 0;
  std::string message;
  std::int64_t process = 0;  // where it happened first
  int library = 0;
  // cudnn-frontend made the call only to warm a plan up, and ignored its status. A warm-up that never
  // returned ended the job, and so counts as the job's own call.
  bool is_warm_up = false;

  [[nodiscard]] bool succeeded() const { return is_success(status); }
  [[nodiscard]] bool really_failed() const { return !succeeded() && !routine && !is_warm_up; }
};

struct Event {
  std::int64_t process = 0;
  std::int64_t sequence = 0;
  Digest call = 0;
  Digest outer = 0;
  std::int64_t thread = 0;
  int library = 0;
  std::optional<std::int64_t> device;
  std::optional<std::int64_t> stream;
  std::int64_t started_ns = 0;
  std::int64_t duration_ns = 0;
  std::optional<std::string> status;
  std::int64_t flags = 0;
  std::int64_t context_error = 0;
  std::vector<std::int64_t> addresses;
  Digest details = 0;

  [[nodiscard]] bool has(journal::Flag flag) const { return (flags & flag) != 0; }
};

struct Frame {
  std::string module;
  std::uint64_t offset = 0;
  std::string function;
  std::string file;
  std::int64_t line = 0;
};

// What the runs and the processes that share a run's name say together.
struct Launch {
  const Run* first = nullptr;
  const Run* first_failed = nullptr;
  bool has_failed_process = false;
};

class Trace {
 public:
  enum Opening : std::uint8_t { fold_journals, as_it_is };

  explicit Trace(const std::filesystem::path& path, Opening opening = fold_journals);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::vector<Process>& processes() const { return processes_; }
  [[nodiscard]] const Process& process(std::int64_t id) const;
  [[nodiscard]] const Process* find_process(const std::string& host, std::int64_t pid) const;
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  [[nodiscard]] Launch launch_of(const Process& process) const;
  // "ranks 0-7, 12", or nothing unless each of the processes has a rank.
  [[nodiscard]] std::string ranks_of(std::span<const std::int64_t> processes) const;
  // A line for each text about a process. The ranks that have the same text share a line.
  [[nodiscard]] std::vector<std::string> labelled(
      const std::vector<std::pair<std::int64_t, std::string>>& texts) const;
  // What the trace lacks, in words.
  [[nodiscard]] std::vector<std::string> gaps() const;
  // The gaps that may hide a failure: evidence that was there, and was lost or could not be read.
  [[nodiscard]] std::vector<std::string> losses() const;
  // Why a trace without calls has none.
  [[nodiscard]] std::string why_no_calls() const;
  [[nodiscard]] std::map<std::string, std::int64_t> function_counts() const;

  // One for each call and status, in the order in which they first happened.
  [[nodiscard]] const std::vector<Outcome>& outcomes() const;
  // Like `outcomes`, but with separate entries for each process.
  [[nodiscard]] const std::vector<Outcome>& outcomes_by_process() const;

  // The call with this id or unique prefix. Throws BadInput otherwise.
  [[nodiscard]] Digest find_call(std::string_view prefix) const;
  [[nodiscard]] bool has_call(Digest call) const;
  [[nodiscard]] NodeRef node(Digest digest) const { return nodes_.read(digest); }
  // An event's stack, pointers, outputs, message and memory; null if it has none.
  [[nodiscard]] Value details(const Event& event) const {
    return Value::tree(event.details != 0 ? node(event.details) : nullptr);
  }

  // A call's events that have details or did not succeed, oldest first.
  [[nodiscard]] const std::vector<Event>& notable_events(Digest call) const;
  // Those of one process.
  [[nodiscard]] const std::vector<const Event*>& notable_events(Digest call, std::int64_t process) const;
  // The first notable event that ended as `outcome` did, in the outcome's process.
  [[nodiscard]] std::optional<Event> event_of(const Outcome& outcome) const;
  // The events that have tensors or a finding of --watch, oldest first.
  [[nodiscard]] std::vector<Event> inspected_events() const;
  // At most `limit` of a process's last events, oldest first.
  [[nodiscard]] std::vector<Event> latest_events(std::int64_t process, int limit) const;
  // The process's own events that have buffers, oldest first. A call with the same addresses comes only once.
  [[nodiscard]] std::vector<Event> placed_events(std::int64_t process, int limit) const;
  // The job's calls of which a kept event was made during stream capture.
  [[nodiscard]] const std::set<Digest>& captured_calls() const;
  // Whether the trace has stream captures, and all of them are cudnn-frontend's warm-ups.
  [[nodiscard]] bool captures_only_warm_ups() const;
  [[nodiscard]] std::vector<Digest> swept_calls() const;
  // The trials of a call's latest sweep, as JSON.
  [[nodiscard]] std::vector<std::string> latest_sweep(Digest call) const;
  // By side.
  [[nodiscard]] std::vector<Timing> timings() const;
  [[nodiscard]] const ChunkReader& chunks() const { return chunks_; }
  [[nodiscard]] std::optional<Event> first_on_dead_context(std::int64_t process) const;
  // The process's last compute call before `victim` that found the context alive.
  [[nodiscard]] std::optional<Event> last_healthy_before(const Event& victim) const;
  // How many of the process's computations began after `after_ns`, up to `last`. Nothing if the kept events
  // do not reach back so far.
  [[nodiscard]] std::optional<std::int64_t> computations_between(std::int64_t after_ns,
                                                                 const Event& last) const;
  [[nodiscard]] const std::vector<NodeRef>& facts(std::int64_t process) const;
  [[nodiscard]] std::vector<Frame> native_frames(const Value& stack) const;

 private:
  [[nodiscard]] bool has_table(std::string_view name) const;
  void mark_warm_ups(std::vector<Outcome>& outcomes) const;
  void read_runs();
  // The rules ask the same of each process, and preparing a statement takes longer than running it.
  [[nodiscard]] Statement& prepared(const std::string& sql) const;
  template <class... Values>
  [[nodiscard]] std::vector<Event> read_events(const std::string& condition, const Values&... values) const;
  [[nodiscard]] std::map<std::string, std::string> read_environment(std::int64_t owner) const;

  std::filesystem::path path_;
  Database database_;
  mutable NodeReader nodes_;
  ChunkReader chunks_{database_};
  std::vector<Process> processes_;
  std::unordered_map<std::int64_t, const Process*> by_id_;
  std::map<std::pair<std::string, std::int64_t>, const Process*> by_pid_;
  std::vector<Run> runs_;
  std::map<std::string, Launch> launches_;
  // The rest is loaded on first use.
  mutable std::map<std::string, Statement> statements_;
  mutable std::optional<std::vector<Outcome>> outcomes_;
  mutable std::optional<std::vector<Outcome>> outcomes_by_process_;
  mutable std::map<Digest, std::vector<Event>> notable_;
  mutable std::map<std::pair<std::int64_t, Digest>, std::vector<const Event*>> notable_by_process_;
  mutable std::unordered_map<std::int64_t, std::vector<NodeRef>> facts_;
  mutable std::optional<std::set<Digest>> captured_;
};

// The fact that marks a gap as a loss. It belongs to the gap's process, or to process 0 like the gap.
NodeRef loss_fact(std::string_view text);

// "SIGSEGV", or the number.
std::string signal_name(std::int64_t signal);

}  // namespace cutape::store

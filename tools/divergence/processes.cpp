#include "tools/divergence/processes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schema/text/quantities.hpp"
#include "tools/diagnose/evidence.hpp"

namespace cutape::divergence {
namespace {

// A process is known by its rank, and by how many of that rank's came before it.
using Name = std::pair<std::optional<std::int64_t>, int>;
using Named = std::map<Name, const store::Process*>;

// One parent's children race to their first call, but their pids are in the order in which it made them.
std::vector<const store::Process*> in_order_of_birth(const store::Trace& trace) {
  std::set<std::int64_t> computing;
  for (const store::Outcome& outcome : trace.outcomes_by_process()) {
    if (diagnose::is_computation(outcome)) computing.insert(outcome.process);
  }
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::size_t> families;
  const auto place = [&](const store::Process* each) {
    return std::pair(
        families.try_emplace({each->run, each->host, each->parent_pid}, families.size()).first->second,
        each->pid);
  };
  std::multimap<std::pair<std::size_t, std::int64_t>, const store::Process*> ordered;
  for (const store::Process& process : trace.processes()) {
    if (computing.contains(process.id)) ordered.emplace(place(&process), &process);
  }
  std::vector<const store::Process*> all;
  for (const auto& [key, process] : ordered) all.push_back(process);
  return all;
}

Named processes_of(const store::Trace& trace) {
  Named named;
  std::map<std::optional<std::int64_t>, int> counts;
  for (const store::Process* process : in_order_of_birth(trace))
    named[{process->rank, counts[process->rank]++}] = process;
  return named;
}

std::string idle_text(const store::Trace& trace, std::size_t side) {
  const auto stopped = std::ranges::find_if(trace.processes(), &store::Process::ended_badly);
  return fmt::format("{} made no computation{}", run_names.at(side),
                     stopped == trace.processes().end() ? "" : ", and " + stopped->ending_text());
}

}  // namespace

std::vector<Both<Run>> paired_processes(const Both<const store::Trace*>& traces,
                                        std::vector<std::string>& lines) {
  Both<Named> all = {processes_of(*traces[0]), processes_of(*traces[1])};
  for (std::size_t side = 0; side < 2; ++side) {
    Named& own = all.at(side);
    const Named& other = all.at(1 - side);
    if (own.empty()) lines.push_back(idle_text(*traces.at(side), side));
    // A lone process is the same job as the other run's first, whatever rank a launcher gave that.
    if (own.size() == 1 && !other.empty() && (other.size() == 1 || !own.begin()->first.first))
      own = {{other.begin()->first, own.begin()->second}};
  }
  std::vector<Both<Run>> pairs;
  if (all[0].empty() || all[1].empty()) return pairs;
  for (std::size_t side = 0; side < 2; ++side) {
    std::vector<std::int64_t> lone;
    for (const auto& [name, process] : all.at(side)) {
      if (!all.at(1 - side).contains(name))
        lone.push_back(process->id);
      else if (side == 0)
        pairs.push_back({Run{*traces[0], *process}, Run{*traces[1], *all[1].at(name)}});
      if (name.second == 1)
        lines.emplace_back("processes that no rank tells apart were paired in the order of their start");
    }
    if (lone.empty()) continue;
    const std::string ranks = traces.at(side)->ranks_of(lone);
    lines.push_back(fmt::format("only {} has {}, which could not be compared", run_names.at(side),
                                ranks.empty() ? counted(std::ssize(lone), "further process") : ranks));
  }
  return pairs;
}

}  // namespace cutape::divergence

// Puts what the alignment and the checkpoints found into words.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "schema/text/quantities.hpp"
#include "tools/divergence/bracket.hpp"
#include "tools/divergence/divergence.hpp"

namespace cutape::divergence {
namespace {

std::string count_of(std::uint64_t count) {
  return count_text(static_cast<std::int64_t>(count));
}

Divergence divergence_of(const Log& log, const Print& print) {
  return divergence_at({log.trace, log.process}, log.site(print).call,
                       log.stack_of(print.site, print.iteration));
}

std::string title_of(const Log& log, const Print& print) {
  const Divergence at = divergence_of(log, print);
  const std::string layer = at.layer.text();
  return fmt::format("{} ({}){}{}", at.function, at.summary, layer.empty() ? "" : " in " + layer,
                     at.source.empty() ? "" : ", at " + at.source);
}

// The log keeps a magnitude's leading 16 bits, so a change in a wider number's last bit may move it by a
// step.
std::string magnitude_text(const problem::Operand& tensor, double good, double bad) {
  const int bits = tensor.layout.element->component_bits;
  const double step = bits == 64 ? 1.0 / 16 : bits == 32 ? 1.0 / 128 : 0;
  if (good == bad || std::fabs(good - bad) <= step * std::min(good, bad))
    return fmt::format("the largest magnitude in {} is about {:.3g} in both runs", tensor.name,
                       std::max(good, bad));
  return fmt::format("the largest magnitude in {} is {:.4g} in the good run and {:.4g} in the bad",
                     tensor.name, good, bad);
}

Divergence of_pair(const Both<Log*>& logs, const Both<Print>& prints) {
  Divergence found = divergence_of(*logs[0], prints[0]);
  const Both<const Site*> sites = {&logs[0]->site(prints[0]), &logs[1]->site(prints[1])};
  const Both<std::vector<TensorPrint>> tensors = {logs[0]->tensors_of(prints[0]),
                                                  logs[1]->tensors_of(prints[1])};
  const auto [own, other] =
      std::ranges::mismatch(tensors[0], tensors[1], {}, &TensorPrint::hash, &TensorPrint::hash);
  const bool is_named = own != tensors[0].end() && other != tensors[1].end();
  if (is_named) found.tensor = sites[0]->tensors[own - tensors[0].begin()].name;
  for (std::size_t side = 0; side < 2; ++side)
    found.capture.at(side) = fmt::format("{}@{}", call_id(sites.at(side)->call), prints.at(side).occurrence);

  if (prints[0].inputs != prints[1].inputs) {
    add_explanation({Cause::input, {}}, found);
  } else if (is_named) {
    std::vector<std::string> compared;
    for (const problem::Operand& tensor : std::span(sites[0]->tensors).first(sites[0]->input_count))
      compared.push_back(tensor.key);
    add_explanation(explain_results({logs[0]->trace, logs[0]->process, sites[0]->tree},
                                    {logs[1]->trace, logs[1]->process, sites[1]->tree}, compared),
                    found);
  } else {
    found.message = "A call gave other results from equal inputs, but the trace has dropped its arguments.";
    found.next = "record both runs again with a larger --max-size";
  }
  if (is_named && own->largest && other->largest)
    found.evidence.push_back(
        magnitude_text(sites[0]->tensors[own - tensors[0].begin()], *own->largest, *other->largest));
  return found;
}

// A line for each run that has a call there.
std::vector<std::string> lone_calls(const Both<Log*>& logs, const Both<std::optional<Print>>& prints) {
  std::vector<std::string> lines;
  for (std::size_t side = 0; side < 2; ++side) {
    const std::optional<Print>& print = prints.at(side);
    if (!print) continue;
    const auto is_its_failure = [&](const store::Outcome& outcome) {
      return outcome.call == logs.at(side)->site(*print).call && outcome.really_failed();
    };
    const bool has_failed = std::ranges::any_of(logs.at(1 - side)->trace.outcomes(), is_its_failure);
    lines.push_back(fmt::format("only {} made {}{}", run_names.at(side), title_of(*logs.at(side), *print),
                                has_failed ? "; in the other, that call has failed" : ""));
  }
  return lines;
}

Divergence of_difference(const Both<Log*>& logs, const Alignment::Difference& difference,
                         const Both<std::optional<Print>>& last_lone) {
  const auto& [good, bad] = difference.prints;
  Divergence found;
  if (difference.is_pair) {
    found = of_pair(logs, {good.value(), bad.value()});
    for (const std::string& line : lone_calls(logs, last_lone)) {
      if (found.cause == Cause::input) found.evidence.push_back("before it, " + line);
    }
  } else {
    found = good ? divergence_of(*logs[0], *good) : divergence_of(*logs[1], bad.value());
    add_explanation({Cause::sequence, lone_calls(logs, difference.prints)}, found);
  }
  found.number = (good ? *good : bad.value()).number;
  found.evidence.push_back(difference.last_agreed ? "the last call that agreed was " +
                                                        title_of(*logs[0], *difference.last_agreed)
                                                  : "no earlier call was compared");
  return found;
}

// Windows that open in mid-run can be lined up only by a call that agrees.
bool is_adrift(const Both<Log*>& logs, const Alignment& alignment) {
  if (!alignment.first || alignment.first->last_agreed ||
      logs[0]->first_whole() + logs[1]->first_whole() == 0)
    return false;
  const auto& [good, bad] = alignment.first->prints;
  return !good || !bad || good->inputs != bad->inputs;
}

Divergence of_bracket(const Log& good, const Bracket& bracket) {
  Divergence found =
      divergence_at({good.trace, good.process}, good.sites[bracket.site].call,
                    good.stack_of(bracket.site, static_cast<std::int64_t>(bracket.last_iteration)));
  found.message = fmt::format(
      "The runs first differ where the log had thinned out: at the latest in this call, between its "
      "iterations {} and {}.",
      bracket.first_iteration, bracket.last_iteration);
  found.evidence = {fmt::format("the first difference lies between fingerprints {} and {}",
                                count_of(bracket.from), count_of(bracket.to))};
  found.next =
      fmt::format("record both runs again with --fingerprint --fingerprint-from {}", bracket.next_window);
  found.number = bracket.to;
  return found;
}

std::string pairs_text(const Alignment& alignment, bool is_thinned) {
  if (alignment.pairs == 0)
    return is_thinned
               ? "the windows of whole fingerprints could not be lined up, so no values were compared there"
               : "the fingerprints have no call in common, so no values were compared";
  return fmt::format("the fingerprints of {} were compared, and {} differ", counted(alignment.pairs, "call"),
                     alignment.different_pairs == 0 ? "none" : count_text(alignment.different_pairs));
}

void add_scope(const Both<Log*>& logs, const Alignment& alignment, const Checked& checked,
               const std::string& label, std::vector<std::string>& lines) {
  const auto add = [&](const std::string& line) {
    lines.push_back(label.empty() ? line : label + ": " + line);
  };
  const bool is_thinned = logs[0]->is_thinned() || logs[1]->is_thinned();
  add(pairs_text(alignment, is_thinned));
  for (std::size_t side = 0; side < 2; ++side) {
    const Log& log = *logs.at(side);
    const char* run = run_names.at(side);
    if (const std::optional<Print>& first = alignment.first_unpaired.at(side))
      add(fmt::format("{} has {} that the other{} lacks, first {}", run,
                      counted(alignment.unpaired.at(side), "call"),
                      logs.at(1 - side)->is_thinned() ? "'s window" : "", title_of(log, *first)));
    if (const std::int64_t count = alignment.tuning.at(side))
      add(fmt::format("{} of {} were autotuning, and are left out", counted(count, "call"), run));
    if (log.is_thinned())
      add(fmt::format("{} logged {} of {} fingerprints whole, from number {}", run,
                      count_of(log.end_of_whole() - log.first_whole()), count_of(log.count()),
                      count_of(log.first_whole())));
    if (log.has_stopped())
      add(fmt::format("the log of {} ends early, after {} fingerprints, for lack of room or time", run,
                      count_of(log.count())));
    if (log.process.ended_badly() || !log.process.exit_code)
      add(fmt::format("{} {}, so only its calls up to then were compared", run, log.process.ending_text()));
  }
  if (checked.uncompared > 0)
    add(fmt::format(
        "outside that window, {} could not be compared, since the runs do not make or log them alike; "
        "raise --fingerprint-limit or move --fingerprint-from",
        counted(checked.uncompared, "distinct call")));
  else if (is_thinned && !checked.first)
    add(fmt::format("the others were compared by the checkpoints that both runs have, up to number {}",
                    count_of(checked.reach)));
}

void add_rows(const Log& good, const Alignment& alignment, const std::string& label, std::vector<Row>& rows) {
  std::map<std::string, std::size_t> known;
  for (std::uint32_t site = 0; site < alignment.courses.size(); ++site) {
    const Course& course = alignment.courses[site];
    if (!course.was_compared) continue;
    const Divergence at =
        divergence_at({good.trace, good.process}, good.sites[site].call, good.sites[site].stack);
    const std::string name = (label.empty() ? "" : label + ": ") +
                             (at.layer.module.empty() ? at.summary : at.layer.module) +
                             (at.layer.phase.empty() ? "" : ", " + at.layer.phase);
    const auto [place, is_new] = known.try_emplace(name, rows.size());
    if (is_new) rows.push_back({name, course});
    Course& all = rows[place->second].course;
    all.first = std::min(all.first, course.first);
    all.last = std::max(all.last, course.last);
    if (!course.differs) continue;
    all.first_different = std::exchange(all.differs, true)
                              ? std::min(all.first_different, course.first_different)
                              : course.first_different;
    all.last_different = std::max(all.last_different, course.last_different);
  }
}

// One rank hands its difference on to the others, which meet it later and as an input. A rank may have calls
// of its own, so the iteration counts first where it is a model's.
bool is_earlier(const Divergence& one, const Divergence& other) {
  const bool have_steps = !one.layer.root.empty() && !other.layer.root.empty();
  const auto order = [&](const Divergence& each) {
    return std::tuple(have_steps ? each.layer.iteration : 0, have_steps && each.layer.phase == "backward",
                      each.number, each.cause == Cause::input);
  };
  return order(one) < order(other);
}

}  // namespace

bool compare_fingerprints(const Both<Run>& runs, const Both<Value>& facts, const std::string& label,
                          Values& values) {
  Log good(runs[0].trace, runs[0].process, facts[0]);
  Log bad(runs[1].trace, runs[1].process, facts[1]);
  good.start_at(bad.first_whole());
  bad.start_at(good.first_whole());
  Alignment alignment = align(good, bad);
  if (is_adrift({&good, &bad}, alignment)) alignment = {};
  const Checked checked = compare_checkpoints(good, bad, alignment);
  add_scope({&good, &bad}, alignment, checked, label, values.compared);
  add_rows(good, alignment, label, values.rows);
  std::optional<Divergence> found;
  if (alignment.first) found = of_difference({&good, &bad}, *alignment.first, alignment.last_lone);
  // The window may start after the first difference.
  const std::optional<Bracket>& thin = checked.first;
  if (thin && (!found || thin->to < std::max(good.first_whole(), bad.first_whole())))
    found = of_bracket(good, *thin);
  if (!found) return alignment.pairs > 0 && good.is_complete() && bad.is_complete();
  found->process = label;
  if (!label.empty())
    values.compared.push_back(
        fmt::format("{}: first differs in {} {}", label, found->summary, found->layer.text()));
  if (!values.divergence || is_earlier(*found, *values.divergence)) values.divergence = std::move(found);
  return false;
}

}  // namespace cutape::divergence

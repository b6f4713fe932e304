#include "tools/rerun/cards.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/journal/location.hpp"
#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"

namespace cutape::rerun {
namespace {

using Verdict = Cards::Verdict;

// A single run on each card cannot tell a card from a call that never repeats.
constexpr std::int64_t fewest_deciding_runs = 5;

// Makes the nth visible GPU the worker's only one.
void choose_card(Options& options, std::size_t number) {
  const char* const variable = "CUDA_VISIBLE_DEVICES";
  const std::string visible = journal::environment(variable);
  const std::vector<std::string> names = split(visible, ',');
  options.variables[variable] = std::getenv(variable) == nullptr ? std::to_string(number)
                                : number < names.size()          ? names[number]
                                                                 : "";
}

bool has_timed_out(const Comparison& result) {
  return result.trial.verdict == replay::Verdict::timed_out;
}

// Another job may fill a card, or keep it busy.
bool has_no_answer(const Comparison& result) {
  return result.trial.verdict == replay::Verdict::cannot_run || has_timed_out(result) ||
         contains(result.trial.status, "ALLOC");
}

bool is_wrong(const Comparison& result) {
  return is_fault(result.trial.verdict) && result.trial.verdict != replay::Verdict::nondeterministic &&
         !has_no_answer(result);
}

bool varies(const Comparison& result) {
  const std::vector<std::int64_t>& hashes = result.trial.result_hashes;
  return std::ranges::adjacent_find(hashes, std::not_equal_to()) != hashes.end();
}

bool is_sound(const Comparison& result) {
  return result.trial.verdict == replay::Verdict::passed && !varies(result) &&
         !result.trial.result_hashes.empty();
}

// Cards of different models rightly give different bits.
bool have_other_bits(const Comparison& one, const Comparison& other) {
  return one.trial.machine.gpu == other.trial.machine.gpu &&
         one.trial.result_hashes != other.trial.result_hashes;
}

// The bits that most of the sound cards of this model give; nothing if there is a tie, or no such card.
std::optional<std::int64_t> usual_bits(const std::vector<Comparison>& results, const std::string& model) {
  std::map<std::int64_t, int> votes;
  for (const Comparison& each : results) {
    if (is_sound(each) && each.trial.machine.gpu == model) ++votes[each.trial.result_hashes.front()];
  }
  const auto count = [](const auto& vote) { return vote.second; };
  const auto most = std::ranges::max_element(votes, {}, count);
  if (most == votes.end() || std::ranges::count(votes, most->second, count) > 1) return std::nullopt;
  return most->first;
}

std::vector<Cards::Suspect> suspects_among(const std::vector<Comparison>& results) {
  std::vector<Cards::Suspect> suspects;
  for (const Comparison& each : results) {
    const std::vector<std::int64_t>& hashes = each.trial.result_hashes;
    const std::optional<std::int64_t> usual = usual_bits(results, each.trial.machine.gpu);
    const std::int64_t runs = std::max<std::int64_t>(std::ssize(hashes), 1);
    // A call that does not repeat may do so by chance on a card or two, so a card that only varies must be
    // one of few.
    const bool may_be_chance =
        !is_wrong(each) && 2 * std::ranges::count_if(results, varies) > std::ssize(results);
    const std::int64_t bad_runs = usual && !may_be_chance && (is_wrong(each) || !hashes.empty())
                                      ? runs - std::ranges::count(hashes, *usual)
                                      : 0;
    if (bad_runs > 0) suspects.push_back({static_cast<int>(&each - results.data()), bad_runs, runs});
  }
  return suspects;
}

std::string suspect_text(const Cards::Suspect& suspect, const Comparison& result) {
  if (result.trial.verdict == replay::Verdict::failed)
    return fmt::format("On GPU {} it fails with {}.", suspect.card, result.trial.status);
  if (result.trial.verdict == replay::Verdict::crashed)
    return fmt::format("On GPU {} it crashes.", suspect.card);
  const std::string how = suspect.bad_runs == suspect.runs
                              ? "always, in " + counted(suspect.runs, "run")
                              : fmt::format("now and then, in {} of {} runs", suspect.bad_runs, suspect.runs);
  return fmt::format("GPU {} {} {}.", suspect.card, is_wrong(result) ? "is wrong" : "gives other bits", how);
}

void judge(Cards& cards) {
  const std::vector<Comparison>& results = cards.results;
  const auto conclude = [&](Verdict verdict, std::string text) {
    cards.verdict = verdict;
    cards.text = std::move(text);
  };
  if (results.size() == 1)
    return conclude(Verdict::undecided, "Only one GPU is visible, or none, so there is nothing to compare.");
  if (std::ranges::all_of(results, is_wrong) || std::ranges::all_of(results, has_timed_out))
    return conclude(
        Verdict::everywhere,
        "It is wrong on every GPU, which points to the library or the arguments and not to a card.");
  if (cards.suspects = suspects_among(results); !cards.suspects.empty()) {
    std::string text;
    for (const Cards::Suspect& suspect : cards.suspects)
      text += suspect_text(suspect, results[suspect.card]) + " ";
    return conclude(Verdict::card,
                    text + "Others of the same model repeat their bits and pass, which points to the card.");
  }
  if (std::ranges::any_of(results, has_no_answer))
    return conclude(Verdict::undecided,
                    "It could not run on every GPU, or not in time. Another job may be filling such a card.");
  if (std::ranges::any_of(results, is_wrong))
    return conclude(
        Verdict::undecided,
        "It is wrong on some GPUs, and no other of their model passes: it may be the library on that model.");
  if (std::ranges::any_of(results, varies))
    return conclude(Verdict::varies,
                    "Its bits vary from run to run, as those of a call that is not deterministic do, and no "
                    "card stands out from others of its model.");
  const auto differs = [&](const Comparison& one) {
    return std::ranges::any_of(results, std::bind_front(have_other_bits, std::cref(one)));
  };
  if (std::ranges::any_of(results, differs))
    return conclude(Verdict::undecided,
                    "GPUs of one model give different bits, and neither a majority nor the reference says "
                    "which is right.");
  const auto model = [](const Comparison& each) { return each.trial.machine.gpu; };
  if (std::ranges::all_of(results, [&](const Comparison& each) {
        return std::ranges::count(results, model(each), model) == 1;
      }))
    return conclude(Verdict::undecided,
                    "It passes on every GPU. No two are of one model, so their bits cannot be compared.");
  conclude(Verdict::same, "GPUs of one model all give the same bits.");
}

void run_on_each(const store::Trace& trace, const Target& target, Options options, const Checking& checking,
                 Cards& cards) {
  cards.results = replay_calls(trace, {target}, options, checking);
  for (int card = 1; card < cards.results.front().trial.machine.gpu_count; ++card) {
    options.progress(fmt::format("replaying on GPU {}", card));
    choose_card(options, card);
    cards.results.push_back(replay_calls(trace, {target}, options, checking).front());
  }
  judge(cards);
}

}  // namespace

std::string_view name_of(Cards::Verdict verdict) {
  constexpr std::array<std::string_view, 5> names = {"same", "everywhere", "card", "varies", "undecided"};
  return names.at(static_cast<std::size_t>(verdict));
}

Cards replay_on_all_cards(const store::Trace& trace, const Target& target, Options options,
                          Checking checking) {
  checking.is_wanted = true;
  Cards cards;
  run_on_each(trace, target, options, checking, cards);
  const bool is_settled =
      cards.verdict == Verdict::same || cards.verdict == Verdict::everywhere || cards.results.size() == 1;
  if (is_settled || options.repeat >= fewest_deciding_runs) return cards;
  const Cards first = std::exchange(cards, {});
  options.repeat = fewest_deciding_runs;
  run_on_each(trace, target, options, checking, cards);
  if (cards.verdict != Verdict::same) return cards;
  // What was seen once must not be lost because it did not come again.
  cards = first;
  cards.verdict = Verdict::undecided;
  cards.suspects.clear();
  cards.text = "The GPUs differed once, and not in further runs. Try more with --repeat.";
  return cards;
}

Comparison replay_on_card(const store::Trace& trace, const Target& target, Options options,
                          const Checking& checking, int number) {
  Options chosen = options;
  choose_card(chosen, number);
  Comparison result = replay_calls(trace, {target}, chosen, checking).front();
  if (!result.trial.machine.gpu.empty()) return result;
  options.repeat = 1;
  const int count = replay_calls(trace, {target}, options, {}).front().trial.machine.gpu_count;
  if (count > 0 && number >= count)
    throw BadInput(fmt::format("--device is {}, and the visible GPUs are 0 to {}", number, count - 1));
  return result;
}

}  // namespace cutape::rerun

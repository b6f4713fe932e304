#include "tools/divergence/cause.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schema/journal/environment.hpp"
#include "schema/model/names.hpp"
#include "schema/model/value_text.hpp"
#include "schema/problem/problem.hpp"
#include "schema/problem/product.hpp"
#include "schema/text/strings.hpp"
#include "tools/diagnose/account.hpp"
#include "tools/diagnose/evidence.hpp"

namespace cutape::divergence {
namespace {

using Reasons = std::vector<std::string>;
using problem::Problem;

constexpr std::size_t most_arguments = 4;

void add_if_different(Reasons& reasons, const std::string& what, const std::string& good,
                      const std::string& bad) {
  if (good != bad)
    reasons.push_back(fmt::format("{}: {} in the good run, {} in the bad", what, good.empty() ? "none" : good,
                                  bad.empty() ? "none" : bad));
}

struct Leaf {
  std::string path;
  Value good;
  Value bad;
};

void add_different_leaves(const Value& good, const Value& bad, const std::string& path,
                          std::vector<Leaf>& leaves) {
  if (!good.node && !bad.node) {
    if (std::tie(good.kind, good.bytes) != std::tie(bad.kind, bad.bytes)) leaves.push_back({path, good, bad});
    return;
  }
  if (good.node && bad.node && good.node->digest() == bad.node->digest()) return;
  std::set<std::string> names;
  for (const NodeRef& node : {good.node, bad.node}) {
    for (const Field& field : node ? node->fields() : std::vector<Field>{}) names.insert(field.name);
  }
  for (const std::string& name : names)
    add_different_leaves(good[name], bad[name], join_path(path, name), leaves);
}

std::string text_of(const Value& value) {
  return value.is_null() ? "" : to_text(value);
}

bool is_scalar_input(const Leaf& leaf) {
  return !leaf.good.as_buffer() && !leaf.bad.as_buffer() && leaf.good.type == leaf.bad.type &&
         (leaf.path.starts_with("alpha") || leaf.path.starts_with("beta") ||
          leaf.path.starts_with(names::by_value));
}

std::string math_text(const problem::MathMode& math) {
  std::vector<std::string> parts = {
      math.setting, math.compute != nullptr ? fmt::format("sums in {}", math.compute->name) : "",
      math.factor_format() != nullptr ? fmt::format("factors in {}", math.factor_format()) : "",
      math.fast_accumulation ? "fast accumulation" : ""};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

void add_arguments(const Problem& good, const Problem& bad, const std::vector<Leaf>& leaves,
                   Reasons& reasons) {
  add_if_different(reasons, good.graph() != nullptr ? "engine" : "algorithm", good.candidate.full_text(),
                   bad.candidate.full_text());
  add_if_different(reasons, "math mode", math_text(good.math), math_text(bad.math));
  add_if_different(reasons, "function", good.call->type(), bad.call->type());
  // The other arguments follow from those, or cannot be set side by side.
  for (const Leaf& leaf :
       std::span(leaves).first(reasons.empty() ? std::min(leaves.size(), most_arguments) : 0)) {
    const auto [own, other] = std::pair(leaf.good.as_buffer(), leaf.bad.as_buffer());
    if (contains(lower(leaf.path), "workspace"))
      add_if_different(reasons, "workspace, " + leaf.path, text_of(leaf.good), text_of(leaf.bad));
    else if (own && other && own->alignment() != other->alignment())
      add_if_different(reasons, "alignment of " + diagnose::buffer_name(good, leaf.path),
                       std::to_string(own->alignment()), std::to_string(other->alignment()));
    else
      add_if_different(reasons, leaf.path, text_of(leaf.good), text_of(leaf.bad));
  }
}

// What else decides which kernel runs, by its name for people.
std::map<std::string, std::string> surroundings_of(const MadeCall& made) {
  std::map<std::string, std::string> all;
  const bool is_cudnn = made.call->type().starts_with("cudnn");
  for (const installed::LibraryFile& file : made.process.libraries) {
    if (file.name.starts_with("libcublas") || (is_cudnn && file.name.starts_with("libcudnn.")))
      all["release of " + file.name] = fmt::format("{} (build {})", file.version, file.build_id.substr(0, 8));
  }
  std::set<std::string> gpus;
  for (const store::Gpu& gpu : made.process.gpus)
    gpus.insert(diagnose::gpu_text(gpu.name, 10 * gpu.major + gpu.minor, gpu.multiprocessors));
  all["GPU"] = fmt::format("{}", fmt::join(gpus, "; "));
  for (const auto& [name, value] : made.process.environment) {
    if (journal::changes_results(name)) all[name] = value;
  }
  return all;
}

void add_surroundings(const MadeCall& good, const MadeCall& bad, Reasons& reasons) {
  auto own = surroundings_of(good);
  auto other = surroundings_of(bad);
  for (const auto& [name, value] : other) own.try_emplace(name);
  for (const auto& [name, value] : own) add_if_different(reasons, name, value, other[name]);
}

Reasons unseen_inputs(const Problem& problem, const std::vector<std::string>& compared) {
  Reasons reasons;
  for (const problem::Operand& tensor : problem.tensors()) {
    if (tensor.read && !problem::is_zero((*problem.call)[tensor.factor]) &&
        std::ranges::count(compared, tensor.key) == 0)
      reasons.push_back(tensor.name + " could not be compared, so it may have differed");
  }
  return reasons;
}

// Several functions offer a product, and several a convolution.
bool may_do_the_same(const Problem& one, const Problem& other) {
  return (problem::Product::of(one) && problem::Product::of(other)) ||
         (one.convolution() != nullptr && other.convolution() != nullptr);
}

// What would look like a call that does not repeat.
Reasons other_suspects(const store::Process& good, const store::Process& bad) {
  Reasons reasons;
  const char* const visible = "CUDA_VISIBLE_DEVICES";
  if (good.host != bad.host || good.variable(visible) != bad.variable(visible))
    reasons.push_back(fmt::format(
        "the runs {}, so a faulty card would look the same; `cutape replay --device all` compares cards",
        good.host != bad.host ? "were on different hosts" : "saw different GPUs"));
  const auto driver = [](const store::Process& process) {
    const installed::LibraryFile* file = process.library("libcuda.so");
    return file != nullptr ? file->version : "";
  };
  add_if_different(reasons, "the driver, which compiles some kernels", driver(good), driver(bad));
  return reasons;
}

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr std::array<std::string_view, 4> names = {"input", "algorithm", "nondeterministic", "sequence"};
  return names.at(static_cast<std::size_t>(cause));
}

Explanation explain_results(const MadeCall& good, const MadeCall& bad,
                            const std::vector<std::string>& compared) {
  const Problem own = Problem::of(*good.call);
  const Problem other = Problem::of(*bad.call);
  std::vector<Leaf> leaves;
  add_different_leaves(Value::tree(good.call), Value::tree(bad.call), "", leaves);
  Reasons reasons;
  if (good.call->type() == bad.call->type() ? own.math == other.math : !may_do_the_same(own, other))
    add_if_different(reasons, "the call", own.description(), other.description());
  if (!reasons.empty() && good.call->type() != bad.call->type()) return {Cause::sequence, reasons};
  Reasons scalars;
  for (const Leaf& leaf : leaves) {
    if (is_scalar_input(leaf)) add_if_different(scalars, leaf.path, text_of(leaf.good), text_of(leaf.bad));
  }
  // One function's description may change with its scalars.
  if (!scalars.empty()) return {Cause::input, scalars};
  if (!reasons.empty()) return {Cause::sequence, reasons};
  add_arguments(own, other, leaves, reasons);
  add_surroundings(good, bad, reasons);
  if (!reasons.empty()) return {Cause::algorithm, reasons};
  if (reasons = unseen_inputs(own, compared); !reasons.empty()) return {Cause::input, reasons};
  return {Cause::nondeterministic, other_suspects(good.process, bad.process)};
}

}  // namespace cutape::divergence

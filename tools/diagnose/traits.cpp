#include "tools/diagnose/traits.hpp"

#include <algorithm>

#include "schema/problem/lt/groups.hpp"
#include "schema/text/strings.hpp"

namespace cutape::diagnose {
namespace {

using nlohmann::json;
using problem::Attention;
using problem::LtMatmul;
using problem::LtMatrix;

Trait of_matmul(const auto& read) {
  return [read](const Case& each, const store::Trace& /*trace*/) {
    const auto* matmul = each.problem->as<LtMatmul>();
    return matmul != nullptr && !problem::is_grouped(*each.call) ? json(read(*matmul, *each.call)) : json();
  };
}

Trait of_attention(const auto& read) {
  return [read](const Case& each, const store::Trace& /*trace*/) {
    const Attention* attention = each.problem->attention();
    return attention != nullptr && attention->query.dimensions.size() == 4 ? json(read(*attention, each))
                                                                           : json();
  };
}

std::string type_of(const LtMatrix& matrix) {
  return matrix.element != nullptr ? std::string(matrix.element->name) : "";
}

std::string stages_of(const Node& call) {
  return after(call["algo"]["CUBLASLT_ALGO_CONFIG_STAGES_ID"].as_name(), "STAGES_");
}

// Whether K does not divide among the splits, while each split's share is a whole number of stages.
bool splits_unevenly(const LtMatmul& matmul, const Node& call) {
  const std::int64_t splits = call["algo"]["CUBLASLT_ALGO_CONFIG_SPLITK_NUM"].as_integer();
  const std::int64_t stage = std::strtol(stages_of(call).c_str(), nullptr, 10);
  return splits > 1 && stage > 0 && matmul.k() % splits != 0 && matmul.k() / splits % stage == 0;
}

std::uint64_t longest_step(const LtMatmul& matmul, const Node& /*call*/) {
  std::uint64_t longest = 0;
  for (const LtMatrix* matrix : {&matmul.a, &matmul.b, &matmul.c, &matmul.d})
    longest =
        std::max(longest, problem::Layout::packed(matrix->element, {matrix->leading_dimension}).bytes());
  return longest;
}

std::int64_t largest_extent(const LtMatmul& matmul, const Node& /*call*/) {
  return std::max({matmul.a.layout().extent(), matmul.b.layout().extent(), matmul.d.layout().extent()});
}

std::int64_t value_width(const Attention& attention, const Case& /*each*/) {
  return attention.output != nullptr && !attention.output->layout.dimensions.empty()
             ? attention.output->layout.dimensions.back()
             : 0;
}

bool has_strided_statistics(const Attention& attention, const Case& /*each*/) {
  if (attention.statistics == nullptr || attention.statistics->ragged_offsets) return false;
  const problem::Layout& layout = attention.statistics->layout;
  const problem::Layout packed = problem::Layout::packed(layout.element, layout.dimensions);
  for (std::size_t axis = 0; axis < std::min(layout.strides.size(), packed.strides.size()); ++axis) {
    if (layout.dimensions[axis] > 1 && layout.strides[axis] != packed.strides[axis]) return true;
  }
  return false;
}

// NOLINTBEGIN(readability-named-parameter): each reader takes what it needs.
std::map<std::string, Trait> all_traits() {
  return {
      {"candidate",
       [](const Case& each, const store::Trace&) {
         return each.problem->candidate.is_chosen() ? json(each.problem->candidate.number) : json();
       }},
      {"is captured",
       [](const Case& each, const store::Trace& trace) {
         return json(trace.captured_calls().contains(each.outcome.call));
       }},

      {"A", of_matmul([](const LtMatmul& matmul, const Node&) { return type_of(matmul.a); })},
      {"A and B", of_matmul([](const LtMatmul& matmul, const Node&) {
         return type_of(matmul.a) + " " + type_of(matmul.b);
       })},
      {"D", of_matmul([](const LtMatmul& matmul, const Node&) { return type_of(matmul.d); })},
      {"order of D", of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.d.order; })},
      {"m", of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.m(); })},
      {"k", of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.k(); })},
      {"lesser of m and n",
       of_matmul([](const LtMatmul& matmul, const Node&) { return std::min(matmul.m(), matmul.n()); })},
      {"batch", of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.d.batch; })},
      {"ldc", of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.c.leading_dimension; })},
      {"bytes of the longest leading dimension", of_matmul(longest_step)},
      {"elements that the largest matrix spans", of_matmul(largest_extent)},
      {"epilogue", of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.epilogue(); })},
      {"scale type",
       of_matmul([](const LtMatmul& matmul, const Node&) { return matmul.setting("SCALE_TYPE").as_name(); })},
      {"has a scale for C", of_matmul([](const LtMatmul& matmul, const Node&) {
         return matmul.setting("C_SCALE_POINTER").as_buffer().has_value();
       })},
      {"has a scale for D", of_matmul([](const LtMatmul& matmul, const Node&) {
         return matmul.setting("D_SCALE_POINTER").as_buffer().has_value();
       })},
      {"bias batch stride", of_matmul([](const LtMatmul& matmul, const Node&) {
         return matmul.setting("BIAS_BATCH_STRIDE").as_integer();
       })},
      {"adds C",
       of_matmul([](const LtMatmul&, const Node& call) { return !problem::is_zero(call["beta"]); })},
      {"workspace", of_matmul([](const LtMatmul&, const Node& call) {
         return call["workspaceSizeInBytes"].as_integer();
       })},
      {"stages", of_matmul([](const LtMatmul&, const Node& call) { return stages_of(call); })},
      {"splits K unevenly into whole stages", of_matmul(splits_unevenly)},

      {"attention", of_attention([](const Attention& attention, const Case&) {
         return attention.backward ? "backward" : "forward";
       })},
      {"Q",
       of_attention([](const Attention& attention, const Case&) { return attention.query.type_name(); })},
      {"queries",
       of_attention([](const Attention& attention, const Case&) { return attention.query.dimensions[2]; })},
      {"keys", of_attention([](const Attention& attention, const Case&) { return attention.keys; })},
      {"key heads",
       of_attention([](const Attention& attention, const Case&) { return attention.key_heads; })},
      {"width of Q",
       of_attention([](const Attention& attention, const Case&) { return attention.query.dimensions[3]; })},
      {"width of V", of_attention(value_width)},
      {"widths differ", of_attention([](const Attention& attention, const Case& each) {
         return attention.query.dimensions[3] != value_width(attention, each);
       })},
      {"has strided statistics", of_attention(has_strided_statistics)},
      {"has lengths",
       of_attention([](const Attention&, const Case& each) { return each.problem->graph()->has_lengths(); })},
  };
}
// NOLINTEND(readability-named-parameter)

}  // namespace

const Trait& trait_named(const std::string& name) {
  static const std::map<std::string, Trait> traits = all_traits();
  return traits.at(name);
}

}  // namespace cutape::diagnose

// Where a tensor's elements lie. Sizes come from jobs that may be wrong, so arithmetic saturates.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/model/element.hpp"
#include "schema/model/value.hpp"

namespace cutape::problem {

struct Layout {
  const Element* element = nullptr;
  std::vector<std::int64_t> dimensions;
  std::vector<std::int64_t> strides;  // in elements

  static Layout packed(const Element* element, std::vector<std::int64_t> dimensions);

  [[nodiscard]] std::int64_t count() const;
  // From the first element to just past the last; 0 if there are none.
  [[nodiscard]] std::int64_t extent() const;
  // How far below the first element negative strides reach.
  [[nodiscard]] std::int64_t reach_below() const;
  [[nodiscard]] std::uint64_t bytes() const;
  // "NHWC", "NCDHW" and so on; "strided" if the elements are not packed in such an order.
  [[nodiscard]] std::string order() const;
  [[nodiscard]] std::string_view type_name() const { return element != nullptr ? element->name : "?"; }
};

std::int64_t saturating_product(std::int64_t left, std::int64_t right);
std::int64_t saturating_sum(std::int64_t left, std::int64_t right);

// From the recipe of a classic tensor, filter or RNN data descriptor. No element if it was never set.
Layout classic_layout(const Value& descriptor);

// The arguments of the recipe's step whose function's name starts with `prefix`, or null.
const Value& recipe_step(const Value& descriptor, std::string_view prefix);

}  // namespace cutape::problem

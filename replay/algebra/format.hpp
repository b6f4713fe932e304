// What rounding to a number format can do to a value.
#pragma once

#include "schema/model/element.hpp"

namespace cutape::algebra {

struct Format {
  explicit Format(const Element& element);
  // Of an element's name, or "tf32".
  static Format named(std::string_view name);

  // Whether it holds every number of `other`.
  [[nodiscard]] bool holds(const Format& other) const;
  // A whole unit in the last place, relative to the value: tensor cores truncate.
  [[nodiscard]] double unit() const;
  // Every integer up to this is one of its numbers.
  [[nodiscard]] double exact_integers() const;

  int mantissa_bits;
  bool is_integer;
  bool saturates;  // a value beyond its range becomes the nearest in it
  double lowest = 0;
  double largest = 0;
  double smallest_normal = 0;
  double underflow = 0;  // the error that a value below that may have
};

}  // namespace cutape::algebra

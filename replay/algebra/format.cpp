#include "replay/algebra/format.hpp"

#include <cfloat>
#include <cmath>

namespace cutape::algebra {

Format::Format(const Element& element)
    : mantissa_bits(element.mantissa_bits),
      is_integer(element.is_integer()),
      saturates(is_integer || element.component_bits <= 8) {
  const double huge = element.component_bits == 64 ? DBL_MAX : FLT_MAX;
  largest = element.decode(element.encode(huge));
  lowest = element.coding == Element::Coding::boolean ? 0 : element.decode(element.encode(-huge));
  if (is_integer) return;
  smallest_normal = element.decode(std::uint64_t{1} << mantissa_bits);
  // Kernels may flush the subnormal numbers of float, and so of bf16, to zero.
  underflow = smallest_normal <= FLT_MIN ? smallest_normal : element.decode(1);
}

Format Format::named(std::string_view name) {
  Format format(*element_named(name == "tf32" ? "fp32" : name));
  if (name == "tf32") format.mantissa_bits = element_named("fp16")->mantissa_bits;
  return format;
}

bool Format::holds(const Format& other) const {
  if (other.is_integer) return other.lowest >= lowest && other.largest <= exact_integers();
  return !is_integer && other.mantissa_bits <= mantissa_bits && other.largest <= largest &&
         other.smallest_normal >= smallest_normal;
}

double Format::unit() const {
  return is_integer ? 0 : std::ldexp(1.0, -mantissa_bits);
}

double Format::exact_integers() const {
  return is_integer ? largest : std::ldexp(2.0, mantissa_bits);
}

}  // namespace cutape::algebra

#include "replay/reference/fill.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace cutape::replay {
namespace {

using problem::Content;

constexpr std::int64_t period = std::int64_t{2} * 32771;

std::vector<double> random_numbers(const problem::Operand& operand, const problem::Layout& layout,
                                   std::uint64_t seed) {
  const Element& element = *layout.element;
  // The standard fixes this generator's output, but not that of its distributions.
  std::mt19937_64 generator(seed ^ make_node(operand.path)->digest());
  const std::int64_t needed =
      problem::saturating_product(layout.extent() + layout.reach_below(), element.components);
  std::vector<double> numbers(std::clamp<std::int64_t>(needed + needed % 2, 2, period));
  const double scale = operand.content != Content::small ? 1
                       : operand.diagonal.empty()        ? 0.05
                                                         : 0.5 / static_cast<double>(operand.diagonal.size());
  for (double& number : numbers) {
    const double unit = std::ldexp(static_cast<double>(generator() >> 11), -53);
    if (element.is_integer()) {
      number = std::floor(unit * 5) - (element.coding == Element::Coding::signed_integer ? 2 : 0);
    } else {
      number = operand.content == Content::positive ? 0.5 + unit : (2 * unit - 1) * scale;
    }
  }
  return numbers;
}

// Real values, each followed by an imaginary part of zero where the type has one.
std::vector<double> listed_numbers(const Element& element, const std::vector<double>& values) {
  std::vector<double> numbers;
  for (const double value : values.empty() ? std::vector{0.0} : values) {
    numbers.push_back(value);
    if (element.is_complex()) numbers.push_back(0);
  }
  if (element.component_bits < 8 && numbers.size() % 2 != 0) numbers.push_back(numbers.front());
  return numbers;
}

}  // namespace

std::string encode_numbers(const Element& element, const std::vector<double>& numbers) {
  const std::size_t bits = element.component_bits;
  std::string bytes((numbers.size() * bits + 7) / 8, '\0');
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    const std::uint64_t raw = element.encode(numbers[index]);
    if (bits >= 8) std::memcpy(&bytes[index * bits / 8], &raw, bits / 8);
    if (bits < 8)
      bytes[index * bits / 8] = static_cast<char>(bytes[index * bits / 8] | raw << (index * bits % 8));
  }
  return bytes;
}

bool all_finite(const Element& element, std::string_view bytes) {
  if (element.coding != Element::Coding::ieee && element.coding != Element::Coding::finite) return true;
  const std::size_t size = element.component_bits / 8;
  // An IEEE type gives its top exponent to infinity and NaN; e4m3 only its top code.
  const std::uint64_t magnitude = (std::uint64_t{1} << (element.component_bits - 1)) - 1;
  const std::uint64_t special = element.coding == Element::Coding::ieee
                                    ? magnitude >> element.mantissa_bits << element.mantissa_bits
                                    : magnitude;
  for (std::size_t at = 0; at + size <= bytes.size(); at += size) {
    if ((load<std::uint64_t>(bytes.substr(at, size)) & special) == special) return false;
  }
  return true;
}

Pattern::Pattern(const problem::Operand& operand, const problem::Layout& layout, std::uint64_t seed) {
  const Element& element = *layout.element;
  std::vector<double> numbers;
  switch (operand.content) {
    case Content::listed:
      numbers = listed_numbers(element, operand.values);
      break;
    case Content::ones:
      numbers = listed_numbers(element, {1});
      break;
    case Content::scratch:
    case Content::statistics:
      numbers = listed_numbers(element, {0});
      break;
    default:
      numbers = random_numbers(operand, layout, seed);
  }
  bytes_ = encode_numbers(element, numbers);
  numbers_.reserve(numbers.size());
  for (const double number : numbers)
    numbers_.push_back(static_cast<float>(element.decode(element.encode(number))));
}

}  // namespace cutape::replay
